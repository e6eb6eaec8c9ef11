//! What an instruction means for order and for caches, by "Memory Model" in LLVM's AMDGPUUsage and AMD's guides.

use std::cell::OnceCell;

use wavetank_isa::{Class, Counter, Encoding, Family, Generation, Inst, Modifier, Role};

use super::idiom;
use crate::lower::Program;
use crate::machine::Mode;
use crate::observer::Step;
use crate::ops::Name;

/// The waves with which an instruction's bits ask it to be coherent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Unmarked,
    Workgroup,
    Device,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    Access {
        writes: bool,
    },
    /// Both are for the whole device.
    Cache {
        invalidates: bool,
        writes_back: bool,
    },
    /// Until the counter of stores is this or less.
    Wait(u8),
    Signal,
    End,
}

pub(super) struct Site {
    pub effect: Effect,
    pub scope: Scope,
    /// Once complete, what it wrote is where every workgroup can read it.
    pub writes_through: bool,
    /// It raises the counter of stores.
    pub is_counted: bool,
    /// It is no wider than an atomic store.
    pub can_be_flag: bool,
    /// It cannot overtake the stores of other waves of its workgroup, which LLVM relies on for gfx9's vector memory.
    pub follows_workgroup: bool,
    pub returns: bool,
    /// It is an exchange, with or without a comparison, as takes a lock.
    pub exchanges: bool,
    address: u64,
    mode: Mode,
    polls: OnceCell<bool>,
    guesses: OnceCell<bool>,
}

impl Site {
    pub fn of(step: &Step<'_>) -> Self {
        let (inst, name) = (step.inst, Name(step.inst.operation()));
        let (is_gfx9, is_scalar) = (inst.target().generation() <= Generation::Gfx9, inst.encoding() == Encoding::Smem);
        let is_counted = |counter| counter == Counter::Store || (is_gfx9 && counter == Counter::Load);
        let data = inst.operand(Role::Data0).and_then(|data| data.reg());
        Self {
            effect: effect(inst),
            scope: scope(inst),
            writes_through: !needs_write_back(inst.target().family())
                || is_scalar
                || inst.is(Class::Atomic)
                || scope(inst) == Scope::Device,
            is_counted: inst.counters().any(is_counted),
            can_be_flag: data.is_some_and(|data| data.dwords() <= 2),
            follows_workgroup: is_gfx9 && !is_scalar,
            returns: inst.operand(Role::Dst).is_some(),
            exchanges: name.has_any(&["swap", "storexchg"]) || idiom::compares_and_swaps(inst),
            address: step.address,
            mode: step.wave.mode,
            polls: OnceCell::new(),
            guesses: OnceCell::new(),
        }
    }

    /// Whether it is repeated until it reads what the wave waits for.
    pub fn polls(&self, code: &Program<'_>) -> bool {
        *self.polls.get_or_init(|| self.returns && idiom::polls(code, self.address, self.mode))
    }

    /// Whether it reads a first guess for a compare-and-swap, which tells if the guess was stale.
    pub fn guesses(&self, code: &Program<'_>) -> bool {
        *self.guesses.get_or_init(|| idiom::leads_to_swap(code, self.address, self.mode))
    }
}

/// Whether the device has more than one L2, each of which keeps what is stored to it.
pub(super) fn needs_write_back(family: Family) -> bool {
    matches!(family, Family::Gfx942 | Family::Gfx950 | Family::Gfx1250)
}

fn scope(inst: &Inst) -> Scope {
    let (target, flag) = (inst.target(), |bit| inst.modifier(bit) != 0);
    let (device, workgroup) = match (target.family(), target.generation()) {
        (_, Generation::Gfx12) => (inst.modifier(Modifier::Scope) >= 2, flag(Modifier::Scope)),
        _ if inst.encoding() == Encoding::Smem => (flag(Modifier::Glc), false),
        (Family::Gfx942 | Family::Gfx950, _) => (flag(Modifier::Scc), flag(Modifier::Glc)),
        (_, Generation::Gfx10) => (flag(Modifier::Glc) && flag(Modifier::Dlc), flag(Modifier::Glc)),
        _ => (flag(Modifier::Glc), false),
    };
    match (device, workgroup) {
        (true, _) => Scope::Device,
        (false, true) => Scope::Workgroup,
        (false, false) => Scope::Unmarked,
    }
}

fn effect(inst: &Inst) -> Effect {
    let is_wide = scope(inst) == Scope::Device;
    let cache = |invalidates, writes_back| Effect::Cache { invalidates, writes_back };
    match inst.operation() {
        "buffer_inv" | "global_inv" => cache(is_wide, false),
        "buffer_wbl2" | "global_wb" => cache(false, is_wide),
        "global_wbinv" => cache(is_wide, is_wide),
        "buffer_gl1_inv" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "s_dcache_inv" | "s_dcache_inv_vol" => {
            cache(true, false)
        }
        "buffer_invl2" => cache(false, false),
        name if name.starts_with("s_barrier") => Effect::Signal,
        name if name.starts_with("s_endpgm") => Effect::End,
        _ if inst.is(Class::Store) || inst.is(Class::Atomic) => Effect::Access { writes: true },
        _ if inst.is(Class::Load) => Effect::Access { writes: false },
        _ => stores_left(inst).map_or(Effect::None, Effect::Wait),
    }
}

/// The count to which a wait brings the counter of stores.
fn stores_left(inst: &Inst) -> Option<u8> {
    let immediate = inst.modifier(Modifier::Imm);
    let count = match (inst.operation(), inst.target().generation()) {
        ("s_waitcnt", Generation::Gfx9) => immediate & 15 | immediate >> 14 << 4,
        ("s_waitcnt_vscnt" | "s_wait_storecnt", _) => immediate,
        ("s_wait_storecnt_dscnt", _) => immediate >> 8,
        ("s_wait_idle", _) | ("s_waitcnt", Generation::Gfx12) => 0,
        _ => return None,
    };
    Some(count as u8 & 63)
}
