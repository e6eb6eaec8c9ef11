//! What holds for every matrix instruction in the table.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use wavetank_isa::{Inst, RegFile, Role, Target};

use super::shape::Shape;
use super::types::Type;
use crate::Simd;
use crate::float::{Format, Overflow, Rounding};
use crate::lower::first_agpr;
use crate::machine::Vreg;
use crate::rig::Rig;
use crate::testing::compute_targets;

fn matrix_instructions() -> Vec<(Target, Inst, Shape<'static>)> {
    let samples = compute_targets().flat_map(|target| Inst::samples(target).map(move |inst| (target, inst)));
    let found: Vec<_> =
        samples.filter_map(|(target, inst)| Shape::of(inst.operation()).map(|shape| (target, inst, shape))).collect();
    assert!(found.len() > 250, "only {} were found", found.len());
    found
}

fn registers<'a>(rig: &'a mut Rig, inst: &Inst, role: Role) -> &'a mut [u32] {
    let Some(reg) = inst.operand(role).and_then(|operand| operand.reg()) else { return &mut [] };
    let first = if reg.file() == RegFile::Agpr { first_agpr(&rig.dispatch) } else { Vreg::V0 } + reg.index();
    rig.wave.reserve(first + reg.dwords());
    rig.wave.tuple_mut(first, reg.dwords())
}

fn run(rig: &mut Rig, inst: &Inst, simd: Simd) {
    let mut code = Vec::new();
    inst.encode(&mut code);
    rig.run(&code, simd).unwrap_or_else(|finding| panic!("{inst}: {finding:?}"));
}

/// Sets every item of some registers to a whole number.
fn fill(registers: &mut [u32], lanes: usize, ty: Type, value: u32) {
    let code = match ty {
        Type::Integer(_) => value.into(),
        Type::Float(format) => {
            let number = Format::F64.decode(f64::from(value).to_bits());
            format.encode(number, Rounding::NearestEven, Overflow::ToInfinity) << (ty.bits() - format.bits() as usize)
        }
    };
    let pattern: u64 = (0..64).step_by(ty.bits()).map(|shift| code << shift).sum();
    for (index, register) in registers.chunks_mut(lanes).enumerate() {
        register.fill((pattern >> (32 * (index % 2))) as u32);
    }
}

#[test]
fn every_result_adds_each_product_once() {
    for (target, inst, shape) in matrix_instructions() {
        let (mut rig, lanes) = (Rig::new(target), target.wave_size().lanes());
        let ty = |name| Type::named(if name == "f8f6f4" { "fp8" } else { name }, target.family()).unwrap();
        let inputs = [
            (Role::Src0, ty(shape.factors[0]), 1),
            (Role::Src1, ty(shape.factors[1]), 2),
            (Role::Src2, ty(shape.addend), 4),
            (Role::Dst, ty(shape.addend), 4),
            (Role::Scale0, Type::Integer(8), 127),
            (Role::Scale1, Type::Integer(8), 127),
        ];
        for (role, ty, value) in inputs {
            fill(registers(&mut rig, &inst, role), lanes, ty, value);
        }
        run(&mut rig, &inst, Simd::default());
        let found = registers(&mut rig, &inst, Role::Dst);
        let products = if shape.sparse { shape.k / 2 } else { shape.k };
        let mut wanted = vec![0; found.len()];
        fill(&mut wanted, lanes, ty(shape.result), 2 * products as u32 + 4);
        // Where 16-bit results do not fill their registers, they have the first ones or the low halves.
        let (count, mask) = match (ty(shape.result).bits(), found.len()) {
            (16, 256) if shape.addend == "f32" => (128, !0),
            (16, 256) => (256, 0xffff),
            (_, all) => (all, !0),
        };
        assert!((0..count).all(|at| (found[at] ^ wanted[at]) & mask == 0), "{inst} on {target}: {found:x?}");
    }
}

#[test]
fn every_vector_width_gives_the_same_bits() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for (target, inst, _) in matrix_instructions() {
        // Any bits at all, and then bits that are finite and of like size in every format.
        for (kept, set) in [(!0, 0), (0x8b8b_8b8b, 0x3030_3030)] {
            let mut start = Rig::new(target);
            for role in [Role::Dst, Role::Src0, Role::Src1, Role::Src2, Role::Index, Role::Scale0, Role::Scale1] {
                registers(&mut start, &inst, role).fill_with(|| rng.random::<u32>() & kept | set);
            }
            let ends = Simd::available().into_iter().map(|simd| {
                let mut rig = start.clone();
                run(&mut rig, &inst, simd);
                rig
            });
            let ends: Vec<_> = ends.collect();
            assert!(ends.iter().all(|end| end.matches(&ends[0])), "{inst} on {target}");
        }
    }
}

/// The portable path is the adders' own.
#[test]
fn the_shortcut_for_halves_gives_the_bits_of_the_adders() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let has_shortcut = |inst: &Inst, shape: &Shape<'_>| {
        shape.result == "f32" && shape.factors[0].ends_with("f16") && !shape.sparse && inst.operation().contains("x16x")
    };
    for (target, inst, shape) in matrix_instructions().into_iter().filter(|(_, inst, shape)| has_shortcut(inst, shape))
    {
        let (fraction_bits, bias): (u32, i32) = if shape.factors[0] == "f16" { (10, 15) } else { (7, 127) };
        for round in 0..120 {
            // Short fractions make ties and cancellations, and narrow ranges make carries.
            let (spread, zeros) = ([0, 2, 15, 30][round % 4].min(bias), [0.0, 0.3, 0.95][round % 3]);
            let (kept, sum_spread) = ([!0, !0 << 5, 1, 0][round / 4 % 4], [2, 30, 87, 12, 0][round % 5]);
            let value = |rng: &mut Xoshiro256PlusPlus, fraction_bits: u32, bias: i32, spread: i32, sign: u32| {
                let field = (bias + rng.random_range(-spread..=spread)) as u32;
                let magnitude = field << fraction_bits | rng.random::<u32>() >> (32 - fraction_bits) & kept;
                rng.random::<u32>() & 1 << sign | if rng.random_bool(zeros) { 0 } else { magnitude }
            };
            let mut wanted = Rig::new(target);
            registers(&mut wanted, &inst, Role::Src2).fill_with(|| value(&mut rng, 23, 127, sum_spread, 31));
            for role in [Role::Src0, Role::Src1] {
                let mut half = || value(&mut rng, fraction_bits, bias, spread, 15);
                registers(&mut wanted, &inst, role).fill_with(|| half() | half() << 16);
            }
            let mut found = wanted.clone();
            run(&mut wanted, &inst, Simd::PORTABLE);
            run(&mut found, &inst, Simd::default());
            assert!(found.matches(&wanted), "{inst} on {target}, round {round}: {}", wanted.difference_from(&found));
        }
    }
}
