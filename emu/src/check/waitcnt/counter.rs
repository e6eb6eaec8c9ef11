//! The counters of each generation: what raises them, in what order they fall, and what waits on them.

use wavetank_isa::{self as isa, Class, Encoding, Family, Generation, Role, Target};

use crate::check::stream::{Depctr, Facts};

/// Named as on gfx12. Before that `Load` is vmcnt, `Store` is vscnt and `Ds` is lgkmcnt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Counter {
    Load,
    Store,
    Sample,
    Bvh,
    Ds,
    Km,
    Exp,
    Async,
    Tensor,
    /// Accesses whose addresses are not yet translated, and which may therefore run again.
    X,
    /// VALU instructions that have not written their results.
    VaVdst,
    /// Memory instructions that have not read their VGPRs.
    VmVsrc,
}

/// gfx12's waits for a single counter.
#[rustfmt::skip]
const SINGLE_WAITS: [(&str, Counter); 10] = [
    ("s_wait_loadcnt", Counter::Load), ("s_wait_storecnt", Counter::Store), ("s_wait_samplecnt", Counter::Sample),
    ("s_wait_bvhcnt", Counter::Bvh), ("s_wait_dscnt", Counter::Ds), ("s_wait_kmcnt", Counter::Km),
    ("s_wait_expcnt", Counter::Exp), ("s_wait_asynccnt", Counter::Async), ("s_wait_tensorcnt", Counter::Tensor),
    ("s_wait_xcnt", Counter::X),
];

impl Counter {
    /// The most that it holds. Hardware stalls a wave rather than let it overflow (CDNA5 guide, 5.7.1).
    pub fn limit(self, target: Target) -> u8 {
        match self {
            Self::Exp | Self::Bvh | Self::VmVsrc => 7,
            Self::VaVdst => 15,
            Self::Ds if target.generation() <= Generation::Gfx9 => 15,
            Self::Km => 31,
            _ => 63,
        }
    }

    /// Whether software minds it only in expert scheduling mode.
    pub fn is_expert(self) -> bool {
        matches!(self, Self::VaVdst | Self::VmVsrc)
    }

    /// The instruction that waits until it is `count` or less.
    pub fn wait(self, target: Target, count: u8) -> String {
        match self {
            Self::VaVdst => Depctr::VA_VDST.wait(target, count),
            Self::VmVsrc => Depctr::VM_VSRC.wait(target, count),
            _ if target.generation() >= Generation::Gfx12 => {
                let names = SINGLE_WAITS.iter().filter(|(_, counter)| *counter == self);
                names.map(|(name, _)| format!("{name} {count}")).collect()
            }
            Self::Store => format!("s_waitcnt_vscnt null, {count}"),
            Self::Ds => format!("s_waitcnt lgkmcnt({count})"),
            Self::Exp => format!("s_waitcnt expcnt({count})"),
            _ => format!("s_waitcnt vmcnt({count})"),
        }
    }

    /// The counters that a function waits on as it starts and before it returns, by LLVM's calling convention.
    pub fn of_calls(target: Target) -> &'static [Self] {
        match target.family() {
            Family::Gfx1250 => &[Self::Load, Self::Ds, Self::Km],
            Family::Gfx1201 => &[Self::Load, Self::Ds, Self::Km, Self::Sample, Self::Bvh, Self::Exp],
            _ => &[Self::Load, Self::Ds, Self::Exp],
        }
    }
}

/// Instructions of one counter and one queue complete in the order in which they were issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Queue {
    /// Only a count of zero shows that one of these is complete.
    Unordered,
    /// The counter's usual kind of instruction.
    Main,
    Gds,
    Message,
    Barrier,
    Stores,
    Lds,
    Flat,
    Double,
    /// f64 operations that LLVM 22 counts with `Main`. No guide says where they run, so either order is accepted.
    MainOrDouble,
    Trans,
    Matrix,
    /// On gfx1250, a WMMA with eight or more result registers completes after all earlier VALU instructions
    /// (llvm-project pull request 218326). Triton 3.9 also takes it to complete before all later ones.
    WideMatrix,
}

/// Which of an instruction's registers others must leave alone while a counter counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Guard {
    /// Nothing may touch its results.
    Results,
    /// Only the VALU may touch its vector results.
    VectorResults,
    /// Nothing may overwrite its sources.
    Sources,
    VectorSources,
}

/// An instruction's place on one counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ticket {
    pub counter: Counter,
    pub queue: Queue,
}

impl Ticket {
    pub fn guard(self) -> Guard {
        match self.counter {
            Counter::X => Guard::Sources,
            Counter::VmVsrc | Counter::Exp => Guard::VectorSources,
            Counter::VaVdst => Guard::VectorResults,
            _ => Guard::Results,
        }
    }

