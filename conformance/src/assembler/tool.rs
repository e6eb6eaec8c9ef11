//! Asks an llvm-mc about many inputs at once, and survives those that it does not.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use wavetank_isa::{Generation, Inst, Target, mc};

use crate::process;

/// Follows each input, so that each line of output can be put down to one. Every target has it.
pub(super) const SEPARATOR: &str = "s_movk_i32 s77, 0x7a5e";
/// A sound batch takes a fraction of a second.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const BATCH: usize = 2048;
/// A failed batch is asked again in so many parts.
const PARTS: usize = 4;
/// Each hang costs the time limit several times over, so no more are tracked down after so many runs have hung.
const MAX_HANGS: u32 = 12;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Input {
    Text(String),
    Bytes(Vec<u8>),
}

/// A line of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Listed {
    pub text: String,
    /// Empty if some wait for a symbol.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Listed(Vec<Listed>),
    Refused(String),
    /// It died or hung, as the text says.
    Failed(String),
}

pub(super) struct Tool<'a> {
    program: &'a Path,
    pub target: Target,
    folder: TempDir,
    hangs: u32,
    /// Whether it lists the separator's bytes. LLVM has no disassembler for gfx6 and gfx7.
    pub disassembles: bool,
}

impl Input {
    /// As llvm-mc reads it.
    pub fn line(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Bytes(bytes) => {
                format!("[{}]", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(","))
            }
        }
    }

    pub fn is_bytes(&self) -> bool {
        matches!(self, Self::Bytes(_))
    }
}

pub(super) fn bytes_of(inst: &Inst) -> Vec<u8> {
    let mut bytes = Vec::new();
    inst.encode(&mut bytes);
    bytes
}

/// The flags that set llvm-mc up for a target, with no feature that is on anyway.
pub(super) fn flags(target: Target, disassemble: bool) -> Vec<String> {
    let plain = mc::with_llvm_defaults(target.name().parse().expect("a target's name is one"));
    let wave =
        (target.wave_size() != plain.wave_size()).then(|| format!("+wavefrontsize{}", target.wave_size().lanes()));
    let true16 = (target.true16() != plain.true16() && target.generation() >= Generation::Gfx11)
        .then(|| format!("{}real-true16", if target.true16() { '+' } else { '-' }));
    let features: Vec<_> = wave.into_iter().chain(true16).collect();
    let features = (!features.is_empty()).then(|| format!("-mattr={}", features.join(",")));
    let task = if disassemble { "-disassemble" } else { "-show-encoding" };
    ["-triple=amdgcn".to_owned(), format!("-mcpu={target}")].into_iter().chain(features).chain([task.into()]).collect()
}

impl<'a> Tool<'a> {
    /// The inner error says why the program cannot assemble for this target.
    pub fn new(program: &'a Path, target: Target) -> io::Result<Result<Self, String>> {
        let mut tool = Self { program, target, folder: tempfile::tempdir()?, hangs: 0, disassembles: false };
        let end = Inst::parse(target, "s_endpgm").expect("every target has it");
        let listed = [Answer::Listed(vec![Listed { text: end.to_string(), bytes: bytes_of(&end) }])];
        let assembled = tool.run(&[&Input::Text(end.to_string())])?;
        let complaint = tool.output("errors")?.lines().next().map(str::to_owned);
        match assembled {
            Ok(answers) if answers == listed && complaint.is_none() => {}
            Ok(_) => return Ok(Err(complaint.unwrap_or_else(|| "it does not list `s_endpgm` as llvm-mc does".into()))),
            Err(failure) => return Ok(Err(complaint.unwrap_or(failure))),
        }
        tool.disassembles = tool.run(&[&Input::Bytes(bytes_of(&end))])?.is_ok();
        Ok(Ok(tool))
    }

    /// Whether so many runs hung that some inputs were left without an answer.
    pub fn was_given_up_on(&self) -> bool {
        self.hangs > MAX_HANGS
    }

