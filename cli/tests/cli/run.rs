//! `wavetank run` with sound input: buffers in and out, traces and reports.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Ended, Folder, kernel};

pub const STORE_IDS: &str = "global_store_dword v1, v0, s[8:9]";
const DOUBLE: &str = "global_load_dword v2, v1, s[8:9]\nwait\nv_add_u32 v2, v2, v2\nglobal_store_dword v1, v2, s[8:9]";

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

#[test]
fn a_buffer_is_saved_by_index_or_name_and_its_file_is_left_alone() {
    let folder = Folder::with_kernel(DOUBLE).with("in.bin", [1, 0, 0, 0, 2, 1, 0, 0]);
    folder.run("run k.s --groups 1 --block 2 --arg buf:in.bin --save 0=a").succeeds();
    folder.run("run k.s --groups 1 --block 1 --buffer x=buf:in.bin --arg @x+4 --save x=b --save 0=c").succeeds();
    assert_eq!(folder.read("a"), [2, 0, 0, 0, 4, 2, 0, 0]);
    assert_eq!([folder.read("b"), folder.read("c")], [[1, 0, 0, 0, 4, 2, 0, 0]; 2]);
    assert_eq!(folder.read("in.bin"), [1, 0, 0, 0, 2, 1, 0, 0]);
}

#[test]
fn an_array_keeps_its_type_and_shape() {
    let folder = Folder::with_kernel(DOUBLE).with("in.npy", npy("<i4", "(2, 1)", &[3, 0, 0, 0, 255, 255, 255, 255]));
    let saves = "--save 0=out.npy --save 0:f16=halves.npy";
    let printed = folder.run(&format!("run k.s --groups 1 --block 2 --arg buf:in.npy {saves} --print 0")).succeeds();
    let doubled = [6, 0, 0, 0, 254, 255, 255, 255];
    assert_eq!(printed, "buffer 0, as i32:\n[0]  6 -2\n");
    assert_eq!(folder.read("out.npy"), npy("<i4", "(2,1,)", &doubled));
    assert_eq!(folder.read("halves.npy"), npy("<f2", "(4,)", &doubled));
}

#[test]
fn part_of_a_buffer_is_printed() {
    let run = Folder::with_kernel(STORE_IDS).run("run k.s --groups 1 --block 64 --arg zeros:256 --print 0:b16:20..23");
    assert_eq!(run.succeeds(), "buffer 0, as b16:\n[20] 0x000a 0x0000 0x000b\n");
}

#[test]
fn a_failed_run_leaves_the_output_as_it_was() {
    let folder = Folder::with_kernel(STORE_IDS).with("out", "old");
    let run = |rest: &str| folder.run(&format!("run k.s --groups 1 --block 2 --save 0=out {rest}"));
    run("--arg zeros:4").exits(1, &["error[bounds]"]);
    run("--arg zeros:8 --save 0=missing/out").exits(2, &["cannot write missing/out"]);
    run("--arg zeros:8 --save 1=other").exits(2, &["no argument 1"]);
    run("--arg zeros:8 --save 0=./out").exits(2, &["written twice"]);
    assert_eq!(folder.read("out"), b"old");
    assert_eq!(folder.path("").read_dir().unwrap().count(), 3, "only the kernel, its frame and the output are there");
}

#[test]
fn an_input_is_never_an_output() {
    let folder = Folder::with_kernel(STORE_IDS).with("in.bin", [9; 8]);
    for input in ["in.bin", "./in.bin", "k.s", "kernel.inc"] {
        let before = folder.read(input);
        folder
            .run(&format!("run k.s --groups 1 --block 2 --arg buf:in.bin --save 0={input}"))
            .exits(2, &["is an input"]);
        assert_eq!(folder.read(input), before);
    }
}

#[test]
fn a_local_pointer_follows_the_other_lds() {
    let body = "s_load_dword s10, s[2:3], 8\nwait\nv_mov_b32 v2, s10\nglobal_store_dword v1, v2, s[8:9]";
    let folder = Folder::new().with("k.s", kernel(body).replace("end_kernel", "end_kernel arguments=12, lds=100"));
    let run = |size| {
        folder.run(&format!(
            "run k.s --mcpu gfx942 --groups 1 --block 1 --lds 50 --arg zeros:4 --arg lds:{size} --print 0:u32"
        ))
    };
    assert_eq!(run(65536 - 256).succeeds(), "buffer 0, as u32:\n[0] 256\n");
    run(65536 - 255).exits(2, &["more than the 65536 of gfx942"]);
}

