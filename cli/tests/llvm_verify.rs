//! `verify` and the legalizer suite, on llc-22 as it is and with faults planted in it.
#![cfg(unix)]

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "cli/support.rs"]
mod support;

use std::process::Command;

use support::{Ended, Folder, WAVETANK};

const FUNCTIONS: &str = include_str!("verify/functions.ll");
const SHIFT: &str = "---\nname: shift\nbody: |\n  bb.0:\n    liveins: $vgpr0\n    %0:_(s32) = COPY $vgpr0\n    \
    %1:_(s8) = G_TRUNC %0\n    %2:_(s8) = G_CONSTANT i8 1\n    %3:_(s8) = G_ASHR %1, %2\n    %4:_(s32) = G_ANYEXT %3\n    \
    $vgpr0 = COPY %4\n...\n";

fn folder() -> Folder {
    Folder::new().with("f.ll", FUNCTIONS).with("f.mir", SHIFT)
}

/// `./llc` passes its input through `filter`.
fn with_faulty_llc(filter: &str) -> Folder {
    folder().with_script("llc", &format!("{filter} | llc-22 \"$@\""))
}

#[test]
fn right_code_passes_in_each_convention() {
    for flags in ["gfx900", "gfx942 --llc-flags=-O0", "gfx1100 --llc-flags=-global-isel", "gfx1250"] {
        let out = folder().run(&format!("verify f.ll --llc llc-22 --trials 8 --mcpu {flags}")).succeeds();
        assert!(out.ends_with("8 passed, 0 failed, 0 not judged\n"), "{out}");
    }
}

#[test]
fn wrong_code_fails_in_each_convention_and_the_command_repeats_it() {
    let folder = with_faulty_llc("sed 's/ = ashr / = lshr /'");
    let ended = folder
        .run("verify f.ll --llc ./llc --mcpu gfx1100")
        .exits(1, &["error[mismatch]", "store i32 %r", "lane 0 of wave 0"]);
    assert!(ended.stdout.ends_with("0 passed, 8 failed, 0 not judged\n"), "{}", ended.stdout);
    let commands: Vec<_> = ended.stderr.lines().filter_map(|line| line.split_once("to repeat it: wavetank")).collect();
    assert_eq!(commands.len(), 8);
    for (_, arguments) in commands {
        let output = Command::new("sh")
            .args(["-c", &format!("\"$0\" {arguments}"), WAVETANK])
            .current_dir(folder.path("."))
            .output();
        assert!(Ended::from(output.unwrap()).exits(1, &["error[mismatch]"]).stdout.contains("1 launches compared"));
    }
}

#[test]
fn stages_blame_the_legalizer_of_llvm_19_for_the_sign_of_a_remainder() {
    let text = "define float @f(i8 %a) {\n  %x = sitofp i8 %a to float\n  %r = frem float %x, 4.0\n  ret float %r\n}\n";
    let run = |llc: &str| {
        Folder::new().with("f.ll", text).run(&format!("verify f.ll --mcpu gfx942 --trials 4 --stages --llc {llc}"))
    };
    assert!(
        run("llc-19 --llc-flags=-global-isel").exits(1, &["(-0.0)"]).stdout.contains("first wrong after: legalizer")
    );
    assert!(run("llc-22").succeeds().contains("no stage is judged"));
}

#[test]
fn a_fault_after_the_last_stage_is_said_to_lie_later() {
    let folder = with_faulty_llc("case \"$*\" in *filetype=obj*) sed 's/ = ashr / = lshr /';; *) cat;; esac");
    let ended = folder
        .run("verify f.ll --function divergent --llc ./llc --mcpu gfx942 --llc-flags=-global-isel --stages")
        .exits(1, &[]);
    assert!(
        ended.stdout.contains("legalizer")
            && ended.stdout.contains("the fault lies later")
            && !ended.stdout.contains("not judged"),
        "{}",
        ended.stdout
    );
}

#[test]
fn one_pass_is_judged_on_mir() {
    folder().run("verify f.mir --llc llc-22 --mcpu fiji --pass legalizer --trials 4").succeeds();
    let as_saved = format!("\u{feff}{}", SHIFT.trim_end().replace('\n', "\r\n"));
    Folder::new()
        .with("f.mir", as_saved)
        .run("verify f.mir --llc llc-22 --mcpu fiji --pass legalizer --trials 4")
        .succeeds();
    let faulty = with_faulty_llc("sed s/G_ASHR/G_LSHR/");
    faulty
        .run("verify f.mir --llc ./llc --mcpu fiji --pass legalizer")
        .exits(1, &["the MIR after `legalizer` gives", "v0@0=0x000000"]);
}

#[test]
fn run_lines_give_targets_and_flags() {
    let ended = folder()
        .run("verify f.ll --llc llc-22 --run-lines --function narrow --trials 2")
        .exits(0, &["f.ll:3: this RUN line is left out"]);
    assert!(
        ended.stdout.contains("(RUN line 1) on gfx1100") && ended.stdout.contains("(RUN line 2) on gfx900"),
        "{}",
        ended.stdout
    );
}

#[test]
fn what_cannot_be_judged_is_named_and_hides_nothing() {
    let text = "define i32 @zero(i32 %a) {\n  %r = udiv i32 %a, 0\n  ret i32 %r\n}\n\
        define i32 @unknown() {\n  %r = call i32 @llvm.amdgcn.s.getreg(i32 1)\n  ret i32 %r\n}\n\
        define i32 @crash() {\n  ret i32 1\n}\ndefine i32 @hang() {\n  ret i32 2\n}\ndefine i32 @fine() {\n  ret i32 3\n}\n";
    let script =
        "t=$(cat)\ncase \"$t\" in *@crash*) kill -SEGV $$;; *@hang*) exec sleep 60;; esac\necho \"$t\" | llc-22 \"$@\"";
    let ended = Folder::new()
        .with("f.ll", text)
        .with_script("llc", script)
        .run("verify f.ll --llc ./llc --mcpu gfx942 --llc-timeout 3");
    let ended = ended
        .exits(3, &["a division by zero", "`llvm.amdgcn.s.getreg` is not modelled", "SIGSEGV", "its limit of 3 s"]);
    assert!(ended.stdout.ends_with("1 passed, 0 failed, 4 not judged\n"), "{}", ended.stdout);
    folder().run("verify f.ll --llc ./absent --mcpu gfx942").exits(2, &["cannot run ./absent"]);
}

#[test]
fn the_legalizer_suite_passes_fails_and_skips() {
    let suite = "conform --suite legalizer --mcpu gfx942 --filter G_UADDSAT.v3s16 --filter G_UDIV.s256 --html m.html --junit j.xml --llc";
    assert!(folder().run(&format!("{suite} llc-22")).succeeds().ends_with("2 passed, 0 failed, 2 skipped\n"));
    let faulty = with_faulty_llc("sed s/G_UADDSAT/G_ADD/");
    faulty.run(&format!("{suite} ./llc")).exits(1, &["wavetank verify G_UADDSAT.v3s16.divergent.mir"]);
    let [page, junit] = ["m.html", "j.xml"].map(|name| String::from_utf8(faulty.read(name)).unwrap());
    assert!(
        page.contains("0/2 <a href=") && page.contains("G_UADDSAT %") && junit.contains("unable to legalize"),
        "{page}"
    );
    faulty.run("conform --suite legalizer --filter G_UADDSAT.v3s16.divergent --export .").succeeds();
    faulty.run("verify G_UADDSAT.v3s16.divergent.mir --llc ./llc --mcpu gfx942").exits(1, &["error[mismatch]"]);
}
