//! Campaigns and reductions, on an llc-22 with faults planted in it.
#![cfg(unix)]

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "cli/support.rs"]
mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use support::{Folder, WAVETANK};

/// Features on which llc-22 itself does well, so that the planted faults are what is found.
const CAMPAIGN: &str =
    "campaign --llc ./llc --mcpu gfx942 --llc-flags=-O1 --llc-flags=-global-isel=0 --features arithmetic --steps 2";
const WRONG: &str = "sed -i 's/ = ashr / = lshr /' \"$f\"";
const CRASH: &str = "grep -q 'call.*llvm.abs.i32' \"$f\" && kill -SEGV $$";
const HANG: &str = "grep -q 'call.*llvm.ctpop.i32' \"$f\" && exec sleep 60";

/// Each fault is a command that may change the input, which is in `$f`.
fn with_llc(folder: Folder, faults: &[&str]) -> Folder {
    let script = format!(
        "f=$(mktemp \"$0.XXXXXX\")\ncat > \"$f\"\n{}\nexec < \"$f\"\nrm \"$f\"\nexec llc-22 \"$@\"",
        faults.join("\n")
    );
    folder.with_script("llc", &script)
}

/// Every file of a campaign but its journal, whose order is that in which the batches ended.
fn contents(folder: &Path) -> BTreeMap<String, String> {
    let findings =
        fs::read_dir(folder.join("findings")).unwrap().flat_map(|one| fs::read_dir(one.unwrap().path()).unwrap());
    let paths =
        findings.map(|file| file.unwrap().path()).chain(["summary.md", "summary.json"].map(|name| folder.join(name)));
    paths
        .map(|path| (path.strip_prefix(folder).unwrap().display().to_string(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn reproduce(finding: &Path) -> Option<i32> {
    let path = format!("{}:{}", Path::new(WAVETANK).parent().unwrap().display(), std::env::var("PATH").unwrap());
    Command::new("sh")
        .arg("reproduce.sh")
        .current_dir(finding)
        .env("PATH", path)
        .env_remove("LLC")
        .output()
        .unwrap()
        .status
        .code()
}

#[test]
fn each_kind_of_fault_is_found_reduced_and_repeated() {
    let folder = with_llc(Folder::new(), &[WRONG, CRASH, HANG]);
    let summary =
        folder.run(&format!("{CAMPAIGN} --count 128 --llc-timeout 5 --out out --format json")).exits(1, &[]).json();
    let mut found = Vec::new();
    for (class, operation) in [("wrong-code", "ashr"), ("crash", "abs"), ("hang", "ctpop")] {
        let is_planted = |one: &&serde_json::Value| one["class"] == class;
        let planted: Vec<_> = summary["findings"].as_array().unwrap().iter().filter(is_planted).collect();
        let [finding] = planted[..] else { panic!("{class} is not one group: {summary:#}") };
        let path = folder.path("out/findings").join(finding["id"].as_str().unwrap());
        assert!(finding["instructions"].as_u64().unwrap() <= 10, "{finding}");
        assert!(fs::read_to_string(path.join("reduced.ll")).unwrap().contains(operation));
        assert_eq!(reproduce(&path), Some(1), "{class}");
        found.push(path);
    }
    let _mended = with_llc(folder, &[]);
    assert!(found.iter().all(|path| reproduce(path) == Some(0)));
}

#[test]
fn shards_kills_and_a_full_disk_change_no_result() {
    let folder = with_llc(Folder::new(), &[WRONG, CRASH]);
    let campaign = format!("{CAMPAIGN} --count 200 --llc-timeout 600");
    folder.run(&format!("{campaign} --out whole")).exits(1, &[]);
    let whole = contents(&folder.path("whole"));

    for shard in 1..=4 {
        folder.run(&format!("{campaign} --shard {shard}/4 --out {shard}"));
    }
    folder.run("merge 3 1 --out merged").exits(1, &[]);
    folder.run("merge 4 3 2 1 --out merged").exits(1, &[]);
    assert_eq!(contents(&folder.path("merged")), whole);

    for milliseconds in (0..10).map(|turn| 150 + turn * 7 % 10 * 130) {
        let mut command = folder.command(&format!("{campaign} --out killed"));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(milliseconds));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    folder.run(&format!("{campaign} --out killed")).exits(1, &[]);
    assert_eq!(contents(&folder.path("killed")), whole);

    // As a full disk leaves it: the last line is cut short, and a finding's folder was never written.
    let journal = folder.read("killed/journal.jsonl");
    let folder = folder.with("killed/journal.jsonl", &journal[..journal.len() - 9]);
    fs::remove_dir_all(folder.path("killed/findings")).unwrap();
    folder.run(&format!("{campaign} --out killed")).exits(1, &["going on after"]);
    assert_eq!(contents(&folder.path("killed")), whole);
}

#[test]
fn a_folder_holds_one_campaign() {
    let folder = with_llc(Folder::new(), &[]);
    assert!(
        folder.run(&format!("{CAMPAIGN} --count 5 --out a")).exits(0, &[]).stdout.starts_with("5 of 5 kernels judged")
    );
    assert!(
        folder.run(&format!("{CAMPAIGN} --count 9 --out a")).exits(0, &[]).stdout.starts_with("9 of 9 kernels judged")
    );
    folder.run(&format!("{CAMPAIGN} --count 5 --seed 1 --out a")).exits(2, &["--seed is `0` there, and `1` here"]);
    folder.run(&format!("{CAMPAIGN} --count 5 --seed 1 --out b")).exits(0, &[]);
    folder.run("merge a b --out c").exits(2, &["not parts of one campaign"]);
    folder.run("campaign --llc ./missing --mcpu gfx942 --out d").exits(2, &["cannot run ./missing"]);
    folder.run(&format!("{CAMPAIGN} --llc-flags=-no-such-flag --out d")).exits(2, &["no-such-flag"]);
    folder.with("e/summary.md", "mine").run(&format!("{CAMPAIGN} --out e")).exits(2, &["would replace"]);
}

const KERNEL: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %a = load i32, ptr addrspace(1) %from
  %b = mul i32 %a, 77
  %guard = and i32 %b, 31
  %c = ashr i32 %a, %guard
  %d = add i32 %c, %b
  store i32 %d, ptr addrspace(1) %to
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
";

#[test]
fn a_reduction_stays_well_defined() {
    let folder = with_llc(Folder::new().with("k.ll", KERNEL), &[WRONG]);
    let folder = folder.with_script("shifts", "grep -q 'ashr i32 %a, %' \"$1\"");
    let reduced = folder.run("reduce k.ll --test ./shifts").exits(0, &["of 10 instructions are left"]).stdout;
    assert!(reduced.contains("= and i32") && !reduced.contains("mul"), "{reduced}");

    folder.run("reduce k.ll --llc ./llc --mcpu gfx942 -o small.ll").exits(0, &["error[mismatch]"]);
    assert!(!String::from_utf8(folder.read("small.ll")).unwrap().contains("mul"));
    folder.run("verify small.ll --llc ./llc --mcpu gfx942").exits(1, &[]);
    folder.run("verify small.ll --llc llc-22 --mcpu gfx942").exits(0, &[]);

    folder.run("reduce k.ll --llc llc-22 --mcpu gfx942").exits(2, &["shows no failure"]);
    folder.run("reduce k.ll --test false").exits(2, &["does not accept k.ll itself"]);
    folder.run("reduce k.ll --test true -o k.ll").exits(2, &["is an input"]);
}

#[test]
fn the_listed_bugs_are_in_llvm_22() {
    let (page, folder) = (include_str!("../../docs/llvm-bugs.md"), Path::new("../examples/llvm-bugs"));
    let files: Vec<_> =
        fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    assert_eq!(files.len(), page.matches("](../examples/llvm-bugs/").count());
    for name in files {
        let text = fs::read_to_string(folder.join(&name)).unwrap();
        let group: Vec<_> = text.lines().find_map(|line| line.strip_prefix("; Group: ")).unwrap().split(": ").collect();
        let (status, sign) = match group[..] {
            ["wrong-code", ..] => (1, "error[mismatch]".to_owned()),
            ["checker", kind, ..] => (1, format!("error[{kind}]")),
            _ => (3, group[1].to_owned()),
        };
        let folder = Folder::new().with(&name, text.as_bytes());
        folder.run(&format!("verify {name} --llc llc-22 --run-lines")).exits(status, &[&sign]);
    }
}
