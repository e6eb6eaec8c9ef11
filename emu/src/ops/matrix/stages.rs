//! The work of a matrix instruction: unpack the operands, adjust them, multiply, and store the result.

use std::cell::RefCell;
use std::sync::Arc;

use bytemuck::Zeroable;

use super::adders::Adder;
use super::element::{Element, Factor, SIGN, decode_single, encode_single};
use super::plan::{Plan, STRIP, Slot, Tile};
use crate::Simd;
use crate::lower::Scalar;
use crate::machine::{Vreg, Wave};
use crate::ops::Op;
use crate::simd::Compiled;

type Strip = [f64; STRIP];

/// Room for a run from any strip that a `u8` can number, so that no access needs a check.
const STRIPS: usize = 512;
/// Past the end of every B.
const PICKED: u8 = 128;

#[derive(Zeroable)]
#[repr(align(64))]
struct Unpacked {
    values: [Strip; STRIPS],
    binades: [Strip; STRIPS],
}

impl Unpacked {
    /// One lane of `K` strips.
    #[inline(always)]
    fn run<const K: usize>(&self, first: u8, lane: usize) -> [Factor; K] {
        let mut run = [Factor::default(); K];
        for (k, factor) in run.iter_mut().enumerate() {
            let (strip, lane) = (usize::from(first) + k, lane % STRIP);
            *factor = Factor { value: self.values[strip][lane], binade: self.binades[strip][lane] };
        }
        run
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Matrix {
    A,
    B,
    /// C, and in the end D.
    Sums,
    /// Scales or sparsity indices.
    Extra,
}

type Workspace = [Unpacked; 4];

thread_local! {
    /// Too large to clear for each instruction, and nothing in it outlives one.
    static WORKSPACE: RefCell<Box<Workspace>> = RefCell::new(bytemuck::zeroed_box());
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    /// The first register, and how many there are.
    Registers(Vreg, u32),
    /// Every item is the scalar's bits from this one up.
    Uniform(Scalar, u32),
}

pub(super) struct Stages {
    simd: Simd,
    pub plan: Arc<Plan>,
    stages: Vec<Compiled<Workspace, Wave>>,
}

impl Stages {
    pub fn new(simd: Simd, plan: Arc<Plan>) -> Self {
        Self { simd, plan, stages: Vec::new() }
    }

    fn push(&mut self, stage: impl Fn(&mut Workspace, &Wave) + Send + Sync + 'static) {
        self.stages.push(self.simd.compile(stage));
    }

    pub fn unpack(&mut self, matrix: Matrix, origin: Origin, slots: Arc<[Slot]>, element: Element) {
        let (operand, unaligned) = ((matrix, origin, slots), |value| Factor { value, binade: 0.0 });
        match element {
            Element::Float(codec) => self.unpack_with(
                operand,
                #[inline(always)]
                move |code| codec.decode(code),
            ),
            Element::Single => self.unpack_with(operand, move |code| unaligned(decode_single(code))),
            Element::Double => self.unpack_with(operand, move |code| unaligned(f64::from_bits(code))),
            Element::Integer(integer) => self.unpack_with(operand, move |code| unaligned(integer.decode(code))),
        }
    }

    fn unpack_with(
        &mut self,
        (matrix, origin, slots): (Matrix, Origin, Arc<[Slot]>),
        decode: impl Fn(u64) -> Factor + Copy + Send + Sync + 'static,
    ) {
        match origin {
            Origin::Uniform(scalar, shift) => self.push(
                #[inline(always)]
                move |workspace, wave| {
                    let strip = [decode(scalar.read(wave) >> shift).value; STRIP];
                    workspace[matrix as usize].values[..slots.len()].fill(strip);
                },
            ),
            Origin::Registers(first, dwords) => self.push(
                #[inline(always)]
                move |workspace, wave| {
                    let (Unpacked { values, binades }, decode) = (&mut workspace[matrix as usize], decode);
                    let (registers, _) = wave.tuple(first, dwords).as_chunks::<STRIP>();
                    for ((slot, values), binades) in slots.iter().zip(values).zip(binades) {
                        let (low, high) = (registers[usize::from(slot.low)], registers[usize::from(slot.high)]);
                        let shift = slot.shift % 32;
                        for lane in 0..STRIP {
                            let factor = decode((u64::from(low[lane]) | u64::from(high[lane]) << 32) >> shift);
                            (values[lane], binades[lane]) = (factor.value, factor.binade);
                        }
                    }
                },
            ),
        }
    }

    /// Changes the signs in the first `strips` of a matrix. `negate` is for its even strips and its odd ones.
    pub fn change_signs(&mut self, matrix: Matrix, strips: usize, abs: bool, negate: [bool; 2]) {
        if !abs && negate == [false; 2] {
            return;
        }
        let (keep, flips) = (if abs { !SIGN } else { !0 }, negate.map(|negate| if negate { SIGN } else { 0 }));
        self.push(
            #[inline(always)]
            move |workspace, _| {
                for (index, strip) in workspace[matrix as usize].values[..strips].iter_mut().enumerate() {
                    for value in strip {
                        *value = f64::from_bits(value.to_bits() & keep ^ flips[index % 2]);
                    }
                }
            },
        );
    }

    /// Multiplies each `block` of a matrix's `strips` by the next strip of `Extra`.
    pub fn scale(&mut self, matrix: Matrix, strips: usize, block: usize) {
        self.push(
            #[inline(always)]
            move |[factors @ .., scales], _| {
                for (strips, &scales) in factors[matrix as usize].values[..strips].chunks_mut(block).zip(&scales.values)
                {
                    for strip in strips {
                        for lane in 0..STRIP {
                            strip[lane] *= scales[lane];
                        }
                    }
                }
            },
        );
    }

    /// Adds A times B to the sums, `K` products at a time. A sparse A has its indices in `Extra`.
    pub fn multiply<const K: usize>(&mut self, adder: impl Adder<K>) {
        let plan = self.plan.clone();
        self.push(
            #[inline(always)]
            move |[a, b, sums, indices], _| {
                let (adder, geometry) = (adder, plan.geometry);
                // Tiles are the inner loop, since each step of one waits for the step before.
                for first in (0..geometry.depth() as u8).step_by(K) {
                    for (&tile, sums) in plan.tiles.iter().zip(&mut sums.values) {
                        let of_b = if geometry.sparse { pick::<K>(b, tile, first, indices) } else { tile.b + first };
                        Step { a, b, first_strips: [tile.a + first, of_b], row: tile.row }.add_to(sums, adder);
                    }
                }
            },
        );
    }

    /// Ends with the sums in D, whose items are `bits` wide. EXEC has no say.
    pub fn finish(self, destination: (Vreg, u32), element: Element, bits: usize) -> Op {
        let store = match element {
            Element::Float(codec) => self.store(
                destination,
                bits,
                #[inline(always)]
                move |sum| codec.encode(sum),
            ),
            Element::Single => self.store(destination, bits, encode_single),
            Element::Double => self.store(destination, bits, f64::to_bits),
            Element::Integer(integer) => self.store(destination, bits, move |sum| integer.encode(sum)),
        };
        Op::wave(move |wave| {
            WORKSPACE.with_borrow_mut(|workspace| {
                self.stages.iter().for_each(|stage| stage.run(workspace, wave));
                store.run(wave, &workspace[Matrix::Sums as usize]);
            });
        })
    }

    fn store(
        &self,
        (first, dwords): (Vreg, u32),
        bits: usize,
        encode: impl Fn(f64) -> u64 + Copy + Send + Sync + 'static,
    ) -> Compiled<Wave, Unpacked> {
        let (plan, item) = (self.plan.clone(), u32::MAX >> (32 - bits.min(32)));
        self.simd.compile(
            #[inline(always)]
            move |wave: &mut Wave, sums: &Unpacked| {
                let ((registers, _), encode) = (wave.tuple_mut(first, dwords).as_chunks_mut::<STRIP>(), encode);
                for ((slot, tile), sums) in plan.sums[1].iter().zip(&plan.tiles).zip(&sums.values) {
                    let (mut low, mut high, shift) = ([0; STRIP], [0; STRIP], slot.shift % 32);
                    for lane in 0..STRIP {
                        let code = encode(sums[lane]);
                        (low[lane], high[lane]) = ((code as u32) << shift, (code >> 32) as u32);
                    }
                    merge(&mut registers[usize::from(slot.low)], low, item << shift, tile.lanes);
                    if slot.high != slot.low {
                        merge(&mut registers[usize::from(slot.high)], high, item, tile.lanes);
                    }
                }
            },
        )
    }
}

#[inline(always)]
fn merge(old: &mut [u32; STRIP], new: [u32; STRIP], bits: u32, [first, count]: [u8; 2]) {
    for lane in 0..STRIP {
        let take = if (lane as u32).wrapping_sub(first.into()) < count.into() { bits } else { 0 };
        old[lane] = new[lane] & take | old[lane] & !take;
    }
}

/// Copies the strips of B that a sparse row picks to `PICKED`.
#[inline(always)]
fn pick<const K: usize>(b: &mut Unpacked, tile: Tile, first: u8, indices: &Unpacked) -> u8 {
    let indices = indices.run::<K>(tile.a + first, tile.row.into());
    for (k, index) in indices.iter().enumerate() {
        let from = usize::from(tile.b + (first + k as u8) / 2 * 4 + index.value as u8);
        let to = usize::from(PICKED) + k;
        (b.values[to], b.binades[to]) = (b.values[from], b.binades[from]);
    }
    PICKED
}

/// A run of one row of A, and the strips of B that it meets.
#[derive(Clone, Copy)]
struct Step<'a> {
    a: &'a Unpacked,
    b: &'a Unpacked,
    first_strips: [u8; 2],
    row: u8,
}

impl Step<'_> {
    #[inline(always)]
    fn add_to<const K: usize>(self, sums: &mut Strip, adder: impl Adder<K>) {
        let row = self.a.run(self.first_strips[0], self.row.into());
        let (mut new, mut has_nan) = ([0.0; STRIP], false);
        for lane in 0..STRIP {
            new[lane] = adder.sum(sums[lane], &row, &self.b.run(self.first_strips[1], lane));
            has_nan |= new[lane].is_nan();
        }
        if has_nan { self.add_lane_by_lane(sums, adder) } else { *sums = new }
    }

    #[cold]
    #[inline(never)]
    fn add_lane_by_lane<const K: usize>(self, sums: &mut Strip, adder: impl Adder<K>) {
        let row = self.a.run(self.first_strips[0], self.row.into());
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum = adder.add(*sum, &row, &self.b.run(self.first_strips[1], lane));
        }
    }
}
