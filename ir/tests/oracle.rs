//! The oracle against the examples and rules of LLVM's Language Reference.

use std::collections::BTreeMap;

use wavetank_ir::oracle::{self, Allowed, Compiled, Discard, Module, Search, Subject, Wishes};
use wavetank_isa::Family;

/// `body` ends in an instruction, whose result is returned.
fn evaluate(ty: &str, body: &str, attributes: &str) -> Result<Allowed, Discard> {
    let (before, last) = body.rsplit_once('\n').unwrap_or(("", body));
    oracle::call(&format!("define {ty} @f() {attributes} {{\n{before}\n%r = {last}\nret {ty} %r\n}}"), "f", &[])
}

/// Which of `values` the result may be.
#[track_caller]
fn allows<const N: usize>(ty: &str, body: &str, attributes: &str, values: [u128; N]) -> [bool; N] {
    let allowed = evaluate(ty, body, attributes).unwrap();
    values.map(|value| allowed.admits(&value.to_le_bytes()))
}

#[test]
fn exact_results() {
    #[rustfmt::skip]
    let cases: &[(&str, &str, u128)] = &[
        ("i8", "call i8 @llvm.fshl.i8(i8 255, i8 0, i8 15)", 128),
        ("i8", "call i8 @llvm.fshr.i8(i8 15, i8 15, i8 11)", 225),
        ("i4", "call i4 @llvm.sadd.sat.i4(i4 -4, i4 -5)", 8),
        ("i4", "call i4 @llvm.sshl.sat.i4(i4 2, i4 2)", 7),
        ("i8", "call i8 @llvm.fptosi.sat.i8.f32(float -130.75)", 128),
        ("i8", "ashr i8 -2, 1", 255),
        ("i7", "srem i7 -7, 2", 127),
        ("i128", "mul i128 18446744073709551617, 18446744073709551617", 1 << 65 | 1),
        ("i32", "bitcast <2 x i16> <i16 1, i16 2> to i32", 0x2_0001),
        ("float", "uitofp i32 16777217 to float", 0x4b80_0000),
        ("float", "frem float -8.0, 4.0", 0x8000_0000),
        ("half", "fptrunc double 65519.0 to half", 0x7bff),
        ("float", "call float @llvm.minimum.f32(float 0.0, float -0.0)", 0x8000_0000),
        ("float", "fadd float f0x3f800000, +0x1.8p1", 0x4080_0000),
        ("i32", "and i32 undef, 0", 0),
        ("i32", "select i1 true, i32 7, i32 poison", 7),
        ("i8", "%p = alloca i32, addrspace(5)\nstore i32 258, ptr addrspace(5) %p\n\
            %q = getelementptr i8, ptr addrspace(5) %p, i32 1\nload i8, ptr addrspace(5) %q", 1),
    ];
    for (ty, body, value) in cases {
        assert_eq!(allows(ty, body, "", [*value, value ^ 1]), [true, false], "{body}");
    }
}

#[test]
fn poison_allows_anything() {
    let bodies = [
        "add nsw i8 127, 1",
        "shl i8 1, 8",
        "or disjoint i8 3, 1",
        "and i8 poison, 0",
        "fptoui float 256.0 to i8",
        "udiv exact i8 3, 2",
    ];
    for body in bodies {
        assert_eq!(allows("i8", body, "", [0, 0x55, 255]), [true; 3], "{body}");
    }
    assert_eq!(allows("i8", "%f = freeze i8 poison\nand i8 %f, 15", "", [0, 15, 16]), [true, true, false]);
}

#[test]
fn floats_have_the_freedom_that_they_are_given() {
    const FLUSH: &str = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
    let nans = [0x7fc0_0000, 0xffc0_0001, 0x7f80_0001, 0];
    assert_eq!(allows("float", "fdiv float 0.0, 0.0", "", nans), [true, true, false, false]);
    let tiny = "fmul float f0x00800000, -0.5";
    assert_eq!(allows("float", tiny, "", [0x8040_0000, 0x8000_0000]), [true, false]);
    assert_eq!(allows("float", tiny, FLUSH, [0x8040_0000, 0x8000_0000, 0]), [true, true, false]);
    assert_eq!(allows("float", tiny, "denormal_fpenv(float: preservesign)", [0x8000_0000, 0]), [true, false]);
    assert_eq!(allows("float", "fsub float 0.0, 0.0", "", [0, 0x8000_0000]), [true, false]);
    assert_eq!(allows("float", "fsub nsz float 0.0, 0.0", "", [0, 0x8000_0000, 1]), [true, true, false]);
    assert_eq!(allows("float", "fdiv float 1.0, 3.0", "", [0x3eaa_aaab, 0x3eaa_aaaa]), [true, false]);
    assert_eq!(
        allows("float", "fdiv float 1.0, 3.0, !fpmath !{float 2.5}", "", [0x3eaa_aaa9, 0x3eaa_aaa0]),
        [true, false]
    );
    // (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24 if fused, and otherwise zero.
    let sum = |flag| format!("%p = fmul {flag} float f0x3f800800, f0x3f800800\nfsub {flag} float %p, f0x3f801000");
    assert_eq!(allows("float", &sum(""), "", [0, 0x3380_0000]), [true, false]);
    assert_eq!(allows("float", &sum("contract"), "", [0, 0x3380_0000, 0x3f80_0000]), [true, true, false]);
}

