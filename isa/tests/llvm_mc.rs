//! Compares the assembler with llvm-mc 22 and clang 22 themselves.

mod support;

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use wavetank_isa::asm::{self, Options};
use wavetank_isa::object::CodeObject;
use wavetank_isa::{Family, Inst, Target, disasm, mc};

/// Runs a command line with `input` as its last argument.
fn run(command: &str, input: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let mut words = command.split_whitespace();
    Command::new(words.next().unwrap()).args(words).arg(file.path()).output().expect("LLVM 22 is installed")
}

/// The text and the bytes of each line that llvm-mc takes.
fn llvm_lines(target: Target, text: &str) -> Vec<(String, Vec<u8>)> {
    let listing = run(&format!("llvm-mc-22 -triple=amdgcn -show-encoding -mcpu={target}"), text).stdout;
    let lines = str::from_utf8(&listing).unwrap().lines().filter_map(|line| line.split_once("; encoding: ["));
    let byte = |text: &str| u8::from_str_radix(&text[2..4], 16).unwrap();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    lines.map(|(text, bytes)| (words(text), bytes.split(',').map(byte).collect())).collect()
}

#[test]
fn the_recorded_lines_are_llvms() {
    for row in support::rows() {
        let twin = row.twin.map(|(line, _)| line).unwrap_or_default();
        assert_eq!(llvm_lines(row.target, &format!("{}\n{twin}\n", row.line)), [(row.text, row.bytes)]);
    }
}

/// LLVM names each processor, and gives it the same instructions as we do.
#[test]
fn every_processor_has_llvms_instructions() {
    for target in Target::all().map(mc::with_llvm_defaults) {
        let relatives =
            Family::ALL.into_iter().map(Family::target).filter(|other| other.generation() == target.generation());
        let mut plain: Vec<_> = relatives.flat_map(|other| Inst::samples(mc::with_llvm_defaults(other))).collect();
        plain.sort_by_key(Inst::mnemonic);
        plain.dedup_by_key(|inst| inst.mnemonic());
        let lines: Vec<_> = plain.iter().map(Inst::to_string).collect();
        let ours = lines.iter().filter_map(|line| Inst::parse(target, line).ok()).map(|inst| {
            let mut bytes = Vec::new();
            inst.encode(&mut bytes);
            (inst.to_string(), bytes)
        });
        let (ours, theirs): (Vec<_>, _) = (ours.collect(), llvm_lines(target, &lines.join("\n")));
        let only = |a: &[(String, Vec<u8>)], b: &[(String, Vec<u8>)]| {
            Vec::from_iter(a.iter().filter(|line| !b.contains(line)).cloned())
        };
        assert!(
            ours == theirs,
            "{target}: only ours {:?}, only LLVM's {:?}",
            only(&ours, &theirs),
            only(&theirs, &ours)
        );
    }
}

/// Code, data, symbols, relocations, descriptors and metadata, without the addresses in comments.
fn described(object: &CodeObject) -> Vec<String> {
    let mut text = Vec::new();
    disasm::disassemble(std::slice::from_ref(object), &mut text).unwrap();
    let statements = str::from_utf8(&text).unwrap().lines().map(|line| line.split("; 0").next().unwrap().trim());
    let mut lines: Vec<_> = statements.filter(|line| !line.contains(".L")).map(str::to_owned).collect();
    // Sections and symbols may come in any order.
    lines.sort();
    lines
}

fn assert_same_object(name: &str, text: &str) {
    let mut options = Options::default();
    options.relocatable = true;
    let ours = asm::assemble(name, text.as_bytes(), &options).unwrap_or_else(|errors| panic!("{:?}", errors[0]));
    let target = ours.object().target();
    let theirs = run(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -filetype=obj -mcpu={target}"), text);
    assert!(theirs.status.success(), "{}", String::from_utf8_lossy(&theirs.stderr));
    let theirs = CodeObject::parse(&theirs.stdout).unwrap();
    let code = |object: &CodeObject| object.code().flat_map(|(_, bytes)| bytes.to_vec()).collect::<Vec<_>>();
    assert_eq!(code(ours.object()), code(&theirs), "{name} on {target}");
    assert_eq!(described(ours.object()), described(&theirs), "{name} on {target}");

    let folder = tempfile::tempdir().unwrap();
    let (object, linked) = (folder.path().join("ours.o"), folder.path().join("linked"));
    fs::write(&object, ours.bytes()).unwrap();
    assert!(Command::new("ld.lld-22").arg("-shared").arg(&object).arg("-o").arg(linked).status().unwrap().success());
}

#[test]
fn written_files_give_llvms_objects() {
    assert_same_object("directives.s", include_str!("files/directives.s"));
    assert_same_object("kernel.s", include_str!("files/kernel.s"));
}

#[test]
fn compiled_files_give_llvms_objects() {
    let kernels = Path::new("../emu/tests/llvm_kernels/kernels");
    for (name, target) in ["globals.cl", "histogram.cl", "struct_args.cl"]
        .into_iter()
        .flat_map(|name| ["gfx900", "gfx942", "gfx1030", "gfx1250"].map(|target| (name, target)))
    {
        let flags = format!("-target amdgcn-amd-amdhsa -nogpulib -mcpu={target} -cl-std=CL2.0 -O2 -S -o -");
        let clang = Command::new("clang-22").args(flags.split(' ')).arg(kernels.join(name)).output().unwrap();
        assert!(clang.status.success(), "{name} on {target}");
        assert_same_object(name, str::from_utf8(&clang.stdout).unwrap());
    }
}
