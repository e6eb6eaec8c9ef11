//! `wavetank debug`, by way of `--batch`.

mod dap;
mod values;

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use crate::support::{Ended, Folder, WAVETANK};

/// Two workgroups of two waves, with a buffer `out`.
const LAUNCH: &str = "k.s --groups 2 --block 128 --buffer out=zeros:1024 --arg @out";

/// Counts s10 up to 3 at line 7, and stores work-item x times that at line 11.
const LOOP: &str = "s_mov_b32 s10, 0
.Lagain:
v_mov_b32 v2, s10
s_add_u32 s10, s10, 1
s_cmp_lt_u32 s10, 3
s_cbranch_scc1 .Lagain
v_mul_u32_u24 v3, s10, v0
global_store_dword v1, v3, s[8:9]";

/// Standard output and standard error as they come, with each command before its reply. Also gives the status.
fn transcript(mut command: Command, commands: &[&str]) -> (String, Option<i32>) {
    let (mut reader, writer) = std::io::pipe().unwrap();
    command.arg("--batch").args(
        commands
            .iter()
            .flat_map(|line| ["-ex".into(), format!("echo (wavetank) {line}"), "-ex".into(), line.to_string()]),
    );
    let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    drop(command);
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    (text, child.wait().unwrap().code())
}

/// Each line of the script is a command, or starts with `> ` and has what the last command's reply must hold.
#[track_caller]
fn check(folder: &Folder, arguments: &str, script: &str) -> Option<i32> {
    let lines: Vec<_> = script.lines().map(str::trim).collect();
    let commands: Vec<_> = lines.iter().copied().filter(|line| !line.starts_with("> ")).collect();
    let (text, status) = transcript(folder.command(&format!("debug {arguments}")), &commands);
    let (mut replies, mut reply) = (text.split("(wavetank) ").skip(1), String::new());
    for line in lines {
        match line.strip_prefix("> ") {
            Some(part) => assert!(reply.contains(part), "`{part}` is not in `{reply}`:\n{text}"),
            None => {
                let whole = replies.next().unwrap_or_else(|| panic!("no reply to `{line}`:\n{text}"));
                reply = whole
                    .split_once('\n')
                    .unwrap()
                    .1
                    .split_whitespace()
                    .flat_map(|word| [word, " "])
                    .collect::<String>()
                    + "END";
            }
        }
    }
    status
}

#[test]
fn the_tutorial_shows_what_the_debugger_says() {
    let page = include_str!("../../../docs/debug.md");
    let shown: String = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let (first, shown) = shown.split_once('\n').unwrap();
    let mut command = Command::new(WAVETANK);
    command.args(first.strip_prefix("$ wavetank ").unwrap().split(' ')).current_dir("..");
    let commands: Vec<_> = shown.lines().filter_map(|line| line.strip_prefix("(wavetank) ")).collect();
    assert_eq!(transcript(command, &commands), (shown.to_owned(), Some(1)));
}

#[test]
fn the_tutorial_mends_the_mistake() {
    let mended = include_str!("../../../examples/gemm.s").replace("(N - 1) * N * 4", "N * N * 4");
    let folder = Folder::new().with("gemm.s", mended).with("gemm.toml", include_str!("../../../examples/gemm.toml"));
    assert_eq!(check(&folder, "gemm.toml --check all", "continue\n> the case passed"), Some(0));
}

#[test]
fn breakpoints_take_places_conditions_and_waves() {
    let script = "break .Lagain if $s10 == 2
        > line 6
        continue
        > Breakpoint 1, test () at k.s:6
        print $s10
        > $1 = 2 END
        delete
        tbreak global_store workgroup 1 wave 1
        continue
        > wave 3 (workgroup 1,0,0, wave 1)
        info breakpoints
        > No breakpoints
        break 10 if $v0 == 70
        reverse-continue
        > lane 6]
        reverse-continue
        > wave 1 (workgroup 0,0,0, wave 1)
        reverse-continue
        > No more reverse-execution history
        delete
        break *test+8
        ignore 4 2
        run
        > wave 2 (";
    assert_eq!(check(&Folder::with_kernel(LOOP), LAUNCH, script), Some(0));
}

#[test]
fn steps_go_by_lines_into_macros_and_over_calls() {
    let body = "s_call_b64 s[30:31], double\ns_call_b64 s[30:31], double\ns_endpgm
        double:\nv_add_u32 v0, v0, v0\ns_setpc_b64 s[30:31]";
    let script = "step
        > begin_kernel () at kernel.inc
        backtrace
        > [macro] #1 test () at k.s:3
        finish
        > 4 s_call_b64
        next
        > 5 s_call_b64
        step
        > 8 v_add_u32
        backtrace
        > #1 test () at k.s:5
        finish
        > 6 s_endpgm
        print $v0[3]
        > = 12 END
        reverse-nexti
        > 5 s_call_b64
        reverse-step
        > 9 s_setpc_b64
        reverse-finish
        > 4 s_call_b64
        reverse-next
        > 3 begin_kernel
        stepi 100
        > Wave 0 has ended";
    check(&Folder::with_kernel(body), LAUNCH, script);
    check(&Folder::with_kernel(LOOP), LAUNCH, "advance 9\nuntil\n> 10 v_mul\nprint $s10\n> = 3 END");
}

