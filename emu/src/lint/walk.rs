//! Steps the models over every path of one kernel or function, until their states settle.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wavetank_isa::flow::{Banks, Control, Step};
use wavetank_isa::{Reg, RegFile, Role, Setting};

use super::code::{Code, Routine, is_return_address};
use super::place;
use crate::check::{Facts, History, InFlight, Past, Rules, SiteId, Sites, Violation, hwreg, registers};
use crate::{Finding, Kind};

const MAX_CALL_DEPTH: usize = 16;
/// The most instructions of one routine, counting each once for every context.
const MAX_SITES: usize = 1 << 20;
/// What making a site costs, in the units of a `Budget`.
const SITE_COST: usize = 200;

/// The work that is left for one object. A unit is one remembered instruction looked at once.
pub(super) struct Budget(usize);

impl Budget {
    /// A few seconds, and more for a large object. Shipped libraries need a small part of that.
    pub fn for_instructions(count: usize) -> Self {
        Self((1 << 28) + count.saturating_mul(1 << 12))
    }

    /// False if there is not that much left.
    pub fn spend(&mut self, work: usize) -> bool {
        self.0 = self.0.saturating_sub(work);
        self.0 != 0
    }
}

pub(super) struct Walked {
    pub findings: Vec<Finding>,
    /// The functions that it is known to call.
    pub callees: Vec<u64>,
    /// The instructions that name its highest SGPR, VGPR and AGPR.
    pub highest: Vec<(u64, Facts)>,
}

impl Walked {
    fn not_at_all(routine: &Routine, why: Violation) -> Self {
        let finding = why.into_finding(place(routine.entry, None), |_, _| place(routine.entry, None));
        Self { findings: vec![*finding], callees: Vec::new(), highest: Vec::new() }
    }
}

