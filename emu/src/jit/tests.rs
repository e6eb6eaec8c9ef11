//! The compiler must agree with the interpreter, and must really run.

use arbitrary::Unstructured;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use wavetank_isa::Inst;

use super::Engine;
use crate::lower::Program;
use crate::machine::{Dispatch, Options, Vreg, execute};
use crate::properties::engines::{compare_engines, hot_samples, renamed};
use crate::rig::{BUFFER, Rig, memory_with};
use crate::testing::{assemble, target};
use crate::{Kind, Simd};

/// Without one, these tests would only compare the interpreter with itself.
fn units() -> Vec<Simd> {
    let units: Vec<_> = Simd::available().into_iter().filter(|simd| simd.unit().is_some()).collect();
    assert!(!units.is_empty(), "the compiler can only be tested on a host with AVX2");
    units
}

fn bytes(seed: u64, len: usize) -> Vec<u8> {
    Xoshiro256PlusPlus::seed_from_u64(seed).random_iter().take(len).collect()
}

/// Gives the steps that compiled code ran, for each unit.
fn agree(warm: &Rig, start: &Rig, code: &[u8], text: &str) -> Vec<u64> {
    let compare = |simd| {
        let [mut wanted, mut found] = [start.clone(), start.clone()];
        let wanted_end = wanted.run_after(&[], code, (simd, Engine::Interpret), 100_000).0;
        let (found_end, compiled) = found.run_after(&[warm, warm], code, (simd, Engine::Eager), 100_000);
        let target = start.dispatch.target;
        assert_eq!((wanted_end, wanted.wave.steps), (found_end, found.wave.steps), "{target}, {simd}: {text}");
        assert!(wanted.matches(&found), "{target}, {simd}: {text}: {}", wanted.difference_from(&found));
        compiled
    };
    units().into_iter().map(compare).collect()
}

/// `ROUNDS=n` runs more of this test and the next.
fn rounds(default: u64) -> u64 {
    std::env::var("ROUNDS").map_or(default, |rounds| rounds.parse().unwrap())
}

#[test]
fn every_formula_gives_the_bits_of_its_definition() {
    let mut seed = 0;
    for target in ["gfx90a", "gfx950", "gfx1030", "gfx1100/64", "gfx1201", "gfx1250"].map(target) {
        let (samples, mut tried, mut compiled) = (hot_samples(target), 0, 0);
        for sample in samples.iter().flat_map(|sample| (0..rounds(1)).map(move |_| sample)) {
            seed += 1;
            let text = renamed(sample, &mut Unstructured::new(&bytes(seed, 64))).unwrap();
            let (inst, mut code) = (Inst::parse(target, &text).unwrap_or_else(|_| sample.clone()), Vec::new());
            inst.encode(&mut code);
            let start = Rig::for_loops(target, seed, seed % 2);
            compiled += agree(&start, &start, &code, &format!("{inst}, seed {seed}"))[0];
            tried += 1;
        }
        assert!(samples.len() > 300 && 10 * compiled > 8 * tried, "{target}: {compiled} of {tried} ran as compiled");
    }
}

