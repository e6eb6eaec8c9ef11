use super::*;

#[test]
fn registers_order_instructions_by_their_lanes() {
    let cases = [
        ("%1 = V_MOV_B32_e32 0; %2 = COPY %1", "reads %1 after its write"),
        ("%2 = COPY %1; %1 = V_MOV_B32_e32 0", "overwrites %1 after its read"),
        ("%1 = V_MOV_B32_e32 0; %1 = V_MOV_B32_e32 1", "overwrites %1 after its write"),
        ("%1 = V_MOV_B32_e32 0; %2 = COPY undef %1", ""),
        ("%1.sub1 = V_MOV_B32_e32 0; %2 = COPY %1.sub0_sub1", "reads %1"),
        ("%1.sub2 = V_MOV_B32_e32 0; %2 = COPY %1.sub0_sub1", ""),
        ("undef %1.sub0 = V_MOV_B32_e32 0; %1.sub1 = V_MOV_B32_e32 1", ""),
        ("%1.sub1_hi16 = COPY %3; %2 = COPY %1.sub1_lo16", ""),
        ("%1.sub1_hi16 = COPY %3; %2 = COPY %1.sub1", "reads %1"),
        ("$vgpr1 = V_MOV_B32_e32 0; $vgpr4_vgpr5 = COPY $vgpr0_vgpr1", "reads $vgpr1"),
        ("$vgpr10 = V_MOV_B32_e32 0; $vgpr4_vgpr5 = COPY $vgpr0_vgpr1", ""),
        ("$vgpr1_lo16 = COPY $vgpr2_lo16; $vgpr3_lo16 = COPY $vgpr1_hi16", ""),
        ("$vcc_hi = S_MOV_B32 0; $sgpr0_sgpr1 = COPY $vcc", "reads $vcc"),
        ("$vcc_hi = S_MOV_B32 0; $vgpr0 = V_CNDMASK_B32_e32 0, $vgpr1, implicit $vcc_lo", ""),
        ("$sgpr_null = S_MOV_B32 0; $sgpr_null = S_MOV_B32 1", ""),
    ];
    cases.into_iter().for_each(|(body, finding)| check_swap("", body, finding));
}

#[test]
fn the_table_gives_implicit_registers_that_mir_leaves_out() {
    let cases = [
        ("%1 = S_ADD_U32 %0, 1; %2 = S_ADDC_U32 %0, 0", "$scc"),
        ("V_CMP_EQ_U32_e32 0, %0; %2 = V_CNDMASK_B32_e32 0, %0", "reads $vcc"),
        ("$m0 = S_MOV_B32 0; %1 = V_MOVRELS_B32_e32 %0", "reads $m0"),
        ("S_ROUND_MODE 1; %1 = V_ADD_F32_e32 %0, %0", "reads $mode"),
        ("S_ROUND_MODE 1; %1 = V_ADD_U32_e32 %0, %0", ""),
        ("%1 = V_MOV_B32_e32 0; $exec = S_MOV_B64 -1", "both use $exec"),
    ];
    cases.into_iter().for_each(|(body, finding)| check_swap("", body, finding));
}

#[test]
fn a_dead_write_may_pass_only_another() {
    let dead = |result| format!("%{result} = S_AND_B32 %0, 1, implicit-def dead $scc");
    let (compare, select) = ("S_CMP_EQ_U32 %0, 0, implicit-def $scc", "%9 = S_CSELECT_B32 1, 0, implicit $scc");
    check_swap("", &format!("{};{}", dead(1), dead(2)), "");
    check_swap("", &format!("{};{compare};{select}", dead(1)), "overwrites $scc after its write");
    let (before, after) =
        (format!("{compare};{select};{};{}", dead(1), dead(2)), format!("{compare};{};{select};{}", dead(2), dead(1)));
    judge("", &before, &after).expect("overwrites $scc after its read", "");
}

#[test]
fn side_effects_order_memory_but_not_arithmetic() {
    let read = "%1 = DS_READ_B32_gfx9 %0, 0, 0 :: (load (s32), addrspace 3)";
    let cases = [
        ("S_BARRIER", "side effects"),
        ("ATOMIC_FENCE 4, 2", "side effects"),
        ("INLINEASM &\"\", 1 /* sideeffect */", "side effects"),
        ("INLINEASM &\"\", 16 /* maystore */", "side effects"),
        ("INLINEASM &\"\", 0, 10 /* regdef */, def %0", "reads %0"),
        ("INLINEASM &\"\", 0, 10 /* regdef */, def %5", ""),
        ("%2 = GLOBAL_LOAD_DWORD %3, 0, 0 :: (volatile load (s32), addrspace 1)", "side effects"),
        ("%2 = GLOBAL_LOAD_DWORD %3, 0, 0 :: (load syncscope(\"agent\") acquire (s32), addrspace 1)", "side effects"),
        ("%2 = GLOBAL_LOAD_DWORD %3, 0, 0 :: (load (s32), addrspace 1)", ""),
    ];
    cases.into_iter().for_each(|(first, finding)| check_swap("", &format!("{first};{read}"), finding));
    check_swap("", "S_BARRIER; %1 = V_MOV_B32_e32 0", "");
    check_swap(
        "",
        "S_BARRIER; %1 = S_LOAD_DWORD_IMM %0, 0, 0 :: (dereferenceable invariant load (s32), addrspace 4)",
        "",
    );
}

