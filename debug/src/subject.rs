//! What the debugger is given: a launch, and a judge of what it leaves.

use wavetank_emu::launch::{Launch, Run};
use wavetank_emu::stepping::{Limits, Loaded, Scalar, Stepper};
use wavetank_report::{Diagnostic, Suppressions, Verdict};

use crate::Debugger;
use crate::expr::{Known, NamedBuffer};
use crate::symbols::Symbols;

pub trait Judge {
    /// Whether the buffers are compared with what they must hold.
    fn has_expectations(&self) -> bool;

    /// Called each time that the kernel ends, with the launch's buffers as they are then.
    fn judge(&mut self, run: &Run, buffers: Vec<Vec<u8>>) -> Judgement;
}

/// Expects nothing.
impl Judge for () {
    fn has_expectations(&self) -> bool {
        false
    }

    fn judge(&mut self, _: &Run, _: Vec<Vec<u8>>) -> Judgement {
        Judgement { verdict: Verdict::Passed, printed: String::new(), diagnostics: Vec::new(), first_wrong: None }
    }
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    /// What the user asked to see.
    pub printed: String,
    /// All but the run's findings, which have been shown.
    pub diagnostics: Vec<Diagnostic>,
    pub first_wrong: Option<WrongElement>,
}

#[derive(Clone, Debug)]
pub struct WrongElement {
    /// Among the launch's buffers.
    pub buffer: usize,
    pub byte: u64,
    /// The name of its type.
    pub element: String,
}

pub struct Subject<'a> {
    pub launch: Launch<'a>,
    /// For each buffer, the name of its elements' type, if that is known.
    pub elements: Vec<Option<String>>,
    pub suppressions: Suppressions,
    pub judge: &'a mut dyn Judge,
}

impl Subject<'_> {
    /// Loads the launch, and gives `session` a debugger that stands at the first instruction.
    pub fn debug<T>(self, session: impl FnOnce(Debugger<'_>) -> T) -> Result<T, (Diagnostic, Verdict)> {
        let Self { mut launch, elements, suppressions, judge } = self;
        // Findings are described by a launch, and the real one lends its buffers to the run.
        let contents: Vec<_> = launch.buffers.iter_mut().map(|buffer| std::mem::take(&mut buffer.bytes)).collect();
        let outline = launch.clone();
        launch.buffers.iter_mut().zip(contents).for_each(|(buffer, bytes)| buffer.bytes = bytes);
        let loaded = Loaded::new(&mut launch).map_err(|error| (error.into(), Verdict::Invalid))?;
        let stepper = Stepper::new(&loaded, Limits::default())
            .map_err(|finding| (Diagnostic::of_finding(&outline, &finding), Verdict::NotJudged))?;
        let known = Known {
            symbols: Symbols::new(&loaded, outline.kernel()),
            buffers: name_buffers(&outline, &elements, &stepper),
            history: Vec::new(),
            conveniences: Default::default(),
        };
        Ok(session(Debugger::new(stepper, known, &outline, suppressions, judge)))
    }
}

fn name_buffers(launch: &Launch<'_>, elements: &[Option<String>], stepper: &Stepper<'_>) -> Vec<NamedBuffer> {
    let regions = stepper.regions();
    let mut buffers = Vec::new();
    for (buffer, element) in launch.buffers.iter().zip(elements) {
        let region = regions.iter().find(|region| region.name() == format!("buffer `{}`", buffer.name));
        let (address, len) = region.map_or((0, 0), |region| (region.address(), region.end() - region.address()));
        let element = element.as_ref().and_then(|name| Scalar::named(name, stepper.target()));
        let element = element.unwrap_or(Scalar::Bits(if len.is_multiple_of(4) { 32 } else { 8 }));
        // One that an argument makes has a name that cannot be typed.
        let names = [&buffer.name].into_iter().filter(|name| !name.contains(' ')).cloned().collect();
        buffers.push(NamedBuffer { names, address, len, element });
    }
    let described = launch.kernel().metadata.iter().flat_map(|metadata| &metadata.arguments);
    let count = launch.arguments.len().max(described.clone().count());
    for key in described.filter_map(|argument| argument.name.clone()).chain((0..count).map(|index| index.to_string())) {
        if let Ok(index) = launch.find_buffer(&key) {
            let name = if key.parse::<usize>().is_ok() { format!("arg{key}") } else { key };
            buffers[index].names.extend(Some(name).filter(|name| *name != launch.buffers[index].name));
        }
    }
    for (index, buffer) in buffers.iter_mut().enumerate().filter(|(_, buffer)| buffer.names.is_empty()) {
        buffer.names.push(format!("buffer{index}"));
    }
    buffers
}
