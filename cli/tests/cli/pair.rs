//! `verify A B`.

use crate::support::{Folder, kernel};

fn build(operation: &str, wait: &str) -> String {
    kernel(&format!("global_load_dword v2, v1, s[8:9]\n{wait}\n{operation}\nglobal_store_dword v1, v2, s[8:9]"))
}

fn compare(operation: &str, wait: &str, flags: &str) -> crate::support::Ended {
    let folder = Folder::new()
        .with("a.s", build("v_mul_f32 v2, 2.0, v2", "s_waitcnt vmcnt(0)"))
        .with("b.s", build(operation, wait));
    folder.run(&format!("verify a.s b.s --mcpu gfx942 --trials 12 {flags}"))
}

#[test]
fn two_builds_are_compared_on_chosen_inputs() {
    compare("v_add_f32 v2, v2, v2", "s_waitcnt vmcnt(0)", "").succeeds();
    compare("v_add_f32 v2, v2, v2", "", "").exits(1, &["error[waitcnt]"]);
    compare("v_mul_f32 v2, 4.0, v2", "s_waitcnt vmcnt(0)", "--arg zeros:256")
        .exits(1, &["error[mismatch]: b.s gives", "all else is zero"]);
}

#[test]
fn a_tolerance_lets_floats_differ() {
    let nearly = "v_mul_f32 v2, 0x40000001, v2";
    compare(nearly, "s_waitcnt vmcnt(0)", "").exits(1, &["error[mismatch]"]);
    compare(nearly, "s_waitcnt vmcnt(0)", "--within f32:1e-6").succeeds();
}

#[test]
fn a_kernel_that_writes_nothing_is_not_judged() {
    Folder::with_kernel("s_nop 0").run("verify k.s k.s").exits(3, &["writes nothing"]);
}
