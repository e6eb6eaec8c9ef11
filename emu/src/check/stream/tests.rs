//! Runs the cases in `tests/checks`. Each is a faulty kernel and its sound twin:
//!
//! ```text
//! gfx942 gfx1100/64: LINE; {SOUND|FAULTY}; LINE => KIND: TEXT
//! ```
//!
//! The sound one must give no finding. The faulty one must give one of that kind with that text somewhere in it.
//! `/64` asks for wave64, and an indented line continues the one before.

use std::path::Path;

use wavetank_isa::{Family, Generation, Target};

use crate::launch::{Address, Buffer, Launch, Program, Value};
use crate::lint::lint;
use crate::{Finding, Kind};

pub(in crate::check) struct Case {
    target: String,
    body: String,
    expected: String,
}

pub(in crate::check) fn cases(file: &str) -> Vec<Case> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checks").join(file);
    let text = std::fs::read_to_string(path).unwrap().replace("\n    ", " ");
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let each_target = |line: &str| {
        let (targets, rest) = line.split_once(": ").unwrap();
        let (body, expected) = rest.split_once(" => ").unwrap();
        let case = |target: &str| Case { target: target.into(), body: body.into(), expected: expected.into() };
        targets.split(' ').map(case).collect::<Vec<_>>()
    };
    lines.flat_map(each_target).collect()
}

impl Case {
    fn text(&self, faulty: bool) -> String {
        let choose = |part: &str| match part.split_once('}') {
            Some((choice, rest)) => choice.split('|').nth(faulty.into()).unwrap().to_owned() + rest,
            None => part.to_owned(),
        };
        self.body.split('{').map(choose).collect::<String>().replace(';', "\n")
    }

    fn target(&self) -> Target {
        self.target.split([':', '/']).next().unwrap().parse().unwrap()
    }

    pub fn program(&self, prologue: &str, faulty: bool) -> Result<Program, String> {
        let (id, target) = (self.target.trim_end_matches("/64"), self.target());
        let vgprs = if target.family() == Family::Gfx1250 { 272 } else { 64 };
        let layout = match target.family() {
            Family::Gfx90a | Family::Gfx942 | Family::Gfx950 => ".amdhsa_accum_offset 32",
            _ if self.target.ends_with("/64") => ".amdhsa_wavefront_size32 0",
            _ => "",
        };
        let source = format!(
            ".amdgcn_target \"amdgcn-amd-amdhsa--{id}\"\n.text\n.globl k\n.p2align 8\nk:\n{prologue}\n{}\ns_endpgm\n\
             .rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_kernarg_size 8\n\
             .amdhsa_group_segment_fixed_size 1024\n.amdhsa_next_free_vgpr {vgprs}\n.amdhsa_next_free_sgpr 32\n\
             {layout}\n.end_amdhsa_kernel\n",
            self.text(faulty)
        );
        Program::read(Path::new("case.s"), source.as_bytes(), None).map_err(|error| format!("{error:?}"))
    }

    fn lint(&self, faulty: bool) -> Result<Vec<Finding>, String> {
        Ok(lint(&self.program("", faulty)?).unwrap().into_iter().flat_map(|linted| linted.findings).collect())
    }

    fn run(&self, faulty: bool) -> Result<Vec<Finding>, String> {
        let (load, wait) = match self.target().generation() {
            Generation::Gfx12 => ("s_load_b64", "s_wait_kmcnt 0"),
            _ => ("s_load_dwordx2", "s_waitcnt lgkmcnt(0)"),
        };
        let lanes = self.target().wave_size().lanes() as u32;
        let prologue =
            format!("{load} s[4:5], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\nv_xor_b32 v2, {}, v1\n{wait}", 4 * lanes);
        let program = self.program(&prologue, faulty)?;
        let mut launch = Launch::new(&program, None).unwrap();
        launch.block[0] = 2 * lanes;
        launch.buffers.push(Buffer::new("data", vec![0; 1024]));
        launch.arguments.push(Value::Address(Address { buffer: "data".into(), offset: 0 }));
        launch.settings.checks = [Kind::Waitcnt, Kind::Hazard, Kind::Registers].into_iter().collect();
        Ok(launch.run().unwrap().findings)
    }

    fn judge(&self, check: fn(&Self, bool) -> Result<Vec<Finding>, String>) -> Result<(), String> {
        let show = |finding: &Finding| {
            let labels: String = finding.related.iter().map(|(label, _)| format!("{label}; ")).collect();
            format!("{}: {}; {labels}{}", finding.kind, finding.message, finding.help.as_deref().unwrap_or_default())
        };
        if let Some(alarm) = check(self, false)?.first() {
            return Err(format!("the sound twin gives {}", show(alarm)));
        }
        let reports: Vec<_> = check(self, true)?.iter().map(show).collect();
        let (kind, text) = self.expected.split_once(": ").unwrap();
        let is_named = reports.iter().any(|report| report.starts_with(kind) && report.contains(text));
        if is_named { Ok(()) } else { Err(format!("expected {}, found {reports:?}", self.expected)) }
    }
}

fn judge_all(file: &str, check: fn(&Case, bool) -> Result<Vec<Finding>, String>) {
    let failure = |case: &Case| Some(format!("{}: {}\n  {}", case.target, case.body, case.judge(check).err()?));
    let failures: Vec<_> = cases(file).iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn waits() {
    judge_all("waits.txt", Case::lint);
}

#[test]
fn hazards_of_gfx9() {
    judge_all("hazards-gfx9.txt", Case::lint);
}

#[test]
fn hazards_of_gfx10() {
    judge_all("hazards-gfx10.txt", Case::lint);
}

#[test]
fn hazards_of_gfx11_and_later() {
    judge_all("hazards-gfx11.txt", Case::lint);
}

#[test]
fn registers_calls_and_paths() {
    judge_all("paths.txt", Case::lint);
}

#[test]
fn runs() {
    judge_all("runs.txt", Case::run);
}

#[test]
fn a_target_with_other_hazards_is_not_judged() {
    let target = "gfx1251";
    let case = Case { target: target.into(), body: "v_nop".into(), expected: String::new() };
    for findings in [case.lint(false).unwrap(), case.run(false).unwrap()] {
        let found: Vec<_> = findings.into_iter().map(|finding| (finding.kind, finding.message)).collect();
        assert_eq!(found, [(Kind::Unsupported, format!("the hazards of {target} are not modelled"))]);
    }
}

#[test]
fn one_cause_is_one_report() {
    let body = "s_mov_b32 s6, 9; 1: global_load_dword v3, v0, s[4:5]; v_mov_b32 v4, v3; v_mov_b32 v5, v3;
                s_sub_u32 s6, s6, 1; s_cbranch_scc0 1b";
    let case = Case { target: "gfx942".into(), body: body.into(), expected: String::new() };
    for findings in [case.lint(true).unwrap(), case.run(true).unwrap()] {
        let [finding] = &findings[..] else { panic!("{findings:#?}") };
        assert_eq!(finding.place.instruction.as_deref(), Some("v_mov_b32_e32 v4, v3"));
        assert_eq!(finding.related[0].1.instruction.as_deref(), Some("global_load_dword v3, v0, s[4:5]"));
    }
}
