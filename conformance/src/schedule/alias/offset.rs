//! An offset as a constant plus multiples of IR values, and the proofs that two of them are far enough apart.

use std::collections::BTreeMap;
use std::ops::Range;

use super::bits::{Known, constant};
use super::module::{Shape, Values};
use super::syntax::Operation;

/// How an integer that is narrower than an offset is widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Widening {
    None,
    Zero,
    Sign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Term<'a> {
    value: &'a str,
    bits: u32,
    widening: Widening,
    known: Known,
}

/// Right modulo 2^`bits`. Addresses that differ in their low bits differ, so a narrow sum can prove as much as a wide
/// one, and it can look through more arithmetic that may wrap.
#[derive(Clone, Debug)]
pub(super) struct Offset<'a> {
    bits: u32,
    constant: i64,
    terms: BTreeMap<Term<'a>, i64>,
}

impl<'a> Offset<'a> {
    pub fn zero(bits: u32) -> Self {
        Self { bits, constant: 0, terms: BTreeMap::new() }
    }

    pub fn bits(&self) -> u32 {
        self.bits
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant.into())
    }

    pub fn add_offset(&mut self, other: &Self) {
        self.bits = self.bits.min(other.bits);
        self.constant = self.constant.wrapping_add(other.constant);
        other.terms.iter().for_each(|(&term, &times)| self.add_term(term, times));
    }

    fn add_term(&mut self, term: Term<'a>, times: i64) {
        let sum = self.terms.entry(term).or_default();
        *sum = sum.wrapping_add(times);
    }

    /// Adds what a `getelementptr` does.
    pub fn add_indices(&mut self, values: &Values<'a>, operation: &Operation<'a>) -> Option<()> {
        let (module, mut ty) = (values.module, *operation.operands.first()?);
        for position in 2..operation.operands.len() {
            let index = operation.typed(position)?;
            match if position == 2 { Shape::Array(0, ty) } else { module.shape(ty)? } {
                Shape::Struct { fields, is_packed } => {
                    let fields = fields.get(..=index.value.parse().ok()?)?;
                    self.constant = self.constant.wrapping_add(module.lay_out(fields, is_packed, values, 0)?.0 as i64);
                    ty = fields.last()?;
                }
                Shape::Array(_, element) | Shape::Vector(_, element) => {
                    let stride = module.layout(element, values, 0)?.size as i64;
                    self.add(values, index.value, index.bits()?, Widening::Sign, stride, 0);
                    ty = element;
                }
                Shape::Scalar(_) => return None,
            }
        }
        Some(())
    }

    fn add(&mut self, values: &Values<'a>, value: &'a str, bits: u32, widening: Widening, times: i64, depth: u32) {
        let widening = if bits >= self.bits { Widening::None } else { widening };
        if let Some(number) = widened(value, bits, widening) {
            self.constant = self.constant.wrapping_add(number.wrapping_mul(times));
        } else if self.add_operation(values, value, bits, widening, times, depth).is_none() {
            let (mut known, sign) = (values.known(value, bits, 0), 1 << (bits - 1));
            let widening = if widening == Widening::Sign && known.most & sign == 0 { Widening::Zero } else { widening };
            if widening == Widening::Sign {
                known.least &= !sign;
            }
            self.add_term(Term { value, bits, widening, known }, times);
        }
    }

    /// `None`, with nothing added, if the value is no sum.
    fn add_operation(
        &mut self,
        values: &Values<'a>,
        value: &'a str,
        bits: u32,
        widening: Widening,
        times: i64,
        depth: u32,
    ) -> Option<()> {
        let operation = values.operation(value, depth)?;
        let source = operation.typed(0)?;
        let inner = match (operation.name, widening) {
            ("zext", _) if operation.has("nneg") => Some(Widening::Sign),
            ("zext", _) => Some(Widening::Zero),
            ("sext", Widening::None | Widening::Sign) => Some(Widening::Sign),
            ("trunc", Widening::None) => Some(Widening::None),
            _ => None,
        };
        if let Some(inner) = inner {
            self.add(values, source.value, source.bits()?, inner, times, depth + 1);
            return Some(());
        }
        let cannot_wrap = match widening {
            Widening::None => true,
            Widening::Zero => operation.has("nuw"),
            Widening::Sign => operation.has("nsw"),
        };
        let ((a, b), mut add) = (operation.pair()?, |value, by: i64| {
            self.add(values, value, bits, widening, times.wrapping_mul(by), depth + 1);
        });
        // A sum of two unknowns stays whole, so that long chains of them are cut at the same place in every offset.
        constant(b)?;
        match operation.name {
            "or" if operation.has("disjoint") => [a, b].into_iter().for_each(|value| add(value, 1)),
            "add" if cannot_wrap => [a, b].into_iter().for_each(|value| add(value, 1)),
            "sub" if cannot_wrap => [(a, 1), (b, -1)].into_iter().for_each(|(value, sign)| add(value, sign)),
            "mul" if cannot_wrap => add(a, widened(b, bits, widening)?),
            "shl" if cannot_wrap => add(a, 1i64.checked_shl(b.parse().ok()?)?),
            _ => return None,
        }
        Some(())
    }

    /// Whether `bytes` from here and `others` from `other` never overlap.
    pub fn is_apart(&self, bytes: &Range<i128>, other: &Self, others: &Range<i128>, values: &Values<'a>) -> bool {
        let signed = |number: i64| i128::from(number << (64 - self.bits) >> (64 - self.bits));
        let times = |offset: &Self, term| offset.terms.get(term).copied().unwrap_or(0);
        let all = self.terms.keys().chain(other.terms.keys().filter(|term| !self.terms.contains_key(term)));
        let terms = all.map(|term| (term, signed(times(self, term).wrapping_sub(times(other, term)))));
        let terms: Vec<_> = terms.filter(|&(_, times)| times != 0).collect();
        let start = signed(self.constant.wrapping_sub(other.constant)) + bytes.start - others.start;
        let (size, other_size) = (bytes.end - bytes.start, others.end - others.start);
        // Whether the difference is safe if it lies between the two, give or take multiples of `modulus`.
        let is_safe = |least: i128, most: i128, modulus: i128| {
            let first = least.rem_euclid(modulus);
            first >= other_size && first.saturating_add(most.saturating_sub(least)) <= modulus - size
        };

        // The terms that step by a multiple of a modulus drop out, and the others stay within their bounds.
        let step = |&(term, times): &(&Term<'_>, i128)| {
            let varying = term.known.least ^ term.known.most;
            (times.trailing_zeros() + varying.trailing_zeros()).min(self.bits)
        };
        let by_bounds = terms.iter().map(step).chain([self.bits]).any(|power| {
            let (least, most) = terms.iter().fold((start, start), |(least, most), entry @ &(term, times)| {
                let (low, high) = if step(entry) >= power {
                    (term.known.least.into(), term.known.least.into())
                } else {
                    term.bounds()
                };
                let (a, b) = (times.saturating_mul(low), times.saturating_mul(high));
                (least.saturating_add(a.min(b)), most.saturating_add(a.max(b)))
            });
            is_safe(least, most, 1 << power)
        });
        // Rows of an array, which no index in bounds can wrap round.
        let pitch = terms.iter().fold(0, |pitch, (_, times)| gcd(pitch, times.abs()));
        let by_pitch = pitch > 0 && is_safe(start, start, pitch);
        let by_one_step = pitch >= size.max(other_size) + start.abs()
            && matches!(terms[..], [(a, up), (b, down)] if up == -down && a.bits == b.bits && values.differ(a.value, b.value, a.bits, 0));
        by_bounds || by_pitch || by_one_step
    }
}