#[test]
fn random_loops_run_alike_on_every_engine() {
    let run = |seed| compare_engines(&mut Unstructured::new(&bytes(seed, 30 + seed as usize % 300))).unwrap();
    let [compiled, in_lockstep] = (0..rounds(600)).map(run).fold([0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
    assert!(in_lockstep > 50 * rounds(600), "only {in_lockstep} steps ran in lockstep");
    assert!(compiled > 50 * rounds(600) * units().len() as u64, "only {compiled} steps ran as compiled");
}

/// Values at which a float formula changes its ways, each in one lane, so that it alone decides about a doubt.
#[test]
fn float_formulas_hold_at_the_edges() {
    #[rustfmt::skip]
    const EDGES: [u32; 20] = [
        0, 1, 0x007f_ffff, 0x0080_0000, 0x0080_0001, 0x3300_0000, 0x3300_0001, 0x387f_e000, 0x3880_0000, 0x3f00_0000,
        0x3f7f_ffff, 0x477f_f000, 0x4f00_0000, 0x4f80_0000, 0x7e80_0001, 0x7f7f_ffff, 0x7f80_0000, 0x7f80_0001,
        0x7fc0_7c00, 0x3f80_7c01,
    ];
    let unary = "rcp_f32 rsq_f32 sqrt_f32 floor_f32 rndne_f32 cvt_f16_f32 cvt_f32_f16 cvt_i32_f32 cvt_u32_f32 \
        cvt_f32_u32 frexp_mant_f32 frexp_exp_i32_f32";
    let lines = (unary.split(' ').map(|name| format!("v_{name} v3, v0")))
        .chain(["mul", "sub", "min", "max"].map(|name| format!("v_{name}_f32 v3, v0, v1")))
        .chain(["fma", "min3", "med3"].map(|name| format!("v_{name}_f32 v3, v0, v1, v2")))
        .chain([-127, -126, -1, 127, 128].map(|by| format!("v_ldexp_f32 v3, v0, {by}")))
        .chain(["v_mul_f32 v3, v0, v1; v_max_f32 v3, v3, v2".into()]);
    for (line, mode) in lines.flat_map(|line| [(line.clone(), 0x3f0), (line, 0)]) {
        let (mut warm, code) = (Rig::new(target("gfx1030")), assemble(target("gfx1030"), &line).unwrap());
        warm.set(&format!("v0=1.0f v1=1.0f v2=1.0f mode={mode}"));
        let partners = [0, 1 << 31, 0x3f7f_ffff, 0x7f80_0000];
        for (edge, partner) in
            EDGES.iter().flat_map(|&edge| [edge, edge | 1 << 31]).flat_map(|a| partners.map(|b| (a, b)))
        {
            let mut start = warm.clone();
            (0..)
                .zip([edge, partner, edge ^ 0x7fc0_0123])
                .for_each(|(at, value)| start.wave[Vreg::V0 + at][19] = value);
            agree(&warm, &start, &code, &format!("{line} of {edge:#x} and {partner:#x} in mode {mode:#x}"));
        }
    }
}

#[test]
fn an_access_leaves_its_bounds_at_the_same_step() {
    let lines = [
        "global_load_dword v1, v0, s[4:5]",
        "global_store_dword v0, v1, s[4:5]",
        "ds_write_b32 v0, v0 offset:8",
        "ds_read_b32 v1, v0 offset:8; v_add_u32 v2, v2, v1",
        "s_load_dwordx2 s[8:9], s[4:5], s6",
    ];
    for (line, first) in lines.into_iter().flat_map(|line| [60_000, 60_003, 60_004].map(|first| (line, first))) {
        let text = format!("{line}; v_add_u32 v0, 4, v0; s_add_u32 s6, s6, 4; s_cmp_lt_u32 s6, 70000; s_cbranch_scc1");
        let distance = assemble(target("gfx942"), &format!("{text} 0")).unwrap().len() / 4;
        let code = assemble(target("gfx942"), &format!("{text} -{distance}")).unwrap();
        let mut start = Rig::new(target("gfx942"));
        start.set(&format!("v0=4*lane+{first} v1=lane+7 s6={first}"));
        start.cluster.groups[0].lds.fill(3);
        assert!(agree(&start, &start, &code, line).iter().all(|&compiled| compiled > 5000), "{line}");
    }
}

#[test]
fn a_bet_that_keeps_failing_is_given_up() {
    let text = "v_add_f32 v1, v1, v2; v_add_u32 v3, 1, v3; s_add_u32 s6, s6, 1; s_cmp_lt_u32 s6, 64; s_cbranch_scc1 -5";
    let (code, mut start) = (assemble(target("gfx942"), text).unwrap(), Rig::new(target("gfx942")));
    start.set("v2@5=0x7fc00001");
    assert!(agree(&start, &start, &code, text).iter().all(|&compiled| compiled == 5 * 64));
}

/// Each loop comes upon something in its trip s7, which takes every place in a burst.
#[test]
fn a_burst_that_fails_leaves_no_mark() {
    let target = target("gfx1100");
    let at_s7 = |then: &str, otherwise: &str| format!("s_cmp_eq_u32 s6, s7; s_cselect_b32 s8, {then}, {otherwise}");
    let nan = at_s7("0x7f800001", "1.0");
    let bodies = [
        format!("{nan}; v_mul_f32 v2, s8, v1; v_fma_f32 v1, v3, v3, v2; v_max_f32 v4, v1, v2"),
        format!("{nan}; v_add_f32 v2, s8, v3; v_min_f32 v4, v3, v2; v_add_nc_u32 v1, v1, v4"),
        format!("{nan}; v_add_f32 v2, s8, v3; v_min_f32 v4, v2, v3; v_add_nc_u32 v1, v1, v4"),
        format!("{}; s_and_b32 exec_lo, exec_lo, s8; v_add_nc_u32 v2, s6, v0; v_xor_b32 v1, v1, v2", at_s7("7", "-1")),
        format!("{}; s_load_b32 s9, s[4:5], s8; v_add3_u32 v1, v1, s9, s6", at_s7("0x10000000", "4")),
        "s_cmp_eq_u32 s6, s7; s_cbranch_scc1 2; v_add_nc_u32 v2, s6, v1; v_add_nc_u32 v1, v2, v1".to_owned(),
    ];
    for (body, last) in bodies.iter().flat_map(|body| (0..8).map(move |place| (body, 160_000 + place))) {
        let body = format!("{body}; s_add_u32 s6, s6, 1; s_cmp_le_u32 s6, 160020; s_cbranch_scc1");
        let distance = assemble(target, &format!("{body} 0")).unwrap().len() / 4;
        let start = format!("s_mov_b32 s7, {last}; v_cvt_f32_u32 v3, v0");
        let end = "s_mov_b32 exec_lo, -1; v_lshlrev_b32 v0, 4, v0; global_store_b128 v0, v[1:4], s[4:5]";
        let code = assemble(target, &format!("{start}; {body} -{distance}; {end}")).unwrap();
        let run = |simd, engine| {
            let dispatch = Dispatch { block: [32, 1, 1], ..Dispatch::bare(target) };
            let (memory, mut buffer) = (memory_with(target, &code, &[1; 512]), [0; 512]);
            let options = Options { threads: 1, max_steps: 1 << 22, seed: None, steps_per_turn: 1 << 14, simd, engine };
            let summary = execute(&dispatch, &memory, &options, None);
            memory.read(BUFFER, &mut buffer).unwrap();
            assert_eq!(
                Program::resumed(&dispatch, &memory, simd).traces().has_burst(),
                engine == Engine::Auto,
                "{body}"
            );
            (summary.steps, summary.finding, buffer)
        };
        let wanted = run(Simd::default(), Engine::Interpret);
        assert!(units().into_iter().all(|simd| run(simd, Engine::Auto) == wanted), "trip {last} of {body}");
    }
}

/// The tile's registers v2 to v5 are dead at the second barrier, unless the code after it says otherwise.
#[test]
fn only_dead_registers_are_left_unwritten_at_a_barrier() {
    let endings = [
        "s_nop 0",
        "v_add_u32 v6, v6, v3",
        "s_mov_b64 exec, 1; ds_read_b32 v4, v1; s_barrier; s_mov_b64 exec, -1; v_add_u32 v6, v6, v4",
        "ds_read_b32 v2, v2; s_barrier; v_add_u32 v6, v6, v2",
        "s_cbranch_scc0 2; ds_read_b32 v5, v1; s_barrier; v_add_u32 v6, v6, v5",
        "s_set_gpr_idx_on s7, gpr_idx(SRC0); v_mov_b32 v6, v0; s_set_gpr_idx_off",
    ];
    let target = target("gfx942");
    for ending in endings {
        let body = "v_and_b32 v7, 0xfc, v6; ds_write_b32 v1, v7; s_barrier; ds_read2_b32 v[2:3], v1 offset1:1; \
            ds_read2_b32 v[4:5], v1 offset0:2 offset1:3; v_add3_u32 v6, v2, v3, v6; v_add3_u32 v6, v4, v5, v6; \
            s_barrier; s_add_u32 s6, s6, 1; s_cmp_lt_u32 s6, 9; s_cbranch_scc1";
        let distance = assemble(target, &format!("{body} 0")).unwrap().len() / 4;
        let start = "v_lshlrev_b32 v1, 2, v0; v_add_u32 v6, 5, v0; s_mov_b32 s7, 4";
        let code =
            assemble(target, &format!("{start}; {body} -{distance}; {ending}; global_store_dword v1, v6, s[4:5]"));
        let [wanted, found] = [Engine::Interpret, Engine::Eager].map(|engine| {
            let dispatch = Dispatch { groups: [3, 1, 1], block: [128, 1, 1], ..Dispatch::bare(target) };
            let (memory, mut buffer) = (memory_with(target, code.as_ref().unwrap(), &[0; 512]), [0; 512]);
            let options =
                Options { threads: 1, max_steps: 1000, seed: None, steps_per_turn: 1000, simd: units()[0], engine };
            assert_eq!(execute(&dispatch, &memory, &options, None).finding, None, "{ending}");
            memory.read(BUFFER, &mut buffer).unwrap();
            buffer
        });
        assert!(wanted == found && wanted != [0; 512], "{ending}");
    }
}

/// Each wave sums a word that the waves before it change now and then, so what it reads shows when it ran.
#[test]
fn waves_in_lockstep_keep_their_order() {
    let target = target("gfx1100");
    let rare = "global_store_b32 v3, v1, s[4:5]";
    let bodies = [
        ("global_load_b32 v2, v3, s[4:5]", rare, None),
        ("ds_load_b32 v2, v3", "ds_store_b32 v3, v1", None),
        ("v_mul_lo_u32 v2, v1, v1", rare, None),
        ("s_load_b32 s9, s[4:5], s10", "s_add_u32 s10, s10, s7", Some(Kind::Bounds)),
    ];
    for (often, seldom, finding) in bodies {
        let skipped = assemble(target, seldom).unwrap().len() / 4;
        let body = format!(
            "{often}; v_add3_u32 v1, v1, v2, v0; s_add_u32 s6, s6, 1; s_add_u32 s8, s6, s7; s_and_b32 s8, s8, 0x1ff; \
            s_cbranch_scc1 {skipped}; {seldom}; s_cmp_lt_u32 s6, 4000; s_cbranch_scc1"
        );
        let distance = assemble(target, &format!("{body} 0")).unwrap().len() / 4;
        let end = "v_lshlrev_b32 v0, 2, v0; global_store_b32 v0, v1, s[4:5] offset:4";
        let code = assemble(target, &format!("v_readfirstlane_b32 s7, v0; {body} -{distance}; {end}")).unwrap();
        let [alone, together] = [Engine::Eager, Engine::Interpret].map(|engine| {
            let dispatch = Dispatch { block: [160, 1, 1], ..Dispatch::bare(target) };
            let (memory, mut buffer) = (memory_with(target, &code, &[1; 644]), [0; 644]);
            let (steps_per_turn, simd) = (200, units()[0]);
            let options = Options { threads: 1, max_steps: 100_000, seed: None, steps_per_turn, simd, engine };
            let summary = execute(&dispatch, &memory, &options, None);
            memory.read(BUFFER, &mut buffer).unwrap();
            (summary.steps_in_lockstep, summary.steps, summary.finding, buffer)
        });
        assert!(alone.0 == 0 && together.0 > together.1 / 2, "{often}: {} of {}", together.0, together.1);
        assert_eq!(together.2.as_ref().map(|finding| finding.kind), finding, "{often}");
        assert!((alone.1, alone.2, alone.3) == (together.1, together.2, together.3), "{often}");
    }
}
