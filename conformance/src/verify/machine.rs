//! Runs a trial on the emulator.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_emu::launch::harness::{FloatMode, Function, Remains, State};
use wavetank_emu::launch::{Buffer, Launch, LaunchError, Program, Slot, Value};
use wavetank_emu::{Finding, Kind};
use wavetank_ir::mir::Properties;
use wavetank_ir::oracle::{Region, STACK_START, Space, Subject, Trial};
use wavetank_isa::{Family, Generation, Inst, Target};
use wavetank_report::Diagnostic;

use super::judge::{Answer, Fault, Implementation};
use crate::llc::Llc;

/// For each lane. The oracle discards inputs that need much of it.
const STACK_BYTES: u32 = 64 << 10;
const STACK_POINTER: u32 = 32;
/// The oracle's units of work that a launch costs, and that one checked instruction does.
const LAUNCH_WORK: u64 = 3000;
const STEP_WORK: u64 = 12;

pub(super) struct Machine<'a> {
    launch: Launch<'a>,
    subject: &'a Subject,
    /// Of a function that is called.
    stack_pointer: Option<u32>,
    pub approximate: BTreeMap<String, String>,
}

/// Whether scratch addresses count the bytes of one lane, and need no buffer descriptor.
pub(super) fn has_flat_scratch(llc: &Llc) -> bool {
    let is_asked = llc.values_of("mattr").any(|list| list.contains("+enable-flat-scratch"));
    is_asked || is_architected(llc.target)
}

pub(super) fn is_architected(target: Target) -> bool {
    matches!(target.family(), Family::Gfx942 | Family::Gfx950) || target.generation() >= Generation::Gfx11
}

/// `properties` are those of its MIR, which say what mode it expects.
pub(super) fn find_function(program: &Program, name: &str, target: Target, properties: &Properties, is_shader: bool) -> Option<Function> {
    let is_on = |key: &str| properties.get(&format!("machineFunctionInfo.mode.{key}")).is_none_or(|value| value != "false");
    let keys = ["fp32-input", "fp32-output", "fp64-fp16-input", "fp64-fp16-output"];
    let denormals = keys.iter().zip(0..).map(|(key, bit)| u8::from(is_on(&format!("{key}-denormals"))) << bit).sum();
    // From gfx12 on these bits mean something else.
    let has_modes = target.generation() < Generation::Gfx12;
    let mode = FloatMode { ieee: has_modes && is_on("ieee"), dx10_clamp: has_modes && is_on("dx10-clamp"), denormals };
    Function::find(program, name, target, mode, is_shader)
}

pub(super) fn opcodes(program: &Program, name: &str, target: Target) -> BTreeSet<&'static str> {
    let code = program.objects().first().and_then(|object| {
        let symbol = object.symbols().find(|symbol| symbol.name == name && symbol.is_function())?;
        object.code().find_map(|(start, bytes)| bytes.get(symbol.address.checked_sub(start)? as usize..)?.get(..symbol.size as usize))
    });
    let mut rest = code.unwrap_or_default();
    let mut next = || Inst::decode(target, rest).ok().inspect(|inst| rest = &rest[inst.size()..]).map(|inst| inst.mnemonic());
    std::iter::from_fn(&mut next).collect()
}

impl<'a> Machine<'a> {
    pub fn of_kernel(mut launch: Launch<'a>, subject: &'a Subject) -> Self {
        launch.stack = launch.kernel().descriptor.uses_dynamic_stack().then_some(STACK_BYTES);
        Self::new(launch, subject, None, &[Kind::Registers])
    }

    /// A shader has no stack pointer to be given.
    pub fn of_function(mut launch: Launch<'a>, subject: &'a Subject, is_shader: bool, has_flat_scratch: bool) -> Self {
        launch.stack = Some(STACK_BYTES);
        let scale = if has_flat_scratch { 1 } else { subject.target().wave_size().lanes() as u32 };
        Self::new(launch, subject, (!is_shader).then_some(STACK_START as u32 * scale), &[])
    }

    fn new(mut launch: Launch<'a>, subject: &'a Subject, stack_pointer: Option<u32>, more: &[Kind]) -> Self {
        launch.settings.checks = [Kind::Waitcnt, Kind::Hazard, Kind::Race].iter().chain(more).copied().collect();
        Self { launch, subject, stack_pointer, approximate: BTreeMap::new() }
    }

    fn state(&self, trial: &Trial) -> State {
        let items = trial.shape.items();
        let mut state = State::default();
        if let Some(pointer) = self.stack_pointer {
            state.sgprs = vec![BTreeMap::from([(STACK_POINTER, pointer)]); items];
        }
        for Region { space, offset, bytes } in &trial.start {
            let words = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
            let registers = |file: &mut Vec<BTreeMap<_, _>>, item: u16| {
                file.resize(items, BTreeMap::new());
                file[usize::from(item)].extend((*offset as u32 / 4..).zip(words));
            };
            let place = |memory: &mut Vec<u8>| {
                memory.resize(*offset as usize, 0);
                memory.extend(bytes);
            };
            match *space {
                Space::Sgpr(item) if usize::from(item) < items => registers(&mut state.sgprs, item),
                Space::Vgpr(item) if usize::from(item) < items => registers(&mut state.vgprs, item),
                Space::Private(item) if usize::from(item) < items => {
                    state.scratch.resize(items, Vec::new());
                    place(&mut state.scratch[usize::from(item)]);
                }
                Space::Lds => place(&mut state.lds),
                _ => {}
            }
        }
        state
    }

