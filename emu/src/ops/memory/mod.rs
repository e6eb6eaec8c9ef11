//! Memory instructions, in three layers that know little of each other.
//!
//! - Where each lane's bytes are: `address` and `buffer`.
//! - What is done there: `transfer`, `format`, `atomic`, `transpose`, `copy`, `tensor` and `scalar`.
//! - Reaching global memory, LDS and scratch: `port`, which checks bounds and keeps the log, and its fast path `window`.
//!
//! Every access completes at once, and alignment is as ROCm sets it: only atomics need any.

mod address;
mod atomic;
mod buffer;
mod copy;
mod fault;
mod format;
mod formulas;
mod lds;
mod log;
mod permute;
mod port;
mod registers;
mod row;
mod scalar;
mod tensor;
mod transfer;
mod transpose;
mod update;
mod window;

use std::sync::atomic::{Ordering, fence};

pub(super) use formulas::formula;
pub(crate) use formulas::plain_access;
pub(crate) use lds::LdsLoads;
pub(crate) use registers::keeps_other_half;
pub(super) use scalar::lower as lower_scalar;
pub(crate) use transfer::lds_load;
pub(crate) use transpose::Transpose;
use wavetank_isa::{Inst, Modifier, Role};

use super::{Lowered, Op};
use crate::finding::Stop;
use crate::lower::Lowering;

pub(super) fn lower(cx: &Lowering<'_>) -> Lowered {
    let name = Name(cx.name);
    match cx.name {
        _ if name.has_any(&["gws", "gs", "bvh", "count"]) => Err(cx.unsupported()),
        _ if cx.flag(Modifier::Gds) => Err(Stop::unsupported(format_args!("{} on GDS", cx.inst.mnemonic()))),
        // No tensor copy is ever in flight to be stopped.
        "ds_nop" | "flat_prefetch_b8" | "global_prefetch_b8" | "tensor_stop" => Ok(Op::Nothing),
        "tensor_load_to_lds" | "tensor_store_from_lds" => tensor::lower(cx),
        _ if name.has("tensor") => Err(cx.unsupported()),
        _ if name.controls_cache() => Ok(host_fence()),
        _ if name.has_any(&["permute", "bpermute", "swizzle"]) => permute::lower(cx),
        _ if name.has("lds") || cx.flag(Modifier::Lds) => copy::lower(cx),
        _ if name.has("format") => format::lower(cx),
        _ if name.has_any(&["tr", "tr4", "tr6", "tr8", "tr16"]) => transpose::lower(cx),
        _ if name.has("load") => transfer::load(cx).map(|load| after_earlier_stores(cx, load)),
        _ if name.has("store") => transfer::store(cx),
        _ => atomic::lower(cx),
    }
}

/// Whether an instruction reads memory into registers, and does nothing else.
pub(crate) fn only_loads(inst: &Inst) -> bool {
    let name = Name(inst.operation());
    name.has("load") && !name.has("lds") && inst.modifier(Modifier::Lds) == 0 && inst.operand(Role::Dst).is_some()
}

/// There are no caches, but workgroups run on threads, so the guest's fences must be the host's too.
fn host_fence() -> Op {
    Op::wave(|_| fence(Ordering::SeqCst))
}

/// A sequentially consistent load is only a wait and a load that bypasses the near caches. The host would let it
/// overtake a store.
fn after_earlier_stores(cx: &Lowering<'_>, load: Op) -> Op {
    if is_coherent(cx) { host_fence().then(load) } else { load }
}

fn is_coherent(cx: &Lowering<'_>) -> bool {
    [Modifier::Glc, Modifier::Scc, Modifier::Scope].into_iter().any(|bit| cx.flag(bit))
}

/// An operation's name, read as words.
#[derive(Clone, Copy)]
pub(crate) struct Name(pub &'static str);

impl Name {
    fn words(self) -> impl Iterator<Item = &'static str> {
        self.0.split('_')
    }

    pub fn has(self, word: &str) -> bool {
        self.words().any(|other| other == word)
    }

    pub fn has_any(self, words: &[&str]) -> bool {
        self.words().any(|word| words.contains(&word))
    }

    fn controls_cache(self) -> bool {
        self.words().any(|word| word.starts_with("inv") || word.starts_with("wb"))
    }
}

/// What one access of a lane moves.
#[derive(Clone, Copy)]
struct Width {
    bytes: u32,
    signed: bool,
}

impl Width {
    fn of(cx: &Lowering<'_>) -> Result<Self, Stop> {
        let read = |word| {
            Some(match word {
                "b8" | "u8" | "ubyte" => (1, false),
                "i8" | "sbyte" => (1, true),
                "b16" | "u16" | "ushort" => (2, false),
                "i16" | "sshort" => (2, true),
                "b32" | "dword" | "block" => (4, false),
                "b64" | "dwordx2" => (8, false),
                "b96" | "dwordx3" => (12, false),
                "b128" | "dwordx4" => (16, false),
                "b256" => (32, false),
                "b512" => (64, false),
                _ => return None,
            })
        };
        let (bytes, signed) = Name(cx.name).words().find_map(read).ok_or_else(|| cx.unsupported())?;
        Ok(Self { bytes, signed })
    }

    fn dwords(self) -> u32 {
        self.bytes.div_ceil(4)
    }

    /// A value that was loaded into the low bytes, as a whole dword.
    #[inline(always)]
    fn extend(self, value: u32) -> u32 {
        let unused = 32u32.saturating_sub(8 * self.bytes);
        if self.signed { ((value << unused) as i32 >> unused) as u32 } else { value << unused >> unused }
    }
}

/// The byte offset and the data operand of each access that a lane makes. A `2addr` instruction makes two.
fn accesses_per_lane(cx: &Lowering<'_>, bytes: u32) -> Vec<(u32, Role)> {
    let name = Name(cx.name);
    if !name.has("2addr") {
        return vec![(0, Role::Data0)];
    }
    let unit = if name.has("stride64") { 64 * bytes } else { bytes };
    vec![(cx.field(Modifier::Offset0) * unit, Role::Data0), (cx.field(Modifier::Offset1) * unit, Role::Data1)]
}
