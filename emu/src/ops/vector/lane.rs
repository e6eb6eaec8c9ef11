//! An operation's bare expression, and the loop that applies it to a row. Nothing else is compiled for each operation.

use bytemuck::Zeroable;
use half::{bf16, f16};

use super::formulas::Formula;
use super::places::{Places, Rows};
pub(crate) use super::rare;
use super::rare::Expression;
use crate::Simd;
use crate::float::Float;
use crate::lower::Dword;
use crate::machine::{ROW_LANES, Row, Sreg, Vreg, Wave};
use crate::simd::Compiled;

/// How the lane loop treats a value: its width, and whether float modes and modifiers apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Absent,
    /// A bit of a lane mask.
    Mask,
    B16,
    B32,
    B64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Kind {
    pub const fn bits(self) -> u32 {
        match self {
            Self::Absent => 0,
            Self::Mask => 1,
            Self::B16 | Self::F16 | Self::Bf16 => 16,
            Self::B32 | Self::F32 => 32,
            Self::B64 | Self::F64 => 64,
        }
    }

    /// How many vector registers hold it. A mask is in scalar ones.
    pub const fn dwords(self) -> u32 {
        (self.bits() + 16) / 32
    }
}

/// A type that an expression takes or gives.
pub(crate) trait Lane: Copy + Send + Sync + 'static {
    const KIND: Kind;
    /// Bits beyond the type's width are ignored.
    fn from_dwords(low: u32, high: u32) -> Self;
    /// Bits beyond the type's width are zero.
    fn to_dwords(self) -> [u32; 2];
}

/// The low and the high dword of a value. To join them takes a vector unit longer than most arithmetic on them does.
pub(crate) type Halves = [u32; 2];

// Rust cannot abstract over `as`, and these differ in nothing else.
macro_rules! lanes {
    ($($ty:ty, $kind:ident, $from:expr, $to:expr;)*) => {$(
        impl Lane for $ty {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn from_dwords(low: u32, high: u32) -> Self {
                let from: fn(u64) -> Self = $from;
                from(u64::from(low) | u64::from(high) << 32)
            }

            #[inline(always)]
            fn to_dwords(self) -> [u32; 2] {
                let to: fn(Self) -> u64 = $to;
                [to(self) as u32, (to(self) >> 32) as u32]
            }
        }
    )*};
}

lanes! {
    (), Absent, |_| (), |()| 0;
    bool, Mask, |bits| bits != 0, u64::from;
    u16, B16, |bits| bits as u16, u64::from;
    i16, B16, |bits| bits as i16, |x| (x as u16).into();
    u32, B32, |bits| bits as u32, u64::from;
    i32, B32, |bits| bits as i32, |x| (x as u32).into();
    u64, B64, |bits| bits, |x| x;
    i64, B64, |bits| bits as i64, |x| x as u64;
    Halves, B64, |bits| [bits as u32, (bits >> 32) as u32], |x| u64::from(x[0]) | u64::from(x[1]) << 32;
    f16, F16, |bits| f16::from_bits(bits as u16), |x| x.to_bits().into();
    bf16, Bf16, |bits| bf16::from_bits(bits as u16), |x| x.to_bits().into();
    f32, F32, |bits| f32::from_bits(bits as u32), |x| x.to_bits().into();
    f64, F64, f64::from_bits, f64::to_bits;
}

/// A result, or a result and a carry. A `bool` goes to the lane mask either way.
pub(crate) trait Outcome: 'static {
    type Value: Lane;
    type Carry: Lane;
    fn split(self) -> (Self::Value, Self::Carry);
}

impl<T: Lane> Outcome for T {
    type Value = T;
    type Carry = ();

    #[inline(always)]
    fn split(self) -> (T, ()) {
        (self, ())
    }
}

impl<T: Lane> Outcome for (T, bool) {
    type Value = T;
    type Carry = bool;

    #[inline(always)]
    fn split(self) -> Self {
        self
    }
}

/// What one step reads and writes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slots {
    pub places: Places,
    /// What an expression first fills the row `Places::SPLAT` with. A step of its own would cost as much again.
    pub splat: Option<Dword>,
    /// The input that is a lane mask.
    pub mask: Dword,
    /// The lanes that an expression writes. In the others, its own lane mask is zero.
    pub enabled: Sreg,
    /// Where that goes.
    pub masks: [Sreg; 2],
    /// For a step that is not an expression.
    pub input: Vreg,
    pub output: Vreg,
}

