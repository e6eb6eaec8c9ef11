//! The built-in suite: kernels with results from AMD's guides, which can be exported for a GPU or another emulator.

mod line;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use wavetank_emu::launch::Settings;
use wavetank_isa::asm::{self, Options};
use wavetank_isa::{Target, WaveSize};
use wavetank_report::{Diagnostic, Record};

use self::line::Line;
use crate::Case;

/// The name and the text of each file under `cases/`.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));
const FRAME: &str = include_str!("../../../cases/kernel.inc");

#[derive(Clone, Debug)]
enum Origin {
    File(toml::Table),
    Line(Line),
}

/// One kernel for one target.
#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub target: Target,
    origin: Origin,
}

/// Every test, or those for the `wanted` targets. None is meant to fault or hang, so a real GPU can run them all.
pub fn tests(wanted: &[Target]) -> Vec<Test> {
    let mut tests = Vec::new();
    for (path, text) in FILES {
        match (path.strip_suffix(".toml"), path.strip_suffix(".txt")) {
            (Some(name), _) => of_case(name, text, &mut tests),
            (_, Some(name)) => of_lines(name.trim_start_matches("instructions/"), text, &mut tests),
            _ => {}
        }
    }
    tests.retain(|test| wanted.is_empty() || wanted.iter().any(|target| target.name() == test.target.name()));
    tests
}

fn of_case(name: &str, text: &str, tests: &mut Vec<Test>) {
    let table: toml::Table = text.parse().expect("the project's cases are TOML");
    let targets = table["targets"].as_array().into_iter().flatten().filter_map(|name| name.as_str()?.parse().ok());
    let test = |target| Test { name: name.to_owned(), target, origin: Origin::File(table.clone()) };
    tests.extend(targets.filter(|_| !table.contains_key("finding")).map(test));
}

fn of_lines(file: &str, text: &'static str, tests: &mut Vec<Test>) {
    let (mut targets, mut seen) = ("", HashMap::new());
    for text in text.lines().filter(|text| !text.starts_with('#')) {
        targets = text.strip_prefix("on ").unwrap_or(targets);
        let Some(line) = Line::read(text) else { continue };
        let number = seen.entry(line.mnemonic()).and_modify(|count| *count += 1).or_insert(1);
        for on in targets.split(' ') {
            let (processor, suffix) = on.strip_suffix("/64").map_or((on, ""), |processor| (processor, ".wave64"));
            let target: Target = processor.parse().expect("the project's cases name real targets");
            let target =
                if suffix.is_empty() { target } else { target.with_wave_size(WaveSize::Wave64).unwrap_or(target) };
            let name = format!("{file}/{}.{number}{suffix}", line.mnemonic());
            tests.push(Test { name, target, origin: Origin::Line(line.clone()) });
        }
    }
}

impl Test {
    /// The keys of its case but for the code, and its assembly.
    fn parts(&self) -> (toml::Table, String) {
        let (mut table, source) = match &self.origin {
            Origin::Line(line) => line.case(self.target),
            Origin::File(table) => {
                let source = table["source"].as_str().unwrap_or_default().replace(".include \"../kernel.inc\"", FRAME);
                (table.clone(), source)
            }
        };
        table.remove("source");
        table.insert("targets".into(), vec![self.target.name()].into());
        (table, format!(".amdgcn_target \"amdgcn-amd-amdhsa--{}\"\n{source}", self.target))
    }

    fn case(&self) -> Result<Case, Diagnostic> {
        let (mut table, source) = self.parts();
        table.insert("source".into(), source.into());
        Case::parse(Path::new(&self.name), table.to_string().into_bytes())
    }

    /// The step limit, the seed and the checks that it asks for.
    pub fn settings(&self) -> Settings {
        match self.origin {
            Origin::File(_) if let Ok(case) = self.case() => case.settings(Settings::default()),
            _ => Settings::default(),
        }
    }

    /// Start `settings` from [`Test::settings`].
    pub fn run(&self, settings: Settings) -> Record {
        self.case().map_or_else(|why| Record::invalid(&self.name, why), |case| case.run(self.target, settings))
    }

    /// Writes `TARGET/NAME.hsaco`, its source, and a case file with its launch and results.
    pub fn export(&self, folder: &Path) -> Result<(), Diagnostic> {
        let (mut table, source) = self.parts();
        let object = asm::assemble(&self.name, source.as_bytes(), &Options::default())
            .map_err(|_| Diagnostic::error(format!("{} does not assemble for {}", self.name, self.target)))?;
        let (group, name) = self.name.rsplit_once('/').unwrap_or(("", &self.name));
        table.insert("code".into(), format!("{name}.hsaco").into());
        let (folder, case) = (folder.join(self.target.name()).join(group), table.to_string());
        // The case comes last, so that none names a file that is not there.
        for (extension, bytes) in [("hsaco", object.bytes()), ("s", source.as_bytes()), ("toml", case.as_bytes())] {
            let path = folder.join(format!("{name}.{extension}"));
            let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&path, bytes));
            written.map_err(|error| Diagnostic::error(format!("cannot write {}: {error}", path.display())))?;
        }
        Ok(())
    }
}
