//! Expressions that are rare, or that no vector unit can do. All of them share one loop, which calls them lane by lane.

use super::lane::{Kernel, Kind, Lane, Operation, Outcome, Shareable, Signature, Slots};
use crate::machine::{ROW_LANES, Row, Wave, lanes_of};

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

/// From the bits of four inputs to those of a result, and the lane's bit of a mask. All fit the host's registers.
type Evaluate = dyn Fn(u64, u64, u64, u64) -> (u64, bool) + Send + Sync;

/// An expression with its types erased.
pub(super) struct Expression {
    evaluate: Box<Evaluate>,
    signature: Signature,
}

impl Expression {
    pub fn new<A: Lane, B: Lane, C: Lane, D: Lane, R: Outcome>(f: impl Fn(A, B, C, D) -> R + Shareable) -> Self {
        fn typed<T: Lane>(bits: u64) -> T {
            T::from_dwords(bits as u32, (bits >> 32) as u32)
        }
        let evaluate = move |a, b, c, d| {
            let (value, carry) = f(typed(a), typed(b), typed(c), typed(d)).split();
            let [low, high] = value.to_dwords();
            let bit = if const { matches!(R::Value::KIND, Kind::Mask) } { low } else { carry.to_dwords()[0] };
            (u64::from(low) | u64::from(high) << 32, bit != 0)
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
        let (mask, enabled, mut inputs) = (slots.mask.read(wave), wave[slots.enabled], [[0; ROW_LANES]; 4]);
        let rows = slots.places.among(&mut wave.rows);
        for ((index, kind), inputs) in kinds.into_iter().enumerate().zip(&mut inputs) {
            if kind == Kind::Mask {
                inputs.iter_mut().zip(0..).for_each(|(input, lane)| *input = (mask >> lane & 1).into());
            }
            for dword in 0..kind.dwords() as usize {
                let row = &rows.get(2 * index + dword).0;
                inputs.iter_mut().zip(row).for_each(|(input, &value)| *input |= u64::from(value) << (32 * dword));
            }
        }
        let ([a, b, c, d], mut dwords, mut own_mask) = (&inputs, [Row([0; ROW_LANES]); 2], 0);
        for lane in lanes_of(enabled.into()) {
            let (value, bit) = (self.evaluate)(a[lane], b[lane], c[lane], d[lane]);
            (dwords[0].0[lane], dwords[1].0[lane]) = (value as u32, (value >> 32) as u32);
            own_mask |= u32::from(bit) << lane;
        }
        slots.write(wave, &dwords[..outputs[0].dwords() as usize], outputs.contains(&Kind::Mask).then_some(own_mask));
    }
}
