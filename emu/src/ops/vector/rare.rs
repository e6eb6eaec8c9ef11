//! Expressions that are rare, or that no vector unit can do. All of them share one loop, which calls them lane by lane.

use super::lane::{Kernel, Lane, Operation, Outcome, Shareable, Signature, Slots};
use crate::machine::{ROW_LANES, Wave};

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
        let all_rows =
            move |wave: &mut Wave, slots: &Slots| slots.each_row(wave, |wave, part| self.apply(wave, slots, part));
        Operation { kernel: Kernel::portable(all_rows), signature, formula: None }
    }

    /// Reads all inputs of a row before it writes, so an output may be an input too.
    #[inline(never)]
    pub fn apply(&self, wave: &mut Wave, slots: &Slots, part: usize) {
        let mut inputs = [[[0; 2]; 4]; ROW_LANES];
        for (index, (first, kind)) in slots.inputs.into_iter().zip(self.signature.inputs).enumerate() {
            for dword in 0..kind.dwords() {
                let row = &wave[first + dword][part * ROW_LANES..];
                inputs.iter_mut().zip(row).for_each(|(inputs, &value)| inputs[index][dword as usize] = value);
            }
        }
        let outputs: [_; ROW_LANES] = std::array::from_fn(|lane| (self.evaluate)(&inputs[lane]));
        for (index, (first, kind)) in slots.outputs.into_iter().zip(self.signature.outputs).enumerate() {
            for dword in 0..kind.dwords() {
                let row = &mut wave[first + dword][part * ROW_LANES..];
                row.iter_mut().zip(&outputs).for_each(|(value, outputs)| *value = outputs[index][dword as usize]);
            }
        }
    }
}
