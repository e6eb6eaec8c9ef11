//! Names the cause of a failure, so that failures with one cause get one name.
//!
//! A crash is named by its site, and a checker's finding by its rule. Wrong code is named once it is reduced: by the
//! part of llc that it cannot do without, or else by the most telling of the operations that are left.

use std::collections::BTreeSet;

use super::ledger::{Cause, Class, Form};
use crate::verify::{Judgement, Outcome};

/// A part of llc that a flag turns off.
pub(super) struct Switch {
    pub name: &'static str,
    pub flag: &'static str,
    /// It is worth a run of llc only if an operation or an opcode has one of these in its name.
    marks: &'static [&'static str],
}

const SWITCHES: [Switch; 7] = [
    Switch { name: "v_bitop3", flag: "-mattr=-bitop3-insts", marks: &["v_bitop3"] },
    Switch { name: "the DPP combiner", flag: "-amdgpu-dpp-combine=0", marks: &["update.dpp"] },
    Switch { name: "the atomic optimiser", flag: "-amdgpu-atomic-optimizer-strategy=None", marks: &["atomicrmw"] },
    Switch { name: "the promotion of private arrays", flag: "-disable-promote-alloca-to-vector", marks: &["alloca"] },
    Switch { name: "VOPD pairing", flag: "-amdgpu-enable-vopd=0", marks: &["v_dual_"] },
    Switch { name: "24-bit multiplication", flag: "-amdgpu-codegenprepare-mul24=0", marks: &["24"] },
    Switch { name: "the SDWA peephole", flag: "-amdgpu-sdwa-peephole=0", marks: &["v_"] },
];

/// Counts as an operation under GlobalISel, which widens such an integer in the same way for every real one.
const ODD_WIDTH: &str = "odd-width";

/// From the most telling: a name, and the starts of the IR operations or machine opcodes that it stands for.
#[rustfmt::skip]
const THEMES: &[(&str, &[&str])] = &[
    ("matrix products", &["amdgcn.mfma", "amdgcn.wmma"]),
    ("wave reductions", &["amdgcn.wave.reduce"]),
    ("atomics", &["atomicrmw"]),
    ("private arrays", &["alloca"]),
    ("integers of odd widths over 32 bits", &[ODD_WIDTH]),
    ("signed division", &["sdiv", "srem"]),
    ("unsigned division", &["udiv", "urem"]),
    ("carries", &["uadd.with", "usub.with"]),
    ("mixed-precision multiplication", &["v_fma_mix", "v_mad_mix"]),
    ("dot products", &["v_dot"]),
    ("medians", &["v_med3"]),
    ("saturating arithmetic", &["uadd.sat", "sadd.sat", "usub.sat", "ssub.sat"]),
    ("counts of zeros", &["ctlz", "cttz"]),
    ("minima and maxima of floats", &["minnum", "maxnum", "minimum", "maximum"]),
    ("minima and maxima", &["umin", "umax", "smin", "smax"]),
    ("funnel shifts", &["fshl", "fshr"]),
    // It is folded into whichever operation takes its result.
    ("subtraction of floats", &["fsub"]),
];

/// For kernels that have only common operations, likewise.
#[rustfmt::skip]
const COMMON: &[(&str, &[&str])] = &[
    ("loops and branches", &["phi", "switch", "br"]),
    ("floats", &["fadd", "fmul", "fneg", "fabs", "fpext", "fptrunc", "fcmp"]),
    ("v_perm", &["v_perm_b32"]),
    ("bit fields", &["v_bfe", "s_bfe"]),
    ("vectors", &["insertelement", "extractelement", "shufflevector"]),
    // The reducer does not inline, so a call may be only where the fault happens to lie.
    ("calls", &["call"]),
    ("multiplication", &["mul"]),
    ("compares and selects", &["icmp", "select"]),
    ("sums", &["add", "sub", "extractvalue"]),
    ("shifts", &["shl", "lshr", "ashr"]),
    ("logic", &["and", "or", "xor"]),
    ("casts", &["trunc", "zext", "sext", "bitcast", "freeze", "addrspacecast"]),
];

/// What a kernel is built on, and so says nothing about a failure.
const FRAME: [&str; 5] = ["amdgcn.workitem.id.x", "getelementptr", "load", "store", "ret"];

