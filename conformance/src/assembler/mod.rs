//! Judges another assembler: runs encode, decode, print and parse through it and through wavetank.
//!
//! Each input goes through the other tool and back. What goes wrong is grouped by cause, and each group keeps its
//! smallest input, which is shrunk further while the cause stays the same.

mod fault;
mod inputs;
mod tool;

use std::collections::btree_map::{BTreeMap, Entry};
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::num::NonZeroUsize;
use std::path::Path;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use wavetank_isa::{Generation, Inst, Target, WaveSize, mc};
use wavetank_report::{Diagnostic, Record, Severity, Verdict};

use self::fault::{Fault, Judge, Kind};
use self::tool::{Input, Tool};

/// So many instructions are generated at a time, which bounds the memory of a long search.
const INSTRUCTIONS_AT_ONCE: u32 = 4096;
const MAX_SHRINK_ROUNDS: usize = 12;
const MAX_OPERATIONS_NAMED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Search {
    /// `count` instructions for each target, each also with one change to its text and one to its bytes.
    Random { count: u32, seed: u64 },
    /// A plain instruction of each form in wavetank's table, and the opcodes next to them that it lacks.
    Table,
}

/// The inputs that have one cause.
struct Group {
    smallest: Input,
    target: Target,
    fault: Fault,
    count: usize,
    targets: BTreeSet<&'static str>,
    operations: BTreeSet<String>,
}

#[derive(Default)]
struct Groups(BTreeMap<(Kind, String), Group>);

/// One target's record, and its groups.
type Judged = (Record, Groups);

/// Gives `report` a record for each target as soon as it is known, and then a failed one for each cause. `threads` is
/// one for each core unless it is given.
pub fn judge<E: From<Diagnostic>>(
    program: &Path,
    targets: &[Target],
    search: Search,
    threads: Option<NonZeroUsize>,
    report: &mut dyn FnMut(Record) -> Result<(), E>,
) -> Result<(), E> {
    let mut report = |mut record: Record| {
        record.seed = if let Search::Random { seed, .. } = search { Some(seed) } else { None };
        report(record)
    };
    let (mut all, judge) = (Groups::default(), |&target| judge_target(program, target, search));
    crate::parallel::in_order(targets.iter(), threads, judge, |judged| {
        let (record, groups) =
            judged.map_err(|error| Diagnostic::error(format!("cannot run {}: {error}", program.display())))?;
        groups.0.into_values().for_each(|group| all.add(group));
        report(record)
    })?;
    all.0.values().try_for_each(|group| report(group.record(program)))
}

/// llvm-mc's defaults, and the other wave size and true16 setting where there is one.
fn configurations(target: Target) -> Vec<Target> {
    let plain = mc::with_llvm_defaults(target);
    let other = plain.with_wave_size(WaveSize::Wave64).unwrap_or(plain);
    let other = if target.generation() >= Generation::Gfx11 { other.with_true16(!plain.true16()) } else { other };
    if other == plain { vec![plain] } else { vec![plain, other] }
}

fn judge_target(program: &Path, target: Target, search: Search) -> io::Result<Judged> {
    let (mut groups, mut diagnostics, mut is_complete) = (Groups::default(), Vec::new(), true);
    let configurations = configurations(target);
    for (index, &target) in configurations.iter().enumerate() {
        let mut tool = match Tool::new(program, target)? {
            Ok(tool) => tool,
            Err(why) => {
                let flags = tool::flags(target, false).join(" ");
                diagnostics.push(Diagnostic::error(format!("{} {flags} cannot be judged: {why}", program.display())));
                is_complete = false;
                break;
            }
        };
        let found = match search {
            Search::Table => examine(&mut tool, inputs::table(target), Groups::default())?,
            Search::Random { count, seed } => {
                let mut rng =
                    SmallRng::seed_from_u64(seed ^ u64::from(target.elf_machine()) << 56 ^ (index as u64) << 48);
                let count = count.div_ceil(configurations.len() as u32);
                (0..count).step_by(INSTRUCTIONS_AT_ONCE as usize).try_fold(Groups::default(), |found, start| {
                    let instructions = 0..INSTRUCTIONS_AT_ONCE.min(count - start);
                    examine(&mut tool, instructions.flat_map(|_| inputs::random(target, &mut rng)).collect(), found)
                })?
            }
        };
        shrink(&mut tool, found)?.0.into_values().for_each(|group| groups.add(group));
        if !tool.disassembles {
            let note = format!("{} has no disassembler for {target}, so only text was tried", program.display());
            diagnostics.push(Diagnostic::new(Severity::Note, note));
        }
        if tool.was_given_up_on() {
            diagnostics
                .push(Diagnostic::error(format!("{} hangs too often on {target} to try the rest", program.display())));
            is_complete = false;
        }
    }
    let (name, verdict) = match (groups.0.len(), is_complete) {
        (0, true) => ("no disagreement".to_owned(), Verdict::Passed),
        (0, false) => ("the search".to_owned(), Verdict::NotJudged),
        (causes, _) => (format!("{causes} of the causes below"), Verdict::Failed),
    };
    let mut record = Record::new(name, verdict);
    (record.target, record.diagnostics) = (Some(target.to_string()), diagnostics);
    Ok((record, groups))
}

