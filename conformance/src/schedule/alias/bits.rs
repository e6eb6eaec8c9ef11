//! The bits of an IR integer that are the same whatever the input.

use super::module::Values;
use super::syntax::Operation;

/// Deeper operands seldom tell more, and each level can double the work.
const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Known {
    /// The bits that are surely set, which is also the least value.
    pub least: u64,
    /// The bits that may be set, which is also the greatest value.
    pub most: u64,
}

pub(super) fn constant(value: &str) -> Option<i128> {
    match value {
        "true" => Some(1),
        "false" => Some(0),
        _ => value.parse::<i64>().ok().map(i128::from),
    }
}

impl Known {
    fn exactly(value: u64) -> Self {
        Self { least: value, most: value }
    }

    /// Any multiple of 2^`zeros` up to `most`.
    fn up_to(most: u64, zeros: u32) -> Self {
        let low = u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0);
        Self { least: 0, most: low & u64::MAX.checked_shl(zeros).unwrap_or(0) }
    }

    fn value(self) -> Option<u64> {
        (self.least == self.most).then_some(self.least)
    }

    fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self { least: change(self.least), most: change(self.most) }
    }

    /// A carry into a bit is known where the least and the greatest sum agree on it.
    fn plus(self, other: Self, carry: u64) -> Self {
        let carries = |a: u64, b: u64| a.wrapping_add(b).wrapping_add(carry) ^ a ^ b;
        let unknown = (carries(self.least, other.least) ^ carries(self.most, other.most))
            | (self.least ^ self.most)
            | (other.least ^ other.most);
        let sum = self.least.wrapping_add(other.least).wrapping_add(carry);
        Self { least: sum & !unknown, most: sum | unknown }
    }

    fn times(self, other: Self) -> Self {
        Self::up_to(self.most.saturating_mul(other.most), self.most.trailing_zeros() + other.most.trailing_zeros())
    }

    pub fn differs_from(self, other: Self) -> bool {
        (self.least & !other.most) | (other.least & !self.most) != 0
    }
}

impl<'a> Values<'a> {
    pub fn known(&self, value: &'a str, bits: u32, depth: u32) -> Known {
        let derived = || self.derive(&self.operation(value, 0).filter(|_| depth < MAX_DEPTH)?, bits, depth + 1);
        let known = constant(value).map(|value| Known::exactly(value as u64)).or_else(derived);
        known.unwrap_or(Known::up_to(u64::MAX, 0)).map(|known| known & u64::MAX >> (64 - bits))
    }

    fn derive(&self, operation: &Operation<'a>, bits: u32, depth: u32) -> Option<Known> {
        let known = |value| self.known(value, bits, depth);
        if let Some(choices) = operation.choices() {
            let each = choices.into_iter().map(|(value, _)| self.known(value, bits, depth.max(MAX_DEPTH - 2)));
            return each.reduce(|a, b| Known { least: a.least & b.least, most: a.most | b.most });
        }
        if let Some((callee, arguments)) = operation.callee() {
            let argument = |index: usize| Some(known(super::syntax::Typed::read(arguments.get(index)?).bare_value()));
            let low_24 = |index| Some(argument(index)?.map(|known| known & 0xff_ffff));
            let range = operation.operands[0].split_once(" range(").or(operation.operands[0].split_once("range("));
            let end = range.and_then(|(_, rest)| rest.split_once(" 0, ")?.1.split_once(')')?.0.parse::<u64>().ok());
            return match callee.strip_prefix("llvm.")? {
                _ if end.is_some() => Some(Known::up_to(end?.checked_sub(1)?, 0)),
                name if name.starts_with("amdgcn.workitem.id.") => Some(Known::up_to(1023, 0)),
                name if name.starts_with("amdgcn.mul.u24") => Some(low_24(0)?.times(low_24(1)?)),
                name if name.starts_with("umin.") => Some(Known::up_to(argument(0)?.most.min(argument(1)?.most), 0)),
                _ => None,
            };
        }
        if let "zext" | "sext" | "trunc" = operation.name {
            let source = operation.typed(0)?;
            let (from, known) = (source.bits()?, self.known(source.value, source.bits()?, depth));
            let extend = |known: u64| ((known << (64 - from)) as i64 >> (64 - from)) as u64;
            return Some(if operation.name == "sext" { known.map(extend) } else { known });
        }
        let (a, b) = operation.pair().map(|(a, b)| (known(a), known(b)))?;
        let by = b.value().filter(|&by| by < 64);
        Some(match operation.name {
            "and" => Known { least: a.least & b.least, most: a.most & b.most },
            "or" => Known { least: a.least | b.least, most: a.most | b.most },
            "xor" => {
                Known { least: a.least & !b.most | b.least & !a.most, most: a.most & !b.least | b.most & !a.least }
            }
            "add" => a.plus(b, 0),
            "sub" => a.plus(Known { least: !b.most, most: !b.least }, 1),
            "mul" => a.times(b),
            "shl" => by.map_or(Known::up_to(u64::MAX, a.most.trailing_zeros()), |by| a.map(|known| known << by)),
            "lshr" => by.map_or(Known::up_to(a.most, 0), |by| a.map(|known| known >> by)),
            "udiv" => Known::up_to(a.most / b.least.max(1), 0),
            "urem" => Known::up_to(a.most.min(b.most.checked_sub(1)?), 0),
            _ => return None,
        })
    }
}