    fn run(&mut self, trial: &Trial) -> Result<Remains, LaunchError> {
        let (state, subject, launch) = (self.state(trial), self.subject, &mut self.launch);
        (launch.groups, launch.block) = (trial.shape.groups, trial.shape.block);
        launch.dynamic_lds = (subject.least_lds().max(state.lds.len() as u64) as u32).saturating_sub(launch.kernel().descriptor.group_segment_size());
        // One operation may become a loop over its bits.
        launch.settings.max_steps = trial.work.saturating_mul(1000).saturating_add(1 << 20).min(1 << 28);
        let of_space = |space| trial.start.iter().filter(move |region| region.space == space);
        launch.placed = of_space(Space::Kernarg).map(|region| (Slot::Offset(0), Value::Bytes(region.bytes.clone()))).collect();
        let buffer = |region: &Region| {
            let mut buffer = Buffer::new(subject.name_region(region), region.bytes.clone());
            buffer.address = Some(region.offset);
            buffer
        };
        launch.buffers = of_space(Space::Global).map(buffer).collect();
        let variable = |region: &Region| if let Space::Variable(index) = region.space { subject.visible_variable(index) } else { None };
        launch.run_from(&state, &trial.start.iter().filter_map(variable).collect::<Vec<_>>())
    }

    /// None if a variable cannot be found.
    fn end(&mut self, trial: &Trial, Remains { state, variables, .. }: &Remains) -> Option<Vec<Region>> {
        let mut buffers = std::mem::take(&mut self.launch.buffers).into_iter();
        let region = |Region { space, offset, bytes: start }: &Region| {
            let registers = |file: &[BTreeMap<u32, u32>], item: u16| {
                let indices = *offset as u32 / 4..(*offset as u32 + start.len() as u32) / 4;
                file.get(usize::from(item)).map_or(start.clone(), |file| file.range(indices).flat_map(|(_, word)| word.to_le_bytes()).collect())
            };
            let part = |memory: &[u8]| memory.iter().skip(*offset as usize).chain(std::iter::repeat(&0)).take(start.len()).copied().collect();
            let bytes = match *space {
                Space::Global => buffers.next()?.bytes,
                Space::Sgpr(item) => registers(&state.sgprs, item),
                Space::Vgpr(item) => registers(&state.vgprs, item),
                Space::Private(item) => part(state.scratch.get(usize::from(item))?),
                Space::Lds => part(&state.lds),
                Space::Variable(index) => part(variables.get(self.subject.visible_variable(index)?)?),
                _ => start.clone(),
            };
            Some(Region { space: *space, offset: *offset, bytes })
        };
        trial.start.iter().map(region).collect()
    }
}

/// Whether it may only show that the IR does not order its own accesses.
fn follows_from_races(finding: &Finding) -> bool {
    let is_at_barrier = finding.place.instruction.as_ref().is_some_and(|text| text.starts_with("s_barrier"));
    finding.kind == Kind::Race || finding.kind == Kind::Waitcnt && is_at_barrier
}

impl Implementation for Machine<'_> {
    fn check(&mut self, trial: &Trial, work: &mut u64) -> Answer {
        const CHECKS: [Kind; 4] = [Kind::Waitcnt, Kind::Hazard, Kind::Race, Kind::Registers];
        if trial.start.iter().any(|region| matches!(region.space, Space::Agpr(_))) {
            return Answer::Unknown(Diagnostic::error("machine code has no place for an implicit use of a virtual register, or for an AGPR that lives in"));
        }
        let remains = match self.run(trial) {
            Ok(remains) => remains,
            Err(error) => return Answer::Unknown(error.into()),
        };
        *work += LAUNCH_WORK + STEP_WORK * remains.run.steps + trial.start.iter().map(|region| region.bytes.len() as u64 / 16).sum::<u64>();
        self.approximate.extend(remains.run.approximate.iter().map(|(name, bound)| (name.to_string(), bound.to_string())));
        let findings: Vec<_> = remains.run.findings.iter().filter(|finding| !(trial.has_races && follows_from_races(finding))).collect();
        let describe = |finding: &&Finding| (finding.kind, Diagnostic::of_finding(&self.launch, finding));
        let mut described: Vec<_> = findings.iter().map(describe).collect();
        if let Some((_, why)) = described.pop_if(|(kind, _)| *kind == Kind::Unsupported) {
            return Answer::Unknown(why);
        }
        let mut mismatch = None;
        if findings.iter().all(|finding| CHECKS.contains(&finding.kind)) {
            let Some(end) = self.end(trial, &remains) else { return Answer::Unknown(Diagnostic::error("the code object lacks a variable that the IR writes")) };
            mismatch = trial.compare(self.subject, end);
        }
        if mismatch.is_none() && described.is_empty() { Answer::Right } else { Answer::Wrong(Fault { mismatch, findings: described, undefined: None }) }
    }
}
