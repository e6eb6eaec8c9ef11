//! Properties of every operation of every target, on random registers.

use std::collections::HashMap;

use quickcheck::{Gen, QuickCheck};
use wavetank_isa::{Class, Encoding, Half, Reg, RegFile, Role, Value};

use super::*;
use crate::lower::first_agpr;
use crate::machine::lanes_of;
use crate::testing::{compute_targets, target};

fn for_seeds(count: u64, property: fn(u64)) {
    QuickCheck::new().rng(Gen::from_size_and_seed(1 << 16, 1)).tests(count).quickcheck(Seeded(property));
}

/// A seed has nothing to shrink, and a property names its own instruction when it fails.
struct Seeded(fn(u64));

impl quickcheck::Testable for Seeded {
    fn result(&self, generator: &mut Gen) -> quickcheck::TestResult {
        self.0(quickcheck::Arbitrary::arbitrary(generator));
        quickcheck::TestResult::passed()
    }
}

/// The state after an instruction, unless it stops the run.
fn after(start: &Rig, inst: &Inst, simd: Simd) -> Option<Rig> {
    let (mut rig, mut code) = (start.clone(), Vec::new());
    inst.encode(&mut code);
    rig.run(&code, simd).ok().map(|()| rig)
}

fn is_matrix(inst: &Inst) -> bool {
    [Class::Mfma, Class::Wmma, Class::Swmmac].into_iter().any(|class| inst.is(class))
}

/// Vector ALU instructions in which each lane has only to do with itself.
fn lane_by_lane(target: Target) -> impl Iterator<Item = Inst> {
    const OTHERS: [&str; 7] = ["lane", "mbcnt", "movrel", "swap", "v_cvt_scale_pk", "v_s_", "v_interp"];
    Inst::samples(target).filter(|inst| {
        inst.is(Class::Valu) && !is_matrix(inst) && !OTHERS.iter().any(|part| inst.operation().contains(part))
    })
}

fn register(inst: &Inst, role: Role) -> Option<Reg> {
    match inst.operand(role)?.value {
        Value::Reg(reg) => Some(reg),
        _ => None,
    }
}

fn vector(rig: &Rig, reg: Reg) -> Vreg {
    (if reg.file() == RegFile::Agpr { first_agpr(&rig.dispatch) } else { Vreg::V0 }) + reg.index()
}

/// One lane's part of the result and of the mask.
fn results(rig: &Rig, inst: &Inst, lane: usize) -> (Vec<u32>, Option<u64>) {
    let value = register(inst, Role::Dst).filter(|reg| reg.file().is_vector()).map(|reg| {
        let shift = if reg.half() == Some(Half::High) { 16 } else { 0 };
        (0..reg.dwords()).map(|dword| rig.wave.lane(vector(rig, reg) + dword, lane) >> shift).collect()
    });
    let mask = register(inst, Role::MaskDst).and_then(Sreg::of).map(|first| rig.wave.mask(first) >> lane & 1);
    (value.unwrap_or_default(), mask)
}

#[test]
fn random_code_runs() {
    fn property(data: Vec<u8>) {
        any_code_runs(&data);
    }
    QuickCheck::new().rng(Gen::from_size_and_seed(40, 1)).tests(1000).quickcheck(property as fn(Vec<u8>));
}

#[test]
fn every_vector_width_gives_the_same_bits() {
    for_seeds(2, |seed| {
        for target in compute_targets() {
            let start = Rig::random(target, seed & !1);
            for inst in Inst::samples(target).filter(|inst| inst.is(Class::Valu) && inst.extension().is_none()) {
                let Some(portable) = after(&start, &inst, Simd::PORTABLE) else { continue };
                for simd in Simd::available().into_iter().filter(|&simd| simd != Simd::PORTABLE) {
                    assert!(after(&start, &inst, simd).is_some_and(|wide| wide.matches(&portable)), "{target}: {inst}");
                }
            }
        }
    });
}

#[test]
fn inactive_lanes_never_change() {
    for_seeds(2, |seed| {
        for target in compute_targets() {
            let mut start = Rig::random(target, seed);
            start.wave.set_mask(Sreg::EXEC, seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 2);
            let inactive = !start.wave.exec() & start.wave.all_lanes;
            // These ignore EXEC.
            let exempt = |inst: &Inst| {
                is_matrix(inst) || ["writelane", "_tr"].iter().any(|part| inst.operation().contains(part))
            };
            for inst in Inst::samples(target).filter(|inst| !exempt(inst) && !inst.is(Class::Salu)) {
                let Some(end) = after(&start, &inst, Simd::default()) else { continue };
                let mut registers = (Vreg::V0.0..(end.wave.rows.len() / end.wave.rows_per_register) as u32).map(Vreg);
                let changed = |register: Vreg| {
                    lanes_of(inactive).any(|lane| end.wave[register][lane] != start.wave.lane(register, lane))
                };
                assert!(!registers.any(changed), "{target}: {inst}");
            }
        }
    });
}

