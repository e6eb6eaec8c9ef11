//! The inputs that each fuzz target starts from: the instruction table, the generator, and the project's examples.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use arbitrary::{Arbitrary, Unstructured};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use walkdir::WalkDir;
use wavetank_ir::generate::Recipe;
use wavetank_isa::asm::{self, Options};
use wavetank_isa::{Family, Inst, Target};

use super::Fuzzer;
use crate::Result;
use crate::shell::project;

impl Fuzzer {
    pub(super) fn seeds(self) -> Result<Vec<Vec<u8>>> {
        match self {
            Self::RoundTrip => Ok(choices_of_each_operation()),
            // Its choices are a target, a wave size, a seed for the registers, and then rows of the table.
            Self::Emulate | Self::Engines => Ok((0..600).map(|index| random_bytes(index, 28)).collect()),
            Self::Llc => Ok((0..200).map(|index| random_bytes(index, 512)).collect()),
            Self::ReadIr | Self::Reduce => {
                let recipe = |index| {
                    Recipe::new((index % 4 > 0).then(|| Family::ALL[index as usize % Family::ALL.len()].target()))
                };
                Ok((0..300).map(|index| recipe(index).numbered(0, index).into_bytes()).collect())
            }
            Self::ReadMir => Ok(examples("mir")?.iter().map(fs::read).collect::<std::io::Result<_>>()?),
            Self::Decode => Ok(instructions(Inst::encode)),
            Self::Parse => Ok(instructions(|inst, out| out.extend(inst.to_string().bytes()))),
            Self::Assemble => Ok(sources()?.into_iter().chain(listings()).map(String::into_bytes).collect()),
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

fn random_bytes(index: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    SmallRng::seed_from_u64(index).fill_bytes(&mut bytes);
    bytes
}

/// Bytes from which `arbitrary` makes an instruction, one for each operation of the table that a search meets.
fn choices_of_each_operation() -> Vec<Vec<u8>> {
    let mut seen = HashSet::new();
    let is_new =
        |bytes: &Vec<u8>| Inst::arbitrary(&mut Unstructured::new(bytes)).is_ok_and(|inst| seen.insert(inst.mnemonic()));
    (0..30_000).map(|index| random_bytes(index, 64)).filter(is_new).collect()
}

/// Short files of the table's instructions, for each family.
fn listings() -> impl Iterator<Item = String> {
    Family::ALL.into_iter().map(Family::target).flat_map(|target| {
        let lines: Vec<_> = Inst::samples(target).step_by(16).map(|inst| format!("{inst}\n")).collect();
        let file = |lines: &[String]| format!(".amdgcn_target \"amdgcn-amd-amdhsa--{target}\"\n{}", lines.concat());
        lines.chunks(16).map(file).collect::<Vec<_>>()
    })
}

fn examples(extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in ["examples", "conformance/cases", "fuzz/seeds"]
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
