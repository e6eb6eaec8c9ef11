//! Case files, through `wavetank run` and `wavetank conform`.

use crate::run::STORE_IDS;
use crate::support::{Folder, kernel};

const RIGHT: &str = "[[expect]]\nbuffer = 0\ntype = 'u32'\nvalues = [0, 1, 2, 3]";
const WRONG: &str = "[[expect]]\nbuffer = 0\ntype = 'u32'\nvalues = [0, 1, 7, 8]";

/// `body` is on line 9, and `rest` starts on line 12.
fn case(body: &str, rest: &str) -> String {
    let launch = "groups = 1\nblock = 4\nargs = ['zeros:16']";
    format!("version = 1\ntargets = ['gfx942', 'gfx1250']\n{launch}\nsource = '''\n{}'''\n{rest}\n", kernel(body))
}

#[test]
fn a_case_runs_on_each_target() {
    let folder = Folder::new().with("a.toml", case(STORE_IDS, RIGHT));
    assert_eq!(folder.run("run a.toml").succeeds(), "passed     a.toml on gfx942\npassed     a.toml on gfx1250\n");
    assert_eq!(folder.run("run a.toml --mcpu gfx1250 --save 0=out").succeeds(), "passed     a.toml on gfx1250\n");
    assert_eq!(folder.read("out")[12..], [3, 0, 0, 0]);
    folder.run("run a.toml --mcpu gfx950").exits(2, &["is for gfx942, gfx1250"]);
    folder.run("run a.toml --block 1").exits(2, &["no launch flags"]);
}

#[test]
fn a_mismatch_shows_the_first_wrong_elements() {
    let run = Folder::new().with("a.toml", case(STORE_IDS, WRONG)).run("run a.toml");
    let first = "[2], at byte 8: got 2 (0x2), expected 7 (0x7)";
    run.exits(1, &["error[mismatch]: 2 of 4 u32 elements", "--> a.toml:15:17", first]);
}

#[test]
fn only_the_expected_finding_passes() {
    let run = |body, rest| Folder::new().with("a.toml", case(body, rest)).run("run a.toml --mcpu gfx942");
    run("s_trap 2", "finding = 'trap'").succeeds();
    run("s_trap 2", "finding = 'bounds'").exits(1, &["error[trap]", "--> a.toml:9:1", "no `bounds` finding"]);
    run("s_trap 2", RIGHT).exits(1, &["error[trap]"]);
    run(STORE_IDS, "finding = 'trap'").exits(1, &["no `trap` finding"]);
    run("ds_gws_init v0 gds", "finding = 'trap'").exits(3, &["not modelled"]);
}

#[test]
fn files_are_found_beside_the_case() {
    let text = "version = 1\ntargets = ['gfx942']\ncode = '{target}.s'\ngroups = 1\nblock = 1\nargs = ['buf:in']\n\
                [[expect]]\nbuffer = 0\ntype = 'f32'\nfile = 'want'\n";
    let folder = Folder::new()
        .with("sub/gfx942.s", kernel("").replace("kernel.inc", "../kernel.inc"))
        .with("sub/in", 1.0f32.to_le_bytes())
        .with("sub/want", 1.25f32.to_le_bytes())
        .with("sub/near.toml", format!("{text}rtol = 0.2"))
        .with("sub/far.toml", format!("{text}rtol = 0.19"));
    folder.run("run sub/near.toml").succeeds();
    folder.run("run sub/far.toml").exits(1, &["got 1.0 (0x3f800000), expected 1.25 (0x3fa00000)"]);
}