/// Gives every lane of each operand a value that follows from the operand's role alone.
fn with_inputs_by_role(inst: &Inst, seed: u64) -> Rig {
    let mut rig = Rig::new(inst.target());
    rig.wave.set_mask(Sreg::VCC, 0u64.wrapping_sub(seed & 1));
    for (role, number) in [Role::Dst, Role::Src0, Role::Src1, Role::Src2].into_iter().zip(0..) {
        let (Some(reg), mut random) = (register(inst, role), Xoshiro256PlusPlus::seed_from_u64(seed ^ number)) else {
            continue;
        };
        let is_mask = inst.operand(role).is_some_and(|operand| operand.ty == wavetank_isa::OperandType::Mask);
        for dword in 0..reg.dwords() {
            let value = if is_mask { 0u32.wrapping_sub(seed as u32 & 1) } else { awkward_dword(&mut random) };
            // SDWA clears the half that other encodings may keep.
            let value = if role == Role::Dst { value & 0xffff } else { value };
            if let Some(first) = Sreg::of(reg) {
                rig.wave[first + dword] = value;
            } else {
                let register = vector(&rig, reg) + dword;
                rig.wave.reserve(register + 1);
                rig.wave[register].fill(value);
            }
        }
    }
    rig
}

#[test]
fn the_encodings_of_an_operation_agree() {
    for_seeds(4, |seed| {
        for target in compute_targets() {
            let (mut first_of, mut compared) = (HashMap::new(), 0);
            let is_pair = |inst: &Inst| matches!(inst.encoding(), Encoding::Vopd | Encoding::Vopd3);
            for inst in lane_by_lane(target).filter(|inst| !is_pair(inst)) {
                let Some(end) = after(&with_inputs_by_role(&inst, seed), &inst, Simd::default()) else { continue };
                let result = (results(&end, &inst, 5), end.wave.exec());
                let (first, wanted) = first_of.entry(inst.mnemonic()).or_insert_with(|| (inst.clone(), result.clone()));
                assert_eq!(&result, wanted, "{target}: `{inst}` and `{first}`");
                compared += usize::from(*first != inst);
            }
            assert!(compared > 500, "{target}: only {compared}");
        }
    });
}

#[test]
fn wave32_agrees_with_each_half_of_wave64() {
    for_seeds(2, |seed| {
        for name in ["gfx1030", "gfx1100", "gfx1201"] {
            let (narrow, wide) = (target(name), target(&format!("{name}/64")));
            let whole = Rig::random(wide, seed & !1);
            for inst in lane_by_lane(wide) {
                let mut code = Vec::new();
                inst.encode(&mut code);
                let narrow_inst = Inst::decode(narrow, &code).unwrap();
                let Some(wanted) = after(&whole, &inst, Simd::default()) else { continue };
                for half in 0..2 {
                    let found = after(&half_of(&whole, narrow, &inst, half), &narrow_inst, Simd::default()).unwrap();
                    for lane in 0..32 {
                        let wanted = results(&wanted, &inst, 32 * half as usize + lane);
                        assert_eq!(results(&found, &narrow_inst, lane), wanted, "{name}: {inst}, lane {lane}");
                    }
                }
            }
        }
    });
}

/// A wave32 with the lanes of half of a wave64, and that half of each mask that the instruction reads.
fn half_of(whole: &Rig, narrow: Target, inst: &Inst, half: u32) -> Rig {
    let mut rig = Rig::new(narrow);
    rig.wave.mode = whole.wave.mode;
    rig.wave.rows = whole.wave.rows.iter().skip(half as usize).step_by(2).copied().collect();
    (0..106).for_each(|index| rig.wave[Sreg(index)] = whole.wave[Sreg(index)]);
    let masks = inst.accesses().filter(|access| access.read && access.operand.ty == wavetank_isa::OperandType::Mask);
    let masks = masks.filter_map(|access| register(inst, access.role?).and_then(Sreg::of));
    for mask in masks.chain([Sreg::VCC, Sreg::EXEC]) {
        rig.wave[mask] = whole.wave[mask + half];
    }
    rig
}

#[test]
fn checkers_watch_an_instruction_that_cannot_run() {
    let data = [0xd7, 0xff, 0xfe, 0x5e, 0x5e, 0x8c, 0xd8, 0x9d, 0x71];
    let (target, _, code) = program(&mut Unstructured::new(&data)).unwrap();
    assert_eq!(Inst::decode(target, &code).unwrap().to_string(), "v_movrelsd_b32_e32 v0, s1");
    any_code_runs(&data);
}
