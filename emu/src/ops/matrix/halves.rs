//! A shortcut for the commonest products: dense, of f16 or bf16, with f32 sums. It does what `adders` do in 32-bit
//! integers, of which a vector holds twice as many, and gives up on values that are not finite or near the ends of f32.

use std::cell::RefCell;
use std::sync::Arc;

use bytemuck::Zeroable;

use super::plan::{Plan, STRIP};
use super::stages::Origin;
use crate::Simd;
use crate::float::Format;
use crate::machine::{Vreg, Wave};
use crate::ops::Op;
use crate::simd::Compiled;

const MAX_STRIPS: usize = 64;
const MAX_TILES: usize = 128;
/// Within these exponents, no sum or unit leaves the normal range of an f32.
const FACTOR_EXPONENTS: [i32; 2] = [-30, 30];
const SUM_EXPONENTS: [i32; 2] = [-87, 120];
/// Far below any other, so that a product with a zero has no say in an alignment.
const ZERO_EXPONENT: i32 = -1000;

/// `magnitude × 2^(exponent - 12)`, so that a product has 24 bits below its exponent.
#[derive(Clone, Copy, Default)]
pub(super) struct Factor {
    magnitude: i32,
    exponent: i32,
    /// All ones if it is negative.
    sign: i32,
}

/// One step of a dot product, as `adders::Adder`.
pub(super) trait Adder<const K: usize>: Copy + Send + Sync + 'static {
    /// Does for a factor what every product would.
    #[inline(always)]
    fn prepare(factor: Factor) -> Factor {
        factor
    }

    fn sum(c: f32, a: &[Factor; K], b: &[Factor; K]) -> f32;
}

#[inline(always)]
fn with_sign(magnitude: i32, sign: i32) -> i32 {
    (magnitude ^ sign) - sign
}

/// Rounds down. No count is negative.
#[inline(always)]
fn floor_shift(x: i32, by: i32) -> i32 {
    x >> (by as u32).min(31)
}

/// Zero below the normal range.
#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127).max(0) as u32) << 23)
}

/// With a magnitude of 24 bits. It must not be denormal.
#[inline(always)]
fn take_apart(c: f32) -> Factor {
    let (bits, field) = (c.to_bits() as i32, c.to_bits() as i32 >> 23 & 0xff);
    Factor { magnitude: bits & 0x7f_ffff | field.min(1) << 23, exponent: field - 127, sign: bits >> 31 }
}

#[derive(Clone, Copy)]
pub(super) struct Cdna2;

impl Adder<4> for Cdna2 {
    /// The magnitude becomes the bits of an f32, and a denormal becomes zero.
    #[inline(always)]
    fn prepare(Factor { magnitude, exponent, sign }: Factor) -> Factor {
        let value =
            with_sign(if magnitude < 1 << 12 { 0 } else { magnitude }, sign) as f32 * power_of_two(exponent - 12);
        Factor { magnitude: value.to_bits() as i32, exponent, sign }
    }

