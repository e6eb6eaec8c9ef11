//! Control flow in machine code, without running it.
//!
//! Code is decoded in address order, afresh at each entry point. A forward analysis then follows every path with two
//! facts: the scalar constants that come from `s_getpc`, which give the targets of long branches and calls, and the
//! VGPR banks. It does not follow values through memory, so jump tables and function pointers stay indirect, and it
//! assumes that a callee leaves both facts as it found them.

mod banks;
mod constants;

use std::collections::BTreeSet;

pub use self::banks::Banks;
use self::constants::Constants;
use crate::{Class, Encoding, Inst, Modifier, Reg, Role, Target};

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Control {
    Next,
    Jump(u64),
    /// There, or to the next instruction.
    Branch(u64),
    /// The address of the next instruction is left in `link`.
    Call {
        target: Option<u64>,
        link: Reg,
    },
    /// To an address that is not a constant, as a return is. With the register that holds it, if one does.
    Indirect(Option<Reg>),
    /// The wave ends, or the word is not an instruction.
    End,
}

/// An instruction, or up to four bytes that are not one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    pub address: u64,
    pub size: usize,
    pub inst: Option<Inst>,
    pub control: Control,
    /// As they are before the instruction, over all paths to it.
    pub banks: Banks,
    /// Whether a known path leads here from an entry point.
    pub reached: bool,
}

impl Step {
    pub fn end(&self) -> u64 {
        self.address + self.size as u64
    }

    /// The target that the instruction's own 16-bit offset gives.
    pub fn near_target(&self) -> Option<u64> {
        let inst = self.inst.as_ref().filter(|inst| inst.is(Class::Branch) || inst.is(Class::Call))?;
        let offset =
            matches!(inst.encoding(), Encoding::Sopp | Encoding::Sopk).then(|| inst.modifier(Modifier::Imm))?;
        Some(self.end().wrapping_add_signed(4 * i64::from(offset as i16)))
    }

    fn control(&self, constants: &Constants) -> Control {
        let Some(inst) = &self.inst else { return Control::End };
        let register = |role| inst.operand(role)?.reg();
        let source = || constants.wide_source(inst, Role::Src0);
        match (inst.operation(), self.near_target()) {
            (_, near) if inst.is(Class::Call) => {
                register(Role::Dst).map_or(Control::End, |link| Control::Call { target: near.or_else(source), link })
            }
            ("s_branch", Some(target)) => Control::Jump(target),
            (_, Some(target)) => Control::Branch(target),
            ("s_set_pc_i64", _) => source().map_or(Control::Indirect(register(Role::Src0)), Control::Jump),
            ("s_add_pc_i64", _) => {
                source().map_or(Control::Indirect(None), |by| Control::Jump(self.end().wrapping_add(by)))
            }
            ("s_rfe_i64" | "s_rfe_restore_b64", _) => Control::Indirect(register(Role::Src0)),
            ("s_endpgm" | "s_endpgm_saved" | "s_endpgm_ordered_ps_done" | "s_code_end", _) => Control::End,
            _ => Control::Next,
        }
    }
}

#[derive(Clone, PartialEq)]
struct State {
    banks: Banks,
    constants: Constants,
}

#[derive(Clone, Debug)]
pub struct Flow {
    steps: Vec<Step>,
}

impl Flow {
    /// Analyses `bytes`, which lie at `address`. Each entry point comes with the target that decodes from there on,
    /// and `target` decodes what is before the first.
    pub fn new(target: Target, address: u64, bytes: &[u8], entries: &[(u64, Target)]) -> Self {
        let inside = address..address + bytes.len() as u64;
        let mut entries: Vec<_> = entries.iter().copied().filter(|entry| inside.contains(&entry.0)).collect();
        entries.sort_by_key(|entry| entry.0);
        let mut flow = Self { steps: Vec::new() };
        let starts = [(address, target)].into_iter().chain(entries.iter().copied());
        for ((start, target), end) in starts.zip(entries.iter().map(|entry| entry.0).chain([inside.end])) {
            flow.decode(target, start, &bytes[(start - address) as usize..(end - address) as usize]);
        }

        let mut states = vec![None; flow.steps.len()];
        let start = |banks| State { banks, constants: Constants::default() };
        let entries: Vec<_> = entries.iter().filter_map(|entry| flow.index(entry.0)).collect();
        flow.propagate(entries, &start(Banks::ZERO), &mut states);
        flow.steps.iter_mut().zip(&states).for_each(|(step, state)| step.reached = state.is_some());
        // Indirect jumps may reach the rest, but most is padding, which must not blur what is known of reached code.
        for index in 0..states.len() {
            if states[index].is_none() {
                flow.propagate(vec![index], &start(Banks::UNKNOWN), &mut states);
            }
        }
        flow
    }

    /// In address order, and covering every byte.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn step_at(&self, address: u64) -> Option<&Step> {
        self.index(address).map(|index| &self.steps[index])
    }

    fn index(&self, address: u64) -> Option<usize> {
        self.steps.binary_search_by_key(&address, |step| step.address).ok()
    }

    fn decode(&mut self, target: Target, mut address: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let inst = Inst::decode(target, bytes).ok();
            let size = inst.as_ref().map_or(bytes.len().min(4), Inst::size);
            self.steps.push(Step { address, size, inst, control: Control::End, banks: Banks::UNKNOWN, reached: false });
            (address, bytes) = (address + size as u64, &bytes[size..]);
        }
    }

    fn propagate(&mut self, starts: Vec<usize>, initial: &State, states: &mut [Option<State>]) {
        starts.iter().for_each(|&index| states[index] = Some(initial.clone()));
        let mut pending = BTreeSet::from_iter(starts);
        while let Some(index) = pending.pop_first() {
            let (step, mut state) = (&mut self.steps[index], states[index].clone().expect("a pending step has one"));
            (step.banks, step.control) = (state.banks, step.control(&state.constants));
            if let Some(inst) = &step.inst {
                state = State { banks: state.banks.after(inst), constants: state.constants.after(inst, step.end()) };
            }
            let (next, far) = match step.control {
                Control::Next => (true, None),
                Control::Jump(target) => (false, Some((target, state.clone()))),
                Control::Branch(target) => (true, Some((target, state.clone()))),
                Control::Call { target, .. } => {
                    (true, target.map(|to| (to, State { constants: Constants::default(), ..state })))
                }
                Control::Indirect(_) | Control::End => (false, None),
            };
            let far = far.and_then(|(target, state)| Some((self.index(target)?, state)));
            for (successor, state) in
                far.into_iter().chain((next && index + 1 < states.len()).then_some((index + 1, state)))
            {
                let merged = Some(states[successor].as_ref().map_or(state.clone(), |old| old.meet(&state)));
                if !self.steps[successor].reached && merged != states[successor] {
                    states[successor] = merged;
                    pending.insert(successor);
                }
            }
        }
    }
}

impl State {
    /// What holds on both of two paths.
    fn meet(&self, other: &Self) -> Self {
        Self { banks: self.banks.meet(other.banks), constants: self.constants.meet(&other.constants) }
    }
}
