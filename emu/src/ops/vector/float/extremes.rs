//! Minimum, maximum and median. All of them take -0 to be less than +0, and they differ in what a NaN does.

use wavetank_isa::Generation;

use crate::float::{Environment, Float};
use crate::lower::Lowering;
use crate::ops::vector::float_modes::environment;
use crate::ops::vector::lane::{Denormals, Lane, Operation};
use crate::ops::vector::rounded::{binary, ternary};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Min,
    Max,
}

#[derive(Clone, Copy)]
enum Nans {
    /// `minimum` of IEEE 754-2019. gfx1201 gives the first NaN, where its guide prefers a signalling one.
    Win,
    /// `minimumNumber` of IEEE 754-2019.
    Lose,
    /// Before gfx12: `minNum` of IEEE 754-2008 in IEEE mode. Of two other NaNs, gfx11 gives the first.
    Legacy { signalling_wins: bool, first_of_two: bool },
}

pub(super) fn define<T: Float + Lane>(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    use Side::{Max, Min};
    let generation = cx.target.generation();
    let (operation, nans) = match operation.strip_suffix("_num") {
        None => (operation, Nans::Win),
        Some(operation) if generation >= Generation::Gfx12 => (operation, Nans::Lose),
        Some(operation) => {
            let (signalling_wins, first_of_two) = (environment::<T>(cx).quiets, generation == Generation::Gfx11);
            (operation, Nans::Legacy { signalling_wins, first_of_two })
        }
    };
    let operation = match operation {
        "min" | "minimum" => of_two::<T>(nans, Min),
        "max" | "maximum" => of_two::<T>(nans, Max),
        "min3" | "minimum3" => of_three::<T>(nans, Min, Min),
        "max3" | "maximum3" => of_three::<T>(nans, Max, Max),
        "minmax" | "minimummaximum" => of_three::<T>(nans, Min, Max),
        "maxmin" | "maximumminimum" => of_three::<T>(nans, Max, Min),
        "med3" => ternary(Environment::IEEE, median::<T>, move |_, a, b, c| {
            let any_nan = a.is_nan() || b.is_nan() || c.is_nan();
            if any_nan { nans.pick(Min, nans.pick(Min, a, b), c) } else { median(a, b, c) }
        }),
        _ => return None,
    };
    Some(operation.with_denormals(Denormals::InputsByMode))
}

fn of_two<T: Float + Lane>(nans: Nans, side: Side) -> Operation {
    binary(
        Environment::IEEE,
        #[inline(always)]
        move |a: T, b: T| side.of(a, b),
        move |_, a, b| nans.pick(side, a, b),
    )
}

fn of_three<T: Float + Lane>(nans: Nans, first: Side, second: Side) -> Operation {
    ternary(
        Environment::IEEE,
        #[inline(always)]
        move |a: T, b: T, c: T| second.of(first.of(a, b), c),
        move |_, a, b, c| nans.pick(second, nans.pick(first, a, b), c),
    )
}

#[inline(always)]
fn median<T: Float>(a: T, b: T, c: T) -> T {
    Side::Max.of(Side::Min.of(a, b), Side::Min.of(Side::Max.of(a, b), c))
}

impl Side {
    /// Unknown if either is NaN.
    #[inline(always)]
    fn of<T: Float>(self, a: T, b: T) -> T {
        // Bits are in the order of values, but backwards once one of them is negative.
        let a_is_less = (a.to_raw() < b.to_raw()) != (a.is_negative() | b.is_negative());
        let picked = if a_is_less == (self == Self::Min) { a } else { b };
        if a.is_nan() | b.is_nan() { T::UNKNOWN } else { picked }
    }
}

impl Nans {
    fn pick<T: Float>(self, side: Side, a: T, b: T) -> T {
        match (self, a.is_nan(), b.is_nan()) {
            (_, false, false) => side.of(a, b),
            (Self::Win, true, _) | (Self::Lose, true, true) => a.quieted(),
            (Self::Win, false, true) => b.quieted(),
            (Self::Legacy { signalling_wins: true, .. }, ..) if a.is_signalling() => a.quieted(),
            (Self::Legacy { signalling_wins: true, .. }, ..) if b.is_signalling() => b.quieted(),
            (Self::Legacy { first_of_two: true, .. }, true, true) | (_, false, true) => a,
            (_, true, _) => b,
        }
    }
}
