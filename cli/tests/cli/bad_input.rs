//! Bad input gets a clear error and its documented exit status, within 8 GB of address space.

use crate::run::STORE_IDS;
use crate::support::{Folder, kernel};

const EXAMPLE: &str = include_str!("../../../examples/v1023.s");

#[test]
fn a_launch_that_does_not_fit_is_refused() {
    let folder = Folder::with_kernel(STORE_IDS);
    for (flags, problem) in [
        ("--groups 1", "both --groups and --block"),
        ("--groups 1 --block 1025", "the hardware's limit is 1024"),
        ("--groups 1 --block 4294967295,4294967295,4294967295", "the hardware's limit is 1024"),
        ("--groups 1,0 --block 1", "is empty"),
        ("--groups 1,1,1,1 --block 1", "one to three numbers"),
        ("--groups 4294967296 --block 1", "too large"),
        ("--groups 4194304 --block 1024", "32-bit size"),
        ("--groups 4294967295,4294967295,4294967295 --block 1", "more than the limit"),
        ("--groups 2 --block 1 --cluster 2", "gfx942 has no clusters"),
        ("--groups 1 --block 1 --lds 65537", "more than the 65536 of gfx942"),
        ("--groups 1 --block 1 --stack 4294967295", "bytes of scratch"),
        ("--groups 1 --block 1 --arg null --arg u8:1", "argument 1 ends at byte 9"),
        ("--groups 1 --block 1 --set 4=null", "past the 8 bytes of arguments"),
        ("--groups 1 --block 1 --set 0=null --set 4=u32:1", "overlap"),
        ("--groups 1 --block 1 --set out=null", "no argument named `out`"),
        ("--groups 1 --block 1 --arg u8:256", "`256` is not a value of type u8"),
        ("--groups 1 --block 1 --buffer a=zeros:4 --arg @b", "there is a buffer `a`"),
        ("--groups 1 --block 1 --buffer a=zeros:4 --arg @a+5", "past the 4 bytes"),
        ("--groups 1 --block 1 --buffer a=zeros:4 --set @a=@a", "past the 4 bytes"),
        ("--groups 1 --block 1 --buffer a=zeros:4 --buffer a=zeros:4", "two buffers are named `a`"),
        ("--groups 1 --block 1 --arg null --save 0=out", "does not point to a buffer"),
        ("--groups 1 --block 1 --arg zeros:4 --print 0:u32:0..2", "is not in it"),
        ("--groups 1 --block 1 --simd mmx", "this host has"),
    ] {
        folder.run(&format!("run k.s {flags}")).exits(2, &[problem]);
    }
}

#[test]
fn clusters_must_fit_the_grid() {
    let folder = Folder::new().with("k.s", EXAMPLE);
    let run = |flags: &str| folder.run(&format!("run k.s --block 1 --arg zeros:4 {flags}"));
    run("--groups 4,2 --cluster 2,2").succeeds();
    run("--groups 3 --cluster 2").exits(2, &["does not divide"]);
    run("--groups 17 --cluster 17").exits(2, &["limit is 16"]);
    run("--groups 1,65537").exits(2, &["16-bit id"]);
}

#[test]
fn metadata_limits_the_block_and_the_arguments() {
    let case = include_str!("../../../conformance/cases/launch/named-and-hidden-arguments.toml");
    let source = case.split("'''").nth(1).unwrap().replace("../", "");
    let folder = Folder::new().with("k.s", source);
    let run = |flags: &str| folder.run(&format!("run k.s --mcpu gfx942 --groups 1 {flags}"));
    run("--block 1 --arg zeros:4 --arg u32:0 --arg f32:1 --save out=out").succeeds();
    run("--block 65 --set out=null").exits(2, &["built for at most 64"]);
    run("--block 1 --arg null").exits(2, &["takes 3 arguments, and was given 1", "argument 2 `count`"]);
    run("--block 1 --arg null --arg u64:0 --arg u32:0").exits(2, &["argument 1 has 4 bytes"]);
    run("--block 1 --set count=u16:0").exits(2, &["argument `count` has 4 bytes"]);
    run("--block 1 --set 12=u64:0").exits(2, &["would overwrite hidden_block_count_x"]);
}

