//! `lint` and `run --check`: their reports, formats and suppressions.

use crate::support::Folder;

/// The add, on line 5, does not wait for the load.
const MISSING_WAIT: &str = "global_load_dword v2, v1, s[8:9]\nv_add_u32 v2, 1, v2";
const RUN: &str = "run k.s --groups 1 --block 64 --arg zeros:256";

#[test]
fn both_commands_name_the_two_instructions_and_the_fix() {
    let folder = Folder::with_kernel(MISSING_WAIT);
    folder.run(RUN).succeeds();
    for command in ["lint k.s", &format!("{RUN} --check all")] {
        folder.run(command).exits(1, &["error[waitcnt]", "k.s:5:1", "global_load_dword v2", "`s_waitcnt vmcnt(0)`"]);
    }
    folder.run(&format!("{RUN} --check hazard,race")).succeeds();
    Folder::with_kernel(&MISSING_WAIT.replace('\n', "\ns_waitcnt vmcnt(0)\n")).run("lint k.s").succeeds();
}

#[test]
fn json_and_sarif_carry_the_kind_and_the_line() {
    let folder = Folder::with_kernel(MISSING_WAIT);
    let finding = &folder.run("lint k.s --format json").exits(1, &[]).json()["results"][0]["diagnostics"][0];
    assert_eq!((finding["kind"].as_str(), finding["source"][0]["line"].as_u64()), (Some("waitcnt"), Some(5)));
    let sarif = folder.run("lint k.s --format sarif").exits(1, &[]).json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!((sarif["version"].as_str(), result["ruleId"].as_str()), (Some("2.1.0"), Some("waitcnt")));
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], 5);
}

#[test]
fn a_suppression_hides_only_what_it_names() {
    let list = |entry| format!("wavetank-suppressions 1\n{entry}\n");
    for command in ["lint k.s", &format!("{RUN} --check all")] {
        for (entry, status) in [("waitcnt k.s:5", 0), ("waitcnt test", 0), ("waitcnt k.s:4", 1), ("hazard test", 1)] {
            let folder = Folder::with_kernel(MISSING_WAIT).with("reviewed", list(entry));
            folder.run(&format!("{command} --suppress reviewed")).exits(status, &[]);
        }
    }
}

#[test]
fn a_path_that_lint_cannot_know_is_no_pass() {
    let folder = Folder::with_kernel("global_load_dword v2, v1, s[8:9]\ns_setpc_b64 s[8:9]");
    folder.run("lint k.s").exits(3, &["s_setpc_b64"]);
}
