//! The files that people read: a finding's folder, and the summary.

use std::fmt::Write;

use wavetank_report::printable;

use super::ledger::{Cause, Class, Group, Reproducer, Summary};
use super::plan::{Manifest, Plan, target_id};
use crate::llc::Llc;

/// One word for `sh`.
fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+:,./".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn words(words: &[String]) -> String {
    words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

/// As many backticks as it takes for the text to stay inside them, and at least `least`.
fn ticks(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

fn code(text: &str) -> String {
    let (ticks, space) = (ticks(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{space}{}{space}{ticks}", printable(text))
}

fn block(language: &str, text: &str) -> String {
    let ticks = ticks(text, 3);
    format!("{ticks}{language}\n{}\n{ticks}\n", text.trim_end())
}

pub(super) fn run_line(llc: &Llc) -> String {
    format!("; RUN: llc {} < %s\n", printable(&words(&llc.arguments(""))))
}

pub(super) fn cause_line(cause: &Cause) -> String {
    format!("; Group: {}: {}\n", cause.class.name(), printable(&cause.title))
}

pub(super) fn reduced_file(llc: &Llc, cause: &Cause, text: &str) -> String {
    // They come last, so that the report's line numbers hold.
    format!("{}\n\n{}{}", text.trim_end(), cause_line(cause), run_line(llc))
}

/// The files of a finding's folder.
pub(super) fn finding(manifest: &Manifest, plan: &Plan, cause: &Cause, group: &Group) -> Vec<(&'static str, String)> {
    let Some((index, best)) = &group.best else { return Vec::new() };
    let llc = Llc { flags: best.flags.clone(), ..plan.compiler(*index) };
    let what = match cause.class {
        Class::WrongCode => "The compiled kernel stores a value that the IR does not allow.",
        Class::Checker => {
            "The compiled kernel breaks a rule of the hardware, so its result may depend on timing or on stale state."
        }
        Class::Crash => "llc crashes.",
        Class::Hang => "llc does not finish.",
    };
    let mut page = format!("# [AMDGPU] {}: {}\n\n{what}\n\n", cause.class.name(), code(&cause.title));
    let version = if manifest.llc_version.is_empty() { &manifest.llc } else { &manifest.llc_version };
    let _ = writeln!(
        page,
        "With {}:\n\n{}",
        code(version),
        block("sh", &format!("llc {} reduced.ll", words(&llc.arguments(""))))
    );
    let _ = writeln!(page, "{}\n{}", block("llvm", &best.text), block("text", &best.message));
    if matches!(cause.class, Class::WrongCode | Class::Checker) {
        page += "The launch is one workgroup of 64, with 4096 bytes behind each pointer. It ran on wavetank's emulator, not on a GPU.\n\n";
    }
    page += "`sh reproduce.sh` exits with 1 while the bug is there. Set `LLC` to try another build.\n\n## In the campaign\n\n";
    let _ = writeln!(
        page,
        "Kernels in this group: {}. `original.ll` is number {index} of seed {}.\n",
        group.count, manifest.seed
    );
    page += "| Kernel | Compiled with |\n|---|---|\n";
    for &index in &group.indices {
        let llc = plan.compiler(index);
        let _ = writeln!(
            page,
            "| {index} | {} |",
            code(&format!("-mcpu={} {}", llc.target, words(&llc.flags))).replace('|', r"\|")
        );
    }
    let script = script(manifest, &llc, cause.class, best);
    vec![
        ("reduced.ll", reduced_file(&llc, cause, &best.text)),
        ("reproduce.sh", script),
        ("original.ll", plan.test_file(*index)),
        ("report.md", page),
    ]
}

fn script(manifest: &Manifest, llc: &Llc, class: Class, best: &Reproducer) -> String {
    let (target, flags) = (target_id(llc.target), quoted(&words(&llc.flags)));
    let mut verify =
        format!("wavetank verify reduced.ll --function test --llc \"$LLC\" --mcpu {target} --llc-flags {flags}");
    let check = if let Class::Crash | Class::Hang = class {
        let (seconds, bytes) = best.limits;
        let sign = if class == Class::Hang {
            "*'llc runs for more'*"
        } else {
            "*'llc ends with'* | *'llc needs more'* | *'LLVM ERROR'*"
        };
        let run = format!("said=$({verify} --llc-timeout {seconds} --llc-memory {bytes} 2>&1)\nstatus=$?");
        format!("{run}\nprintf '%s\\n' \"$said\" >&2\ncase $said in {sign}) exit 1 ;; esac\nexit $status")
    } else {
        let _ = write!(verify, " --seed {}", manifest.seed);
        let input = best.input.iter().map(|input| format!(" \\\n  --input {}", quoted(input)));
        format!("exec {verify}{}", String::from_iter(input))
    };
    let llc = quoted(&manifest.llc);
    let start =
        "#!/bin/sh\n# Exits with 1 while the bug is there, and with 0 once it is gone. Set LLC to try another build.";
    format!("{start}\ncd -- \"$(dirname -- \"$0\")\" || exit 2\n[ -n \"$LLC\" ] || LLC={llc}\n{check}\n")
}

pub(super) fn summary(manifest: &Manifest, summary: &Summary) -> String {
    let Summary { kernels, judged, .. } = summary;
    let (llc, targets, seed) = (code(&manifest.llc), manifest.mcpu.join(", "), manifest.seed);
    let mut page =
        format!("# Campaign on {llc}\n\nSeed {seed}, for {targets}. {judged} of {kernels} kernels were judged, ");
    let _ = writeln!(page, "and they hold {} opcodes.", summary.opcodes.len());
    for class in Class::ALL {
        let mut findings = summary.findings.iter().filter(|finding| finding.cause.class == class).peekable();
        let _ = writeln!(page, "\n## {}\n{}", class.name(), if findings.peek().is_none() { "\nNone." } else { "" });
        for finding in findings {
            let (title, id, kernels) = (code(&finding.cause.title), &finding.id, finding.kernels);
            let _ = writeln!(
                page,
                "- [{title}](findings/{id}/report.md): kernels: {kernels}, reduced instructions: {}",
                finding.instructions
            );
        }
    }
    if !summary.unjudged.is_empty() {
        page += "\n## Not judged\n\n";
        summary.unjudged.iter().for_each(|(reason, count)| page += &format!("- {}: {count}\n", code(reason)));
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(words(&["-O2".into(), "a b$(c)'".into(), String::new()]), r"-O2 'a b$(c)'\''' ''");
        assert_eq!(code("Assertion `x' <b>\n"), r"`` Assertion `x' <b>\n ``");
        assert_eq!(block("text", "```\n"), "````text\n```\n````\n");
    }
}