/// What decides the meaning of instructions. Paths that differ in it are kept apart.
#[derive(Clone, PartialEq)]
struct Context {
    banks: Banks,
    is_expert: bool,
    /// For each call that is being followed, the register with the return address, and that address.
    calls: Vec<(Reg, u64)>,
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
    state: Past,
    /// From its latest visit, which had the widest state.
    found: Vec<(&'a Step, Violation)>,
}

struct Walk<'a> {
    code: &'a Code,
    routine: &'a Routine,
    budget: &'a mut Budget,
    sites: Sites,
    nodes: Vec<Node<'a>>,
    by_address: HashMap<u64, Vec<usize>>,
    /// By address, so that a block is mostly visited after those that lead to it.
    pending: BTreeSet<(u64, usize)>,
    /// What does not depend on the state.
    found: Vec<(&'a Step, Violation)>,
    callees: BTreeSet<u64>,
}

pub(super) fn walk(code: &Code, routine: &Routine, budget: &mut Budget) -> Walked {
    let (target, accum_offset) = (routine.target, routine.descriptor.as_ref().and_then(|kernel| kernel.accum_offset()));
    // Code that does not rule XNACK out promises to work with it.
    let sites =
        Sites::new(target, accum_offset, Rules::new(target, matches!(target.xnack(), Setting::On | Setting::Any)));
    let (nodes, by_address, pending, found, callees) = Default::default();
    let mut walk = Walk { code, routine, budget, sites, nodes, by_address, pending, found, callees };
    let state = match routine.is_function {
        true => Past { in_flight: InFlight::on_function_entry(target), history: History::at_function_boundary(target) },
        false => Past::default(),
    };
    if !walk.budget.spend(0) {
        return Walked::not_at_all(routine, too_many_paths());
    }
    if !walk.enter(routine.entry, &Context { banks: Banks::ZERO, is_expert: false, calls: Vec::new() }, &state) {
        return Walked::not_at_all(routine, no_code(routine.entry));
    }
    while let Some((_, node)) = walk.pending.pop_first() {
        if walk.sites.len() > MAX_SITES || !walk.visit(node) {
            walk.found.push((&walk.nodes[node].steps[0], too_many_paths()));
            break;
        }
    }
    walk.finish()
}

fn not_judged(why: impl Into<String>) -> Violation {
    Violation::new(Kind::Unsupported, why)
}

fn check_banks(context: &Context) -> Option<Violation> {
    (context.banks != Banks::ZERO).then(|| {
        Violation::new(Kind::Registers, "control passes to another function with VGPR banks other than 0")
            .needs("`s_set_vgpr_msb 0`".into())
    })
}

fn too_many_paths() -> Violation {
    not_judged("the code has too many paths to follow")
}

fn no_code(address: u64) -> Violation {
    not_judged(format!("a path leads to {address:#x}, where no instruction starts"))
}

impl<'a> Walk<'a> {
    /// Brings a path to an address. False if no instruction starts there.
    fn enter(&mut self, address: u64, context: &Context, state: &Past) -> bool {
        self.budget.spend(self.by_address.get(&address).map_or(0, Vec::len) * (1 + context.calls.len()));
        let mut known = self.by_address.get(&address).into_iter().flatten().copied();
        if let Some(index) = known.find(|&index| self.nodes[index].context == *context) {
            let ours = &mut self.nodes[index].state;
            self.budget.spend((ours.size() + state.size()) * state.size() / 8);
            if ours.join(state) {
                self.pending.insert((address, index));
            }
            return true;
        }
        let Some(steps) = self.code.block_at(address) else { return false };
        // The state is kept, so it is charged for its memory too.
        self.budget.spend(steps.len() * SITE_COST + state.size() * 32);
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
        for step in steps.iter().take(MAX_SITES + 1) {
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
        let mut known = self.by_address.get(&steps[0].address).into_iter().flatten().map(|&index| &self.nodes[index]);
        let Some(other) = known.find(|node| node.context.calls == context.calls) else { return };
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

    /// False if the budget runs out.
    fn visit(&mut self, index: usize) -> bool {
        let node = &self.nodes[index];
        let (steps, mut state, mut is_expert) = (node.steps, node.state.clone(), node.context.is_expert);
        let (mut found, mut here) = (Vec::new(), Vec::new());
        for (step, &id) in steps.iter().zip(&node.sites) {
            if !self.budget.spend(4 + state.size()) {
                return false;
            }
            state.step(&self.sites, id, is_expert, &mut here);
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
        true
    }

    /// Takes the paths that lead on from a block's last instruction.
    fn leave(&mut self, last: &Step, mut context: Context, mut state: Past, found: &mut Vec<Violation>) {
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
                found.extend(check_banks(&context).filter(|_| is_return_address(link)));
                context.calls.push((link, last.end()));
                vec![to]
            }
            Control::Indirect(Some(reg)) if context.calls.last().is_some_and(|call| call.0 == reg) => {
                found.extend(check_banks(&context).filter(|_| is_return_address(reg)));
                context.calls.pop().map(|call| call.1).into_iter().collect()
            }
            Control::Indirect(Some(reg)) if self.routine.is_function && is_return_address(reg) => {
                found.extend(self.check_boundary(&context, &state));
                return found.extend(state.in_flight.check_return(&self.sites));
            }
            Control::End => return,
            _ => return found.push(not_judged("the target is not a constant, so the paths from here are not known")),
        };
        // The instruction that follows comes first, so it does not count as being in a loop.
        for address in next {
            if address <= last.address && matches!(last.control, Control::Branch(_) | Control::Jump(_)) {
                state.in_flight.branch_backwards();
            }
            found.extend((!self.enter(address, &context, &state)).then(|| no_code(address)));
        }
    }

    /// What the calling convention asks both at a call and at a return.
    fn check_boundary(&self, context: &Context, state: &Past) -> impl Iterator<Item = Violation> + use<> {
        check_banks(context).into_iter().chain(state.history.check_function_boundary(self.routine.target))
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
            ends.max_by_key(|&(end, _)| end).map(|(_, site)| (site.address, Facts::new(site.facts.inst.clone(), 0)))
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