impl Slots {
    #[inline(always)]
    pub fn fill_splat(&self, wave: &mut Wave) {
        if let Some(value) = self.splat.map(|scalar| scalar.read(wave)) {
            *self.places.among(&mut wave.rows).get_mut(Places::SPLAT) = Row([value; ROW_LANES]);
        }
    }

    /// Writes the dwords of a result, and its lane mask if it has one.
    #[inline(always)]
    pub fn write(&self, wave: &mut Wave, dwords: &[Row], mask: Option<u32>) {
        let enabled = wave[self.enabled];
        let mut rows = self.places.among(&mut wave.rows);
        for (new, place) in dwords.iter().zip(Places::RESULT..) {
            let old = rows.get_mut(place);
            if enabled == u32::MAX {
                *old = *new;
            } else {
                let (bits, mut merged) = (lane_bits(), *old);
                for lane in 0..ROW_LANES {
                    merged.0[lane] = if enabled & bits.0[lane] == 0 { merged.0[lane] } else { new.0[lane] };
                }
                *old = merged;
            }
        }
        if let Some(mask) = mask {
            (wave[self.masks[0]], wave[self.masks[1]]) = (mask & enabled, mask & enabled);
        }
    }
}

/// Each lane's bit of a mask. Were the compiler to know them, it would treat the last lane apart.
#[inline(always)]
fn lane_bits() -> &'static Row {
    static BITS: Row = {
        let (mut bits, mut lane) = ([0; ROW_LANES], 0);
        while lane < ROW_LANES {
            (bits[lane], lane) = (1 << lane, lane + 1);
        }
        Row(bits)
    };
    std::hint::black_box(&BITS)
}

pub(crate) type Kernel = Compiled<Wave, Slots>;

/// Whether float operands and results obey MODE's denormal settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Denormals {
    ByMode,
    Keep,
    Flush,
    /// Operands go by MODE, and the result is kept.
    InputsByMode,
    /// Operands are kept, and the result goes by MODE.
    ResultByMode,
}

/// What an operation does to one lane, for all encodings and targets.
pub(crate) struct Operation {
    pub kernel: Kernel,
    pub signature: Signature,
    /// The same for the compiler, if it is hot.
    pub formula: Option<Formula>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature {
    /// Those of `Src0`, `Src1` and `Src2`, and of a fourth that is VCC.
    pub inputs: [Kind; 4],
    pub outputs: [Kind; 2],
    /// The third input is the destination's old value.
    pub accumulates: bool,
    pub denormals: Denormals,
}

impl Signature {
    pub fn of<A: Lane, B: Lane, C: Lane, D: Lane, R: Outcome>() -> Self {
        let (inputs, outputs) = ([A::KIND, B::KIND, C::KIND, D::KIND], [R::Value::KIND, R::Carry::KIND]);
        Self { inputs, outputs, accumulates: false, denormals: Denormals::ByMode }
    }
}

impl Operation {
    pub fn compiled_as(self, formula: Formula) -> Self {
        Self { formula: Some(formula), ..self }
    }

    pub fn accumulating(mut self) -> Self {
        self.signature.accumulates = true;
        self
    }

