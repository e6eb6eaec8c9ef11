//! Steps the models over every path of one kernel or function, until their states settle.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wavetank_isa::flow::{Banks, Control, Step};
use wavetank_isa::{Inst, Reg, RegFile, Role, Setting};

use super::code::{Code, Routine, is_return_address};
use super::place;
use crate::check::{Facts, History, InFlight, Rules, SiteId, Sites, Violation, hwreg, registers};
use crate::{Finding, Kind};

const MAX_CALL_DEPTH: usize = 16;
/// Far more than the largest kernels of shipped libraries need, and a few seconds' work.
const MAX_STEPS: usize = 1 << 26;
const MAX_SITES: usize = 1 << 22;

pub(super) struct Walked {
    pub findings: Vec<Finding>,
    /// The functions that it is known to call.
    pub callees: Vec<u64>,
    /// The instructions that name its highest SGPR, VGPR and AGPR.
    pub highest: Vec<(u64, Inst)>,
}

/// What decides the meaning of instructions. Paths that differ in it are kept apart.
#[derive(Clone, PartialEq)]
struct Context {
    banks: Banks,
    is_expert: bool,
    /// For each call that is being followed, the register with the return address, and that address.
    calls: Vec<(Reg, u64)>,
}

#[derive(Clone, Default)]
struct State {
    in_flight: InFlight,
    history: History,
}

/// A block of instructions in one context.
struct Node<'a> {
    steps: &'a [Step],
    context: Context,
    /// Fewer than the steps, if one of those cannot be read.
    sites: Vec<SiteId>,
    /// The context after the last of the sites.
    exit: Context,
    /// As the block starts.
    state: State,
    /// From its latest visit, which had the widest state.
    found: Vec<(&'a Step, Violation)>,
}

struct Walk<'a> {
    code: &'a Code,
    routine: &'a Routine,
    sites: Sites,
    nodes: Vec<Node<'a>>,
    by_address: HashMap<u64, Vec<usize>>,
    /// By address, so that a block is mostly visited after those that lead to it.
    pending: BTreeSet<(u64, usize)>,
    /// What does not depend on the state.
    found: Vec<(&'a Step, Violation)>,
    callees: BTreeSet<u64>,
}

pub(super) fn walk(code: &Code, routine: &Routine) -> Walked {
    let (target, accum_offset) = (routine.target, routine.descriptor.as_ref().and_then(|kernel| kernel.accum_offset()));
    // Code that does not rule XNACK out promises to work with it.
    let sites =
        Sites::new(target, accum_offset, Rules::new(target, matches!(target.xnack(), Setting::On | Setting::Any)));
    let (nodes, by_address, pending, found, callees) = Default::default();
    let mut walk = Walk { code, routine, sites, nodes, by_address, pending, found, callees };
    let state = match routine.is_function {
        true => {
            State { in_flight: InFlight::on_function_entry(target), history: History::at_function_boundary(target) }
        }
        false => State::default(),
    };
    if !walk.enter(routine.entry, &Context { banks: Banks::ZERO, is_expert: false, calls: Vec::new() }, &state) {
        let finding =
            no_code(routine.entry).into_finding(place(routine.entry, None), |_, _| place(routine.entry, None));
        return Walked { findings: vec![*finding], callees: Vec::new(), highest: Vec::new() };
    }
    let mut steps = 0;
    while let Some((_, node)) = walk.pending.pop_first() {
        steps += walk.nodes[node].steps.len();
        if steps > MAX_STEPS || walk.sites.len() > MAX_SITES {
            walk.found.push((&walk.nodes[node].steps[0], not_judged("the code has too many paths to follow")));
            break;
        }
        walk.visit(node);
    }
    walk.finish()
}

fn not_judged(why: impl Into<String>) -> Violation {
    Violation::new(Kind::Unsupported, why)
}

fn no_code(address: u64) -> Violation {
    not_judged(format!("a path leads to {address:#x}, where no instruction starts"))
}