#[test]
fn a_case_that_checks_nothing_or_makes_no_sense_is_refused() {
    let right = case(STORE_IDS, RIGHT);
    for (text, problem) in [
        (case(STORE_IDS, ""), "checks nothing"),
        (right.replace("[0, 1, 2, 3]", "[]"), "checks nothing"),
        (right.replace("[0, 1, 2, 3]", "[0, 1]"), "only 8 of the buffer's 16 bytes"),
        (right.replace("[0, 1, 2, 3]", "[0, 1, 2, 3, 4]"), "do not fit"),
        (right.replace("[0, 1, 2, 3]", "[0, 1, 2, -3]"), "a.toml:15:20: error: `-3` is not a value of type u32"),
        (right.replace("buffer = 0", "buffer = 'out'"), "no buffer named `out`"),
        (right.replace("values", "valeus"), "unknown field `valeus`"),
        (right.replace("version = 1", "version = 2\nnew = 1"), "only version 1"),
        (right.replace("version = 1", ""), "has no `version`"),
        (right.replace("'gfx942', 'gfx1250'", ""), "needs a target"),
        (right.clone() + "atol = 1", "needs a float `type`"),
        (right.clone() + "atol = inf", "must be finite"),
        (case(STORE_IDS, "finding = 'unsupported'"), "no kind of finding"),
        (case("v_frobnicate v0", RIGHT), "a.toml:9:1: error: "),
        (format!("a = {}", "[".repeat(100_000)), "a.toml:1:"),
    ] {
        Folder::new().with("a.toml", text).run("run a.toml").exits(2, &[problem]);
    }
}

#[test]
fn a_case_as_people_save_it_runs_like_a_clean_one() {
    let [right, wrong] = [RIGHT, WRONG].map(|rest| case(STORE_IDS, rest));
    let changes: [fn(&str) -> String; 3] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace("gfx", "GFX").replace("u32", "U32").replace("zeros:", "Zeros: ").trim_end().to_owned(),
    ];
    for change in changes {
        let folder = Folder::new().with("right.TOML", change(&right)).with("wrong.toml", change(&wrong));
        folder.run("run right.TOML").succeeds();
        folder.run("run wrong.toml").exits(1, &["--> wrong.toml:15:17"]);
    }
}

#[test]
fn conform_reports_each_case_in_text_json_and_junit() {
    let folder = Folder::new().with("a.toml", case(STORE_IDS, RIGHT)).with("b<&>.toml", case(STORE_IDS, WRONG));
    let run = folder.run("conform --mcpu gfx942 --junit report.xml").exits(1, &["error[mismatch]"]);
    assert_eq!(run.stdout, "passed     ./a.toml on gfx942\nfailed     ./b<&>.toml on gfx942\n1 passed, 1 failed\n");
    let junit = String::from_utf8(folder.read("report.xml")).unwrap();
    assert!(junit.contains(r#"tests="2""#) && junit.contains(r#"failures="1""#), "{junit}");
    assert!(junit.contains("b&lt;&amp;&gt;.toml") && !junit.contains("<&>"), "{junit}");
    let json = folder.run("conform . a.toml --format json").exits(1, &[]).json();
    let verdicts: Vec<_> = json["results"].as_array().unwrap().iter().map(|result| &result["verdict"]).collect();
    assert_eq!(verdicts, ["passed", "passed", "failed", "failed"]);
}

#[test]
fn shards_share_out_the_cases() {
    let folder =
        ["a", "b", "c"].iter().fold(Folder::new(), |f, name| f.with(&format!("{name}.toml"), case(STORE_IDS, RIGHT)));
    let shard = |shard: &str| folder.run(&format!("conform --mcpu gfx942 --shard {shard}"));
    assert_eq!(
        shard("1/2").succeeds(),
        "passed     ./a.toml on gfx942\npassed     ./c.toml on gfx942\n2 passed, 0 failed\n"
    );
    assert_eq!(shard("2/2").succeeds(), "passed     ./b.toml on gfx942\n1 passed, 0 failed\n");
    shard("0/2").exits(2, &["I from 1 to N"]);
    shard("4/4").exits(2, &["no cases were found"]);
}

#[test]
fn conform_passes_only_what_it_judged() {
    let folder = Folder::new();
    folder.run("conform").exits(2, &["no cases were found"]);
    folder.run("conform missing").exits(2, &["cannot read missing"]);
    let folder = folder.with("a.toml", case("ds_gws_init v0 gds", RIGHT));
    folder.run("conform --mcpu gfx950").exits(2, &["no cases were found"]);
    folder.run("conform --mcpu gfx942").exits(3, &["not modelled"]);
    folder.run("conform --junit a.toml").exits(2, &["is an input"]);
    let run = folder.with("b.toml", "junk").run("conform --mcpu gfx942").exits(2, &["b.toml:1:"]);
    assert!(run.stdout.ends_with("0 passed, 0 failed, 1 not judged, 1 invalid\n"), "{}", run.stdout);
}
