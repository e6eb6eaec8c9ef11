//! What the assembler needs to pass over a form without reading it.

use super::Form;
use crate::table::Flag;
use crate::{Encoding, Extension, Modifier};

/// The end of a mnemonic that forces an encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Suffix {
    E32,
    E64,
    Dpp,
    E64Dpp,
    Sdwa,
}

impl Suffix {
    pub fn split(mnemonic: &str) -> (&str, Option<Self>) {
        let (length, suffix) = match mnemonic.as_bytes() {
            [.., b'_', b'e', b'3', b'2'] => (4, Self::E32),
            [.., b'_', b'e', b'6', b'4'] => (4, Self::E64),
            [.., b'_', b'e', b'6', b'4', b'_', b'd', b'p', b'p'] => (8, Self::E64Dpp),
            [.., b'_', b'd', b'p', b'p'] => (4, Self::Dpp),
            [.., b'_', b's', b'd', b'w', b'a'] => (5, Self::Sdwa),
            _ => return (mnemonic, None),
        };
        (&mnemonic[..mnemonic.len() - length], Some(suffix))
    }

    fn of(form: &Form) -> Self {
        let is_long =
            matches!(form.encoding, Encoding::Vop3 | Encoding::Vop3p | Encoding::Vinterp) && !form.has(Flag::LikeE32);
        match (form.extension, is_long) {
            (None, false) => Self::E32,
            (None, true) => Self::E64,
            (Some(Extension::Sdwa), _) => Self::Sdwa,
            (Some(_), false) => Self::Dpp,
            (Some(_), true) => Self::E64Dpp,
        }
    }
}

/// A set of modifiers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Modifiers([u64; 2]);

impl Modifiers {
    pub fn insert(&mut self, modifier: Modifier) {
        self.0[modifier as usize / 64] |= 1 << (modifier as usize % 64);
    }

    pub fn contains(self, modifier: Modifier) -> bool {
        self.0[modifier as usize / 64] >> (modifier as usize % 64) & 1 != 0
    }
}

/// One of a mnemonic's forms.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Choice {
    pub form: &'static Form,
    pub suffix: Suffix,
    pub required_args: u8,
    most_args: u8,
    modifiers: Modifiers,
    required_modifier: Option<Modifier>,
}

impl Choice {
    pub fn of(form: &'static Form) -> Self {
        let mut modifiers = Modifiers::default();
        form.modifiers.iter().for_each(|slot| modifiers.insert(slot.keyword.modifier));
        Self {
            form,
            suffix: Suffix::of(form),
            required_args: form.required_args() as u8,
            most_args: form.args.len() as u8,
            modifiers,
            required_modifier: form.required_modifier.map(|place| form.modifiers[usize::from(place)].keyword.modifier),
        }
    }

    /// False only if the form cannot take so many operands and these modifiers.
    pub fn may_take(&self, args: usize, given: Modifiers) -> bool {
        (self.required_args.into()..=self.most_args.into()).contains(&args)
            && (given.0[0] & !self.modifiers.0[0]) | (given.0[1] & !self.modifiers.0[1]) == 0
            && self.required_modifier.is_none_or(|modifier| given.contains(modifier))
    }
}