/// Each input's fault, if it has one.
fn faults(tool: &mut Tool<'_>, inputs: &[Input]) -> io::Result<Vec<Option<Fault>>> {
    let mut answers = HashMap::new();
    tool.ask(inputs.iter().cloned(), &mut answers)?;
    let back: Vec<_> = answers.iter().filter_map(|(input, answer)| fault::way_back(input, answer)).collect();
    tool.ask(back.into_iter(), &mut answers)?;
    let judge = Judge { target: tool.target, answers: &answers };
    Ok(inputs.iter().map(|input| judge.fault(input)).collect())
}

fn examine(tool: &mut Tool<'_>, inputs: Vec<Input>, mut groups: Groups) -> io::Result<Groups> {
    for (fault, input) in faults(tool, &inputs)?.into_iter().zip(inputs) {
        let Some(fault) = fault else { continue };
        let (target, operations) = (tool.target, operation(tool.target, &input, &fault).into_iter().collect());
        groups.add(Group { smallest: input, target, fault, count: 1, targets: [target.name()].into(), operations });
    }
    Ok(groups)
}

fn operation(target: Target, input: &Input, fault: &Fault) -> Option<String> {
    let first_word = |text: &str| text.split([' ', '`']).next().map(str::to_owned);
    match input {
        Input::Text(text) => first_word(text),
        Input::Bytes(bytes) => match Inst::decode(target, bytes) {
            Ok(inst) => first_word(&inst.to_string()),
            Err(_) => first_word(fault.evidence.first()?.split_once('`')?.1),
        },
    }
}

/// Tries the smaller forms of all groups' inputs together, round after round.
fn shrink(tool: &mut Tool<'_>, mut groups: Groups) -> io::Result<Groups> {
    let mut open: Vec<&mut Group> = groups.0.values_mut().collect();
    for _ in 0..MAX_SHRINK_ROUNDS {
        let candidates: Vec<_> = open.iter().map(|group| inputs::smaller(&group.smallest)).collect();
        let (mut faults, mut candidates) = (faults(tool, &candidates.concat())?.into_iter(), candidates.into_iter());
        open.retain_mut(|group| {
            let tried = candidates.next().into_iter().flatten().zip(faults.by_ref());
            let alike = tried.filter_map(|(input, fault)| Some((input, fault.filter(|fault| group.has(fault))?)));
            let best = alike.min_by_key(|(input, _)| inputs::size(input));
            best.map(|best| (group.smallest, group.fault) = best).is_some()
        });
    }
    Ok(groups)
}

impl Groups {
    fn add(&mut self, mut new: Group) {
        match self.0.entry((new.fault.kind, new.fault.cause.clone())) {
            Entry::Vacant(entry) => _ = entry.insert(new),
            Entry::Occupied(entry) => {
                let group = entry.into_mut();
                if inputs::size(&new.smallest) < inputs::size(&group.smallest) {
                    std::mem::swap(group, &mut new);
                }
                group.count += new.count;
                group.targets.extend(new.targets);
                group.operations.extend(new.operations);
            }
        }
    }
}

impl Group {
    fn has(&self, fault: &Fault) -> bool {
        (fault.kind, &fault.cause) == (self.fault.kind, &self.fault.cause)
    }

    fn record(&self, program: &Path) -> Record {
        let Fault { kind, cause, evidence } = &self.fault;
        let name = format!("{}: {cause}", kind.title());
        let tool = program.file_name().unwrap_or(program.as_os_str()).display();
        let flags = tool::flags(self.target, self.smallest.is_bytes()).join(" ");
        let finding = Diagnostic::finding("mismatch", format!("{tool} {name}"));
        let finding = evidence.iter().fold(finding.note(format!("input: {}", self.smallest.line())), Diagnostic::note);
        let mut operations: Vec<_> = self.operations.iter().take(MAX_OPERATIONS_NAMED).cloned().collect();
        let more = self.operations.len() - operations.len();
        operations.extend((more != 0).then(|| format!("and {more} more")));
        let operations = if operations.is_empty() { String::new() } else { format!(", of {}", operations.join(", ")) };
        let targets = Vec::from_iter(self.targets.iter().copied()).join(", ");
        let seen = format!("inputs like it: {}, on {targets}{operations}", self.count);
        let command =
            format!("echo {} | {} {flags}", quoted(&self.smallest.line()), quoted(&program.to_string_lossy()));
        let mut record = Record::new(name, Verdict::Failed);
        record.target = Some(self.target.to_string());
        record.diagnostics = vec![finding.note(seen).help(format!("to see it: {command}"))];
        record
    }
}

/// As one word of a POSIX shell.
fn quoted(text: &str) -> String {
    let is_plain = text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./".contains(letter));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