impl Term<'_> {
    fn bounds(&self) -> (i128, i128) {
        let half = 1 << (self.bits - 1);
        match self.widening {
            Widening::Sign => (-half, half - 1),
            _ => (self.known.least.into(), self.known.most.into()),
        }
    }
}

impl<'a> Values<'a> {
    /// Whether two integers are never equal.
    fn differ(&self, a: &'a str, b: &'a str, bits: u32, depth: u32) -> bool {
        let (first, second) = (self.operation(a, depth), self.operation(b, depth));
        // Each of these gives a different result for each value of one operand.
        let reversible = |operation: &Option<Operation<'a>>| {
            operation.as_ref().filter(|it| it.name == "xor" || it.name == "add" || it.has("disjoint"))?.pair()
        };
        let changes = |operands: Option<(&'a str, &'a str)>, value| {
            operands.is_some_and(|(x, y)| {
                [(x, y), (y, x)].iter().any(|&(x, by)| x == value && self.known(by, bits, 0).least != 0)
            })
        };
        let are_alike = first.as_ref().map(|it| it.name) == second.as_ref().map(|it| it.name);
        let share_one = |((p, q), (r, s))| {
            let ways = [(p, r, q, s), (p, s, q, r), (q, r, p, s), (q, s, p, r)];
            ways.into_iter().any(|(same, other, x, y)| same == other && self.differ(x, y, bits, depth + 1))
        };
        self.known(a, bits, 0).differs_from(self.known(b, bits, 0))
            || changes(reversible(&first), b)
            || changes(reversible(&second), a)
            || (are_alike && reversible(&first).zip(reversible(&second)).is_some_and(share_one))
    }
}

fn widened(value: &str, bits: u32, widening: Widening) -> Option<i64> {
    let number = (constant(value)? as i64) << (64 - bits);
    Some(if widening == Widening::Zero { (number as u64 >> (64 - bits)) as i64 } else { number >> (64 - bits) })
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
