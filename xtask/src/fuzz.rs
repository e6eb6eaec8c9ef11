//! Runs the fuzz targets, each from a corpus that starts with the project's own examples.

use std::fs;
use std::path::PathBuf;

use arbitrary::{Arbitrary, Unstructured};
use clap::ValueEnum;
use walkdir::WalkDir;
use wavetank_isa::asm::{self, Options};
use wavetank_isa::{Inst, Target};

use crate::Result;
use crate::shell::{cargo, project};

/// libFuzzer calls an input that takes longer a hang.
const SECONDS_FOR_AN_INPUT: u32 = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// [default: all]
    targets: Vec<Fuzzer>,
    /// For each target
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Fuzzer {
    Decode,
    RoundTrip,
    Parse,
    Assemble,
    Load,
    Launch,
    Emulate,
    CaseFile,
}

pub(crate) fn run(Args { targets, seconds }: &Args) -> Result {
    for fuzzer in if targets.is_empty() { Fuzzer::value_variants() } else { targets } {
        let value = fuzzer.to_possible_value().expect("no variant is skipped");
        let name = value.get_name();
        let corpus = project("fuzz").join("corpus").join(name);
        fs::create_dir_all(&corpus)?;
        for (index, seed) in fuzzer.seeds()?.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed)?;
        }
        cargo(&format!("fuzz run -s none {name} -- -max_total_time={seconds} -timeout={SECONDS_FOR_AN_INPUT}"))?;
    }
    Ok(())
}

impl Fuzzer {
    fn seeds(self) -> Result<Vec<Vec<u8>>> {
        match self {
            // These make instructions out of any bytes.
            Self::RoundTrip | Self::Emulate => Ok(Vec::new()),
            Self::Decode => Ok(instructions(Inst::encode)),
            Self::Parse => Ok(instructions(|inst, out| out.extend(inst.to_string().bytes()))),
            Self::Assemble => Ok(sources()?.into_iter().map(String::into_bytes).collect()),
            Self::Load | Self::Launch => Ok(sources()?.iter().flat_map(|text| objects(text)).collect()),
            Self::CaseFile => {
                let array = b"\x93NUMPY\x01\x00\x37\x00{'descr': '<f2', 'fortran_order': False, 'shape': (1,)}\x00\x3c";
                examples("toml")?.iter().map(|path| Ok(fs::read(path)?)).chain([Ok(array.to_vec())]).collect()
            }
        }
    }
}

/// Some instructions of many targets, each after the bytes from which `arbitrary` makes its target.
fn instructions(append: impl Fn(&Inst, &mut Vec<u8>)) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for first in 0..16 {
        let choices = [first, 0, 0, 0, 0, 0];
        let mut input = Unstructured::new(&choices);
        let Ok(target) = Target::arbitrary(&mut input) else { continue };
        for inst in Inst::samples(target).skip(first.into()).step_by(32) {
            let mut seed = choices[..choices.len() - input.len()].to_vec();
            append(&inst, &mut seed);
            seeds.push(seed);
        }
    }
    seeds
}

fn examples(extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in ["examples", "conformance/cases"]
        .into_iter()
        .flat_map(|folder| WalkDir::new(project(folder)).sort_by_file_name())
    {
        paths.push(entry?.into_path());
    }
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    Ok(paths)
}

/// The example kernels, and those of the cases with their frame put in, since a fuzz target reads no file.
fn sources() -> Result<Vec<String>> {
    let frame = fs::read_to_string(project("conformance/cases/kernel.inc"))?;
    let mut sources = examples("s")?.iter().map(fs::read_to_string).collect::<std::io::Result<Vec<_>>>()?;
    for path in examples("toml")? {
        let case: toml::Table = fs::read_to_string(path)?.parse()?;
        let targets = case.get("targets").and_then(toml::Value::as_array).into_iter().flatten();
        let Some(source) = case.get("source").and_then(toml::Value::as_str) else { continue };
        let source = source.replace(".include \"../kernel.inc\"", &frame);
        let with_target = |target| format!(".amdgcn_target \"amdgcn-amd-amdhsa--{target}\"\n{source}");
        sources.extend(targets.filter_map(toml::Value::as_str).map(with_target));
    }
    Ok(sources)
}

/// Linked and relocatable.
fn objects(text: &str) -> impl Iterator<Item = Vec<u8>> {
    [false, true].into_iter().filter_map(|relocatable| {
        let mut options = Options::default();
        options.relocatable = relocatable;
        Some(asm::assemble("seed.s", text.as_bytes(), &options).ok()?.bytes().to_vec())
    })
}
