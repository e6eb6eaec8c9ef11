//! Integer and bit operations of the vector ALU.

mod arithmetic;
mod bits;
mod bytes;
mod extremes;

pub(crate) use bits::{leading_sign_bits, leading_zeros, next_random, trailing_zeros};
pub(super) use bytes::lower_wide;

use super::lane::Operation;
use crate::lower::Lowering;

pub(super) fn define(cx: &Lowering<'_>, name: &str) -> Option<Operation> {
    [bits::define, arithmetic::define, extremes::define, bytes::define].iter().find_map(|define| define(cx, name))
}
