//! Decodes code once, into blocks of operations whose operands are resolved.
//!
//! A block is lowered for one value of MODE, so register banks, float modes, VSKIP and VGPR indexing cost nothing
//! while it runs. An instruction that changes MODE ends its block.

mod block;
mod cache;
mod operands;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use block::Stretch;
pub(crate) use block::{Block, Contact, Outcome};
pub(crate) use cache::{BlockCache, Cached};
pub(crate) use operands::{Dword, Lowering, Needs, Scalar, Source, first_agpr};
use rustc_hash::FxHashMap;
use wavetank_isa::{Inst, Target};

use crate::finding::Stop;
use crate::jit::{Heat, Traces};
use crate::machine::{Dispatch, Mode, Sreg, Vreg, Wave};
use crate::ops::{self, Op};
use crate::{Memory, Simd};

/// The debugger has a bit for each.
pub(crate) const MAX_BLOCK_INSTRUCTIONS: usize = u128::BITS as usize;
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

/// A block's first address, and all else that it was lowered for.
pub(crate) type Key = (u64, Context);

/// What the launches of one loaded image share, so that none of them decodes, lowers or compiles what another has.
#[derive(Default)]
pub(crate) struct Kept(Mutex<Vec<(Setting, Arc<Code>)>>);

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kept").finish_non_exhaustive()
    }
}

/// All that lowering takes from a launch.
#[derive(PartialEq)]
struct Setting {
    target: Target,
    first_agpr: Vreg,
    vgpr_count: u32,
    exit: Option<u64>,
    simd: Simd,
}

#[derive(Default)]
struct Code {
    lowered: Mutex<LoweredBlocks>,
    traces: Traces,
}

#[derive(Default)]
struct LoweredBlocks {
    blocks: FxHashMap<Key, Arc<Block>>,
    /// Those in `blocks`.
    instructions: usize,
    next_id: usize,
}

/// The blocks of one dispatch, which all threads share.
pub(crate) struct Program<'a> {
    pub dispatch: &'a Dispatch,
    pub memory: &'a Memory<'a>,
    pub simd: Simd,
    code: Arc<Code>,
    approximations: Mutex<BTreeMap<&'static str, &'static str>>,
}

impl<'a> Program<'a> {
    /// It starts with no blocks, so that it numbers instructions as an observer expects.
    pub fn new(dispatch: &'a Dispatch, memory: &'a Memory<'a>, simd: Simd) -> Self {
        Self { dispatch, memory, simd, code: Arc::default(), approximations: Mutex::default() }
    }

    /// It starts with what earlier launches of the image have left.
    pub fn resumed(dispatch: &'a Dispatch, memory: &'a Memory<'a>, simd: Simd) -> Self {
        let (target, vgpr_count) = (dispatch.target, dispatch.descriptor.vgpr_count());
        let exit = dispatch.preset.as_ref().and_then(|preset| preset.exit);
        let setting = Setting { target, first_agpr: first_agpr(dispatch), vgpr_count, exit, simd };
        let mut kept = dispatch.code.0.lock().expect("no thread panics");
        let code = match kept.iter().find(|(other, _)| *other == setting) {
            Some((_, code)) => code.clone(),
            None => kept.push_mut((setting, Arc::default())).1.clone(),
        };
        Self { dispatch, memory, simd, code, approximations: Mutex::default() }
    }

    /// That of the block that a wave enters next.
    #[inline(always)]
    pub fn key_of(&self, wave: &Wave) -> Key {
        (wave.pc, Context::of(wave, self.dispatch.target))
    }

    pub fn traces(&self) -> &Traces {
        &self.code.traces
    }

    /// The approximate operations of the blocks that a wave has entered.
    pub fn approximations(&self) -> BTreeMap<&'static str, &'static str> {
        self.approximations.lock().expect("no thread panics").clone()
    }

    /// Notes that a wave has entered a block.
    pub fn note(&self, block: &Block) {
        if !block.approximations.is_empty() {
            self.approximations.lock().expect("no thread panics").extend(block.approximations.iter().copied());
        }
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

    /// The block that a wave is about to enter.
    #[inline(never)]
    pub fn block(&self, key: Key) -> Arc<Block> {
        let mut lowered = self.code.lowered.lock().expect("no thread panics");
        let block = lowered.blocks.get(&key).cloned().unwrap_or_else(|| {
            if lowered.instructions > MAX_LOWERED_INSTRUCTIONS {
                lowered.blocks.clear();
                lowered.instructions = 0;
            }
            let block = Arc::new(self.lower(key, lowered.next_id));
            lowered.next_id += block.insts.len();
            lowered.instructions += block.ops.len();
            lowered.blocks.insert(key, block.clone());
            block
        });
        self.note(&block);
        block
    }

    fn lower(&self, key: Key, first_id: usize) -> Block {
        let (mut approximations, mut lds_loads) = (Vec::new(), Vec::new());
        let (mut address, context) = key;
        let (mut ops, mut insts, needs) = (Vec::new(), Vec::new(), Needs::default());
        // Any instruction may change M0, and with it the next one's registers.
        let is_indexed = context.mode.indexes_vgprs(self.dispatch.target);
        let most = if is_indexed { 1 } else { MAX_BLOCK_INSTRUCTIONS };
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
            // If a load ends its block, it is a stop.
            lds_loads.push(ops::lds_load(&cx).filter(|_| !needs.ends_block.get()));
            approximations.extend(needs.error_bound.take().map(|bound| (inst.mnemonic(), bound)));
            let next = cx.next_address();
            insts.push((address, inst));
            address = next;
        }
        let last = insts.last().map_or(address, |(address, _)| *address);
        let contact = |(index, op): (usize, &Op)| match (op, insts.get(index)) {
            _ if is_indexed => Contact::Any,
            (Op::Machine(_), Some((_, inst))) if ops::only_loads(inst) => Contact::Loads,
            (Op::Machine(_), _) => Contact::Any,
            (_, Some((_, inst))) if ops::sleeps(inst) => Contact::Any,
            _ => Contact::None,
        };
        Block {
            key,
            first_id,
            contact: ops.iter().enumerate().map(contact).fold(Contact::None, Contact::max),
            stretches: Stretch::all_of(&ops, lds_loads, self.simd),
            ops: ops.into(),
            insts: insts.into(),
            last,
            end: address,
            registers_end: needs.registers_end(),
            has_ending: needs.ends_block.get(),
            heat: Heat::default(),
            approximations: approximations.into(),
        }
    }
}
