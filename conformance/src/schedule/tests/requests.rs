use wavetank_report::schedule::Outcome;

use super::*;

/// Each word is a letter of the pictures, then the index of the word whose result it reads, if any.
pub(super) fn code(words: &str) -> String {
    let line = |(index, word): (usize, &str)| {
        let source = if word.len() > 1 { format!("%{}", &word[1..]) } else { "%9999".into() };
        let operation = match &word[..1] {
            "v" => "V_NOT_B32_e32",
            "s" => "S_BREV_B32",
            "t" => "V_EXP_F32_e32",
            "M" => "V_MFMA_F32_4X4X1F32_e64",
            "R" => "DS_READ_B32_gfx9",
            "L" => "GLOBAL_LOAD_DWORD",
            _ => panic!("{word}"),
        };
        format!("%{index} = {operation} {};", source.replace(',', ", %"))
    };
    words.split_whitespace().enumerate().map(line).collect()
}

/// Each group is a mask, a size and a sync id.
pub(super) fn asking(words: &str, groups: &[(u32, usize, u32)]) -> String {
    groups
        .iter()
        .fold(code(words), |body, (mask, size, id)| body + &format!("SCHED_GROUP_BARRIER {mask}, {size}, {id};"))
}

fn outcomes(report: &Report) -> Vec<Outcome> {
    report.regions.iter().flat_map(|region| &region.requests).map(|request| request.outcome).collect()
}

fn as_it_stands(body: &str) -> Report {
    judge("", body, body)
}

const ALTERNATE: [(u32, usize, u32); 4] = [(0x100, 1, 0), (8, 1, 0), (0x100, 1, 0), (8, 1, 0)];

#[test]
fn a_group_needs_its_count_or_all_that_remain() {
    let cases: [(&str, &[_], _); 7] = [
        ("R v M s R M", &ALTERNATE, Outcome::Met),
        ("M R R M M R M", &ALTERNATE, Outcome::Met),
        ("R M M", &ALTERNATE, Outcome::Met),
        ("R R M M", &ALTERNATE, Outcome::Possible),
        ("R R M0,1 M2", &ALTERNATE, Outcome::Impossible),
        // The first group must pass over the SALU instruction, so that no VALU instruction remains for the last.
        ("s v M", &[(6, 1, 0), (8, 1, 0), (2, 1, 0)], Outcome::Met),
        ("s v v M", &[(6, 1, 0), (8, 1, 0), (2, 1, 0)], Outcome::Possible),
    ];
    for (words, groups, outcome) in cases {
        assert_eq!(outcomes(&as_it_stands(&asking(words, groups))), [outcome], "{words}");
    }
}

#[test]
fn only_a_request_that_could_be_met_is_a_finding() {
    as_it_stands(&asking("R R M M", &ALTERNATE))
        .expect("group 3 (DS read) of sched_group_barrier, sync id 0 got 0 of 1", "");
    let impossible = as_it_stands(&asking("R R v1 M0,2 M3", &ALTERNATE));
    assert_eq!(impossible.verdict(), Verdict::Passed);
    let chain =
        ["warning: impossible", "`%1 = DS_READ", "then `%2 = V_NOT_B32_e32 %1`, which reads %1", "then `%3 = V_MFMA"];
    assert!(chain.iter().all(|part| impossible.messages().contains(part)), "{}", impossible.messages());
    let hint = as_it_stands(&(code("M M R R R R") + "IGLP_OPT 0"));
    assert_eq!((hint.verdict(), outcomes(&hint)), (Verdict::Passed, vec![Outcome::Possible]));
}

#[test]
fn sync_ids_are_judged_apart_and_solved_together() {
    let both = asking("R L M v", &[(8, 1, 0), (0x100, 1, 0), (2, 1, 1), (0x20, 1, 1)]);
    assert_eq!(outcomes(&as_it_stands(&both)), [Outcome::Possible; 2]);
    let opposed = asking("R M", &[(0x100, 1, 0), (8, 1, 0), (8, 1, 1), (0x100, 1, 1)]);
    assert_eq!(outcomes(&as_it_stands(&opposed)), [Outcome::Met, Outcome::Undecided]);
}

#[test]
fn the_solver_keeps_to_barriers() {
    let body =
        |mask| format!("{} SCHED_BARRIER {mask}; %5 = DS_READ_B32_gfx9 %9; {}", code("M"), asking("", &ALTERNATE[..2]));
    assert_eq!(outcomes(&as_it_stands(&body(4))), [Outcome::Impossible]);
    assert_eq!(outcomes(&as_it_stands(&body(8))), [Outcome::Possible]);
}

#[test]
fn the_order_of_groups_is_that_of_the_input() {
    let (first, second) = ("SCHED_GROUP_BARRIER 256, 1, 0;", "SCHED_GROUP_BARRIER 8, 1, 0;");
    let report = judge("", &(code("R M") + first + second), &(code("R M") + second + first));
    assert_eq!(outcomes(&report), [Outcome::Met]);
}

#[test]
fn a_strategy_says_why_it_does_not_apply() {
    let cases = [
        ("R v", "IGLP_OPT 0", "no MFMA or WMMA"),
        ("R M", "IGLP_OPT 0; SCHED_GROUP_BARRIER 8, 1, 0", "sched_group_barrier follows"),
        ("t M", "IGLP_OPT 2", "no transcendental feeds"),
        ("t M0", "IGLP_OPT 2", "reads no v_pack_b32_f16"),
        ("t", "%1 = V_PERM_B32_e64 %0; %2 = V_MFMA_F32_4X4X1F32_e64 %1; IGLP_OPT 2", "here 1 feed 1 each"),
        ("R M", "IGLP_OPT 4", "only the strategies 0 to 3"),
    ];
    for (words, rest, why) in cases {
        let messages = as_it_stands(&(code(words) + rest)).messages();
        assert!(messages.contains("does not apply") && messages.contains(why), "{messages}");
    }
}

#[test]
fn the_first_write_of_a_part_is_marked_anew() {
    let body = "undef %1.sub0:vreg_64 = V_MOV_B32_e32 killed %10; %1.sub1:vreg_64 = DS_READ_B32_gfx9 %10;";
    let text =
        as_it_stands(&(body.to_owned() + &asking("", &[(0x100, 1, 0), (2, 1, 0)]))).applied.unwrap().unwrap().text;
    let expected = "  undef %1.sub1:vreg_64 = DS_READ_B32_gfx9 %10\n  %1.sub0:vreg_64 = V_MOV_B32_e32 %10\n";
    assert!(text.contains(expected), "{text}");
}

#[test]
fn a_long_pipeline_is_solved_without_the_budget() {
    // Each product needs two reads from far apart.
    let products: String = (0..600).map(|n| format!("M{},{} ", n * 7 % 600, 600 + n * 11 % 600)).collect();
    let body = asking(&("R ".repeat(1200) + &products), &[(0x100, 2, 0), (8, 1, 0)].repeat(600));
    let options = Options { budget: 0, ..Options::default() };
    let report = crate::schedule::judge("", &Dumps::pair(mir("", &body), mir("", &body)), &options);
    assert_eq!(outcomes(&report), [Outcome::Possible]);
}
