use super::*;

const MODULE: &str = r#"
%pair = type { i8, [3 x i64] }
@a = addrspace(3) global [64 x i32] poison
@b = addrspace(3) global [64 x i32] poison
define amdgpu_kernel void @f(ptr noalias %own, ptr noalias %kept, ptr %p, ptr %q, i64 %i, i64 %j, i1 %c) {
entry:
  %local = alloca i64
  store ptr %kept, ptr %p
  %loaded = load ptr, ptr %p
  %next = add i64 %i, 1
  %twin = xor i64 %i, 1
  %small = and i64 %j, 15
  %p.i = getelementptr i32, ptr %p, i64 %i
  %p.j = getelementptr i32, ptr %p, i64 %j
  %p.next = getelementptr i32, ptr %p, i64 %next
  %p.twin = getelementptr i32, ptr %p, i64 %twin
  %p.small = getelementptr i32, ptr %p, i64 %small
  %p.60 = getelementptr i8, ptr %p, i64 60
  %p.64 = getelementptr i8, ptr %p, i64 64
  %even = getelementptr [2 x i32], ptr %p, i64 %i, i64 0
  %odd = getelementptr [2 x i32], ptr %p, i64 %j, i64 1
  %field = getelementptr %pair, ptr %p, i64 1, i32 1, i32 2
  %either = select i1 %c, ptr %own, ptr %q
  br label %loop
loop:
  %walk = phi ptr [ %own, %entry ], [ %step, %loop ]
  %step = getelementptr i8, ptr %walk, i64 4
  br label %loop
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!2}
!5 = !{!1, !2}
!10 = !{!"root"}
!11 = !{!"char", !10, i64 0}
!12 = !{!"int", !11, i64 0}
!13 = !{!"float", !11, i64 0}
!14 = !{!"pair", !12, i64 0, !12, i64 4}
!21 = !{!11, !11, i64 0}
!22 = !{!12, !12, i64 0}
!23 = !{!13, !13, i64 0}
!24 = !{!14, !12, i64 0}
!25 = !{!14, !12, i64 4}
"#;

const MAY_ALIAS: &str = "may access the same memory";

/// Each case is a store's place, a load's that is apart from it, and one that is not.
#[test]
fn memory_operands_prove_accesses_apart() {
    let cases = [
        ("%ir.p, addrspace 1", "%ir.q, addrspace 3", "%ir.q, addrspace 1"),
        ("%ir.loaded, addrspace 3", "%ir.q", "%ir.loaded"),
        ("%ir.p", "%ir.p + 4", "%ir.p + 3"),
        ("%ir.p", "%ir.own", "%ir.q"),
        ("%ir.loaded", "%ir.own", "%ir.kept"),
        ("%ir.loaded", "%ir.local", "%ir.p"),
        ("@a, addrspace 3", "@b, addrspace 3", "`ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @a, i32 2)`"),
        ("%ir.p.i", "%ir.p.next", "%ir.p.j"),
        ("%ir.p.i + 4", "%ir.p.next + 4", "%ir.p.next"),
        ("%ir.p.i", "%ir.p.twin", "%ir.p.twin + 4"),
        ("%ir.p.small", "%ir.p.64", "%ir.p.60"),
        ("%ir.even", "%ir.odd", "%ir.odd + 4"),
        ("%ir.field", "%ir.p.60", "%ir.p + 56"),
        ("%ir.either", "%ir.kept", "%ir.own"),
        ("%ir.step", "%ir.p", "%ir.own + 400"),
        ("%stack.0", "%stack.1", "%stack.0"),
        ("%ir.loaded", "%fixed-stack.0", "%fixed-stack.1"),
        ("%ir.local", "%stack.0", "%stack.1.local"),
        ("%ir.p, !noalias !3", "%ir.q, !alias.scope !3", "%ir.q, !alias.scope !5"),
        ("%ir.p, !alias.scope !4", "%ir.q, !noalias !5", "%ir.q, !noalias !3"),
        ("%ir.p, !tbaa !22", "%ir.q, !tbaa !23", "%ir.q, !tbaa !21"),
        ("%ir.p, !tbaa !24", "%ir.q, !tbaa !25", "%ir.q, !tbaa !22"),
    ];
    for (store, apart, near) in cases {
        for (load, finding) in [(apart, ""), (near, MAY_ALIAS)] {
            let store = format!("FLAT_STORE_DWORD %0, %1, 0, 0 :: (store (s32) into {store})");
            let load = format!("%2 = FLAT_LOAD_DWORD %3, 0, 0 :: (load (s32) from {load})");
            check_swap(MODULE, &format!("{store};{load}"), finding);
            check_swap(MODULE, &format!("{load};{store}"), finding);
        }
    }
}

