//! Decodes code once, into blocks of operations whose operands are resolved.
//!
//! A block is lowered for one value of MODE, so register banks, float modes, VSKIP and VGPR indexing cost nothing
//! while it runs. An instruction that changes MODE ends its block.

mod operands;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

pub(crate) use operands::{Dword, Lowering, Needs, Scalar, Source, first_agpr};
use rustc_hash::FxHashMap;
use wavetank_isa::{Inst, Target};

use crate::finding::Stop;
use crate::jit::{Head, Heat, Traces};
use crate::machine::{Dispatch, Mode, Sreg, Vreg, Wave};
use crate::ops::{self, Op, Step};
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

/// A block's first address, and all else that it was lowered for.
pub(crate) type Key = (u64, Context);

pub(crate) struct Block {
    key: Key,
    /// How many instructions were lowered before this block's.
    pub first_id: usize,
    /// At least one. If there is no instruction at some address, the last stops the run.
    pub ops: Box<[Op]>,
    /// The same in runs, each of which is followed by an `Op::Machine` or by the block's end.
    pub stretches: Box<[Stretch]>,
    /// Each operation's address and instruction.
    pub insts: Box<[(u64, Inst)]>,
    /// The address of the last instruction.
    pub last: u64,
    /// The address after it.
    pub end: u64,
    pub registers_end: Vreg,
    /// Its last operation may change the wave's address, MODE or status.
    pub has_ending: bool,
    pub heat: Heat,
    /// The mnemonic and the error bound of each approximate operation.
    approximations: Box<[(&'static str, &'static str)]>,
}

/// Consecutive operations that work on the wave alone, and cannot fail.
pub(crate) struct Stretch {
    /// Their indices in the block.
    pub ops: Range<usize>,
    /// Those of all of them. From gfx11 on, a third of all instructions are waits and hints, which have none.
    pub steps: Box<[Step]>,
}

impl Stretch {
    fn all_of(ops: &[Op]) -> Box<[Self]> {
        let mut first = 0;
        let stretch = |run: &[Op]| {
            let steps = run.iter().flat_map(|op| if let Op::Lanes(op) = op { &op.steps[..] } else { &[] });
            let (start, count) = (first, run.iter().filter(|op| !matches!(op, Op::Machine(_))).count());
            first += run.len();
            Self { ops: start..start + count, steps: steps.cloned().collect() }
        };
        ops.split_inclusive(|op| matches!(op, Op::Machine(_))).map(stretch).collect()
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        self.steps.iter().for_each(|step| step.run(wave));
    }
}

impl Block {
    pub fn key(&self) -> Key {
        self.key
    }

    pub fn context(&self) -> Context {
        self.key.1
    }

    pub fn address(&self, index: usize) -> u64 {
        self.insts.get(index).map_or(self.end, |(address, _)| *address)
    }
}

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

    pub fn traces(&self) -> &Traces {
        &self.code.traces
    }

    /// The approximate operations of the blocks that a wave has entered.
    pub fn into_approximations(self) -> BTreeMap<&'static str, &'static str> {
        self.approximations.into_inner().expect("no thread panics")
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
        let mut approximations = Vec::new();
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
            stretches: Stretch::all_of(&ops),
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

const CACHED_BLOCKS: usize = 1 << 11;

/// One thread's way to a block without taking the lock.
pub(crate) struct BlockCache(Box<[Option<Box<Cached>>; CACHED_BLOCKS]>);

pub(crate) struct Cached {
    key: Key,
    pub block: Arc<Block>,
    /// For a partial EXEC and a full one.
    pub heads: [Head; 2],
}

impl Default for BlockCache {
    fn default() -> Self {
        Self(Box::new([const { None }; CACHED_BLOCKS]))
    }
}

impl BlockCache {
    /// The block that a wave runs next.
    #[inline(always)]
    pub fn block(&mut self, program: &Program<'_>, wave: &Wave) -> &Block {
        &self.entry(program, wave).block
    }

    #[inline(always)]
    pub fn entry(&mut self, program: &Program<'_>, wave: &Wave) -> &mut Cached {
        let key @ (_, Context { indexing, .. }) = (wave.pc, Context::of(wave, program.dispatch.target));
        let slot = &mut self.0[(wave.pc as usize / 4 + 61 * usize::from(indexing)) % CACHED_BLOCKS];
        if slot.as_ref().is_none_or(|cached| cached.key != key) {
            fill(slot, program, key);
        }
        slot.as_mut().expect("it has been filled")
    }
}

#[cold]
fn fill(slot: &mut Option<Box<Cached>>, program: &Program<'_>, key: Key) {
    *slot = Some(Box::new(Cached { key, block: program.block(key), heads: Default::default() }));
}