/// Leaves out what differs between two failures with one cause: numbers, registers, and what is in brackets or quotes.
pub(super) fn general(message: &str) -> String {
    let line = message.lines().next().unwrap_or_default();
    let line = line.split("(in function").next().unwrap_or_default();
    let is_particular = |word: &str| {
        let rest = word.trim_start_matches("Reg:").trim_start_matches("Imm:");
        let rest = rest.trim_start_matches(['(', 'v', 's', 'a', 't', '%', '[', '@', 'm']);
        rest.starts_with(|c: char| c.is_ascii_digit()) || word.contains("0x")
    };
    let words = line.split_whitespace().map(|word| if is_particular(word) { "_" } else { word });
    words.collect::<Vec<_>>().join(" ").chars().take(240).collect()
}

/// A rule is about classes of instructions.
fn without_mnemonics(message: &str) -> String {
    let classes = [
        ("v_dual", "VOPD"),
        ("v_wmma", "WMMA"),
        ("v_mfma", "MFMA"),
        ("v_cmp", "a compare"),
        ("v_", "VALU"),
        ("s_", "SALU"),
    ];
    let is_transcendental = |word: &str| {
        ["v_rcp", "v_rsq", "v_sqrt", "v_exp", "v_log", "v_sin", "v_cos"].iter().any(|start| word.starts_with(start))
    };
    let class = |word| match classes.iter().find(|class| str::starts_with(word, class.0)) {
        _ if is_transcendental(word) => "a transcendental",
        Some(class) => class.1,
        None if word.contains('_') && word.len() > 1 && !word.starts_with('`') => "a memory instruction",
        None => word,
    };
    message.split(' ').map(class).collect::<Vec<_>>().join(" ")
}

/// How a function fails, if it does. Wrong code has no title yet.
pub(super) fn symptom(judgement: &Judgement) -> Option<Cause> {
    let (class, title) = match &judgement.outcome {
        Outcome::Mismatch => (Class::WrongCode, String::new()),
        Outcome::Finding(kind) => {
            let diagnostic = judgement.record.diagnostics.iter().find(|one| one.kind() == Some(&kind.to_string()));
            (
                Class::Checker,
                format!("{kind}: {}", without_mnemonics(&general(diagnostic.map_or("", |one| one.message())))),
            )
        }
        Outcome::Crash(how) => (Class::Crash, general(how)),
        // GlobalISel is unfinished, and says so. Any other fatal error on valid IR is a bug.
        Outcome::Refused(why) if why.starts_with("LLVM ERROR") && !is_unfinished(why) => (Class::Crash, general(why)),
        Outcome::Hang => (Class::Hang, String::new()),
        _ => return None,
    };
    Some(Cause { class, title })
}

pub(super) fn is_unfinished(why: &str) -> bool {
    why.contains("(in function: ")
}

pub(super) fn form(text: &str, global_isel: bool, opcodes: BTreeSet<String>) -> Form {
    let mut operations = wavetank_ir::reduce::operations(text);
    operations.retain(|operation| !FRAME.contains(&operation.as_str()));
    let width = |word: &str| word.strip_prefix('i')?.parse::<u32>().ok();
    let mut widths = text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(width);
    if global_isel && widths.any(|width| width > 32 && !width.is_power_of_two()) {
        operations.insert(ODD_WIDTH.to_owned());
    }
    Form { global_isel, operations, opcodes }
}

impl Form {
    /// For a failure that SelectionDAG has too.
    pub(super) fn forget_selector(&mut self) {
        self.operations.remove(ODD_WIDTH);
    }
}

/// The machine instructions that do the work, without those that move data or wait.
pub(super) fn working_opcodes(judgement: &Judgement) -> BTreeSet<String> {
    let is_plumbing = |opcode: &str| {
        ["mov", "load", "store", "wait", "nop", "delay", "clause", "endpgm", "lane", "msg", "setreg", "code_end"]
            .iter()
            .any(|part| opcode.contains(part))
    };
    judgement.opcodes.iter().filter(|opcode| !is_plumbing(opcode)).map(|&opcode| opcode.to_owned()).collect()
}

pub(super) fn switches(form: &Form) -> impl Iterator<Item = &'static Switch> {
    let has = |mark: &&str| form.operations.iter().chain(&form.opcodes).any(|name| name.contains(mark));
    SWITCHES.iter().filter(move |switch| switch.marks.iter().any(has))
}