#[test]
fn offsets_from_the_same_registers_prove_accesses_apart() {
    let cases = [
        ("DS_WRITE_B32_gfx9 %0, %1, 0, 0", "DS_READ_B32_gfx9 %0, 4, 0", "DS_READ_B32_gfx9 %1, 4, 0"),
        ("DS_WRITE2_B32_gfx9 %0, %1, %1, 0, 2, 0", "DS_READ_B32_gfx9 %0, 4, 0", "DS_READ_B32_gfx9 %0, 8, 0"),
        (
            "GLOBAL_STORE_DWORD_SADDR %0, %1, %2, 8, 0",
            "GLOBAL_LOAD_DWORD_SADDR %2, %0, 4, 0",
            "GLOBAL_LOAD_DWORD_SADDR %2, %0, 6, 0",
        ),
        ("SCRATCH_STORE_DWORD %1, %0, 0, 0", "SCRATCH_LOAD_DWORD %0, 4, 0", "SCRATCH_LOAD_DWORD %1, 4, 0"),
        (
            "BUFFER_STORE_DWORD_OFFEN %1, %0, %2, 8, 0, 0, 0",
            "BUFFER_LOAD_DWORD_OFFEN %0, %2, 0, 0, 0, 0",
            "BUFFER_LOAD_DWORD_OFFEN %0, %2, 4, 4, 0, 0",
        ),
        ("GLOBAL_STORE_DWORD %0, %1, 0, 0", "DS_READ_B32_gfx9 %0, 0, 0", "FLAT_LOAD_DWORD %1, 64, 0"),
    ];
    for (store, apart, near) in cases {
        for (load, finding) in [(apart, ""), (near, MAY_ALIAS)] {
            check_swap("", &format!("{store} :: (store (s32)); %9 = {load} :: (load (s32))"), finding);
        }
    }
}

#[test]
fn a_copy_to_lds_writes_lds_and_reads_global_memory() {
    let copy = "GLOBAL_LOAD_LDS_DWORD %0, 0, 0 :: (load (s32), addrspace 1), (store (s32), addrspace 3)";
    check_swap("", &format!("{copy}; %1 = DS_READ_B32_gfx9 %2, 0, 0"), MAY_ALIAS);
    check_swap("", &format!("{copy}; GLOBAL_STORE_DWORD %2, %2, 0, 0"), MAY_ALIAS);
    check_swap("", &format!("{copy}; %1 = GLOBAL_LOAD_DWORD %2, 0, 0"), "");
}

#[test]
fn a_long_chain_of_pointers_keeps_its_base() {
    let steps: String = (1..=40).map(|n| format!("%p{n} = getelementptr i32, ptr %p{}, i64 1\n", n - 1)).collect();
    for (last, finding) in [("%ir.p40", ""), ("%ir.p0 + 156", MAY_ALIAS)] {
        let store = |address, place| format!("FLAT_STORE_DWORD {address}, %2, 0, 0 :: (store (s32) into {place})");
        let module = format!("define void @f(ptr %p0) {{\n{steps}}}");
        check_swap(&module, &[store("%0", "%ir.p39"), store("%1", last)].join(";"), finding);
    }
}

#[test]
fn definitions_that_refer_to_themselves_prove_nothing() {
    let module = "%t = type { %t, %t }\ndefine void @f(ptr %p) {\n%n = add i64 %n, %n\n%a = getelementptr i8, ptr %p, i64 %n\n\
        %b = getelementptr %t, ptr %b, i64 1\n}\n!0 = !{!\"t\", !0, i64 0}\n!1 = !{!0, !0, i64 0}";
    let body = "FLAT_STORE_DWORD %0, %1, 0, 0 :: (store (s32) into %ir.a, !tbaa !1); \
        %2 = FLAT_LOAD_DWORD %3, 0, 0 :: (load (s32) from %ir.p, !tbaa !1), (load (s32) from %ir.b)";
    check_swap(module, body, MAY_ALIAS);
}