    /// Adds the answers that are not known yet.
    pub fn ask(&mut self, inputs: impl Iterator<Item = Input>, answers: &mut HashMap<Input, Answer>) -> io::Result<()> {
        let is_new = |input: &Input| !answers.contains_key(input) && (self.disassembles || !input.is_bytes());
        let mut inputs: Vec<_> = inputs.filter(is_new).collect();
        // Inputs that fail alike come together, and so spoil fewer batches.
        inputs.sort();
        inputs.dedup();
        let (texts, bytes): (Vec<_>, Vec<_>) = inputs.iter().partition(|input| !input.is_bytes());
        texts.chunks(BATCH).chain(bytes.chunks(BATCH)).try_for_each(|batch| self.ask_batch(batch, answers))
    }

    fn ask_batch(&mut self, batch: &[&Input], answers: &mut HashMap<Input, Answer>) -> io::Result<()> {
        if self.was_given_up_on() {
            return Ok(());
        }
        match (self.run(batch)?, batch) {
            (Ok(each), _) => answers.extend(batch.iter().map(|&input| input.clone()).zip(each)),
            (Err(failure), &[input]) => _ = answers.insert(input.clone(), Answer::Failed(failure)),
            (Err(_), _) => {
                batch.chunks(batch.len().div_ceil(PARTS)).try_for_each(|part| self.ask_batch(part, answers))?;
            }
        }
        Ok(())
    }

    /// The inner error says how the run failed. The inputs are all text, or all bytes.
    fn run(&mut self, batch: &[&Input]) -> io::Result<Result<Vec<Answer>, String>> {
        let (disassemble, path) = (batch[0].is_bytes(), |name| self.folder.path().join(name));
        let separator = Inst::parse(self.target, SEPARATOR).expect("every target has it");
        let separator = if disassemble { Input::Bytes(bytes_of(&separator)).line() } else { SEPARATOR.to_owned() };
        fs::write(
            path("input"),
            batch.iter().map(|input| format!("{}\n{separator}\n", input.line())).collect::<String>(),
        )?;
        let mut command = process::llvm_tool(self.program);
        command.args(flags(self.target, disassemble)).args(disassemble.then_some("-show-encoding"));
        command.stdin(Stdio::from(File::open(path("input"))?));
        let mut child = command.stdout(File::create(path("listing"))?).stderr(File::create(path("errors"))?).spawn()?;
        let Some(status) = process::wait(&mut child, TIME_LIMIT)? else {
            self.hangs += 1;
            return Ok(Err(format!("it runs for more than {} s", TIME_LIMIT.as_secs())));
        };
        if !matches!(status.code(), Some(0 | 1)) {
            return Ok(Err(format!("it {}", process::describe_crash(status, &self.output("errors")?))));
        }
        let answers = read_answers(&self.output("listing")?, &self.output("errors")?);
        Ok(if answers.len() == batch.len() { Ok(answers) } else { Err("it does not go on to the next line".into()) })
    }

    fn output(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.folder.path().join(name))?).into_owned())
    }
}

/// One for each separator that was listed.
fn read_answers(listing: &str, errors: &str) -> Vec<Answer> {
    let mut complaints: HashMap<usize, &str> = errors.lines().rev().filter_map(complaint).collect();
    let (mut answers, mut lines) = (Vec::new(), Vec::new());
    for line in listing.lines().filter_map(listed) {
        if line.text != SEPARATOR {
            lines.push(line);
            continue;
        }
        let (lines, complaint) = (std::mem::take(&mut lines), complaints.remove(&(2 * answers.len() + 1)));
        answers.push(match complaint {
            _ if !lines.is_empty() && complaint.is_none() => Answer::Listed(lines),
            _ => Answer::Refused(complaint.unwrap_or("no message").to_owned()),
        });
    }
    answers
}

/// The line number and the message. Bytes that do not decode get only a warning.
fn complaint(line: &str) -> Option<(usize, &str)> {
    let (number, rest) = line.strip_prefix("<stdin>:")?.split_once(':')?;
    let undecoded = || rest.split_once(": warning: ").filter(|(_, message)| message.starts_with("invalid"));
    Some((number.parse().ok()?, rest.split_once(": error: ").or_else(undecoded)?.1))
}

fn listed(line: &str) -> Option<Listed> {
    let (text, bytes) = line.split_once("; encoding: [")?;
    let byte = |text: &str| u8::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let bytes = bytes.trim_end().trim_end_matches(']').split(',').map(byte).collect::<Option<_>>();
    Some(Listed { text: text.split_whitespace().collect::<Vec<_>>().join(" "), bytes: bytes.unwrap_or_default() })
}
