//! Expressions that are rare, or that no vector unit can do. All of them share one loop, which calls them lane by lane.

use super::lane::{Kernel, Kind, Lane, Operation, Outcome, Shareable, Signature, Slots};
use crate::machine::{ROW_LANES, Row, Wave};

pub(crate) fn unary<A: Lane, R: Outcome>(f: impl Fn(A) -> R + Shareable) -> Operation {
    quaternary(move |a, (), (), ()| f(a))
}

pub(crate) fn binary<A: Lane, B: Lane, R: Outcome>(f: impl Fn(A, B) -> R + Shareable) -> Operation {
    quaternary(move |a, b, (), ()| f(a, b))
}

pub(crate) fn ternary<A: Lane, B: Lane, C: Lane, R: Outcome>(f: impl Fn(A, B, C) -> R + Shareable) -> Operation {
    quaternary(move |a, b, c, ()| f(a, b, c))
}

pub(crate) fn quaternary<A: Lane, B: Lane, C: Lane, D: Lane, R: Outcome>(
    f: impl Fn(A, B, C, D) -> R + Shareable,
) -> Operation {
    Expression::new(f).into_operation()
}

/// The low and the high dword of a value.
type Bits = [u32; 2];
type Evaluate = dyn Fn(&[Bits; 4]) -> [Bits; 2] + Send + Sync;

/// An expression with its types erased.
pub(super) struct Expression {
    evaluate: Box<Evaluate>,
    signature: Signature,
}

impl Expression {
    pub fn new<A: Lane, B: Lane, C: Lane, D: Lane, R: Outcome>(f: impl Fn(A, B, C, D) -> R + Shareable) -> Self {
        fn typed<T: Lane>([low, high]: Bits) -> T {
            T::from_dwords(low, high)
        }
        let evaluate = move |&[a, b, c, d]: &[Bits; 4]| {
            let (value, carry) = f(typed(a), typed(b), typed(c), typed(d)).split();
            [value.to_dwords(), carry.to_dwords()]
        };
        Self { evaluate: Box::new(evaluate), signature: Signature::of::<A, B, C, D, R>() }
    }

    fn into_operation(self) -> Operation {
        let signature = self.signature;
        let row = move |wave: &mut Wave, slots: &Slots| {
            slots.fill_splat(wave);
            self.apply(wave, slots);
        };
        Operation { kernel: Kernel::portable(row), signature, formula: None }
    }

    /// Reads all inputs of a row before it writes, so an output may be an input too.
    #[inline(never)]
    pub fn apply(&self, wave: &mut Wave, slots: &Slots) {
        let Signature { inputs: kinds, outputs, .. } = self.signature;
        let (mask, mut inputs) = (slots.mask.read(wave), [[[0; 2]; 4]; ROW_LANES]);
        let rows = slots.places.among(&mut wave.rows);
        for (index, kind) in kinds.into_iter().enumerate() {
            if kind == Kind::Mask {
                inputs.iter_mut().zip(0..).for_each(|(inputs, lane)| inputs[index][0] = mask >> lane & 1);
            }
            for dword in 0..kind.dwords() as usize {
                let row = &rows.get(2 * index + dword).0;
                inputs.iter_mut().zip(row).for_each(|(inputs, &value)| inputs[index][dword] = value);
            }
        }
        let results: [_; ROW_LANES] = std::array::from_fn(|lane| (self.evaluate)(&inputs[lane]));
        let dwords = [0, 1].map(|dword| Row(std::array::from_fn(|lane| results[lane][0][dword])));
        let bits = |output: usize| results.iter().rev().fold(0, |bits, result| bits << 1 | result[output][0]);
        let mask = outputs.iter().position(|&kind| kind == Kind::Mask).map(bits);
        slots.write(wave, &dwords[..outputs[0].dwords() as usize], mask);
    }
}
