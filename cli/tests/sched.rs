//! `wavetank sched` on pairs of files, which need no llc.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "cli/support.rs"]
mod support;

use support::Folder;

const EXAMPLE: &str = include_str!("../../docs/examples/groups.mir");

fn with_example() -> Folder {
    Folder::new().with("a.mir", EXAMPLE)
}

#[test]
fn the_manual_shows_what_is_printed() {
    let ended = with_example().run("sched a.mir a.mir").exits(1, &[]);
    assert!(include_str!("../../docs/sched.md").contains(&(ended.stderr + &ended.stdout + "```")));
}

#[test]
fn a_broken_dependence_names_both_instructions_and_their_lines() {
    let mut lines: Vec<_> = EXAMPLE.lines().collect();
    lines.swap(8, 9);
    let folder = with_example().with("b.mir", lines.join("\n"));
    let parts = ["error[schedule]: broken dependence: `%5 = V_MFMA", "before `%4 = V_MFMA", "b.mir:9:5", "b.mir:10:5"];
    folder.run("sched a.mir b.mir --mcpu gfx942 --apply c.mir").exits(1, &parts).exits(1, &["c.mir is not written"]);
    assert!(!folder.path("c.mir").exists());
}

#[test]
fn an_applied_order_passes() {
    let folder = with_example();
    let ended = folder.run("sched a.mir a.mir --mcpu gfx942 --apply b.mir").exits(1, &["1 region in a new order"]);
    assert!(ended.stdout.ends_with("-enable-post-misched=0 -filetype=obj b.mir -o b.o\n"), "{}", ended.stdout);
    assert!(folder.run("sched a.mir b.mir").succeeds().contains("got     ..RMRMW"));
}

#[test]
fn json_has_each_group() {
    let document = with_example().run("sched a.mir a.mir --format json").exits(1, &[]).json();
    let request = &document["regions"][0]["requests"][0];
    assert_eq!((&document["verdict"], &request["outcome"]), (&"failed".into(), &"possible".into()));
    let got: Vec<_> = request["groups"].as_array().unwrap().iter().map(|group| group["got"].to_string()).collect();
    assert_eq!(got, ["[2]", "[4]", "[]", "[5]"]);
}

#[test]
fn a_page_has_the_edges_and_keeps_names_as_text() {
    let folder = Folder::new().with("a.mir", EXAMPLE.replace("name: product", "name: '<script>'"));
    folder.run("sched a.mir a.mir --html page.html").exits(1, &[]);
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert!(page.contains("<title>reads %4 after its write</title>") && page.contains("DS_WRITE_B128_gfx9"));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let folder = with_example().with("b.mir", format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n")));
    let [clean, saved] = ["a", "b"].map(|name| folder.run(&format!("sched {name}.mir {name}.mir")));
    assert_eq!((clean.stdout, clean.stderr), (saved.stdout, saved.stderr));
}

#[test]
fn what_cannot_be_judged_is_refused_by_name() {
    let folder = with_example()
        .with("empty.mir", "")
        .with("other.mir", EXAMPLE.replace("product", "other"))
        .with("unknown.mir", EXAMPLE.replace("DS_WRITE_B128", "DS_WRITE_B129"))
        .with("bitcode", b"BC\xc0\xde");
    let cases = [
        ("a.mir empty.mir", 2, "empty.mir holds no MIR function"),
        ("a.mir other.mir", 2, "do not hold the same functions"),
        ("a.mir --mcpu gfx942", 2, "no compiler is given"),
        ("a.mir --mcpu gfx942 --llc ./missing", 2, "cannot run ./missing"),
        ("a.mir a.mir --html a.mir", 2, "inputs are never written to"),
        ("a.mir a.mir --apply b.mir", 2, "llc needs a target"),
        ("bitcode a.mir", 2, "llvm-dis"),
        ("unknown.mir unknown.mir", 3, "DS_WRITE_B129_gfx9 is not known"),
    ];
    for (arguments, status, message) in cases {
        folder.run(&format!("sched {arguments}")).exits(status, &[message]);
    }
}
