//! `uninit`: a value that was never written decides a global store, an address or a branch.
//!
//! **Idea.** Compiled code copies, spills and computes with never-written bits all the time, and is sound as long as
//! none of them matters. So they are followed, and reported only where they leave the wave or steer it.
//!
//! **State.** One bit for each bit of the registers, LDS and scratch, set while it is undefined, and where the
//! undefined bits of each register came from. Global memory is all defined.
//!
//! **Each step.** If all that an instruction reads is defined, so is what it writes. Otherwise `probe` runs the
//! instruction itself on several fillings of the undefined bits, and what varies is undefined. A memory instruction
//! moves the bits along with the bytes that it logs (`memory`).
//!
//! **Not promised.** A result that none of the fillings changes counts as defined. Two copies of one undefined value
//! count as unrelated, so their difference is undefined. An origin is one of the sources, where there are several.

mod memory;
mod operands;
mod origin;
mod probe;
mod registers;
mod stretch;

use wavetank_isa::{Class, RegFile};

use self::memory::{LocalMemory, Transfer};
use self::operands::Operands;
use self::origin::Use;
use self::probe::{Computation, Probe};
use self::registers::Registers;
use self::stretch::Stretch;
use super::{Checker, Findings, State};
use crate::lower::{Context, Lowering, Needs};
use crate::machine::{Cluster, Dispatch, Wave};
use crate::observer::Step;
use crate::ops::Op;
use crate::{Memory, Simd};

pub(super) struct Uninit<'a> {
    dispatch: &'a Dispatch,
    probe: Probe<'a>,
}

pub(super) enum Plan {
    Compute(Computation),
    Transfer(Box<Transfer>),
    Jump {
        /// What decides where it goes.
        condition: Operands,
        /// It asks only whether a lane mask is zero.
        tests_mask: bool,
        link: Operands,
    },
}

impl<'a> Uninit<'a> {
    pub fn new(dispatch: &'a Dispatch, memory: &'a Memory<'a>) -> Self {
        Self { dispatch, probe: Probe::new(dispatch, memory) }
    }
}

impl Checker for Uninit<'_> {
    type Plan = Plan;
    type Wave = Registers;
    type Cluster = LocalMemory;
    type Stretch = Option<Stretch>;

    fn plan(&mut self, step: &Step<'_>) -> Plan {
        let (context, needs) = (Context::of(step.wave, self.dispatch.target), Needs::default());
        let cx = &Lowering::new(step.inst, step.address, context, self.dispatch, Simd::default(), &needs);
        let is_any = |classes: &[Class]| classes.iter().any(|&class| cx.inst.is(class));
        if matches!(step.op, Op::Nothing) {
            Plan::Compute(Computation::default())
        } else if is_any(&[Class::Load, Class::Store, Class::Atomic]) {
            Plan::Transfer(Box::new(Transfer::of(cx)))
        } else if is_any(&[Class::Branch, Class::Call]) || cx.name.starts_with("s_barrier") {
            // The SCC that a barrier may leave as it is decides nothing here.
            let is_kept = |file| file == RegFile::Scc && !cx.inst.is(Class::Branch);
            Plan::Jump {
                condition: Operands::of(cx, |access| {
                    access.read && !access.operand.reg().is_some_and(|reg| is_kept(reg.file()))
                }),
                tests_mask: ["s_cbranch_vcc", "s_cbranch_exec"].iter().any(|stem| cx.name.starts_with(stem)),
                link: Operands::of(cx, |access| access.written),
            }
        } else {
            Plan::Compute(Computation::of(cx))
        }
    }

    fn plan_stretch(&self, _: usize, plans: &[Plan]) -> Option<Stretch> {
        Stretch::of(plans)
    }

    #[inline]
    fn can_cross(&mut self, stretch: &mut Option<Stretch>, wave: &Wave, registers: &Registers) -> bool {
        stretch.as_ref().is_some_and(|stretch| registers.has_room_of(wave) && stretch.is_defined(wave, registers))
    }

    #[inline]
    fn cross(&mut self, stretch: &Option<Stretch>, wave: &Wave, registers: &mut Registers, _: &mut LocalMemory) {
        stretch.iter().for_each(|stretch| registers.define(&stretch.outputs, wave.exec()));
    }

    fn start_cluster(&mut self, cluster: &Cluster) -> LocalMemory {
        LocalMemory::new(cluster)
    }

    fn start_wave(&mut self, wave: &Wave, _: &Cluster) -> Registers {
        Registers::at_start(self.dispatch, wave)
    }

    #[inline]
    fn before(
        &mut self,
        step: &Step<'_>,
        State { plan, wave: registers, .. }: State<'_, Self>,
        findings: &mut Findings,
    ) {
        registers.keep_up_with(step.wave);
        match plan {
            Plan::Compute(computation) => computation.follow(step, registers, &mut self.probe),
            Plan::Transfer(transfer) => transfer.check_address(step, registers, findings),
            Plan::Jump { condition, tests_mask, link } => {
                let has_defined_one = || condition.scalars.iter().any(|&s| step.wave[s] & !registers.scalar(s) != 0);
                if let Some(origin) = registers.origin(condition, step.wave.all_lanes)
                    && !(*tests_mask && has_defined_one())
                {
                    origin.report(Use::Branch, None, step, findings);
                }
                registers.define(link, 0);
            }
        }
    }

    #[inline]
    fn after(&mut self, step: &Step<'_>, State { plan, wave, cluster }: State<'_, Self>, findings: &mut Findings) {
        if let Plan::Transfer(transfer) = plan {
            transfer.follow(step, wave, cluster, findings);
        }
    }
}
