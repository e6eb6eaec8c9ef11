//! Runs each file under `cases/` as a test, on each of its targets and each of the host's vector widths.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};
use wavetank_conformance::{Case, find_cases};
use wavetank_emu::Simd;
use wavetank_emu::launch::Settings;
use wavetank_report::Verdict;

fn passes(path: &Path) -> Result<(), Failed> {
    let case = Case::read(path)?;
    for target in case.targets(&[]) {
        for simd in Simd::available() {
            let mut settings = case.settings(Settings::default());
            settings.simd = simd;
            let record = case.run(target, settings);
            if record.verdict != Verdict::Passed {
                let reasons: Vec<_> = record.diagnostics.iter().map(ToString::to_string).collect();
                return Err(
                    format!("{} on {target}, with {simd}:\n{}", record.verdict.name(), reasons.join("\n")).into()
                );
            }
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let paths = find_cases(&[PathBuf::from("cases")]).expect("the folder can be read");
    assert!(!paths.is_empty(), "no cases were found");
    let trials = paths.into_iter().map(|path| Trial::test(path.display().to_string(), move || passes(&path)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
