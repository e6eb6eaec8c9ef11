//! The mutation test of `lint`: weakens or removes one wait or `s_nop` of compiled code at a time, and counts how many
//! of those mutants `lint` reports.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use wavetank_emu::Kind;
use wavetank_emu::launch::Program;
use wavetank_emu::lint::lint;
use wavetank_isa::disasm::disassemble;
use wavetank_isa::{Generation, Inst, Target};

use crate::Result;
use crate::shell::{command, project, run};

/// Each of their kernels compiles for every target.
const FOLDERS: [&str; 2] = ["xtask/mutate", "emu/tests/llvm_kernels/kernels"];
const CLANG_FLAGS: &str =
    "-target amdgcn-amd-amdhsa -nogpulib -O2 -cl-std=CL2.0 -mllvm -amdgpu-internalize-symbols -DLIVE=64";
const WAVE64: &str = "-mwavefrontsize64 -DWAVE64";
const EXPERT: &str = "-mllvm -amdgpu-expert-scheduling-mode";

#[rustfmt::skip]
const BUILDS: [(&str, &str); 14] = [
    ("gfx900", ""), ("gfx906", ""), ("gfx908", ""), ("gfx90a", ""), ("gfx942", ""), ("gfx950", ""), ("gfx1030", ""),
    ("gfx1100", ""), ("gfx1100", WAVE64), ("gfx1201", ""), ("gfx1201", WAVE64),
    ("gfx1201", EXPERT), ("gfx1250", ""), ("gfx1250", EXPERT),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// OpenCL sources, which are built for every target, or code objects. The project's own kernels if none is given
    files: Vec<PathBuf>,
    /// The most mutants to try of one object
    #[arg(long, default_value_t = 40)]
    sample: usize,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Fails if a smaller percentage is reported
    #[arg(long, default_value_t = 95.0)]
    min: f64,
    /// Shows each mutant that is not reported, among the lines around it
    #[arg(long)]
    survivors: bool,
}

/// One line of a listing, replaced.
struct Mutant {
    line: usize,
    /// Empty if the line is removed.
    text: String,
    kind: String,
}

#[derive(Clone, Copy, Default)]
struct Score {
    tried: usize,
    reported: usize,
}

pub(crate) fn mutate(args: &Args) -> Result {
    let folder = tempfile::tempdir()?;
    let (mut scores, mut rng) = (BTreeMap::<String, Score>::new(), SmallRng::seed_from_u64(args.seed));
    for object in objects(&args.files, folder.path())? {
        let (target, listing) = listing(&object)?;
        let lines: Vec<_> = listing.iter().map(String::as_str).collect();
        if is_reported(&lines)? {
            return Err(format!("lint reports {} before it is mutated", object.display()).into());
        }
        for mutant in mutants(target, &lines).sample(&mut rng, args.sample) {
            let mut mutated = lines.clone();
            mutated[mutant.line] = &mutant.text;
            let (reported, score) = (is_reported(&mutated)?, scores.entry(mutant.kind.clone()).or_default());
            *score = Score { tried: score.tried + 1, reported: score.reported + usize::from(reported) };
            if args.survivors && !reported {
                show(&object, &lines, mutant);
            }
        }
    }
    summarize(&scores, args.min)
}

fn objects(files: &[PathBuf], folder: &Path) -> Result<Vec<PathBuf>> {
    let is_source = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "cl");
    let mut files = files.iter().map(std::path::absolute).collect::<std::io::Result<Vec<_>>>()?;
    if files.is_empty() {
        files.push(project("xtask/bench/kernels.cl"));
        for folder in FOLDERS {
            files.extend(fs::read_dir(project(folder))?.flatten().map(|entry| entry.path()).filter(is_source));
        }
        files.sort();
    }
    let (sources, mut objects): (Vec<_>, Vec<_>) = files.into_iter().partition(is_source);
    for source in &sources {
        for (target, flags) in BUILDS {
            let stem = source.file_stem().unwrap_or_default().display();
            let object = folder.join(format!("{}-{stem}-{target}.hsaco", objects.len()));
            run(command("clang-22", &format!("{CLANG_FLAGS} -mcpu={target} {flags}"))
                .arg(source)
                .arg("-o")
                .arg(&object))?;
            objects.push(object);
        }
    }
    Ok(objects)
}

/// The object as lines of assembly text, without comments.
fn listing(object: &Path) -> Result<(Target, Vec<String>)> {
    let bytes = fs::read(object).map_err(|error| format!("cannot read {}: {error}", object.display()))?;
    let (program, mut text) = (Program::read(object, &bytes, None)?, Vec::new());
    disassemble(program.objects(), &mut text)?;
    let is_code = |line: &str| line.starts_with('\t') && !line.contains('"');
    let bare = |line: &str| line.split(';').next().filter(|_| is_code(line)).map_or(line, str::trim).to_owned();
    Ok((program.objects()[0].target(), String::from_utf8(text)?.lines().map(bare).collect()))
}

