//! What `conform` and `merge` do for a CI job: filters, time limits, baselines, shards and the built-in suite.

use crate::support::{Folder, kernel};

/// Each work-item stores its id, and the case expects `values`.
fn case(body: &str, values: &str) -> String {
    let source = kernel(&format!("{body}\nglobal_store_dword v1, v0, s[8:9]"));
    let head = "version = 1\ntargets = ['gfx942', 'gfx1250']\ngroups = 1\nblock = 2\nargs = ['zeros:8']";
    format!("{head}\nsource = '''\n{source}'''\n[[expect]]\nbuffer = 0\ntype = 'u32'\nvalues = [{values}]\n")
}

/// `b` and `d` fail.
fn suite() -> Folder {
    let cases = [("a", "0, 1"), ("b", "0, 2"), ("c", "0, 1"), ("d", "1, 1"), ("e", "0, 1")];
    cases.iter().fold(Folder::new(), |folder, (name, values)| folder.with(&format!("{name}.toml"), case("", values)))
}

#[test]
fn filters_choose_by_name() {
    let run = |flags: &str| suite().run(&format!("conform --mcpu gfx942 {flags}"));
    let only_a_and_c = "passed     ./a.toml on gfx942\npassed     ./c.toml on gfx942\n2 passed, 0 failed\n";
    assert_eq!(run("--filter A. --filter c*ml").succeeds(), only_a_and_c);
    assert_eq!(run("--skip b. --skip d. --skip e.").succeeds(), only_a_and_c);
    run("--filter nothing").exits(2, &["no cases were found"]);
}

#[test]
fn a_late_test_fails_and_the_rest_still_run() {
    let endless = case("again:\ns_add_u32 s20, s20, 1\ns_addc_u32 s21, s21, 0\ns_branch again", "0, 1");
    let folder = Folder::new().with("a.toml", endless).with("b.toml", case("", "0, 1"));
    let ended = folder.run("conform --mcpu gfx942 --threads 1 --max-steps 0xffffffffffff --timeout 2");
    let stdout = ended.exits(1, &["error[limit]: ./a.toml on gfx942 does not end within its limit of 2 s"]).stdout;
    assert_eq!(stdout, "failed     ./a.toml on gfx942\npassed     ./b.toml on gfx942\n1 passed, 1 failed\n");
}

#[test]
fn a_baseline_allows_only_its_own_failures() {
    let folder = suite();
    folder.run("conform --write-baseline known.txt").exits(1, &[]);
    let all = "version 1\nb.toml on gfx942\nb.toml on gfx1250\nd.toml on gfx942\nd.toml on gfx1250\n";
    assert_eq!(String::from_utf8(folder.read("known.txt")).unwrap(), all);
    let stdout = folder.run("conform --baseline known.txt --junit out.xml").succeeds();
    assert!(stdout.ends_with("6 passed, 0 failed, 4 known\n"), "{stdout}");
    assert!(String::from_utf8(folder.read("out.xml")).unwrap().contains(r#"failures="0""#));

    let with = |baseline: &str| suite().with("known.txt", baseline).run("conform --baseline known.txt");
    with("\u{feff}# Typed.\r\n  ./b.toml   # Everywhere.\r\n\r\nd*\tON GFX942\r\nd.toml on gfx1250").succeeds();
    assert!(with("b.toml\nd.toml on gfx942").exits(1, &["error[mismatch]"]).stdout.contains("1 failed, 3 known"));
    with("b.toml\nd.toml\ne.toml on gfx942").exits(1, &["./e.toml on gfx942 passes, but is listed", "known.txt:3"]);
    with("b.toml\nd.toml\nf.toml").exits(0, &["known.txt:3:1: warning: no test has this name"]);
    with("b.toml on gfx9999").exits(2, &["known.txt:1:1: error"]);
    with("version 2").exits(2, &["only version 1"]);
    suite().with("b.toml", "?").with("known.txt", "b.toml\nd.toml").run("conform --baseline known.txt").exits(2, &[]);
}

#[test]
fn merged_shards_are_one_run() {
    let folder = suite();
    let whole = folder.run("conform --json whole.json").exits(1, &[]).stdout;
    for shard in 1..=4 {
        folder.run(&format!("conform --shard {shard}/4 --json {shard}.json"));
    }
    let merged = folder.run("merge 4.json 2.json 1.json 3.json --json merged.json --junit merged.xml");
    assert_eq!(merged.exits(1, &["error[mismatch]"]).stdout, whole);
    assert_eq!(folder.read("merged.json"), folder.read("whole.json"));
    assert!(String::from_utf8(folder.read("merged.xml")).unwrap().contains(r#"failures="4""#));

    folder.run("merge 1.json 3.json 4.json").exits(2, &["shard 2/4 is missing"]);
    folder.run("merge 1.json 1.json").exits(2, &["both shard 1/4"]);
    folder.run("merge 1.json whole.json").exits(2, &["one of 4 shards"]);
    folder.run("merge merged.xml").exits(2, &["merged.xml is not a suite's results"]);
    folder.run("merge whole.json --json whole.json").exits(2, &["is an input"]);
}

#[test]
fn the_built_in_suite_passes() {
    let json = Folder::new().run("conform --suite isa --format json").exits(0, &[]).json();
    assert!(json["results"].as_array().unwrap().len() > 2000);
}

#[test]
fn an_export_is_a_suite_that_notices_a_wrong_instruction() {
    let folder = Folder::new();
    let said = folder.run("conform --suite isa --mcpu gfx1100 --filter integer/v_b --export isa").succeeds();
    let count = said.split(' ').next().unwrap();
    assert!(folder.run("conform isa --check all").succeeds().ends_with(&format!("\n{count} passed, 0 failed\n")));

    let name = "isa/gfx1100/integer/v_bfe_i32.1.wave64";
    let source = String::from_utf8(folder.read(&format!("{name}.s"))).unwrap().replace("v_bfe_i32", "v_bfe_u32");
    let folder = folder.with("wrong.s", source);
    folder.run(&format!("asm wrong.s -o {name}.hsaco")).succeeds();
    assert!(folder.run("conform isa").exits(1, &["error[mismatch]"]).stdout.ends_with(" 1 failed\n"));
}
