//! Operations whose operands are wider than two dwords, which go one lane at a time.

use wavetank_isa::Role;

use crate::lower::Lowering;
use crate::machine::lanes_of;
use crate::ops::{Lowered, Op};

/// One lane's dwords of an operand, followed by zeros.
pub(crate) type Dwords = [u32; 32];

type Expression = dyn Fn(&[Dwords; 3], &mut Dwords) + Send + Sync;

/// `f` gets the three sources without their modifiers, and the destination's old value to change.
pub(crate) fn wide(cx: &Lowering<'_>, f: Box<Expression>) -> Lowered {
    let source = |role| cx.source(role).map(|source| (source, if cx.dwords(role) == 0 { 32 } else { cx.dwords(role) }));
    let sources = [source(Role::Src0)?, source(Role::Src1)?, source(Role::Src2)?];
    let (destination, dwords) = (cx.vector(Role::Dst)?, cx.dwords(Role::Dst));
    Ok(Op::wave(move |wave| {
        let (mut inputs, mut output) = ([[0; 32]; 3], [0; 32]);
        for lane in lanes_of(wave.exec()) {
            for (input, (source, dwords)) in inputs.iter_mut().zip(sources) {
                (0..dwords).zip(input).for_each(|(dword, value)| *value = source.read(wave, dword, lane));
            }
            (0..dwords).zip(&mut output).for_each(|(dword, value)| *value = wave[destination + dword][lane]);
            f(&inputs, &mut output);
            (0..dwords).zip(output).for_each(|(dword, value)| wave[destination + dword][lane] = value);
        }
    }))
}