    #[inline(always)]
    fn sum(c: f32, a: &[Factor; 4], b: &[Factor; 4]) -> f32 {
        let product = |k: usize| f32::from_bits(a[k].magnitude as u32) * f32::from_bits(b[k].magnitude as u32);
        c + (((product(0) + product(1)) + (product(2) + product(3))) + 0.0)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cdna3;

impl<const K: usize> Adder<K> for Cdna3 {
    #[inline(always)]
    fn sum(c: f32, a: &[Factor; K], b: &[Factor; K]) -> f32 {
        let (mut top, mut products, c) = (2 * ZERO_EXPONENT, 0, take_apart(c));
        for k in 0..K {
            top = top.max(a[k].exponent + b[k].exponent);
        }
        for k in 0..K {
            let cut = floor_shift(a[k].magnitude * b[k].magnitude, top - (a[k].exponent + b[k].exponent));
            products += with_sign(cut, a[k].sign ^ b[k].sign);
        }
        // The sum is in units 24 bits below `common`, and eight more bits of the products follow.
        let common = top.max(c.exponent);
        let below = common - top;
        let units =
            floor_shift(products, below) + floor_shift(with_sign(c.magnitude << 1, c.sign), common - c.exponent);
        let fraction = floor_shift(products << (8 - below).clamp(0, 8), (below - 8).max(0)) & 0xff;
        // Both parts fit an f32, so their sum is rounded once.
        let (high, low) = ((units & !0xff) as f32, (units & 0xff) << 8 | fraction);
        let sum = |low: i32| (low as f32).mul_add(power_of_two(-8), high);
        let beyond_32_bits = (take_apart(sum(low)).exponent - 23).clamp(0, 8);
        sum(low >> beyond_32_bits << beyond_32_bits) * power_of_two(common - 24)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Rdna3;

impl Adder<2> for Rdna3 {
    #[inline(always)]
    fn sum(c: f32, a: &[Factor; 2], b: &[Factor; 2]) -> f32 {
        let (c, exponents) = (take_apart(c), [a[0].exponent + b[0].exponent, a[1].exponent + b[1].exponent]);
        // The unit is 24 bits below this.
        let top = exponents[0].max(exponents[1]).max(c.exponent - 2);
        let mut units = floor_shift(c.magnitude << 3, top - (c.exponent - 2));
        for k in 0..2 {
            units += floor_shift(a[k].magnitude * b[k].magnitude, top - exponents[k]) ^ a[k].sign ^ b[k].sign ^ c.sign;
        }
        let unit = f32::from_bits(power_of_two(top - 24).to_bits() | (c.sign as u32) << 31);
        (units as f32).mul_add(unit, 0.0)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Rdna4;

impl Adder<4> for Rdna4 {
    #[inline(always)]
    fn prepare(factor: Factor) -> Factor {
        Factor { magnitude: with_sign(factor.magnitude, factor.sign), ..factor }
    }

    #[inline(always)]
    fn sum(c: f32, a: &[Factor; 4], b: &[Factor; 4]) -> f32 {
        let (c, exponent) = (take_apart(c), |k: usize| a[k].exponent + b[k].exponent);
        let tops = [exponent(0).max(exponent(1)), exponent(2).max(exponent(3))];
        let top = tops[0].max(tops[1]).max(c.exponent - 2);
        let below = top - (c.exponent - 2);
        let mut units = if below > 26 { 0 } else { floor_shift(with_sign(c.magnitude << 3, c.sign), below) };
        #[expect(clippy::needless_range_loop, reason = "an iterator may keep the lanes from vectorising")]
        for group in 0..2 {
            let cut = |k: usize| floor_shift(a[k].magnitude * b[k].magnitude, tops[group] - exponent(k));
            units += floor_shift(cut(2 * group) + cut(2 * group + 1), top - tops[group]);
        }
        units as f32 * power_of_two(top - 24)
    }
}

#[derive(Clone, Copy, Zeroable)]
#[repr(align(64))]
struct Strip {
    magnitudes: [i32; STRIP],
    exponents: [i32; STRIP],
    signs: [i32; STRIP],
}

#[derive(Zeroable)]
#[repr(C, align(64))]
struct Workspace {
    factors: [[Strip; MAX_STRIPS]; 2],
    sums: [[u32; STRIP]; MAX_TILES],
    gives_up: bool,
}

thread_local! {
    static WORKSPACE: RefCell<Box<Workspace>> = RefCell::new(bytemuck::zeroed_box());
}

/// An instruction that the shortcut may serve.
pub(super) struct Product {
    pub simd: Simd,
    pub plan: Arc<Plan>,
    pub format: Format,
    /// Of A, B and D, the first register and how many there are.
    pub registers: [(Vreg, u32); 3],
    pub addend: Origin,
}

impl Product {
    pub fn is_possible(plan: &Plan) -> bool {
        let is_whole = plan.tiles.iter().all(|tile| usize::from(tile.lanes[1]) == STRIP);
        is_whole && plan.tiles.len() <= MAX_TILES && plan.factors.iter().all(|slots| slots.len() <= MAX_STRIPS)
    }

    /// `general` takes over when the shortcut gives up.
    pub fn before<const K: usize, A: Adder<K>>(self, _: A, general: Op) -> Op {
        let Op::Lanes(general) = general else { return general };
        let (plan, (first, dwords)) = (self.plan.clone(), self.registers[2]);
        let multiply: Compiled<Workspace, Wave> = self.simd.compile(
            #[inline(always)]
            move |workspace: &mut Workspace, wave: &Wave| {
                workspace.gives_up = !(self.unpack::<K, A>(workspace, wave) & self.unpack_addend(workspace, wave));
                if !workspace.gives_up {
                    multiply::<K, A>(&self.plan, workspace);
                }
            },
        );
        Op::wave(move |wave| {
            WORKSPACE.with_borrow_mut(|workspace| {
                multiply.run(workspace, wave);
                if workspace.gives_up {
                    return general.steps.iter().for_each(|step| step.run(wave));
                }
                let (registers, _) = wave.tuple_mut(first, dwords).as_chunks_mut::<STRIP>();
                plan.sums[1]
                    .iter()
                    .zip(&workspace.sums)
                    .for_each(|(slot, sums)| registers[usize::from(slot.low)] = *sums);
            });
        })
    }

    /// Tells whether every factor is in range.
    #[inline(always)]
    fn unpack<const K: usize, A: Adder<K>>(&self, workspace: &mut Workspace, wave: &Wave) -> bool {
        let (fraction_bits, bias) = (i32::from(self.format.fraction_bits as u8 & 15), self.format.bias);
        // The highest exponent field is that of infinity.
        let (lowest, highest, mut strays) = (FACTOR_EXPONENTS[0], FACTOR_EXPONENTS[1].min(bias), [0; STRIP]);
        for ((slots, strips), (first, dwords)) in
            self.plan.factors.iter().zip(&mut workspace.factors).zip(self.registers)
        {
            let (registers, _) = wave.tuple(first, dwords).as_chunks::<STRIP>();
            for (slot, strip) in slots.iter().zip(strips) {
                let (codes, unused) = (registers[usize::from(slot.low)], !slot.shift & 16);
                for lane in 0..STRIP {
                    let code = (codes[lane] << unused) as i32 >> 16;
                    let (bits, sign) = (code & 0x7fff, code >> 31);
                    let field = (bits >> fraction_bits).max(1);
                    let magnitude = (bits - ((field - 1) << fraction_bits)) << ((12 - fraction_bits) & 15);
                    strays[lane] |= if bits == 0 { 0 } else { (field - bias - lowest) | (highest - (field - bias)) };
                    let exponent = if bits == 0 { ZERO_EXPONENT } else { field - bias };
                    let factor = A::prepare(Factor { magnitude, exponent, sign });
                    (strip.magnitudes[lane], strip.exponents[lane]) = (factor.magnitude, factor.exponent);
                    strip.signs[lane] = factor.sign;
                }
            }
        }
        strays.iter().fold(0, |any, strays| any | strays) >= 0
    }

    #[inline(always)]
    fn unpack_addend(&self, workspace: &mut Workspace, wave: &Wave) -> bool {
        let mut strays = [0; STRIP];
        for (slot, sums) in self.plan.sums[0].iter().zip(&mut workspace.sums) {
            *sums = match self.addend {
                Origin::Uniform(scalar, _) => [scalar.read(wave) as u32; STRIP],
                Origin::Registers(first, dwords) => wave.tuple(first, dwords).as_chunks().0[usize::from(slot.low)],
            };
            for lane in 0..STRIP {
                let exponent = take_apart(f32::from_bits(sums[lane])).exponent;
                let margins = (exponent - SUM_EXPONENTS[0]) | (SUM_EXPONENTS[1] - exponent);
                strays[lane] |= if sums[lane] << 1 == 0 { 0 } else { margins };
            }
        }
        strays.iter().fold(0, |any, strays| any | strays) >= 0
    }
}

#[inline(always)]
fn multiply<const K: usize, A: Adder<K>>(plan: &Plan, Workspace { factors: [a, b], sums, .. }: &mut Workspace) {
    #[inline(always)]
    fn run<const K: usize>(strips: &[Strip; K], lane: usize) -> [Factor; K] {
        let mut run = [Factor::default(); K];
        for (factor, strip) in run.iter_mut().zip(strips) {
            *factor =
                Factor { magnitude: strip.magnitudes[lane], exponent: strip.exponents[lane], sign: strip.signs[lane] };
        }
        run
    }
    // Tiles are the inner loop, since each step of one waits for the step before.
    for first in (0..plan.geometry.depth()).step_by(K) {
        for (tile, sums) in plan.tiles.iter().zip(&mut *sums) {
            let [a, b] = [(&*a, tile.a), (&*b, tile.b)].map(|(strips, start)| {
                strips[usize::from(start) + first..].first_chunk::<K>().expect("the depth is a multiple of the step")
            });
            let (row, mut new) = (run(a, usize::from(tile.row) % STRIP), [0; STRIP]);
            for lane in 0..STRIP {
                new[lane] = A::sum(f32::from_bits(sums[lane]), &row, &run(b, lane)).to_bits();
            }
            *sums = new;
        }
    }
}