#[test]
fn a_barrier_lets_only_its_classes_cross() {
    let instructions = [
        (0x3, "%1 = V_ADD_U32_e32 %0, %0"),
        (0x5, "%1 = S_MOV_B32 0"),
        (0x9, "%1 = V_MFMA_F32_4X4X1F32_e64 %0, %0, %2, 0, 0, 0"),
        (0x9, "%1 = V_WMMA_F32_16X16X16_F16_twoaddr_w32 8, %0, 8, %0, 8, %2, 0, 0"),
        (0x30, "%1 = GLOBAL_LOAD_DWORD %0, 0, 0"),
        (0x50, "BUFFER_STORE_DWORD_OFFSET %0, %1, 0, 0, 0, 0"),
        (0x180, "%1 = DS_READ_B32_gfx9 %0, 0, 0"),
        (0x280, "DS_WRITE_B32_gfx9 %0, %1, 0, 0"),
        (0x401, "%1 = V_EXP_F32_e32 %0"),
    ];
    for (allowed, instruction) in instructions {
        for mask in (0..11).map(|bit| 1 << bit).chain([0]) {
            let finding = if mask & allowed == 0 { "crossed barrier" } else { "" };
            check_swap("", &format!("{instruction}; SCHED_BARRIER {mask}"), finding);
            check_swap("", &format!("SCHED_BARRIER {mask}; {instruction}"), finding);
        }
    }
}

#[test]
fn the_output_must_be_a_permutation() {
    let (a, b) = ("%1 = V_MOV_B32_e32 0", "DS_WRITE_B32_gfx9 %0, %1, 0, 0");
    judge("", &format!("{a};{b}"), a).expect("is missing from bb.0", "");
    judge("", a, &format!("{a};{b}")).expect("is new in bb.0", "");
    judge("", &format!("{a};{b}"), &format!("{a};{b};{b}")).expect("is repeated", "");
    judge("", a, &format!("{a};bb.1:")).expect("same blocks", "");
    judge(
        "",
        &format!("{a};{b}"),
        "dead %1:av_32 = nuw V_MOV_B32_e32 0; DBG_VALUE %1; DS_WRITE_B32_gfx9 killed %0, %1, 0, 0",
    )
    .expect("", "");
    check_swap("", "S_SETPRIO 1; S_SETPRIO 0", "both end a scheduling region");
}

#[test]
fn a_bundle_moves_as_one() {
    let bundle = "BUNDLE implicit-def $vgpr1, implicit $vgpr0 {\n$vgpr1 = DS_READ_B32_gfx9 $vgpr0, 0, 0\n}";
    check_swap("", &format!("{bundle}; DS_WRITE_B32_gfx9 $vgpr2, $vgpr2, 0, 0"), "same memory");
    check_swap("", &format!("{bundle}; $vgpr2 = COPY $vgpr1"), "reads $vgpr1");
    check_swap("", &format!("{bundle}; $vgpr2 = COPY $vgpr0"), "");
}

#[test]
fn a_definition_may_sink_to_where_it_has_the_same_value() {
    let sink = |definition: &str, between: &str, rest: &str| {
        let blocks =
            |first, second| format!("successors: %bb.1; %0 = COPY $vgpr0; {first}; {between}; bb.1:; {second}");
        judge("", &blocks(definition, "S_NOP 0, implicit %1".into()), &blocks("", rest.replace('@', definition)))
    };
    let (sum, in_time) = ("%1 = V_ADD_U32_e32 1, %0", "@; S_NOP 0, implicit %1");
    sink(sum, "", in_time).expect("", "");
    sink(sum, "%0 = COPY $vgpr1", in_time).expect("%0 has another value there", "");
    sink(sum, "", "S_NOP 0, implicit %1; @").expect("reads its result earlier", "");
    sink("%1 = DS_READ_B32_gfx9 %0, 0, 0", "", in_time).expect("cannot be rematerialised", "");
}

#[test]
fn an_unknown_opcode_is_not_judged() {
    let report = judge("", "%1 = V_FROBNICATE_B32 %0", "%1 = V_FROBNICATE_B32 %0");
    assert!(report.verdict() == Verdict::NotJudged && report.messages().contains("V_FROBNICATE_B32"));
}

#[test]
fn registers_may_have_the_numbers_that_llc_gives_them() {
    let before = "%7 = V_MOV_B32_e32 0; %named = V_MOV_B32_e32 1; %3 = COPY %7";
    judge("", before, "%named = V_MOV_B32_e32 1; %0 = V_MOV_B32_e32 0; %2 = COPY %0").expect("", "");
    judge("", before, "%2 = COPY %0; %0 = V_MOV_B32_e32 0; %named = V_MOV_B32_e32 1").expect("reads %0", "");
}