/// For a reduced kernel. `switch` is the first that makes it pass.
pub(super) fn title(form: &Form, needs_global_isel: bool, switch: Option<&Switch>) -> String {
    let has = |start: &&str| form.operations.iter().chain(&form.opcodes).any(|name| name.starts_with(start));
    let first = |table: &[(&'static str, &[&str])]| table.iter().find(|row| row.1.iter().any(has)).map(|row| row.0);
    let is_rare = |operation: &&String| COMMON.iter().all(|row| !row.1.contains(&operation.as_str()));
    let rare = form.operations.iter().find(is_rare).map(String::as_str);
    match (switch, first(THEMES).or(rare).or(first(COMMON)).unwrap_or("loads and stores")) {
        (Some(switch), _) => switch.name.to_owned(),
        (None, theme) if needs_global_isel => format!("GlobalISel: {theme}"),
        (None, theme) => theme.to_owned(),
    }
}

/// Keeps only what gives a kernel its title, if that is rare. Another failure that has it would get the same title, and
/// is not worth a reduction.
pub(super) fn narrow(form: &mut Form, switch: Option<&Switch>) {
    let has = |start: &&str| form.operations.iter().chain(&form.opcodes).any(|name| name.starts_with(start));
    let marks = switch
        .map(|switch| switch.marks)
        .or_else(|| THEMES.iter().map(|row| row.1).find(|starts| starts.iter().any(has)));
    // A mark that is a whole class of opcodes tells nothing.
    if let Some(marks) = marks.filter(|marks| marks.iter().all(|mark| mark.len() > 2)) {
        for names in [&mut form.operations, &mut form.opcodes] {
            names.retain(|name| marks.iter().any(|mark| name.contains(mark)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(operations: &str, opcodes: &str) -> Form {
        let set = |names: &str| names.split(' ').map(str::to_owned).collect();
        Form { global_isel: false, operations: set(operations), opcodes: set(opcodes) }
    }

    #[test]
    fn two_spellings_of_one_bug_get_one_title() {
        let titles = ["sext trunc", "ashr shl"].map(|operations| title(&form(operations, "v_bfe_u32"), true, None));
        assert_eq!(titles, ["GlobalISel: bit fields"; 2]);
        assert_eq!(title(&form("add bswap zext", "v_perm_b32"), false, None), "bswap");
        let titles = ["ceil fsub", "fsub sqrt"].map(|operations| title(&form(operations, "v_mul_f32"), false, None));
        assert_eq!(titles, ["subtraction of floats"; 2]);
    }

    #[test]
    fn under_global_isel_an_odd_width_says_more_than_the_operation() {
        let title_of = |ty: &str, global_isel| {
            let text = format!(
                "define {ty} @f({ty} %x) {{\n  %y = call {ty} @llvm.abs.{ty}({ty} %x, i1 0)\n  ret {ty} %y\n}}\n"
            );
            title(&super::form(&text, global_isel, [].into()), global_isel, None)
        };
        assert_eq!(title_of("i34", true), "GlobalISel: integers of odd widths over 32 bits");
        assert_eq!([title_of("i64", true), title_of("i34", false)], ["GlobalISel: abs", "abs"]);
    }

    #[test]
    fn only_a_rare_operation_stands_for_a_whole_kernel() {
        let [mut division, mut sum] = [form("sext udiv", "v_mul_f32"), form("add zext", "v_add_u32")];
        narrow(&mut division, None);
        narrow(&mut sum, SWITCHES.last());
        assert!(division.is_within(&form("or udiv", "s_mul_i32")) && !division.is_within(&form("sext", "v_mul_f32")));
        assert!(!sum.is_within(&form("add", "v_add_u32")));
    }

    #[test]
    fn a_rule_has_no_registers_or_mnemonics() {
        let rule = without_mnemonics(&general("v_dual_mov_b32 overwrites v[2:3] too soon after v_rcp_f32 reads it"));
        assert_eq!(rule, "VOPD overwrites _ too soon after a transcendental reads it");
        assert_eq!(without_mnemonics("`s_setvskip` after ds_read_b32"), "`s_setvskip` after a memory instruction");
        assert_eq!(general("<MCInst 4213 <MCOperand Reg:324>>"), general("<MCInst 4213 <MCOperand Reg:330>>"));
    }
}
