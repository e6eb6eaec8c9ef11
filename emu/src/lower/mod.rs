//! Decodes code once, into blocks of operations whose operands are resolved.
//!
//! A block is lowered for one value of MODE, so register banks, float modes, VSKIP and VGPR indexing cost nothing
//! while it runs. An instruction that changes MODE ends its block.

mod operands;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

pub(crate) use operands::{Lowering, Needs, Scalar, Source, first_agpr};
use wavetank_isa::{Inst, Target};

use crate::finding::Stop;
use crate::machine::{Dispatch, Mode, Sreg, Vreg, Wave};
use crate::ops::{self, Op};
use crate::{Memory, Simd};

const MAX_BLOCK_INSTRUCTIONS: usize = 128;
const MAX_INSTRUCTION_BYTES: u64 = 32;
/// Code that runs under ever new modes must not fill the host's memory.
const MAX_LOWERED_INSTRUCTIONS: usize = 1 << 20;

/// What, apart from its bytes, decides what an instruction does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    pub mode: Mode,
    /// M0's low half while VGPR indexing is on, or else 0.
    pub indexing: u16,
}

impl Context {
    #[inline]
    pub fn of(wave: &Wave, target: Target) -> Self {
        Self { mode: wave.mode, indexing: if wave.mode.indexes_vgprs(target) { wave[Sreg::M0] as u16 } else { 0 } }
    }
}

pub(crate) struct Block {
    key: (u64, Context),
    /// How many instructions were lowered before this block's.
    pub first_id: usize,
    /// At least one. If there is no instruction at some address, the last stops the run.
    pub ops: Box<[Op]>,
    /// The indices of those that do something. From gfx11 on, a third of all instructions are waits and hints.
    pub effective: Box<[u8]>,
    /// Each operation's address and instruction.
    pub insts: Box<[(u64, Inst)]>,
    /// The address of the last instruction.
    pub last: u64,
    /// The address after it.
    pub end: u64,
    pub registers_end: Vreg,
}

impl Block {
    pub fn address(&self, index: usize) -> u64 {
        self.insts.get(index).map_or(self.end, |(address, _)| *address)
    }
}

/// The blocks of one dispatch, which all threads share.
pub(crate) struct Program<'a> {
    pub dispatch: &'a Dispatch,
    pub memory: &'a Memory<'a>,
    simd: Simd,
    lowered: Mutex<LoweredBlocks>,
}

#[derive(Default)]
struct LoweredBlocks {
    blocks: HashMap<(u64, Context), Arc<Block>>,
    /// Those in `blocks`.
    instructions: usize,
    next_id: usize,
    approximations: BTreeMap<&'static str, &'static str>,
}

impl<'a> Program<'a> {
    pub fn new(dispatch: &'a Dispatch, memory: &'a Memory<'a>, simd: Simd) -> Self {
        Self { dispatch, memory, simd, lowered: Mutex::default() }
    }

    /// A block is lowered only when a wave enters it, so these are the approximate operations that ran.
    pub fn into_approximations(self) -> BTreeMap<&'static str, &'static str> {
        self.lowered.into_inner().expect("no thread panics").approximations
    }

    /// The instruction at an address, with its VGPRs in the banks that `mode` chooses.
    pub fn decode(&self, address: u64, mode: Mode) -> Result<Inst, Stop> {
        if self.dispatch.preset.as_ref().is_some_and(|preset| preset.exit == Some(address)) {
            return Ok(Inst::parse(self.dispatch.target, "s_endpgm").expect("every target has it"));
        }
        let region = self.memory.region_from(address).filter(|region| region.is_executable() && address < region.end());
        let no_code = || Stop::illegal(format!("there is no code at {address:#x}"));
        let region = region.ok_or_else(no_code)?;
        let mut buffer = [0; MAX_INSTRUCTION_BYTES as usize];
        let bytes = &mut buffer[..(region.end() - address).min(MAX_INSTRUCTION_BYTES) as usize];
        region.get(address, bytes.len()).ok_or_else(no_code)?.read(bytes);
        let target = self.dispatch.target;
        let inst = Inst::decode(target, bytes).map_err(|error| Stop::illegal(error.to_string()))?;
        Ok(match mode.vgpr_banks(target) {
            0 => inst,
            banks => inst.with_banks(banks),
        })
    }

    #[inline(never)]
    fn block(&self, key: (u64, Context)) -> Arc<Block> {
        let mut lowered = self.lowered.lock().expect("no thread panics");
        if let Some(block) = lowered.blocks.get(&key) {
            return block.clone();
        }
        if lowered.instructions > MAX_LOWERED_INSTRUCTIONS {
            lowered.blocks.clear();
            lowered.instructions = 0;
        }
        let block = Arc::new(self.lower(key, lowered.next_id, &mut lowered.approximations));
        lowered.next_id += block.insts.len();
        lowered.instructions += block.ops.len();
        lowered.blocks.insert(key, block.clone());
        block
    }

    fn lower(
        &self,
        key: (u64, Context),
        first_id: usize,
        approximations: &mut BTreeMap<&'static str, &'static str>,
    ) -> Block {
        let (mut address, context) = key;
        let (mut ops, mut insts, needs) = (Vec::new(), Vec::new(), Needs::default());
        // Any instruction may change M0, and with it the next one's registers.
        let most = if context.mode.indexes_vgprs(self.dispatch.target) { 1 } else { MAX_BLOCK_INSTRUCTIONS };
        while ops.len() < most && !needs.ends_block.get() {
            let inst = match self.decode(address, context.mode) {
                Ok(inst) => inst,
                Err(stop) if ops.is_empty() => {
                    ops.push(Op::stop(stop));
                    break;
                }
                // The wave may never get here, and if it does, a block of its own reports it.
                Err(_) => break,
            };
            let cx = Lowering::new(&inst, address, context, self.dispatch, self.simd, &needs);
            ops.push(ops::lower(&cx).unwrap_or_else(|stop| cx.last(Op::stop(stop))));
            cx.reserve_operands();
            approximations.extend(needs.error_bound.take().map(|bound| (inst.mnemonic(), bound)));
            let next = cx.next_address();
            insts.push((address, inst));
            address = next;
        }
        let last = insts.last().map_or(address, |(address, _)| *address);
        Block {
            key,
            first_id,
            effective: (0..).zip(&ops).filter(|(_, op)| !matches!(op, Op::Nothing)).map(|(index, _)| index).collect(),
            ops: ops.into(),
            insts: insts.into(),
            last,
            end: address,
            registers_end: needs.registers_end(),
        }
    }
}

const CACHED_BLOCKS: usize = 1 << 12;

/// One thread's way to a block without taking the lock.
pub(crate) struct BlockCache(Box<[Option<Arc<Block>>; CACHED_BLOCKS]>);

impl Default for BlockCache {
    fn default() -> Self {
        Self(Box::new([const { None }; CACHED_BLOCKS]))
    }
}

impl BlockCache {
    /// The block that a wave runs next.
    #[inline]
    pub fn block(&mut self, program: &Program<'_>, wave: &Wave) -> &Block {
        let key @ (_, Context { indexing, .. }) = (wave.pc, Context::of(wave, program.dispatch.target));
        let slot = &mut self.0[(wave.pc as usize / 4 + 61 * usize::from(indexing)) % CACHED_BLOCKS];
        if slot.as_ref().is_some_and(|block| block.key != key) {
            *slot = None;
        }
        slot.get_or_insert_with(|| program.block(key))
    }
}

/// What the launches of one loaded image share.
#[derive(Debug, Default)]
pub(crate) struct Kept {}
