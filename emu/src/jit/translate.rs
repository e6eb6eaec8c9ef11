//! Turns the path that a wave took into a listing, which holds for as long as later waves do as that one did.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use wavetank_isa::{Access, Class, Encoding, RegFile, Role};

use super::builder::Builder;
use super::frame::Slots;
use super::guest::Guest;
use super::ir::{Home, Listing, Unit};
use super::liveness;
use super::trace::{Cause, Exit};
use crate::Simd;
use crate::lower::{Block, Lowering, Needs, Program};
use crate::machine::{Dispatch, Sreg};
use crate::ops::{self, Flow, Op};

const TURN_OVER: Exit = Exit::Before(0, Cause::TurnOver);

/// The blocks that a wave ran, one after another.
#[derive(Default)]
pub(super) struct Path {
    pub blocks: Vec<Arc<Block>>,
    /// One for each of their operations.
    pub seen: Vec<Seen>,
    /// Where the wave went next.
    pub next: u64,
    /// It came back to the first block.
    pub is_loop: bool,
}

/// What a wave had before an operation.
pub(super) struct Seen {
    pub is_full: bool,
    /// The lanes of its address operand, dword after dword.
    pub addresses: Vec<u32>,
}

/// Something that a trace takes for granted at an instruction's address, until it has failed too often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bet {
    FullExec(u64),
    Formula(u64),
}

pub(super) struct Translation {
    pub listing: Listing,
    pub exits: Vec<Exit>,
    /// How many operations have a compiled form.
    pub compiled: usize,
}

/// Whether a trace can go on after a block.
pub(crate) fn can_pass(block: &Block, dispatch: &Dispatch) -> bool {
    !block.has_ending || with_lowering(block, block.insts.len() - 1, dispatch, ops::can_pass)
}

pub(super) fn with_lowering<R>(
    block: &Block,
    index: usize,
    dispatch: &Dispatch,
    look: impl FnOnce(&Lowering<'_>) -> R,
) -> R {
    let ((address, inst), needs) = (&block.insts[index], Needs::default());
    look(&Lowering::new(inst, *address, block.context(), dispatch, Simd::PORTABLE, &needs))
}

pub(super) fn translate(
    path: &Path,
    program: &Program<'_>,
    unit: Unit,
    lost: &FxHashSet<Bet>,
    slots: &mut Slots,
) -> Translation {
    let (builder, dispatch) = (Builder::new(unit), program.dispatch);
    let mut guest = guest_for(&builder, path, dispatch, dispatch.lds_bytes, slots);
    let (compiled, handover) = trip(&mut guest, path, dispatch, lost);
    let last = path.blocks.last().expect("a path has a block");
    let ends_at_barrier = handover.is_some() && with_lowering(last, last.ops.len() - 1, dispatch, liveness::is_barrier);
    let mut dead = Vec::new();
    if ends_at_barrier && guest.is_full() && liveness::applies(dispatch, dispatch.target.wave_size().lanes()) {
        for register in liveness::dead(program, (last.end, last.context()), guest.vectors().collect()) {
            dead.extend(guest.parts().map(|part| guest.part_home(register, part)));
        }
    }
    let mut last_exit = handover.unwrap_or(Exit::After(path.seen.len() as u32 - 1, path.next));
    if path.is_loop {
        if path.seen[0].is_full {
            guest.require_full(Some(last_exit));
        }
        last_exit = TURN_OVER;
    }
    *slots = guest.slots.clone();
    let (listing, exits) = listing(guest, last_exit, path.is_loop.then_some(path.seen.len()), dead);
    Translation { listing, exits, compiled }
}

/// The listing of so many trips of a loop. Every exit but the last leaves the wave as it was before the first of them.
pub(super) fn translate_burst(
    path: &Path,
    trips: usize,
    program: &Program<'_>,
    (unit, lds_bytes): (Unit, u32),
    lost: &FxHashSet<Bet>,
    slots: &Slots,
) -> Listing {
    let builder = Builder::new(unit);
    let mut guest = guest_for(&builder, path, program.dispatch, lds_bytes, slots);
    guest.is_tentative = true;
    for number in 1..=trips {
        guest.slots = slots.clone();
        trip(&mut guest, path, program.dispatch, lost);
        if path.seen[0].is_full {
            guest.require_full(Some(TURN_OVER));
        }
        guest.settle_trip(number == trips, TURN_OVER);
    }
    listing(guest, TURN_OVER, Some(trips * path.seen.len()), Vec::new()).0
}

fn guest_for<'b>(builder: &'b Builder, path: &Path, dispatch: &Dispatch, lds_bytes: u32, slots: &Slots) -> Guest<'b> {
    let mut guest = Guest::new(builder, dispatch.target.wave_size().lanes(), lds_bytes, slots.clone());
    (guest.written_alone, guest.is_loop) = (written_alone(path), path.is_loop);
    if path.seen[0].is_full {
        guest.learn(guest.mask_home(Sreg::EXEC), guest.all_lanes());
    }
    guest
}

