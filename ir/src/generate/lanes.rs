//! What the lanes of a wave do together: exchanges, reductions and matrix products. And requests to the scheduler.

use wavetank_isa::{Family, Generation, Target};

use super::builder::Builder;
use super::operands::{IN, ROW_BYTES};
use super::value::{F16, F32, F64, I1, I8, I16, I32, I64, Type, Value, int};

const REDUCTIONS: [&str; 9] = ["add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"];

/// An intrinsic, and the types of its factors and of its sum in one lane.
type Product = (&'static str, Type, Type);

fn products(target: Target) -> Vec<Product> {
    let (family, per_lane) = (target.family(), 256 / target.wave_size().lanes() as u32);
    let (floats, integers) = (F32.times(per_lane), I32.times(per_lane));
    let cdna = [
        (Family::Gfx908, ("mfma.f32.16x16x16f16", F16.times(4), floats)),
        (Family::Gfx908, ("mfma.f32.32x32x8f16", F16.times(4), F32.times(16))),
        (Family::Gfx908, ("mfma.f32.16x16x4f32", F32, floats)),
        (Family::Gfx908, ("mfma.f32.4x4x1f32", F32, floats)),
        (Family::Gfx90a, ("mfma.f64.16x16x4f64", F64, F64.times(4))),
        (Family::Gfx942, ("mfma.i32.16x16x32.i8", I64, integers)),
        (Family::Gfx950, ("mfma.f32.16x16x32.f16", F16.times(8), floats)),
    ];
    let rdna = |elements: u32| {
        vec![
            ("wmma.f32.16x16x16.f16", F16.times(elements), floats),
            ("wmma.i32.16x16x16.iu8", I32.times(elements / 4), integers),
        ]
    };
    match family {
        Family::Gfx1100 | Family::Gfx1151 => rdna(16),
        Family::Gfx1201 => rdna(per_lane),
        Family::Gfx1250 => {
            vec![("wmma.f32.16x16x32.f16", F16.times(16), floats), ("wmma.f32.16x16x4.f32", F32.times(2), floats)]
        }
        _ => cdna.into_iter().filter(|row| (row.0..=Family::Gfx950).contains(&family)).map(|row| row.1).collect(),
    }
}

impl Builder<'_> {
    fn target(&self) -> Target {
        self.recipe.target.expect("only kernels have lanes")
    }

    fn lanes(&self) -> u32 {
        self.target().wave_size().lanes() as u32
    }

    /// What is defined whichever lanes are active.
    pub fn across_active_lanes(&self) -> Value {
        match self.below(5) {
            0 => self.intrinsic("amdgcn.readfirstlane", &[self.operand(self.pick(&[I32, I32, I64, I16]))]),
            1 | 2 => {
                let mask = int(self.lanes());
                let ballot = self.call(mask, "amdgcn.ballot", &[mask], &[self.condition(1)]);
                match self.below(4) {
                    0 => self.compare("ne", ballot, mask.zero()),
                    1 => self.intrinsic("ctpop", &[ballot]),
                    2 => self.call(
                        I32,
                        "amdgcn.mbcnt.lo",
                        &[],
                        &[self.cast("trunc", ballot, I32), self.operand_or_constant(I32)],
                    ),
                    _ => ballot,
                }
            }
            _ => {
                let value = self.operand_or_constant(self.pick(&[I32, I32, I64]));
                self.intrinsic(
                    &format!("amdgcn.wave.reduce.{}", self.pick(&REDUCTIONS)),
                    &[value, I32.of(self.below(2))],
                )
            }
        }
    }

    /// What reads other lanes, which must all be active.
    pub fn across_lanes(&self) -> Value {
        let generation = self.target().generation();
        let lane = || match self.chance(50) {
            true => I32.of(self.below(self.lanes())),
            false => self.op("and", self.load_input(I32, true), I32.of(self.lanes() - 1)),
        };
        match self.below(12) {
            0 => self.intrinsic("amdgcn.readlane", &[self.operand(self.pick(&[I32, I64])), lane()]),
            1 => self.intrinsic("amdgcn.writelane", &[self.load_input(I32, true), lane(), self.operand(I32)]),
            2 if generation >= Generation::Gfx8 => {
                // Within a half of the wave, which is as far as some targets reach.
                let source = self.op("xor", self.op("and", self.id(), I32.of(self.lanes() - 1)), self.index(32));
                self.call(I32, "amdgcn.ds.bpermute", &[], &[self.op("shl", source, I32.of(2u8)), self.operand(I32)])
            }
            3 => {
                let pattern = if self.chance(50) { 0x8000 | self.below(256) } else { self.below(0x8000) };
                self.call(I32, "amdgcn.ds.swizzle", &[], &[self.operand(I32), I32.of(pattern)])
            }
            4..7 if generation >= Generation::Gfx8 => self.dpp(),
            7 if generation >= Generation::Gfx10 => {
                let selector = || if self.chance(50) { I32.of(self.random_bits()) } else { self.load_input(I32, true) };
                let arguments = [self.operand(I32), self.operand(I32), selector(), selector(), I1.zero(), self.flag()];
                self.intrinsic(self.pick(&["amdgcn.permlane16", "amdgcn.permlanex16"]), &arguments)
            }
            _ => self.across_active_lanes(),
        }
    }

    /// A move, and an operation that it may be folded into.
    fn dpp(&self) -> Value {
        let ty = self.weighted(&[(5, I32), (1, I64)]);
        let control = match self.below(5) {
            0 | 1 => self.below(256),
            2 | 3 => self.pick(&[0x100, 0x110, 0x120]) + self.between(1, 15),
            _ => self.pick(&[0x140, 0x141]),
        };
        let mask = || I32.of(if self.chance(70) { 15 } else { self.below(16) });
        // The identities of the operations that follow.
        let old = if self.chance(60) {
            ty.of(self.pick(&[0, 1, u128::MAX, ty.sign_bit(), ty.sign_bit() - 1]))
        } else {
            self.operand(ty)
        };
        let moved =
            self.intrinsic("amdgcn.update.dpp", &[old, self.operand(ty), I32.of(control), mask(), mask(), self.flag()]);
        if self.chance(80) { self.binary(moved, self.operand(ty)) } else { moved }
    }

    /// Floats are small whole numbers that are not negative, so that every order of summing gives the same bits.
    pub fn matrices(&self) -> Value {
        let (target, products) = (self.target(), products(self.target()));
        if products.is_empty() {
            return self.across_lanes();
        }
        let (name, factor, sum) = self.pick(&products);
        let matrix = |ty: Type, rows: u32| {
            let stored = if ty.is_float() { ty.of_width(8) } else { ty };
            let row = self.op("and", self.id(), I32.of(rows - 1));
            let row = self.emit(IN.ty, format_args!("getelementptr [{ROW_BYTES} x i8], {IN:#}, {row:#}"));
            let offset = I32.of(stored.bytes() * self.below(ROW_BYTES / stored.bytes()));
            let loaded = self.load(stored, self.element_at(I8, row, offset));
            if ty.is_float() { self.cast("uitofp", self.op("and", loaded, stored.of(3u8)), ty) } else { loaded }
        };
        // gfx11 wants the same factors in each group of 16 lanes.
        let rows = if target.generation() == Generation::Gfx11 { 16 } else { 64 };
        let (a, name, no) = (matrix(factor, rows), format!("amdgcn.{name}"), I1.zero());
        let mut c = if self.chance(50) { sum.zero() } else { matrix(sum, 64) };
        for _ in 0..self.between(1, 2) {
            let b = if self.chance(30) { a } else { matrix(factor, rows) };
            c = match target.family() {
                _ if target.generation() == Generation::Gfx9 => {
                    self.call(sum, &name, &[], &[a, b, c, I32.zero(), I32.zero(), I32.zero()])
                }
                Family::Gfx1250 => self.call(sum, &name, &[sum, factor], &[no, a, no, b, I16.zero(), c, no, no]),
                _ if sum.is_float() => self.call(sum, &name, &[sum, factor], &[a, b, c]),
                _ => self.call(sum, &name, &[sum, factor], &[self.flag(), a, self.flag(), b, c, no]),
            };
            // Other work, which the scheduler puts beside the product, is what tests the gaps that it must leave.
            if self.chance(40) {
                self.offer(self.scheduling());
            }
        }
        let result =
            if sum.bytes() <= 32 && self.chance(60) { c } else { self.extract(c, I32.of(self.below(sum.count))) };
        // gfx11 is not exact even so, and what has several right values must not feed another step.
        if rows == 16 && sum.is_float() {
            self.output(result);
            return self.any_integer_step();
        }
        result
    }

    pub fn scheduling(&self) -> Value {
        let request = || match self.below(8) {
            0..4 => {
                self.call_void("amdgcn.sched.barrier", &[], &[I32.of(self.pick(&[0u32, 0, 0, 1, 2, 4, 0x10, 0x80]))])
            }
            4..7 => {
                let kind = self.pick(&[2u32, 4, 8, 0x20, 0x40, 0x100, 0x200]);
                self.call_void(
                    "amdgcn.sched.group.barrier",
                    &[],
                    &[kind, self.between(1, 4), 0].map(|number| I32.of(number)),
                );
            }
            _ => self.call_void("amdgcn.wave.barrier", &[], &[]),
        };
        request();
        self.offer(self.any_integer_step());
        let result = self.arithmetic(self.integer_type());
        request();
        result
    }
}
