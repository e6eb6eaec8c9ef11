//! Compares two builds of a kernel on the same inputs. The first says what is right.

use std::str::FromStr;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use wavetank_emu::Kind;
use wavetank_emu::launch::{Address, Buffer, Launch, Program, Run, Value};
use wavetank_report::{Diagnostic, Record, Verdict};

use super::{Judgement, Options, Outcome};
use crate::Setup;
use crate::data::{self, Element};

const TRIALS: u32 = 64;
const USUAL_BYTES: u64 = 4096;
const MOST_BYTES: u64 = 16 << 20;
/// Instructions, after which no further launch starts.
const MOST_STEPS: u64 = 3_000_000;
const MAX_SHRINKS: usize = 200;

/// How far the elements of two results may differ, as in `f32:1e-5`: by that much, and that share of the first.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    element: Element,
    allowed: data::Tolerance,
}

impl FromStr for Tolerance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (element, error) = text.split_once(':').ok_or("write it as TYPE:ERROR, as in f32:1e-5")?;
        let error = error.trim().parse().ok().filter(|error: &f64| *error >= 0.0).ok_or("the error is a number, and not negative")?;
        Ok(Self { element: element.parse()?, allowed: data::Tolerance { absolute: error, relative: error, ulps: 0 } })
    }
}