    pub fn with_denormals(mut self, denormals: Denormals) -> Self {
        self.signature.denormals = denormals;
        self
    }
}

pub(crate) trait Shareable: Send + Sync + 'static {}
impl<T: Send + Sync + 'static> Shareable for T {}

// The expression runs on inactive lanes too, whatever they hold, so it must not panic on any input.

pub(crate) fn unary<A: Lane, R: Outcome>(f: impl Fn(A) -> R + Shareable) -> Operation {
    quaternary(
        #[inline(always)]
        move |a, (), (), ()| f(a),
    )
}

pub(crate) fn binary<A: Lane, B: Lane, R: Outcome>(f: impl Fn(A, B) -> R + Shareable) -> Operation {
    quaternary(
        #[inline(always)]
        move |a, b, (), ()| f(a, b),
    )
}

pub(crate) fn ternary<A: Lane, B: Lane, C: Lane, R: Outcome>(f: impl Fn(A, B, C) -> R + Shareable) -> Operation {
    quaternary(
        #[inline(always)]
        move |a, b, c, ()| f(a, b, c),
    )
}

pub(crate) fn quaternary<A: Lane, B: Lane, C: Lane, D: Lane, R: Outcome>(
    f: impl Fn(A, B, C, D) -> R + Shareable,
) -> Operation {
    by_rows::<A, B, C, D, R>(
        #[inline(always)]
        move |wave, slots, simd| _ = apply(&f, |_| false, wave, slots, simd),
    )
}

/// A quick expression that is nearly always right. A row in which it gives a doubtful result is left to `sure`.
pub(crate) fn with_fallback<A: Lane, B: Lane, C: Lane, D: Lane, R: Lane + Float>(
    quick: impl Fn(A, B, C, D) -> R + Shareable,
    sure: impl Fn(A, B, C, D) -> R + Shareable,
) -> Operation {
    let sure = Expression::new(sure);
    by_rows::<A, B, C, D, R>(
        #[inline(always)]
        move |wave, slots, simd| {
            if !apply(&quick, R::is_doubtful, wave, slots, simd) {
                sure.apply(wave, slots);
            }
        },
    )
}

fn by_rows<A: Lane, B: Lane, C: Lane, D: Lane, R: Outcome>(
    row: impl Fn(&mut Wave, &Slots, Simd) + Shareable,
) -> Operation {
    const fn is_common(kind: Kind) -> bool {
        matches!(kind, Kind::Absent | Kind::Mask | Kind::B32 | Kind::F32)
    }
    let step = as_step(
        #[inline(always)]
        move |wave, slots, simd| {
            slots.fill_splat(wave);
            row(wave, slots, simd);
        },
    );
    // Loops for lockstep would double the time that the other operations take to build.
    let kernel = if const { is_common(A::KIND) && is_common(B::KIND) && is_common(R::Value::KIND) } {
        Kernel::with_loops(step)
    } else {
        Kernel::new(step)
    };
    Operation { kernel, signature: Signature::of::<A, B, C, D, R>(), formula: None }
}

/// Only an argument can be marked to be inlined.
fn as_step<F: Fn(&mut Wave, &Slots, Simd)>(step: F) -> F {
    step
}

/// Reads all inputs of a row before it writes, so an output may be an input too. Gives whether it wrote, which it does
/// unless a result is `refused`.
#[inline(always)]
fn apply<A: Lane, B: Lane, C: Lane, D: Lane, R: Outcome>(
    f: &impl Fn(A, B, C, D) -> R,
    refused: impl Fn(R::Value) -> bool,
    wave: &mut Wave,
    slots: &Slots,
    simd: Simd,
) -> bool {
    let reads_mask = const { matches!(C::KIND, Kind::Mask) || matches!(D::KIND, Kind::Mask) };
    let gives_mask = const { matches!(R::Value::KIND, Kind::Mask) || matches!(R::Carry::KIND, Kind::Mask) };
    let (mask, bits) = (slots.mask.read(wave), if reads_mask { lane_bits() } else { ZEROS });
    let rows = slots.places.among(&mut wave.rows);
    let (a, b, c) = (input::<A>(&rows, 0), input::<B>(&rows, 1), input::<C>(&rows, 2));
    let (mut result, mut own_mask, mut any_refused) = ([Row::zeroed(); 2], Row::zeroed(), false);
    for lane in 0..ROW_LANES {
        let is_set = mask & bits.0[lane] != 0;
        let (value, carry) =
            f(get(a, lane, is_set), get(b, lane, is_set), get(c, lane, is_set), get([ZEROS; 2], lane, is_set)).split();
        [result[0].0[lane], result[1].0[lane]] = value.to_dwords();
        let [bit, _] =
            if const { matches!(R::Carry::KIND, Kind::Mask) } { carry.to_dwords() } else { value.to_dwords() };
        own_mask.0[lane] = if bit == 0 { 0 } else { u32::MAX };
        any_refused |= refused(value);
    }
    if !any_refused {
        let mask = if gives_mask { Some(simd.signs(&own_mask.0)) } else { None };
        slots.write(wave, &result[..const { R::Value::KIND.dwords() as usize }], mask);
    }
    !any_refused
}

const ZEROS: &Row = &Row([0; ROW_LANES]);

#[inline(always)]
fn input<'a, T: Lane>(rows: &'a Rows<'_>, index: usize) -> [&'a Row; 2] {
    match const { T::KIND.dwords() } {
        0 => [ZEROS, ZEROS],
        1 => [rows.get(2 * index), ZEROS],
        _ => [rows.get(2 * index), rows.get(2 * index + 1)],
    }
}

#[inline(always)]
fn get<T: Lane>([low, high]: [&Row; 2], lane: usize, is_set: bool) -> T {
    T::from_dwords(if const { matches!(T::KIND, Kind::Mask) } { is_set.into() } else { low.0[lane] }, high.0[lane])
}
