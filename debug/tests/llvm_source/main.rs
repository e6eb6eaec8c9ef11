//! Lines, frames and variables from clang's DWARF. The values follow from the source.

use std::process::Command;

use wavetank_debug::{Console, Debugger, Subject};
use wavetank_emu::launch::{Address, Buffer, Launch, Program, Value};

/// Each command, and what its reply must hold.
fn check(target: &str, level: &str, script: &[(&str, &str)]) {
    let flags = ["-x", "cl", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-g", "-c", "-o", "-", level];
    let mut clang = Command::new("clang-22");
    let output = clang.args(flags).arg(format!("-mcpu={target}")).arg("tests/llvm_source/inlined.cl").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let program = Program::read("inlined.o".as_ref(), &output.stdout, None).unwrap();
    let mut launch = Launch::new(&program, None).unwrap();
    launch.block = [128, 1, 1];
    launch.buffers.push(Buffer::zeroed("result", 512).unwrap());
    launch.arguments =
        vec![Value::Address(Address { buffer: "result".into(), offset: 0 }), Value::Bytes(vec![3, 0, 0, 0])];
    let session = |debugger: Debugger<'_>| {
        let mut console = Console::new(debugger);
        for (command, part) in script {
            let reply = console.execute(command);
            let text: String = reply.lines.iter().flat_map(|(_, line)| [line, "\n"]).collect();
            assert!(
                !reply.has_failed && text.contains(part),
                "{target} {level}: {command}: `{part}` is not in:\n{text}"
            );
        }
    };
    Subject { launch, elements: vec![None], suppressions: Default::default(), judge: &mut () }.debug(session).unwrap();
}

#[test]
fn variables_in_scratch_are_found_in_every_frame() {
    for target in ["gfx90a", "gfx942", "gfx1030", "gfx1250"] {
        let script = [
            ("break 4 if x == 141", "line 4"),
            ("continue", "square (x=141.0)"),
            ("print y", "= 19881.0\n"),
            ("up", "sum (z=140.0, n=3)"),
            ("info locals", "j = 1\ntotal = 19601.0\n"),
            ("up", "<@result+0x0>, n=3)"),
            ("print p", "{a = 70, b = 140.0}"),
            ("why p.b", "14\t  Pair p"),
            ("delete", ""),
            ("next", "15\t"),
            ("step", "7\t  float total"),
            ("reverse-finish", "15\t"),
        ];
        check(target, "-O0", &script);
    }
}

#[test]
fn inlined_calls_are_frames_and_variables_are_in_registers() {
    for target in ["gfx942", "gfx1250"] {
        let script = [
            ("break square if $_item_x == 70", "Breakpoint 1"),
            ("continue", "square (x=140.0)"),
            ("backtrace", "inlined.cl:3 [inlined]\n#1  sum (z=140.0, n=3)"),
            ("finish", "sum ("),
        ];
        check(target, "-O2", &script);
    }
}