impl<'a> Walk<'a> {
    /// Brings a path to an address. False if no instruction starts there.
    fn enter(&mut self, address: u64, context: &Context, state: &State) -> bool {
        let mut known = self.by_address.get(&address).into_iter().flatten().copied();
        if let Some(index) = known.find(|&index| self.nodes[index].context == *context) {
            let ours = &mut self.nodes[index].state;
            if ours.in_flight.join(&state.in_flight) | ours.history.join(&state.history) {
                self.pending.insert((address, index));
            }
            return true;
        }
        let Some(steps) = self.code.block_at(address) else { return false };
        let (sites, exit) = self.prepare(steps, context.clone());
        self.compare_banks(steps, context, &sites);
        self.by_address.entry(address).or_default().push(self.nodes.len());
        self.pending.insert((address, self.nodes.len()));
        self.nodes.push(Node { steps, context: context.clone(), sites, exit, state: state.clone(), found: Vec::new() });
        true
    }

    /// Makes the sites of a block, and checks what needs no state.
    fn prepare(&mut self, steps: &'a [Step], mut context: Context) -> (Vec<SiteId>, Context) {
        let mut sites = Vec::with_capacity(steps.len());
        for step in steps {
            let Some(inst) = step.inst.as_ref().and_then(|inst| context.banks.apply(inst)) else {
                let why = match step.inst {
                    Some(_) => not_judged("the VGPR banks of this instruction come from a register, and are not known"),
                    None => {
                        Violation::new(Kind::Illegal, format!("this is not an instruction of {}", self.routine.target))
                    }
                };
                self.found.push((step, why));
                break;
            };
            context.banks = context.banks.after(&inst);
            let id = self.sites.add(step.address, inst);
            let facts = &self.sites[id].facts;
            let beyond = self.routine.descriptor.as_ref().and_then(|descriptor| registers::check(facts, descriptor));
            let mode = scheduling_mode(facts).map(|mode| mode.map(|is_expert| context.is_expert = is_expert));
            let violations = [Violation::unless_modelled(facts), beyond, mode.and_then(Result::err)];
            self.found.extend(violations.into_iter().flatten().map(|violation| (step, violation)));
            sites.push(id);
        }
        (sites, context)
    }

    /// Paths may join with different banks only if no instruction's registers depend on which was taken.
    fn compare_banks(&mut self, steps: &'a [Step], context: &Context, sites: &[SiteId]) {
        let known = self.by_address.get(&steps[0].address).into_iter().flatten().map(|&index| &self.nodes[index]);
        let Some(other) = known.filter(|node| node.context.calls == context.calls).next() else { return };
        let registers = |id: SiteId| self.sites[id].facts.uses.iter().map(|used| used.reg);
        let difference = steps.iter().zip(sites.iter().zip(&other.sites)).find_map(|(step, (&ours, &theirs))| {
            Some((step, registers(ours).zip(registers(theirs)).find(|(a, b)| a != b)?))
        });
        if let Some((step, (ours, theirs))) = difference {
            let message =
                format!("paths join with different VGPR banks: this uses {theirs} on one and {ours} on another");
            self.found.push((step, Violation::new(Kind::Registers, message).needs("`s_set_vgpr_msb`".into())));
        }
    }

    fn visit(&mut self, index: usize) {
        let node = &self.nodes[index];
        let (steps, mut state, mut is_expert) = (node.steps, node.state.clone(), node.context.is_expert);
        let (mut found, mut here) = (Vec::new(), Vec::new());
        for (step, &id) in steps.iter().zip(&node.sites) {
            state.in_flight.step(&self.sites, id, is_expert, &mut here);
            state.history.step(&self.sites, id, &mut here);
            let facts = &self.sites[id].facts;
            if facts.signals_workgroup() {
                here.extend(state.in_flight.check_barrier(&self.sites));
            }
            is_expert = scheduling_mode(facts).and_then(Result::ok).unwrap_or(is_expert);
            found.extend(here.drain(..).map(|violation| (step, violation)));
        }
        if let Some(last) = steps.last().filter(|_| node.sites.len() == steps.len()) {
            self.leave(last, node.exit.clone(), state, &mut here);
            found.extend(here.into_iter().map(|violation| (last, violation)));
        }
        self.nodes[index].found = found;
    }

