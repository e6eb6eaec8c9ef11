//! Has llc write the MIR before and after each of its schedulers.

use wavetank_ir::mir;

use super::{Failure, Source, apply, renumber};
use crate::llc::{Language, Llc, LlcError};

const FIRST_SCHEDULER: &str = "machine-scheduler";
const LAST_SCHEDULER: &str = "postmisched";
/// To stop after the first scheduler would run these too, so it takes a stop before the one that comes next.
const AFTER_FIRST_SCHEDULER: [&str; 2] = ["amdgpu-pre-ra-optimizations", "si-wqm"];
/// Where the order is final if no scheduler runs. Later passes add waits and pair instructions.
const AFTER_LAST_SCHEDULER: [&str; 2] = ["gcn-create-vopd", "si-memory-legalizer"];

/// The input and the output of each scheduler, in the order that they run.
#[derive(Clone, Debug)]
pub struct Dumps {
    pub(super) pairs: Vec<[Source; 2]>,
    /// For each, the flags with which llc goes on from the output and keeps its order. None for files as given.
    pub(super) resume: Vec<Vec<String>>,
}

impl Dumps {
    pub fn pair(before: Source, after: Source) -> Self {
        let before = Source { text: renumber::to_fit(&before.text, &after.text), ..before };
        Self { pairs: vec![[before, after]], resume: Vec::new() }
    }

    /// `input` is IR, or MIR from before either scheduler.
    pub(super) fn compile(llc: &Llc, input: &Source) -> Result<Self, Failure> {
        let is_mir = is_mir(input);
        let text = if is_mir { apply::readable(&input.text) } else { input.text.clone() };
        let passes = llc.passes(&text)?;
        let has = |pass: &str| passes.iter().any(|other| other == pass);
        let one_of = |names: [&'static str; 2]| {
            let missing = || LlcError::Refused(format!("it runs neither {} nor {}", names[0], names[1]));
            let mut later = passes.iter().skip_while(|pass| has(FIRST_SCHEDULER) && *pass != FIRST_SCHEDULER);
            later.find_map(|pass| names.into_iter().find(|name| name == pass)).ok_or_else(missing)
        };
        let (mut stops, mut resume) = (Vec::new(), Vec::new());
        let before = |pass| (format!("before-{pass}.mir"), format!("-stop-before={pass}"));
        let runs_first = has(FIRST_SCHEDULER) && (!is_mir || has_virtual_registers(&text));
        if runs_first {
            let after = format!("-stop-before={}", one_of(AFTER_FIRST_SCHEDULER)?);
            stops.extend([before(FIRST_SCHEDULER), (format!("after-{FIRST_SCHEDULER}.mir"), after)]);
            resume.push(resume_flags(false));
        }
        if has(LAST_SCHEDULER) {
            stops.extend([
                before(LAST_SCHEDULER),
                (format!("after-{LAST_SCHEDULER}.mir"), format!("-stop-after={LAST_SCHEDULER}")),
            ]);
            resume.push(resume_flags(true));
        } else if is_mir {
            return Err(LlcError::Refused("with these flags it has no scheduler to give MIR to".into()).into());
        } else {
            let pass = one_of(AFTER_LAST_SCHEDULER)?;
            stops.extend([before(pass), before(pass)]);
            resume.push(vec![format!("-start-before={pass}")]);
        }

        let start = format!("-start-before={}", if runs_first { FIRST_SCHEDULER } else { LAST_SCHEDULER });
        let dump = |(index, (name, stop)): (usize, &(String, String))| {
            let output = match (is_mir, index) {
                (false, _) => llc.run(&text, Language::Ir, &[stop]),
                // Working out what is live renames registers, and the scheduler does that first.
                (true, 0) if runs_first => llc.run(&text, Language::Mir, &["-run-pass=liveintervals"]),
                (true, 0) => llc.run(&text, Language::Mir, &["-run-pass=none"]),
                (true, _) => llc.run(&text, Language::Mir, &[&start, stop]),
            };
            let text = output.map_err(|error| {
                let Failure(verdict, why) = error.into();
                // Test fragments often survive the scheduler, but not the passes after it.
                let pair = "to judge one scheduler alone, give this file and the output of `llc -run-pass`";
                Failure(verdict, if is_mir && runs_first && index > 1 { why.help(pair) } else { why })
            });
            Ok::<_, Failure>(Source { name: name.clone(), text: text?.text() })
        };
        let sources = std::thread::scope(|scope| {
            let runs: Vec<_> = stops.iter().enumerate().map(|stop| scope.spawn(move || dump(stop))).collect();
            runs.into_iter().map(|run| run.join().expect("running llc does not panic")).collect::<Result<Vec<_>, _>>()
        })?;
        let mut sources = sources.into_iter();
        Ok(Self { pairs: std::iter::from_fn(|| Some([sources.next()?, sources.next()?])).collect(), resume })
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.pairs.iter().flatten()
    }
}

pub(super) fn resume_flags(is_allocated: bool) -> Vec<String> {
    match is_allocated {
        true => vec![format!("-start-after={LAST_SCHEDULER}")],
        false => vec![
            format!("-start-before={FIRST_SCHEDULER}"),
            "-enable-misched=0".into(),
            "-enable-post-misched=0".into(),
        ],
    }
}

/// By its text, since standard input has no name.
fn is_mir(input: &Source) -> bool {
    input.text.lines().filter_map(|line| line.strip_prefix("body:")).any(|rest| rest.trim_start().starts_with('|'))
}

fn has_virtual_registers(text: &str) -> bool {
    let blocks = mir::File::read(text).functions.into_iter().flat_map(|function| function.blocks().unwrap_or_default());
    blocks.flat_map(|block| block.instructions).any(|it| it.registers().any(|register| !register.is_physical()))
}
