//! The text of each register and small integer that a field can name, so that printing one is a copy.

use std::sync::OnceLock;

use crate::constant::{self, Reading};
use crate::source::{self, FIRST_VECTOR};
use crate::text::push_padded;
use crate::{Half, Reg, RegFile, Target};

/// Each name is padded to this size, and its last byte is its length.
const SIZE: usize = 16;

/// After the 512 source codes come the AGPRs, the low halves and the high halves.
pub(crate) const FIRST_AGPR: u16 = 2 * FIRST_VECTOR;
pub(crate) const FIRST_LOW_HALF: u16 = 3 * FIRST_VECTOR;
pub(crate) const FIRST_HIGH_HALF: u16 = 4 * FIRST_VECTOR;

/// By the operand's width.
pub(crate) struct Names([OnceLock<String>; 33]);

impl Names {
    pub(super) fn new() -> Self {
        Self([const { OnceLock::new() }; _])
    }

    /// Says whether there was a name. Literals, floats and long names have none here.
    #[inline(always)]
    pub fn push(&self, out: &mut String, target: Target, code: u16, dwords: u32) -> bool {
        let Some(names) = self.0.get(dwords as usize) else { return false };
        let name = &names.get_or_init(|| all(target, dwords))[SIZE * usize::from(code)..][..SIZE];
        let length = name.as_bytes()[SIZE - 1];
        push_padded::<SIZE>(out, name, length.into());
        length != 0
    }
}

fn all(target: Target, dwords: u32) -> String {
    let mut names = String::new();
    for code in 0..FIRST_HIGH_HALF + FIRST_VECTOR {
        let start = names.len();
        match register(target, code, dwords) {
            Some(reg) => reg.print(&mut names),
            None if dwords != 0 && constant::is_inline(target, code) && constant::is_integer(code as u8) => {
                Reading::B32.print_inline(&mut names, code as u8);
            }
            None => {}
        }
        let length = Some(names.len() - start).filter(|&length| length < SIZE).unwrap_or(0);
        names.truncate(start + length);
        names.push_str(&"               "[length..]);
        names.push(char::from(length as u8));
    }
    names
}

fn register(target: Target, code: u16, dwords: u32) -> Option<Reg> {
    let vector = |file| Reg::new(file, (code % FIRST_VECTOR).into(), dwords).ok();
    match code {
        ..FIRST_VECTOR => source::scalar_reg(target, code, dwords),
        FIRST_VECTOR..FIRST_AGPR => vector(RegFile::Vgpr),
        FIRST_AGPR..FIRST_LOW_HALF => vector(RegFile::Agpr),
        FIRST_LOW_HALF..FIRST_HIGH_HALF => vector(RegFile::Vgpr)?.with_half(Half::Low).ok(),
        FIRST_HIGH_HALF.. => vector(RegFile::Vgpr)?.with_half(Half::High).ok(),
    }
}