    /// Whether two instructions of different queues are taken to complete in order all the same.
    pub fn may_share_queue(self, other: Self) -> bool {
        let is_either = |ticket: Self| matches!(ticket.queue, Queue::Main | Queue::Double);
        self.counter == other.counter
            && [(self, other), (other, self)].into_iter().any(|(a, b)| a.queue == Queue::MainOrDouble && is_either(b))
    }

    /// The laxest wait that shows the instruction complete, once `younger` others have joined its queue.
    pub fn needed_wait(self, younger: u8) -> Wait {
        Wait::until(self.counter, if self.queue == Queue::Unordered { 0 } else { younger })
    }
}

/// Returns once a counter is `count` or less, or, with a queue, once that queue is empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    pub counter: Counter,
    pub count: u8,
    queue: Option<Queue>,
}

impl Wait {
    pub fn until(counter: Counter, count: u8) -> Self {
        Self { counter, count, queue: None }
    }

    fn draining(counter: Counter, queue: Queue) -> Self {
        Self { counter, count: 0, queue: Some(queue) }
    }

    pub fn empties_counter(self) -> bool {
        self.count == 0 && self.queue.is_none()
    }

    /// Were the instruction still in flight, all the younger ones of its queue would be too.
    #[inline]
    pub fn retires(self, ticket: Ticket, younger: u8) -> bool {
        self.counter == ticket.counter
            && self.count <= ticket.needed_wait(younger).count
            && self.queue.is_none_or(|queue| queue == ticket.queue)
    }
}

/// The places that an instruction takes as it is issued.
pub(super) fn tickets(facts: &Facts) -> Vec<Ticket> {
    let target = facts.inst.target();
    let mut tickets: Vec<_> = facts.inst.counters().map(|counter| completion(facts, counter)).collect();
    let mut add = |counter, queue| tickets.push(Ticket { counter, queue });
    if facts.is_gds() {
        add(Counter::Exp, Queue::Gds);
    }
    if let Some(queue) = translation_queue(facts) {
        add(Counter::X, queue);
    }
    if target.generation() >= Generation::Gfx12 {
        if facts.is_valu() && facts.name != "v_nop" {
            // Hardware runs the load of a matrix's scales as an instruction of its own.
            let count = 1 + usize::from(facts.name.starts_with("v_wmma_scale"));
            (0..count).for_each(|_| add(Counter::VaVdst, valu_queue(facts)));
        } else if facts.is_ds() {
            add(Counter::VmVsrc, Queue::Lds);
        } else if facts.is_vmem() {
            add(Counter::VmVsrc, if facts.is_flat_family() { Queue::Flat } else { Queue::Main });
        }
    }
    tickets
}

fn completion(facts: &Facts, counter: isa::Counter) -> Ticket {
    let generation = facts.inst.target().generation();
    let is_split = generation >= Generation::Gfx12;
    let queue = match counter {
        isa::Counter::Km if facts.name.starts_with("s_sendmsg_rtn") => Queue::Message,
        isa::Counter::Km if facts.name.starts_with("s_barrier") => Queue::Barrier,
        isa::Counter::Km => Queue::Unordered,
        // Before gfx10, the half of a flat access that has nothing to do reports early.
        _ if facts.inst.encoding() == Encoding::Flat && generation <= Generation::Gfx9 => Queue::Unordered,
        isa::Counter::Ds if facts.is_gds() => Queue::Gds,
        isa::Counter::Async if facts.name.contains("from_lds") => Queue::Stores,
        _ => Queue::Main,
    };
    let counter = match counter {
        isa::Counter::Store if generation >= Generation::Gfx10 => Counter::Store,
        isa::Counter::Sample if is_split => Counter::Sample,
        isa::Counter::Bvh if is_split => Counter::Bvh,
        isa::Counter::Km if is_split => Counter::Km,
        isa::Counter::Ds | isa::Counter::Km => Counter::Ds,
        isa::Counter::Exp => Counter::Exp,
        isa::Counter::Async => Counter::Async,
        isa::Counter::Tensor => Counter::Tensor,
        _ => Counter::Load,
    };
    Ticket { counter, queue }
}

/// How xcnt counts an instruction, if it does.
fn translation_queue(facts: &Facts) -> Option<Queue> {
    let accesses = [Class::Load, Class::Store, Class::Atomic].into_iter().any(|class| facts.is(class));
    if facts.inst.target().family() != Family::Gfx1250 || !accesses || facts.is_copy() {
        None
    } else if facts.is_smem() {
        Some(Queue::Unordered)
    } else {
        facts.is_vmem().then_some(Queue::Main)
    }
}