/// Gives how many operations have a compiled form, and the exit of an ending that is left to the interpreter.
fn trip(guest: &mut Guest<'_>, path: &Path, dispatch: &Dispatch, lost: &FxHashSet<Bet>) -> (usize, Option<Exit>) {
    let (mut position, mut compiled, mut handover) = (0, 0, None);
    for (number, block) in path.blocks.iter().enumerate() {
        let next = path.blocks.get(number + 1).map_or(path.next, |next| next.address(0));
        let barrier = barrier_start(block, dispatch);
        for (index, op) in block.ops.iter().enumerate() {
            let is_ending = block.has_ending && index + 1 == block.ops.len();
            if barrier.is_some_and(|start| index >= start) {
                handover = Some(Exit::Barrier(position, block.end));
            } else if is_ending && !can_pass(block, dispatch) {
                handover = Some(Exit::Before(position, Cause::Ending));
            } else if !matches!(op, Op::Nothing) {
                guest.begin(position);
                let is_compiled = with_lowering(block, index, dispatch, |cx| match is_ending {
                    true => pass(guest, cx, position, next),
                    false => operate(guest, cx, op, &path.seen[position as usize], lost),
                });
                if is_compiled { compiled += 1 } else { guest.call() }
            }
            position += 1;
        }
        guest.settle();
        guest.forbid_restart();
    }
    (compiled, handover)
}

/// Only a loop has the steps of a `trip`.
fn listing(mut guest: Guest<'_>, last_exit: Exit, trip: Option<usize>, dead: Vec<Home>) -> (Listing, Vec<Exit>) {
    let arrivals = guest.arrivals.take().filter(|_| trip.is_some()).unwrap_or_default();
    let carried = arrivals.into_iter().map(|(home, arrival)| (arrival.id, guest.read(home).id)).collect();
    let last_exit = guest.exit(last_exit);
    let Guest { builder, exits, movable, .. } = guest;
    let finished = exits.iter().map(|&exit| if let Exit::Before(position, _) = exit { position } else { u32::MAX });
    let (nodes, trip, finished) = (builder.nodes.take(), trip.map(|steps| steps as u32), finished.collect());
    (Listing { unit: builder.unit, nodes, carried, trip, last_exit, finished, dead, movable }, exits)
}

/// If a block ends with a signal to the workgroup's barrier and at once waits there, the index of the signal.
fn barrier_start(block: &Block, dispatch: &Dispatch) -> Option<usize> {
    let last = block.insts.len().checked_sub(1)?;
    if !with_lowering(block, last, dispatch, liveness::is_barrier) {
        return None;
    }
    let signals = |cx: &Lowering<'_>| {
        let names_workgroup = || cx.scalar(Role::Src0).is_ok_and(|number| number.known() == Some(u32::MAX));
        cx.name == "s_barrier" || (cx.name == "s_barrier_signal" && names_workgroup())
    };
    let before = block.ops[..last].iter().rposition(|op| !matches!(op, Op::Nothing));
    [Some(last), before].into_iter().flatten().find(|&index| with_lowering(block, index, dispatch, signals))
}

/// Translates an instruction that does not end its block, and tells whether it could.
fn operate(guest: &mut Guest<'_>, cx: &Lowering<'_>, op: &Op, seen: &Seen, lost: &FxHashSet<Bet>) -> bool {
    let Some(formula) = ops::formula(cx, op, &seen.addresses).filter(|_| !lost.contains(&Bet::Formula(cx.address)))
    else {
        return false;
    };
    let is_scalar = cx.inst.is(Class::Salu) || cx.inst.encoding() == Encoding::Smem;
    if seen.is_full && !is_scalar && !lost.contains(&Bet::FullExec(cx.address)) {
        guest.require_full(None);
    }
    formula(guest).is_some()
}

/// The same for one that does, and after which the wave went to `next`.
fn pass(guest: &mut Guest<'_>, cx: &Lowering<'_>, position: u32, next: u64) -> bool {
    let Some(Flow { taken, label }) = ops::flow(cx, guest) else { return false };
    if label != cx.next_address() && taken.known() != Some((next == label).into()) {
        guest.settle();
        if next == label {
            guest.guard(taken, Exit::After(position, cx.next_address()));
        } else {
            guest.guard(taken.negated(), Exit::After(position, label));
        }
    }
    true
}

fn written_alone(path: &Path) -> FxHashSet<Sreg> {
    let alone = |access: Access| {
        access.operand.reg().filter(|reg| access.written && reg.dwords() == 1 && reg.file() == RegFile::Sgpr)
    };
    let insts = path.blocks.iter().flat_map(|block| &block.insts);
    insts.flat_map(|(_, inst)| inst.accesses().filter_map(alone).filter_map(Sreg::of)).collect()
}