struct Pair<'a> {
    launches: [Launch<'a>; 2],
    names: [&'a str; 2],
    tolerance: Option<Tolerance>,
    steps: u64,
}

enum Comparison {
    Same,
    /// The first kernel itself has a finding, which is given.
    Unsound(Kind, Diagnostic),
    Differs(Outcome, Vec<Diagnostic>),
}

/// `setup` gives the launch. Without arguments there, they are made from the first kernel's metadata. Buffers that
/// hold only zeros get chosen values after the first launch.
pub fn pair(programs: [(&str, &Program); 2], setup: &Setup, tolerance: Option<Tolerance>, options: &Options) -> Result<Judgement, Diagnostic> {
    let [first, second] = programs.map(|(_, program)| setup.prepare(program).map(|prepared| prepared.launch));
    let mut pair = Pair { launches: [first?, second?], names: programs.map(|(name, _)| name), tolerance, steps: 0 };
    let given = pair.launches[0].clone();
    let invents = setup.arguments.is_empty() && setup.set.is_empty();
    let mut judgement = Judgement::new(&pair.names.join(" and "), &given.kernel().name, given.kernel().descriptor.target(), Outcome::Passed);
    let (mut bytes, mut random) = (options.bytes.unwrap_or(USUAL_BYTES), Xoshiro256PlusPlus::seed_from_u64(options.seed));
    let (mut unsound, mut has_written) = (None, false);
    for trial in 0..options.trials.unwrap_or(TRIALS) {
        if options.trials.is_none() && pair.steps > MOST_STEPS && judgement.compared > 1 {
            break;
        }
        let mut start = given.clone();
        if invents {
            invent_arguments(&mut start, bytes, &mut random)?;
        }
        let blank = start.buffers.iter_mut().filter(|buffer| (invents || trial > 0) && buffer.bytes.iter().all(|&byte| byte == 0));
        blank.for_each(|buffer| fill(&mut buffer.bytes, trial, tolerance, &mut random));
        match pair.compare(&start, &mut judgement.record)? {
            Comparison::Same => {
                judgement.compared += 1;
                has_written |= pair.launches[0].buffers != start.buffers;
            }
            Comparison::Unsound(kind, why) => {
                (judgement.discarded, unsound) = (judgement.discarded + 1, Some(why));
                if kind == Kind::Bounds && options.bytes.is_none() && judgement.compared == 0 {
                    bytes = (8 * bytes).min(MOST_BYTES);
                }
            }
            Comparison::Differs(outcome, mut diagnostics) => {
                if options.shrink {
                    diagnostics = pair.shrink(&mut start, &outcome)?.unwrap_or(diagnostics);
                }
                let repeat = format!("the same command with --seed {} repeats it", options.seed);
                diagnostics[0] = diagnostics[0].clone().note(format!("input: {}", describe(&start))).help(repeat);
                (judgement.compared, judgement.record.diagnostics) = (judgement.compared + 1, diagnostics);
                judgement.conclude(outcome);
                break;
            }
        }
    }
    if judgement.outcome == Outcome::Passed && !has_written {
        let why = if judgement.compared == 0 { "has a finding on every input" } else { "writes nothing, so no difference would show" };
        let why = format!("{} {why}", pair.names[0]);
        judgement.record.diagnostics.extend([Diagnostic::error(&why).help("give the launch and its arguments, as for `wavetank run`")].into_iter().chain(unsound));
        judgement.conclude(Outcome::NotJudged(why));
    }
    judgement.record.seed = Some(options.seed);
    Ok(judgement)
}

/// Without metadata, every eight bytes are taken for a pointer.
fn invent_arguments(launch: &mut Launch<'_>, bytes: u64, random: &mut Xoshiro256PlusPlus) -> Result<(), Diagnostic> {
    let kernel = launch.kernel();
    let described = kernel.metadata.iter().flat_map(|metadata| &metadata.arguments);
    let mut kinds: Vec<_> = described.clone().filter(|argument| !argument.is_hidden()).map(|argument| (argument.value_kind.as_str(), argument.size)).collect();
    if described.count() == 0 {
        kinds = vec![("global_buffer", 8); (kernel.descriptor.kernarg_size() / 8).min(64) as usize];
    }
    // Sizes that go together are often equal.
    let usual = [1, 7, 16, 32, 63, 64, 64, 256][random.random_range(0..8)];
    for (index, (kind, size)) in kinds.into_iter().enumerate() {
        launch.arguments.push(match kind {
            "global_buffer" => {
                launch.buffers.push(Buffer::zeroed(format!("argument{index}"), bytes)?);
                Value::Address(Address { buffer: format!("argument{index}"), offset: 0 })
            }
            "dynamic_shared_pointer" => Value::Lds(USUAL_BYTES as u32),
            _ => {
                let number = match random.random_range(0..8) {
                    0 => random.random_range(-4f32..4.0).to_bits(),
                    1 | 2 => random.random_range(0..65),
                    _ => usual,
                };
                Value::Bytes(number.to_le_bytes().into_iter().chain(std::iter::repeat(0)).take(size.min(1 << 16) as usize).collect())
            }
        });
    }
    Ok(())
}

/// The types of the elements are not known, so launches take turns among the likely ones.
fn fill(bytes: &mut [u8], trial: u32, tolerance: Option<Tolerance>, random: &mut Xoshiro256PlusPlus) {
    const EDGES: [u32; 10] = [0, 1, u32::MAX, 1 << 31, u32::MAX >> 1, 0xffff, 0x7f80_0000, 0x7fc0_0000, 0x3f80_0000, 0x8000];
    let theme = match tolerance.map(|tolerance| tolerance.element.size()) {
        Some(2) => 2,
        Some(_) => 0,
        None => trial % 6,
    };
    for word in bytes.chunks_mut(4) {
        let mut half = || u32::from(half::f16::from_f32(random.random_range(-2f32..2.0)).to_bits());
        let bits = match theme {
            2 => half() << 16 | half(),
            0 => random.random_range(-2f32..2.0).to_bits(),
            1 => random.random_range(0..64),
            3 => EDGES[random.random_range(0..EDGES.len())],
            4 => (random.random_range(-8..9) as f32).to_bits(),
            _ => random.random(),
        };
        word.copy_from_slice(&bits.to_le_bytes()[..word.len()]);
    }
}

impl Pair<'_> {
    fn run(&mut self, side: usize, start: &Launch<'_>) -> Result<Run, Diagnostic> {
        let launch = &mut self.launches[side];
        (launch.buffers, launch.arguments) = (start.buffers.clone(), start.arguments.clone());
        // Only the second is judged, and only on inputs that the first ends on soon.
        launch.settings.checks = [Kind::Waitcnt, Kind::Hazard, Kind::Race, Kind::Registers].into_iter().filter(|kind| side == 1 || *kind == Kind::Race).collect();
        launch.settings.max_steps = if side == 0 { 1 << 22 } else { 1 << 26 };
        let run = launch.run().map_err(|error| Diagnostic::from(error).note(format!("in {}", self.names[side])))?;
        self.steps += run.steps;
        Ok(run)
    }

    fn compare(&mut self, start: &Launch<'_>, record: &mut Record) -> Result<Comparison, Diagnostic> {
        if let Some(finding) = self.run(0, start)?.findings.last() {
            return Ok(Comparison::Unsound(finding.kind, Diagnostic::of_finding(&self.launches[0], finding)));
        }
        let run = self.run(1, start)?;
        let second = Record::of_run("", &self.launches[1], &run);
        record.approximate.extend(second.approximate);
        let has_ended = run.findings.iter().all(|finding| self.launches[1].settings.checks.kinds().any(|kind| kind == finding.kind));
        let difference = self.difference().filter(|_| has_ended);
        let outcome = match (&difference, run.findings.last()) {
            (None, None) => return Ok(Comparison::Same),
            (Some(_), _) => Outcome::Mismatch,
            (_, Some(finding)) if second.verdict == Verdict::NotJudged => Outcome::NotJudged(finding.message.clone()),
            (_, Some(finding)) => Outcome::Finding(finding.kind),
        };
        Ok(Comparison::Differs(outcome, difference.into_iter().chain(second.diagnostics).collect()))
    }

    fn difference(&self) -> Option<Diagnostic> {
        let buffers = self.launches[0].buffers.iter().zip(&self.launches[1].buffers);
        buffers.filter(|(first, second)| first.bytes != second.bytes).find_map(|(first, second)| {
            let whole = self.tolerance.filter(|tolerance| first.bytes.len() % tolerance.element.size() == 0);
            let element = whole.map_or(Element::untyped(first.bytes.len()), |tolerance| tolerance.element);
            let is_near = |a, b| whole.is_some_and(|tolerance| element.matches(b, a, tolerance.allowed));
            let mut differences = element.values(&first.bytes).zip(element.values(&second.bytes)).enumerate().filter(|(_, (a, b))| a != b && !is_near(*a, *b));
            let (index, (expected, found)) = differences.next()?;
            let ([reference, other], [expected, found]) = (self.names, [expected, found].map(|bits| element.show(bits)));
            let message = format!("{other} gives {found} at byte {} of `{}`, and {reference} gives {expected}", index * element.size(), first.name);
            Some(Diagnostic::finding("mismatch", message).note(format!("{} elements of that buffer differ", 1 + differences.count())))
        })
    }

    /// Clears ever smaller parts of the buffers.
    fn shrink(&mut self, start: &mut Launch<'_>, outcome: &Outcome) -> Result<Option<Vec<Diagnostic>>, Diagnostic> {
        let (mut best, mut tries, limit) = (None, 0, self.steps + MOST_STEPS);
        let mut size = start.buffers.iter().map(|buffer| buffer.bytes.len()).max().unwrap_or(0).next_power_of_two();
        while size >= 4 {
            let places = start.buffers.iter().enumerate().flat_map(|(index, buffer)| buffer.bytes.chunks(size).enumerate().map(move |(chunk, bytes)| (index, chunk, bytes)));
            let places: Vec<_> = places.filter(|place| place.2.iter().any(|&byte| byte != 0)).map(|(index, chunk, bytes)| (index, chunk * size..chunk * size + bytes.len())).collect();
            for (index, span) in places {
                tries += 1;
                if tries > MAX_SHRINKS || self.steps > limit {
                    return Ok(best);
                }
                let mut smaller = start.clone();
                smaller.buffers[index].bytes[span].fill(0);
                if let Comparison::Differs(other, diagnostics) = self.compare(&smaller, &mut Record::new("", Verdict::Passed))?
                    && other == *outcome
                {
                    (*start, best) = (smaller, Some(diagnostics));
                }
            }
            size /= 2;
        }
        Ok(best)
    }
}

fn describe(launch: &Launch<'_>) -> String {
    const MOST: usize = 24;
    let hex = |bytes: &[u8]| bytes.iter().rev().take(16).map(|byte| format!("{byte:02x}")).collect::<String>();
    let scalars = launch.arguments.iter().enumerate().filter_map(|(index, value)| if let Value::Bytes(bytes) = value { Some(format!("argument{index}=0x{}", hex(bytes))) } else { None });
    let words = launch.buffers.iter().flat_map(|buffer| buffer.bytes.chunks(4).enumerate().map(move |(index, word)| (buffer, index, word)));
    let words = words.filter(|(.., word)| word.iter().any(|&byte| byte != 0)).map(|(buffer, index, word)| format!("{}+{}=0x{}", buffer.name, 4 * index, hex(word)));
    let shown: Vec<_> = scalars.chain(words).take(MOST + 1).collect();
    if shown.len() > MOST { format!("{} ...", shown[..MOST].join(" ")) } else { format!("{}; all else is zero", shown.join(" ")) }
}