#[test]
fn a_chosen_wave_steps_alone() {
    check(
        &Folder::with_kernel(LOOP),
        LAUNCH,
        "wave 1\nstepi 2\nprint $_time\n> = 2 END\nwave 1,0,0/0\n> not started\nstepi\nprint $_steps\n> = 1 END",
    );
}

#[test]
fn watchpoints_stop_both_ways() {
    let script = "watch $s10
        continue
        > Old value = 0 New value = 1 By s_add_u32
        delete
        watch $v3
        continue
        > in lanes 1-63
        > 0, 3, 6, ... 189
        delete
        watch out[100]
        continue
        > wave 1 (workgroup 0,0,0, wave 1), lane 36
        > New value = 300
        continue
        > has finished
        reverse-continue
        > Old value = 300 New value = 0
        > 11 global_store_dword
        delete
        watch $v2[5] if $v2[5] == 1
        reverse-continue
        > Old value = 1 New value = 0";
    check(&Folder::with_kernel(LOOP), LAUNCH, script);
}

#[test]
fn an_edit_changes_the_future_and_is_part_of_the_past() {
    let script = "break 10 wave 0
        continue
        set $s10 = 7
        continue
        print out[2]
        > = 14 END
        goto-bookmark start
        continue
        why $s10
        > You set it
        start
        continue 2
        print out[2]
        > = 6 END";
    check(&Folder::with_kernel(LOOP), &LAUNCH.replace("--groups 2", "--groups 1"), script);
}

#[test]
fn a_fault_leaves_the_state_as_it_was_before_its_instruction() {
    let script = "continue
        > error[bounds]
        > lane 4]
        > 4 global_store_dword
        print out
        > {0, 0, 0, 0}
        set $exec = 15
        continue
        > has finished
        print out
        > {0, 1, 2, 3}";
    let status = check(
        &Folder::with_kernel("global_store_dword v1, v0, s[8:9]"),
        "k.s --groups 1 --block 8 --buffer out=zeros:16 --arg @out",
        script,
    );
    assert_eq!(status, Some(1));
}

#[test]
fn a_check_stops_at_its_instruction_each_time() {
    let folder =
        Folder::with_kernel("global_load_dword v2, v1, s[8:9]\nglobal_store_dword v1, v0, s[8:9]\nv_add_u32 v2, 9, v2");
    let script = "continue
        > error[waitcnt]
        > 6 v_add_u32
        print $v2[1]
        > = 0 END
        info pending
        > vmcnt: 2 in flight
        > s[8:9] until s_waitcnt vmcnt(1)
        stepi
        print $v2[1]
        > = 9 END
        reverse-continue
        continue
        > error[waitcnt]
        reverse-stepi 2
        set $s20 = 1
        continue
        > error[waitcnt]";
    assert_eq!(check(&folder, &format!("{LAUNCH} --check waitcnt"), script), Some(1));
    let folder = folder.with("reviewed", "wavetank-suppressions 1\nwaitcnt k.s:6");
    assert_eq!(
        check(&folder, &format!("{LAUNCH} --check waitcnt --suppress reviewed"), "continue\n> has finished"),
        Some(0)
    );
}

#[test]
fn mistakes_get_a_message_and_lose_nothing() {
    let deep = "(".repeat(5000);
    let script = format!(
        "stepi 4
        contineu
        > Did you mean \"continue\"?
        re
        > Ambiguous command
        info regs
        > Undefined info command
        print $v1[64]
        > There is no lane 64
        print $v999
        > no VGPR past v255
        print 1 +
        > ends too soon
        print 1 / 0
        > Division by zero
        print {deep}
        > may have 256 parts
        print/f99 1
        > Undefined output format
        break 4 if $nothing
        > no register or variable $nothing
        break *test+2
        > inside the instruction
        watch 5
        > Cannot watch constant
        x/4 0
        > Cannot access memory
        set $s0 = 1 << 40
        > does not fit 32 bits
        wave 4
        > waves 0 to 3
        stepi -1
        > above 0
        print $_time
        > $1 = 4 END
        info breakpoints
        > No breakpoints
        why 3"
    );
    assert_eq!(check(&Folder::with_kernel(LOOP), LAUNCH, &script), Some(2));
}

#[test]
fn commands_come_from_a_file_or_a_pipe_and_buffers_are_saved_at_the_end() {
    let folder = Folder::with_kernel(LOOP).with("script", "\u{feff}# A comment.\r\n  SI 2\r\n\r\n");
    let mut command = folder.command(&format!("debug {LAUNCH} -x script --save out=out.bin"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"si\n\np $_time\nc\n").unwrap();
    assert!(Ended::from(child.wait_with_output().unwrap()).succeeds().contains("$1 = 4\n"));
    assert_eq!(folder.read("out.bin")[8..12], 6u32.to_le_bytes());
    folder.run(&format!("debug {LAUNCH} --tui")).exits(2, &["needs a terminal"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_a_running_kernel() {
    let folder = Folder::with_kernel("spin: s_add_u32 s10, s10, 1\ns_branch spin");
    let mut command =
        folder.command(&format!("debug {LAUNCH} --max-steps 0xffffffffffff --batch -ex continue -ex rsi -ex bt"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let text = Ended::from(child.wait_with_output().unwrap()).succeeds();
    assert!(text.contains("Interrupted.") && text.contains("#0  test () at k.s:"), "{text}");
}
