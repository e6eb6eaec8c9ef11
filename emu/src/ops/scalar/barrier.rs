//! Barrier instructions. One that names a barrier which the wave does not have does nothing (CDNA5 guide, 5.6).

use wavetank_isa::{Modifier, RegFile, Role};

use crate::lower::{Lowering, Scalar};
use crate::machine::{Barrier, BarrierId, BarrierKind, Dispatch, Machine, Phase, Status};
use crate::ops::{Lowered, Op};

const WORKGROUP: i32 = -1;
const CLUSTER: i32 = -3;

/// The barrier that an instruction names, and the member count that it gives a named one.
#[derive(Clone, Copy)]
struct Request {
    barrier: Option<BarrierId>,
    members: u32,
}

pub(super) fn lower(cx: &Lowering<'_>) -> Option<Lowered> {
    Some(match cx.name {
        "s_barrier" => Ok(cx.last(Op::machine(|machine| {
            meet_workgroup(machine);
            Ok(())
        }))),
        "s_barrier_wait" => {
            let number = i32::from(cx.field(Modifier::Imm) as i16);
            Ok(cx.last(Op::machine(move |machine| {
                wait(machine, number);
                Ok(())
            })))
        }
        "s_barrier_signal" => on_request(cx, signal),
        "s_barrier_signal_isfirst" => on_request(cx, |machine, request| {
            let signals = request.barrier.map(|chosen| barrier(machine, chosen).signals);
            // LLVM sets SCC beforehand, for the workgroup of one wave in which this does nothing.
            signals.inspect(|&signals| machine.wave.set_scc(signals == 0));
            signal(machine, request);
        }),
        "s_barrier_init" => on_request(cx, |machine, request| {
            if let Some(chosen @ BarrierId::Named(_)) = request.barrier {
                set_members(machine, request);
                barrier(machine, chosen).signals = 0;
            }
        }),
        "s_barrier_join" => on_request(cx, |machine, request| {
            let named = if let Some(BarrierId::Named(named)) = request.barrier { Some(named) } else { None };
            machine.cluster.groups[machine.wave.group].barriers.join(machine.wave, named);
        }),
        "s_barrier_leave" => on_request(cx, leave),
        "s_get_barrier_state" => cx.scalar_destination(Role::Dst).and_then(|destination| {
            on_request(cx, move |machine, request| {
                let state = request.barrier.map(|chosen| *barrier(machine, chosen));
                let counts = state.map_or(0, |state| (state.signals & 0x7f) << 16 | state.members << 4 | 1);
                machine.wave[destination] = (named_barriers(machine.dispatch) / 4) << 24 | counts;
            })
        }),
        _ => return None,
    })
}

/// Signals the workgroup's barrier, and waits at it.
#[inline(always)]
pub(crate) fn meet_workgroup(machine: &mut Machine<'_>) {
    if choose(machine, WORKGROUP).is_some() {
        signal(machine, Request { barrier: Some(BarrierId::Workgroup), members: 0 });
        machine.wave.status = Status::Waiting(BarrierKind::Workgroup);
    }
}

fn on_request(cx: &Lowering<'_>, run: impl Fn(&mut Machine<'_>, Request) + Send + Sync + 'static) -> Lowered {
    let from_m0 = cx.register(Role::Src0).is_some_and(|reg| reg.file() == RegFile::M0);
    let operand =
        if cx.has(Role::Src0) { cx.scalar(Role::Src0)? } else { Scalar::constant(cx.field(Modifier::Imm).into()) };
    Ok(Op::machine(move |machine| {
        let value = operand.read(machine.wave) as u32;
        let (number, members) = if from_m0 { (value & 31, value >> 16 & 0x7f) } else { (value, 0) };
        run(machine, Request { barrier: choose(machine, number as i32), members });
        Ok(())
    }))
}

fn named_barriers(dispatch: &Dispatch) -> u32 {
    if dispatch.waves_per_group() > 1 { dispatch.descriptor.named_barrier_count().min(16) } else { 0 }
}

#[inline(always)]
fn choose(Machine { dispatch, wave, .. }: &Machine<'_>, number: i32) -> Option<BarrierId> {
    match number {
        WORKGROUP if dispatch.items_per_group() > wave.lane_count() => Some(BarrierId::Workgroup),
        CLUSTER if dispatch.groups_per_cluster() > 1 => Some(BarrierId::Cluster),
        1.. if number as u32 <= named_barriers(dispatch) => Some(BarrierId::Named(number as usize - 1)),
        _ => None,
    }
}

#[inline(always)]
fn barrier<'a>(machine: &'a mut Machine<'_>, chosen: BarrierId) -> &'a mut Barrier {
    match chosen {
        BarrierId::Workgroup => &mut machine.cluster.groups[machine.wave.group].barriers.workgroup,
        BarrierId::Cluster => &mut machine.cluster.barrier,
        BarrierId::Named(named) => &mut machine.cluster.groups[machine.wave.group].barriers.named[named],
    }
}

#[inline(always)]
fn settle(machine: &mut Machine<'_>, chosen: BarrierId) {
    machine.had_effect = true;
    let barriers = &mut machine.cluster.groups[machine.wave.group].barriers;
    match chosen {
        BarrierId::Workgroup => barriers.settle_workgroup(),
        BarrierId::Named(named) => barriers.settle_named(named),
        BarrierId::Cluster => machine.cluster.settle_barrier(),
    }
}

#[inline(always)]
fn set_members(machine: &mut Machine<'_>, request: Request) {
    if let (Some(chosen @ BarrierId::Named(_)), 1..) = (request.barrier, request.members) {
        barrier(machine, chosen).members = request.members;
    }
}

#[inline(always)]
fn signal(machine: &mut Machine<'_>, request: Request) {
    if let Some(chosen) = request.barrier {
        set_members(machine, request);
        let barrier = barrier(machine, chosen);
        barrier.signals = barrier.signals.saturating_add(1);
        machine.signalled = Some(Phase { barrier: chosen, number: barrier.completions });
        settle(machine, chosen);
    }
}

/// Any number that is not negative means the named barrier that the wave has joined.
#[inline(always)]
fn wait(machine: &mut Machine<'_>, number: i32) {
    let has_joined = || machine.cluster.groups[machine.wave.group].barriers.joined_by(machine.wave).is_some();
    machine.wave.status = Status::Waiting(match choose(machine, number) {
        Some(BarrierId::Workgroup) => BarrierKind::Workgroup,
        Some(BarrierId::Cluster) => BarrierKind::Cluster,
        _ if number >= 0 && has_joined() => BarrierKind::Named,
        _ => return,
    });
}

/// SCC tells whether the wave was the last member.
fn leave(machine: &mut Machine<'_>, _: Request) {
    let barriers = &mut machine.cluster.groups[machine.wave.group].barriers;
    let Some(named) = barriers.joined_by(machine.wave) else { return machine.wave.set_scc(false) };
    barriers.join(machine.wave, None);
    let members = &mut barriers.named[named].members;
    *members = members.saturating_sub(1);
    machine.wave.set_scc(*members == 0);
    settle(machine, BarrierId::Named(named));
}