#[test]
fn threads_seeds_and_vector_widths_give_one_result() {
    let folder = Folder::with_kernel("v_mov_b32 v1, 0\nglobal_atomic_add v1, v0, s[8:9]");
    for settings in ["--threads 1", "--threads 100000", "--seed 7", "--simd portable", "--simd auto"] {
        let run = folder.run(&format!("run k.s --groups 500 --block 100 --arg zeros:4 --print 0:u32 {settings}"));
        assert_eq!(run.succeeds(), format!("buffer 0, as u32:\n[0] {}\n", 500 * 4950), "{settings}");
    }
}

/// A kernel that first counts itself in the buffer's first dword. That leaves v1 = 0, v2 = 1, and the old count in v4.
fn with_ticket_then(rest: &str) -> Folder {
    Folder::with_kernel(&format!("v_mov_b32 v1, 0\nv_mov_b32 v2, 1\nglobal_atomic_add v4, v1, v2, s[8:9] sc0\n{rest}"))
}

/// Every workgroup is resident before any ends, so a thread that runs out can only get work from another.
#[test]
fn workgroups_of_uneven_length_all_end_on_any_number_of_threads() {
    let folder = with_ticket_then(
        "poll: global_load_dword v3, v1, s[8:9] sc1
        wait
        v_cmp_ne_u32 vcc, 64, v3
        s_cbranch_vccnz poll
        v_lshlrev_b32 v4, 12, v4
        count: v_add_u32 v2, 1, v2
        v_cmp_le_u32 vcc, v2, v4
        s_cbranch_vccnz count
        global_atomic_add v1, v2, s[8:9] offset:4",
    );
    let sum: u32 = (0..64).map(|ticket| (ticket << 12).max(1) + 1).sum();
    for threads in [1, 2, 3, 8, 64] {
        let run = folder.run(&format!("run k.s --groups 64 --block 1 --arg zeros:8 --print 0:u32 --threads {threads}"));
        assert_eq!(run.succeeds().split_whitespace().last(), Some(&*sum.to_string()), "{threads} threads");
    }
}

/// The threads race to report, so one run would say little.
#[test]
fn a_fault_is_reported_and_not_the_workgroups_that_wait_for_it() {
    let folder = with_ticket_then(
        "wait
        v_cmp_eq_u32 vcc, 7, v4
        s_cbranch_vccz poll
        count: v_add_u32 v2, 1, v2
        v_cmp_gt_u32 vcc, 300000, v2
        s_cbranch_vccnz count
        global_store_dword v1, v2, s[8:9] offset:8
        poll: global_load_dword v3, v1, s[8:9] offset:4 sc1
        wait
        v_cmp_eq_u32 vcc, 0, v3
        s_cbranch_vccnz poll",
    );
    for threads in (2..9).cycle().take(200) {
        folder.run(&format!("run k.s --groups 8 --block 1 --arg zeros:8 --threads {threads}")).exits(1, &["[bounds]"]);
    }
}

#[test]
fn a_finding_names_its_instruction_lanes_and_macro_calls() {
    let folder = Folder::with_kernel(&format!(".macro put\n{STORE_IDS}\n.endm\nput"));
    let run = folder.run("run k.s --groups 1 --block 70 --arg zeros:264 --format json");
    let run = run.exits(1, &["error[bounds]: ", "--> k.s:5:1", "7 | put", "workgroup 0,0,0, wave 1, lanes 2-5"]);
    let finding = &run.json()["results"][0]["diagnostics"][0];
    assert_eq!(run.json()["verdict"], "failed");
    assert_eq!([&finding["kind"], &finding["address"], &finding["instruction"]], ["bounds", "test+0x10", STORE_IDS]);
    assert_eq!([&finding["lanes"], &finding["source"][1]["line"]], [&json!([2, 3, 4, 5]), &json!(7)]);
}