fn valu_queue(facts: &Facts) -> Queue {
    const UNSURE: [&str; 7] = ["v_add_", "v_mul_", "v_fmac_", "v_fmaak_", "v_fmamk_", "v_cmp", "v_cvt_f64_"];
    let is_wide = || facts.operand(Role::Dst).is_some_and(|result| result.reg.dwords() >= 8);
    match () {
        () if facts.is(Class::Xdl) && facts.inst.target().family() == Family::Gfx1250 && is_wide() => Queue::WideMatrix,
        () if facts.is(Class::Xdl) => Queue::Matrix,
        () if facts.is(Class::Trans) => Queue::Trans,
        () if !facts.name.contains("f64") => Queue::Main,
        () if UNSURE.iter().any(|prefix| facts.name.starts_with(prefix)) => Queue::MainOrDouble,
        () => Queue::Double,
    }
}

/// What an instruction waits for before it does anything else.
pub(super) fn waits(facts: &Facts) -> Vec<Wait> {
    let (target, immediate) = (facts.inst.target(), facts.immediate());
    let field = |counter: Counter, shift: u32| Wait::until(counter, (immediate >> shift) as u8 & counter.limit(target));
    let everything = || {
        let counters = SINGLE_WAITS.iter().map(|&(_, counter)| counter).chain([Counter::VaVdst, Counter::VmVsrc]);
        counters.map(|counter| Wait::until(counter, 0)).collect()
    };
    match (facts.name, target.generation()) {
        ("s_wait_idle", _) | ("s_waitcnt", Generation::Gfx12) => everything(),
        ("s_waitcnt", Generation::Gfx11) => {
            vec![field(Counter::Load, 10), field(Counter::Exp, 0), field(Counter::Ds, 4)]
        }
        ("s_waitcnt", _) => {
            let vmcnt = (immediate & 15 | immediate >> 14 << 4) as u8;
            vec![Wait::until(Counter::Load, vmcnt), field(Counter::Exp, 4), field(Counter::Ds, 8)]
        }
        ("s_waitcnt_vmcnt", _) => vec![field(Counter::Load, 0)],
        ("s_waitcnt_vscnt", _) => vec![field(Counter::Store, 0)],
        ("s_waitcnt_expcnt", _) => vec![field(Counter::Exp, 0)],
        ("s_waitcnt_lgkmcnt", _) => vec![field(Counter::Ds, 0)],
        ("s_wait_loadcnt_dscnt", _) => vec![field(Counter::Load, 8), field(Counter::Ds, 0)],
        ("s_wait_storecnt_dscnt", _) => vec![field(Counter::Store, 8), field(Counter::Ds, 0)],
        ("s_wait_alu", _) => vec![
            Wait::until(Counter::VaVdst, Depctr::VA_VDST.count(immediate)),
            Wait::until(Counter::VmVsrc, Depctr::VM_VSRC.count(immediate)),
        ],
        (name, Generation::Gfx12) => match SINGLE_WAITS.iter().find(|(wait, _)| *wait == name) {
            Some(&(_, counter)) => vec![field(counter, 0)],
            None => implied_waits(facts),
        },
        _ => Vec::new(),
    }
}

/// What gfx12 waits for unasked, as LLVM's SIInsertWaitcnts assumes.
fn implied_waits(facts: &Facts) -> Vec<Wait> {
    const DRAIN_XCNT: [&str; 7] =
        ["s_barrier", "s_get_barrier_state", "s_set_vgpr_msb", "s_sendmsg", "s_setreg", "s_getreg", "s_trap"];
    let mut waits = Vec::new();
    if facts.name == "s_barrier_wait" {
        waits.push(Wait::draining(Counter::Km, Queue::Barrier));
    }
    if facts.inst.target().family() != Family::Gfx1250 {
        return waits;
    }
    // A branch drains it whether it is taken or not (LLVM's `isXcntDrain`).
    if facts.is(Class::Branch) || facts.is(Class::Call) || DRAIN_XCNT.iter().any(|name| facts.name.starts_with(name)) {
        waits.push(Wait::until(Counter::X, 0));
    } else if facts.is_smem() {
        waits.push(Wait::draining(Counter::X, Queue::Main));
    } else if facts.is_vmem() {
        waits.push(Wait::draining(Counter::X, Queue::Unordered));
    }
    waits
}

/// Two loads with the same answer here write their registers in order, so the later may overwrite the earlier.
pub(super) fn write_order(facts: &Facts) -> Option<isa::Counter> {
    let in_order = match facts.inst.encoding() {
        Encoding::Ds => !facts.is_gds(),
        Encoding::Flat => false,
        _ => facts.is_vmem() && facts.inst.target().generation() < Generation::Gfx12,
    };
    facts.inst.counters().next().filter(|_| in_order && facts.operand(Role::Dst).is_some())
}