    /// Takes the paths that lead on from a block's last instruction.
    fn leave(&mut self, last: &Step, mut context: Context, mut state: State, found: &mut Vec<Violation>) {
        let target = self.routine.target;
        let next = match last.control {
            Control::Next => vec![last.end()],
            Control::Branch(to) => vec![last.end(), to],
            Control::Jump(to) if self.code.is_function(to) && last.near_target().is_none() => {
                self.callees.insert(to);
                return found.extend(self.check_boundary(&context, &state));
            }
            Control::Jump(to) => vec![to],
            Control::Call { target: callee, link }
                if is_return_address(link) && callee.is_none_or(|to| self.code.is_function(to)) =>
            {
                self.callees.extend(callee);
                found.extend(self.check_boundary(&context, &state));
                state.in_flight.return_from_call(target);
                state.history = History::at_function_boundary(target);
                context.banks = Banks::ZERO;
                vec![last.end()]
            }
            Control::Call { target: Some(_), .. } if context.calls.len() == MAX_CALL_DEPTH => {
                return found.push(not_judged(format!("calls nest more than {MAX_CALL_DEPTH} deep")));
            }
            Control::Call { target: Some(to), link } => {
                context.calls.push((link, last.end()));
                vec![to]
            }
            Control::Indirect(Some(reg)) if context.calls.last().is_some_and(|call| call.0 == reg) => {
                context.calls.pop().map(|call| call.1).into_iter().collect()
            }
            Control::Indirect(Some(reg)) if self.routine.is_function && is_return_address(reg) => {
                found.extend(self.check_boundary(&context, &state));
                return found.extend(state.in_flight.check_return(&self.sites));
            }
            Control::End => return,
            _ => return found.push(not_judged("the target is not a constant, so the paths from here are not known")),
        };
        found.extend(next.into_iter().filter(|&address| !self.enter(address, &context, &state)).map(no_code));
    }

    /// What the calling convention asks both at a call and at a return.
    fn check_boundary(&self, context: &Context, state: &State) -> impl Iterator<Item = Violation> + use<> {
        let banks = (context.banks != Banks::ZERO).then(|| {
            Violation::new(Kind::Registers, "control passes to another function with VGPR banks other than 0")
                .needs("`s_set_vgpr_msb 0`".into())
        });
        banks.into_iter().chain(state.history.check_function_boundary(self.routine.target))
    }

    fn finish(self) -> Walked {
        let mut findings = BTreeMap::new();
        for (step, violation) in self.found.into_iter().chain(self.nodes.into_iter().flat_map(|node| node.found)) {
            // One reason is enough to say that the code is not judged.
            let cause = (if violation.kind == Kind::Unsupported { u64::MAX } else { step.address }, violation.kind);
            findings.entry(cause).or_insert_with(|| {
                let inst = step.inst.as_ref().map(|inst| step.banks.apply(inst).unwrap_or_else(|| inst.clone()));
                let locate = |site: SiteId, _| place(self.sites[site].address, Some(&self.sites[site].facts.inst));
                *violation.into_finding(place(step.address, inst.as_ref()), locate)
            });
        }
        let highest = [RegFile::Sgpr, RegFile::Vgpr, RegFile::Agpr].into_iter().filter_map(|file| {
            let ends = self.sites.iter().filter(|_| self.routine.is_function).flat_map(|site| {
                let uses = site.facts.uses.iter().filter(move |used| used.is_in(file));
                uses.map(move |used| (used.reg.index() + used.reg.dwords(), site))
            });
            ends.max_by_key(|&(end, _)| end).map(|(_, site)| (site.address, site.facts.inst.clone()))
        });
        Walked {
            highest: highest.collect(),
            findings: findings.into_values().collect(),
            callees: self.callees.into_iter().collect(),
        }
    }
}

/// If the instruction sets the scheduling mode: whether to the expert one, or why that is not known.
fn scheduling_mode(facts: &Facts) -> Option<Result<bool, Violation>> {
    let bit = facts.source_bit(hwreg::SCHED_MODE, hwreg::EXPERT_BIT)?;
    let value = facts.inst.operand(Role::Src0).and_then(|source| source.constant());
    Some(
        value.map(|value| value >> bit & 1 != 0).ok_or_else(|| not_judged("the scheduling mode comes from a register")),
    )
}
