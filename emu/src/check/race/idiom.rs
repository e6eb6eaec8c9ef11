//! Tells atomic loads by the code around them. In LDS, and at workgroup scope on some targets, no bit marks them.

use std::collections::{HashSet, VecDeque};

use wavetank_isa::{Class, Encoding, Inst, Modifier, Reg, RegFile, Role};

use crate::lower::Program;
use crate::machine::Mode;
use crate::ops::Name;

/// The longest polling loop, in instructions, and how many are looked at to find one.
const MAX_LOOP: usize = 64;
const MAX_VISITS: usize = 1024;
/// How far a compare-and-swap may be from its first guess. Unoptimised code needs most of this.
const MAX_GUESS_DISTANCE: usize = 512;

pub(super) fn compares_and_swaps(inst: &Inst) -> bool {
    Name(inst.operation()).has_any(&["cmpswap", "cmpstore", "cmpst"])
}

/// The instruction at an address, and where a wave may go from it. Nothing follows a barrier, a call or the end.
fn step(code: &Program<'_>, address: u64, mode: Mode) -> Option<(Inst, Vec<u64>)> {
    let inst = code.decode(address, mode).ok()?;
    let (name, next) = (inst.operation(), address + inst.size() as u64);
    let label = next.wrapping_add_signed(4 * i64::from(inst.modifier(Modifier::Imm) as i16));
    let successors = match name {
        "s_branch" => vec![label],
        _ if name.starts_with("s_cbranch") => vec![label, next],
        _ if inst.is(Class::Branch) || inst.is(Class::Call) => Vec::new(),
        _ if name.starts_with("s_barrier") || name.starts_with("s_endpgm") => Vec::new(),
        _ => vec![next],
    };
    Some((inst, successors))
}

/// Whether a compare-and-swap that may be on the same memory soon follows a load.
pub(super) fn leads_to_swap(code: &Program<'_>, load: u64, mode: Mode) -> bool {
    let (mut seen, mut queue) = (HashSet::from([load]), VecDeque::from([load]));
    let is_in_lds = code.decode(load, mode).is_ok_and(|load| load.encoding() == Encoding::Ds);
    while let Some(address) = queue.pop_front().filter(|_| seen.len() < MAX_GUESS_DISTANCE) {
        let Some((inst, successors)) = step(code, address, mode) else { continue };
        if compares_and_swaps(&inst) && is_in_lds == (inst.encoding() == Encoding::Ds) {
            return true;
        }
        queue.extend(successors.into_iter().filter(|&next| seen.insert(next)));
    }
    false
}

/// Whether a load is in a loop that stores nothing, reads the same address each time, and branches on what it reads.
/// Compilers peel the first round off such a loop, so a load that decides whether to enter one counts too.
pub(super) fn polls(code: &Program<'_>, load: u64, mode: Mode) -> bool {
    let loops = |load| any_repeat(code, load, mode, |again, path| again == load && keeps_address(path));
    loops(load) || any_repeat(code, load, mode, |again, _| again != load && loops(again))
}

/// Tries the paths from a load, past a branch on its result, to a load of the same kind. `accept` gets the address of
/// that, and the path without it.
fn any_repeat(code: &Program<'_>, load: u64, mode: Mode, accept: impl Fn(u64, &[Inst]) -> bool) -> bool {
    let (mut stack, mut path) = (vec![(load, 0)], Vec::<Inst>::new());
    for _ in 0..MAX_VISITS {
        let Some((address, depth)) = stack.pop() else { break };
        let Some((inst, successors)) = step(code, address, mode) else { continue };
        path.truncate(depth);
        let is_repeat = path.first().is_some_and(|first| first.operation() == inst.operation());
        if is_repeat && branches_on_result(&path) && accept(address, &path) {
            return true;
        }
        if depth < MAX_LOOP && !inst.is(Class::Store) && (depth == 0 || address != load) {
            stack.extend(successors.into_iter().map(|next| (next, depth + 1)));
            path.push(inst);
        }
    }
    false
}

/// The registers that depend on something, as instructions run.
struct Taint(Vec<Reg>);

impl Taint {
    fn touches(&self, reg: Reg) -> bool {
        self.0.iter().any(|tainted| tainted.overlaps(reg))
    }

    /// Tells whether the instruction reads any of them. Which lanes compute a value does not change it.
    fn pass(&mut self, inst: &Inst) -> bool {
        let counts = |reg: &Reg| reg.file() != RegFile::Exec || inst.is(Class::Salu);
        let is_tainted = read_by(inst).filter(counts).any(|reg| self.touches(reg));
        for reg in written_by(inst) {
            self.0.retain(|&tainted| tainted != reg);
            self.0.extend(is_tainted.then_some(reg));
        }
        is_tainted
    }
}

fn read_by(inst: &Inst) -> impl Iterator<Item = Reg> {
    inst.accesses().filter(|access| access.read).filter_map(|access| access.operand.reg())
}

fn written_by(inst: &Inst) -> impl Iterator<Item = Reg> {
    inst.accesses().filter(|access| access.written).filter_map(|access| access.operand.reg())
}

fn branches_on_result(path: &[Inst]) -> bool {
    let mut taint = Taint(written_by(&path[0]).collect());
    path[1..].iter().any(|inst| taint.pass(inst) && inst.is(Class::Branch))
}

/// Whether the load that starts a loop has the same address in every round. What varies settles within a few rounds
/// unless it feeds itself or comes from the load.
fn keeps_address(path: &[Inst]) -> bool {
    const ROUNDS: usize = 3;
    let mut taint = Taint(path.iter().flat_map(written_by).collect());
    for _ in 0..ROUNDS {
        taint.0.extend(written_by(&path[0]));
        path[1..].iter().for_each(|inst| _ = taint.pass(inst));
    }
    let address =
        [Role::Addr, Role::Base, Role::ScalarOffset].into_iter().filter_map(|role| path[0].operand(role)?.reg());
    !address.into_iter().any(|reg| taint.touches(reg))
}