#[test]
fn undefined_behaviour_and_what_is_not_modelled_are_told_apart() {
    for body in [
        "udiv i8 1, 0",
        "sdiv i8 -128, -1",
        "urem i8 1, undef",
        "load i8, ptr null",
        "br i1 poison, label %b, label %b\nb:\nadd i8 1, 1",
    ] {
        assert!(matches!(evaluate("i8", body, ""), Err(Discard::Undefined { .. })), "{body}");
    }
    let Err(Discard::NotModelled(error)) = evaluate("i32", "call i32 @llvm.amdgcn.s.getreg(i32 1)", "") else {
        panic!()
    };
    assert_eq!((error.line, error.message.as_str()), (3, "`llvm.amdgcn.s.getreg` is not modelled"));
    assert_eq!(evaluate("i8", "br label %b\nb:\nbr label %b\nc:\nadd i8 1, 1", "").err(), Some(Discard::TooLong));
}

fn kernel(body: &str) -> String {
    format!(
        "@cell = addrspace(3) global [64 x i32] poison\ndefine amdgpu_kernel void @k(ptr addrspace(1) %p) {{\n\
        %id = call i32 @llvm.amdgcn.workitem.id.x()\n%own = getelementptr i32, ptr addrspace(1) %p, i32 %id\n\
        %x = load i32, ptr addrspace(1) %own\n{body}\nstore i32 %r, ptr addrspace(1) %own\nret void\n}}"
    )
}

#[test]
fn a_barrier_orders_work_items() {
    let exchange = |between: &str| {
        kernel(&format!(
            "%a = getelementptr i32, ptr addrspace(3) @cell, i32 %id\nstore i32 %x, ptr addrspace(3) %a\n{between}\n\
            %other = xor i32 %id, 1\n%b = getelementptr i32, ptr addrspace(3) @cell, i32 %other\n%r = load i32, ptr addrspace(3) %b"
        ))
    };
    let barrier = "fence syncscope(\"workgroup\") release\ncall void @llvm.amdgcn.s.barrier()\nfence syncscope(\"workgroup\") acquire";
    let is_sound = |text: String| oracle::is_well_defined(&text, Family::Gfx942.target(), 1);
    assert!(is_sound(exchange(barrier)));
    assert!(!is_sound(exchange("")));
    assert!(!is_sound(kernel("%r = load i32, ptr addrspace(3) @cell")));
}

#[test]
fn only_a_patient_search_sees_the_end_of_a_long_loop() {
    let judged = |trips: u32| {
        let text = format!(
            "define amdgpu_kernel void @k() {{\nentry:\n br label %loop\nloop:\n\
             %i = phi i32 [0, %entry], [%next, %loop]\n %next = add i32 %i, 1\n %more = icmp ult i32 %next, {trips}\n\
             br i1 %more, label %loop, label %end\nend:\n ret void\n}}\n"
        );
        [oracle::is_brief_and_well_defined, oracle::is_well_defined].map(|is| is(&text, Family::Gfx942.target(), 1))
    };
    assert_eq!([judged(100), judged(10_000)], [[true, true], [false, true]]);
}

#[test]
fn work_items_with_undefined_behaviour_get_other_inputs() {
    let module = Module::read(&kernel("%r = udiv i32 100, %x"), Family::Gfx942.target(), &BTreeMap::new()).unwrap();
    let subject = Subject::of_ir(&module, &module.functions()[0], &Compiled::default(), &Wishes::default()).unwrap();
    let mut search = Search::new(&subject, 0);
    for _ in 0..8 {
        let trial = search.attempt().unwrap();
        let text = subject.print_input(&trial.input);
        assert_eq!(text.split(' ').count(), 64, "no divisor is zero: {text}");
        assert_eq!(
            subject.replay(trial.shape, subject.parse_input(&text).unwrap()).unwrap().start.len(),
            trial.start.len()
        );
    }
    assert!(search.discarded > 0);
}