#[test]
fn json_holds_printed_buffers_and_refusals() {
    let folder = Folder::with_kernel(STORE_IDS);
    let json =
        folder.run("run k.s --groups 1 --block 2 --arg zeros:8 --print 0:u32 --format json").exits(0, &[]).json();
    assert_eq!([&json["version"], &json["verdict"]], [&json!(1), &json!("passed")]);
    assert_eq!(json["results"][0]["buffers"][0]["values"], json!(["0", "1"]));
    assert_eq!(folder.run("run k.s --groups 1 --block 0 --format json").exits(2, &[]).json()["verdict"], "invalid");
}

#[test]
fn an_approximate_operation_is_named() {
    let run = Folder::with_kernel("v_sin_f32 v2, v0").run("run k.s --groups 1 --block 1 --arg null");
    run.exits(0, &["note: approximate operations took part: v_sin_f32"]);
}

#[test]
fn what_is_not_modelled_is_not_judged() {
    let folder = Folder::with_kernel("ds_gws_init v0 gds");
    let run = folder.run("run k.s --groups 1 --block 1 --arg zeros:4 --save 0=out");
    run.exits(3, &["ds_gws_init", "is not modelled"]);
    assert!(!folder.path("out").exists());
}

#[test]
fn a_call_to_the_runtime_is_not_judged() {
    let body = "s_load_dwordx2 s[10:11], s[2:3], 88\nwait\ns_load_dword s10, s[10:11], 24";
    let folder = Folder::new().with("k.s", kernel(body).replace("end_kernel", "end_kernel arguments=264"));
    let run = folder.run("run k.s --mcpu gfx942 --groups 1 --block 1 --arg null");
    run.exits(3, &["(hidden_hostcall_buffer) is not modelled"]);
}

#[test]
fn a_trace_shows_what_each_instruction_changed() {
    let body =
        "s_mov_b64 exec, 6\nv_cvt_f32_u32 v2, v0\nv_accvgpr_write_b32 a1, 7\ns_cmp_eq_u32 0, 0\nds_write_b32 v1, v0";
    let folder = Folder::new().with("k.s", kernel(body).replace("end_kernel", "end_kernel agprs=4, lds=16"));
    let trace = folder.run("run k.s --mcpu gfx942 --groups 1 --block 64 --arg null --trace").succeeds();
    let expected = "\
workgroup 0,0,0, wave 0:
  test+0x0: s_load_dwordx2 s[8:9], s[2:3], 0x0
      read 8 bytes at the kernel's arguments+0x0
      s8 = 0x0, s9 = 0x0
  test+0x8: v_lshlrev_b32_e32 v1, 2, v0
      v1 = 0x0 0x4 ... 0xfc
  test+0xc: s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
  test+0x10: s_mov_b64 exec, 6
      exec_lo = 0x6, exec_hi = 0x0
  test+0x14: v_cvt_f32_u32_e32 v2, v0
      v2 = 1.0 2.0 in lanes 1-2
  test+0x18: v_accvgpr_write_b32 a1, 7
      a1 = 0x7 in lanes 1-2
  test+0x20: s_cmp_eq_u32 0, 0
      scc = 1
  test+0x24: ds_write_b32 v1, v0
      wrote 8 bytes at LDS+0x4: 0x1 0x2
  test+0x2c: s_endpgm
";
    assert_eq!(trace, expected);
}

#[test]
fn a_trace_gives_high_registers_their_true_names() {
    let folder = Folder::new().with("k.s", include_str!("../../../examples/v1023.s"));
    let trace = folder.run("run k.s --groups 1 --block 3 --arg zeros:12 --trace").succeeds();
    assert!(trace.contains("v1023 = 0x0 0x1 0x4 in lanes 0-2\n"), "{trace}");
}

#[test]
fn a_closed_output_leaves_the_verdict() {
    let folder = Folder::with_kernel(".Lloop: s_add_u32 s10, s10, 1\ns_branch .Lloop");
    let mut command = folder.command("run k.s --groups 1 --block 1 --arg null --trace --max-steps 100000");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    Ended::from(child.wait_with_output().unwrap()).exits(1, &["error[limit]"]);
}