#[test]
fn an_unknown_kernel_lists_those_that_there_are() {
    let second = "begin_kernel other\nend_kernel other\n";
    let folder = Folder::new().with("k.s", kernel("") + second).with("empty.s", "s_endpgm");
    let run = |flags: &str| folder.run(&format!("run --mcpu gfx1250 --groups 1 --block 1 {flags}"));
    run("k.s --kernel other").succeeds();
    run("k.s --kernel nope").exits(2, &["no kernel named `nope`", "`test`", "`other`"]);
    run("k.s").exits(2, &["2 kernels", "`test`", "`other`"]);
    run("empty.s").exits(2, &["holds no kernel"]);
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let folder = Folder::with_kernel(STORE_IDS).with("raw.npy", [0; 4]).with("sub/file", "").with("zeros", [0; 9]);
    for (flags, problem) in [
        ("missing.hsaco", "cannot read missing.hsaco"),
        ("sub/file", "sub/file: the file is empty"),
        ("zeros", "zeros: not an AMDGPU code object"),
        ("sub", "cannot read sub"),
        ("k.s --arg buf:missing.bin", "cannot read missing.bin"),
        ("k.s --arg buf:raw.npy", "raw.npy: it does not start with a .npy header"),
        ("k.s --mcpu gfx1250", "gfx942"),
    ] {
        folder.run(&format!("run --groups 1 --block 1 {flags}")).exits(2, &[problem]);
    }
}

#[test]
fn an_enormous_buffer_is_refused() {
    let folder = Folder::with_kernel(STORE_IDS);
    std::fs::File::create(folder.path("sparse")).unwrap().set_len(1 << 36).unwrap();
    let run = |spec: &str| folder.run(&format!("run k.s --groups 1 --block 1 --arg {spec}"));
    run("zeros:1GiB").succeeds();
    run("zeros:1024GiB").exits(2, &["not enough memory"]);
    run("zeros:18446744073709551615").exits(2, &["not enough memory"]);
    run("buf:sparse").exits(2, &["larger than the limit"]);
    if cfg!(target_os = "linux") {
        run("zeros:9GiB").exits(2, &["not enough memory"]);
    }
}

#[test]
fn a_damaged_object_is_refused() {
    let folder = Folder::with_kernel(STORE_IDS);
    folder.run("asm k.s -o k.hsaco").succeeds();
    folder.run("run k.hsaco --groups 1 --block 1 --arg zeros:4").succeeds();
    let object = folder.read("k.hsaco");
    let far_sections = [&object[..40], &[0xff; 8], &object[48..]].concat();
    for damaged in [&object[..4], &object[..63], &object[..object.len() / 2], &far_sections, &object[1..], &[]] {
        Folder::new().with("bad.hsaco", damaged).run("run bad.hsaco --groups 1 --block 1").exits(2, &["error: "]);
    }
}

#[test]
fn a_line_that_does_not_assemble_is_shown() {
    let run = Folder::with_kernel("v_frobnicate v0").run("run k.s --groups 1 --block 1");
    run.exits(2, &["k.s:4:1: error: ", "4 | v_frobnicate v0"]);
}

#[test]
fn a_wild_kernel_is_a_finding() {
    for (body, argument, kind) in [
        (STORE_IDS, "null", "bounds"),
        (STORE_IDS, "u64:0xdeadbeef0000", "bounds"),
        (STORE_IDS, "i64:-2", "bounds"),
        ("s_load_dword s10, s[8:9], 0", "i64:-4", "bounds"),
        ("s_setpc_b64 s[8:9]", "null", "illegal"),
        ("s_setpc_b64 s[8:9]", "i64:-4", "illegal"),
        ("s_branch 0x7fff", "null", "illegal"),
        (".long 0xffffffff", "null", "illegal"),
        (".Lloop: s_branch .Lloop", "null", "limit"),
        (".Lloop: v_add_u32 v2, 1, v2\ns_branch .Lloop", "null --max-steps 100000", "limit"),
    ] {
        let run = Folder::with_kernel(body).run(&format!("run k.s --groups 4 --block 64 --arg {argument}"));
        run.exits(1, &[&format!("error[{kind}]: ")]);
    }
}

#[test]
fn assembly_as_people_save_it_runs_like_a_clean_file() {
    let run = |text: &str| {
        Folder::new().with("k.s", text).run("run k.s --groups 1 --block 3 --arg zeros:12 --print 0:u32").succeeds()
    };
    let shout = |line: &str| match line.strip_prefix("  ").filter(|statement| !statement.starts_with('.')) {
        Some(statement) => {
            let (mnemonic, operands) = statement.split_once(' ').unwrap_or((statement, ""));
            format!("{} {operands}\n", mnemonic.to_uppercase())
        }
        None => format!("{line}\n"),
    };
    for text in [
        EXAMPLE.replace('\n', "\r\n"),
        format!("\u{feff}{EXAMPLE}"),
        EXAMPLE.replace(' ', "\t"),
        EXAMPLE.lines().map(shout).collect(),
        EXAMPLE.trim_end().to_owned(),
    ] {
        assert_eq!(run(&text), "buffer 0, as u32:\n[0] 0 1 4\n", "{text}");
    }
}