fn is_reported(lines: &[&str]) -> Result<bool> {
    let program = Program::read(Path::new("mutant.s"), lines.join("\n").as_bytes(), None)
        .map_err(|error| format!("{error:?}"))?;
    let findings: Vec<_> = lint(&program)?.into_iter().flat_map(|linted| linted.findings).collect();
    match findings.iter().find(|finding| !matches!(finding.kind, Kind::Waitcnt | Kind::Hazard)) {
        Some(other) => Err(format!("a mutant is damaged in another way: {}", other.message).into()),
        None => Ok(!findings.is_empty()),
    }
}

fn mutants(target: Target, lines: &[&str]) -> Vec<Mutant> {
    let mut mutants = Vec::new();
    for (line, text) in lines.iter().enumerate() {
        let mnemonic = text.split(' ').next().unwrap_or_default();
        let ends = |text: &&&str| !text.starts_with("s_nop");
        // No path leads to what lies between one of these and the next label.
        const LEAVES: [&str; 4] = ["s_endpgm", "s_branch", "s_setpc", "s_set_pc"];
        let is_padding =
            || lines[..line].iter().rfind(ends).is_some_and(|last| LEAVES.iter().any(|name| last.starts_with(name)));
        // From gfx10, loops are aligned with `s_nop`. That is no wait.
        let aligns_loop = || {
            let next = lines[line..].iter().find(ends);
            target.generation() >= Generation::Gfx10
                && mnemonic == "s_nop"
                && next.is_some_and(|next| next.ends_with(':'))
        };
        // Between `s_getpc` and its additions, a line's size is part of an address.
        let is_measured = lines[line..].iter().take(3).any(|later| later.contains("@rel"));
        if (mnemonic.starts_with("s_wait") || matches!(mnemonic, "s_nop" | "v_nop")) && !is_padding() && !aligns_loop()
        {
            let valid = weakened(text).into_iter().filter(|(_, text)| Inst::parse(target, text).is_ok());
            mutants.extend(valid.map(|(counter, text)| Mutant { line, text, kind: format!("{counter}, weakened") }));
            let removed = Mutant { line, text: String::new(), kind: format!("{mnemonic}, removed") };
            mutants.extend((!is_measured).then_some(removed));
        }
    }
    mutants
}

/// The line with each of its counts in turn made laxer by one, and the name of that count.
fn weakened(line: &str) -> Vec<(String, String)> {
    let Some((mnemonic, operands)) = line.split_once(' ') else { return Vec::new() };
    if operands.contains('(') {
        let laxer = |field: &str| {
            let (name, count) = field.strip_suffix(')')?.split_once('(')?;
            Some((name.to_owned(), line.replace(field, &format!("{name}({})", count.parse::<u32>().ok()? + 1))))
        };
        return operands.split(' ').filter_map(laxer).collect();
    }
    let (start, last) = line.rsplit_once(' ').unwrap_or_default();
    let count = last.strip_prefix("0x").map_or_else(|| last.parse(), |digits| i32::from_str_radix(digits, 16));
    let changes: &[i32] = match mnemonic {
        "s_nop" => &[-1],
        "s_wait_loadcnt_dscnt" | "s_wait_storecnt_dscnt" => &[1, 0x100],
        _ => &[1],
    };
    let counts = changes.iter().filter_map(|change| Some(count.as_ref().ok()? + change)).filter(|&count| count >= 0);
    counts.map(|count| (mnemonic.to_owned(), format!("{start} {count}"))).collect()
}

fn show(object: &Path, lines: &[&str], mutant: &Mutant) {
    const AROUND: usize = 4;
    println!("{}: {}", object.file_name().unwrap_or_default().display(), mutant.kind);
    for (index, line) in
        lines.iter().enumerate().take(mutant.line + AROUND + 1).skip(mutant.line.saturating_sub(AROUND))
    {
        println!("  {} {line}", if index == mutant.line { '>' } else { ' ' });
    }
}

fn summarize(scores: &BTreeMap<String, Score>, min: f64) -> Result {
    let total = |count: fn(&Score) -> usize| scores.values().map(count).sum();
    let all = Score { tried: total(|score| score.tried), reported: total(|score| score.reported) };
    let percent = |score: &Score| 100.0 * score.reported as f64 / score.tried.max(1) as f64;
    for (kind, score) in scores.iter().map(|(kind, score)| (kind.as_str(), score)).chain([("all", &all)]) {
        println!("{kind:<36} {:>6} of {:>6}  {:5.1}%", score.reported, score.tried, percent(score));
    }
    if percent(&all) < min { Err(format!("fewer than {min}% of the mutants are reported").into()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_count_is_weakened_by_itself() {
        let texts = |line| weakened(line).into_iter().map(|(_, text)| text).collect::<Vec<_>>();
        assert_eq!(
            texts("s_waitcnt vmcnt(2) lgkmcnt(0)"),
            ["s_waitcnt vmcnt(3) lgkmcnt(0)", "s_waitcnt vmcnt(2) lgkmcnt(1)"]
        );
        assert_eq!(texts("s_wait_loadcnt_dscnt 0x102"), ["s_wait_loadcnt_dscnt 259", "s_wait_loadcnt_dscnt 514"]);
        assert_eq!(texts("s_nop 3"), ["s_nop 2"]);
        assert!(texts("s_nop 0").is_empty());
    }
}
