//! `mc`, `asm` and `disasm`. The expected listings are llvm-mc 22's.

use crate::support::Folder;

const MC: &str = "mc -triple=amdgcn-amd-amdhsa -mcpu=gfx942";

#[test]
fn mc_lists_good_lines_and_names_bad_ones() {
    let folder = Folder::new().with("a.s", "v_mov_b32 v0, 1\n\nv_mov_b32 v0\n  // nothing\nS_ENDPGM");
    let ended = folder.run(&format!("{MC} -show-encoding a.s")).exits(1, &["a.s:3:"]);
    let expected = "\tv_mov_b32_e32 v0, 1                     ; encoding: [0x81,0x02,0x00,0x7e]
\ts_endpgm                                ; encoding: [0x00,0x00,0x81,0xbf]\n";
    assert_eq!(ended.stdout, expected);
}

#[test]
fn mc_expands_macros_and_shows_fixups() {
    let text = "s_nop 0\n.macro go to\ns_branch \\to\n.endm\nstart: v_mov_b32 v[row], 0\ngo start\n";
    let listing = Folder::new().with("a.s", text).run(&format!("{MC} --defsym row=3 -show-encoding a.s")).succeeds();
    let expected = "\ts_nop 0                                 ; encoding: [0x00,0x00,0x80,0xbf]
start:
\tv_mov_b32_e32 v3, 0                     ; encoding: [0x80,0x02,0x06,0x7e]
\ts_branch start                          ; encoding: [A,A,0x82,0xbf]
                                        ;   fixup A - offset: 0, value: start, kind: fixup_si_sopp_br\n";
    assert_eq!(listing, expected);
}

#[test]
fn mc_loses_no_line_to_a_comment() {
    for text in ["s_nop 0 ; a\rs_endpgm", "s_nop 0 /* a\ns_nop 1\n*/\ns_endpgm", "/*\ns_nop 1\n*/ s_nop 0\ns_endpgm"] {
        assert_eq!(Folder::new().with("a.s", text).run(&format!("{MC} a.s")).succeeds(), "\ts_nop 0\n\ts_endpgm\n");
    }
}

#[test]
fn mc_warns_where_llvm_loses_part_of_a_line_and_asm_refuses() {
    let folder = Folder::new().with("a.s", "s_nop 0x12345\n");
    let ended = folder.run(&format!("{MC} -show-encoding a.s")).exits(0, &["a.s:1:7: warning"]);
    assert!(ended.stdout.ends_with("[0x45,0x23,0x80,0xbf]\n"), "{}", ended.stdout);
    folder.run("asm a.s --mcpu gfx942 -o a.hsaco").exits(1, &["a.s:1:7: error"]);
}

#[test]
fn mc_reads_bytes_with_or_without_brackets() {
    let folder =
        Folder::new().with("a.txt", "# bytes\r\n0x81 0x02 0x00 0x7e\r\n[0xff,0xff,0xff,0xff]\n[0,0,0x81,0xbf]");
    let ended = folder.run("mc -arch=amdgcn --mcpu gfx942 -disassemble a.txt").exits(1, &["a.txt:3:2: error"]);
    assert_eq!(ended.stdout, "\tv_mov_b32_e32 v0, 1\n\ts_endpgm\n");
}

#[test]
fn mc_writes_an_object_that_runs() {
    let folder = Folder::with_kernel("global_store_dword v1, v0, s[8:9]");
    folder.run(&format!("{MC} -filetype=obj --amdhsa-code-object-version=4 k.s -o k.o")).succeeds();
    // The ABI version in the ELF header is two less.
    assert_eq!(folder.read("k.o")[8], 2);
    assert!(folder.run("run k.o --groups 1 --block 3 --arg zeros:12 --print 0:u32").succeeds().ends_with("0 1 2\n"));
}

#[test]
fn a_disassembly_assembles_to_the_same_code() {
    let folder = Folder::new().with("k.s", include_str!("../../../isa/tests/files/kernel.s"));
    folder.run("asm k.s -o k.hsaco").succeeds();
    let text = folder.run("disasm k.hsaco").succeeds();
    assert!(text.contains("v_mov_b32_e32 v0 /*v256*/, v1") && text.contains(".amdhsa_kernel kernel"), "{text}");
    let folder = folder.with("again.s", &text);
    folder.run("asm again.s -o again.hsaco").succeeds();
    assert_eq!(folder.run("disasm again.hsaco").succeeds(), text);
}

#[test]
fn disasm_follows_banks_through_branches_and_setreg() {
    let text = "k: s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x2001\ns_cbranch_scc0 1f\n\
                s_set_vgpr_msb 0\nv_mov_b32 v1, 0\ns_endpgm\n1: v_mov_b32 v128, 0\ns_endpgm\n";
    let folder = Folder::new().with("k.s", text);
    folder.run("asm k.s --mcpu gfx1250 -o k.hsaco").succeeds();
    let text = folder.run("disasm k.hsaco").succeeds();
    assert!(text.contains("v_mov_b32_e32 v1, 0") && text.contains("v128 /*v640*/, 0"), "{text}");
}

#[test]
fn endless_macros_stop_at_the_stated_limits() {
    let folder = Folder::new().with("deep.s", ".macro m\nm\n.endm\nm\n").with("large.s", ".fill 1 << 40, 4, 0\n");
    folder.run("asm deep.s --mcpu gfx900 -o a").exits(1, &["at most 200 deep"]);
    folder.run("asm large.s --mcpu gfx900 -o a").exits(1, &["256 MiB"]);
    assert!(!folder.path("a").exists());
}
