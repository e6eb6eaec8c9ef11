//! A mnemonic, the suffix that forces an encoding, and the forms that they leave.

use arrayvec::{ArrayString, ArrayVec};

use super::{Cursor, ParseError, Result, Span};
use crate::form::Form;
use crate::table::{Flag, Table};
use crate::{Encoding, Extension, Family, Generation, Target, WaveSize};

/// Longer than any mnemonic, register or modifier.
const LONGEST_NAME: usize = 64;
const MOST_FORMS: usize = 24;
const SUFFIXES: [&str; 5] = ["_e64_dpp", "_e64", "_e32", "_dpp", "_sdwa"];

pub(super) type Name = ArrayString<LONGEST_NAME>;

/// Empty if the name is too long to be known.
pub(super) fn lower_case(name: &str) -> Name {
    let mut lower = Name::from(name).unwrap_or_default();
    lower.make_ascii_lowercase();
    lower
}

pub(super) struct Mnemonic {
    pub span: Span,
    /// Registers and modifiers may then be in capitals too. Otherwise `V0` is a symbol, as in LLVM.
    pub is_upper_case: bool,
    /// Never empty.
    forms: ArrayVec<&'static Form, MOST_FORMS>,
}

/// The suffix that picks a form.
fn suffix_of(form: &Form) -> &'static str {
    let is_long =
        matches!(form.encoding, Encoding::Vop3 | Encoding::Vop3p | Encoding::Vinterp) && !form.has(Flag::LikeE32);
    match (form.extension, is_long) {
        (None, false) => "_e32",
        (None, true) => "_e64",
        (Some(Extension::Sdwa), _) => "_sdwa",
        (Some(_), false) => "_dpp",
        (Some(_), true) => "_e64_dpp",
    }
}

impl Mnemonic {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let (written, span) = cursor.expect_name("an instruction")?;
        let lower = lower_case(written);
        let suffixed = SUFFIXES.into_iter().find_map(|suffix| Some((lower.strip_suffix(suffix)?, suffix)));
        let (name, suffix) = suffixed.unwrap_or((&lower, ""));
        // gfx6 and gfx7 take the later names of `v_add_i32` and its like, but only for the long encoding.
        let is_long_only = cursor.target.generation() <= Generation::Gfx7 && name.ends_with("_co_u32");
        let fits = |form: &&Form| {
            (suffix.is_empty() || suffix_of(form) == suffix) && !(is_long_only && form.encoding != Encoding::Vop3)
        };
        let forms: ArrayVec<_, _> = Table::of(cursor.target).named(name).filter(fits).collect();
        if forms.is_empty() {
            return Err(unknown(cursor.target, name, suffix, span));
        }
        Ok(Self { span, is_upper_case: written.starts_with(char::is_uppercase), forms })
    }

    pub fn forms(&self) -> impl Iterator<Item = &'static Form> + Clone {
        self.forms.iter().copied()
    }

    pub fn first(&self) -> &'static Form {
        self.forms[0]
    }
}

#[cold]
fn unknown(target: Target, name: &str, suffix: &str, span: Span) -> Box<ParseError> {
    let first_form = |target| Table::of(target).named(name).next();
    if first_form(target).is_some() {
        return span.error(format!("`{name}` has no `{suffix}` form on {target}")).fix(name);
    }
    let other_wave = if target.wave_size() == WaveSize::Wave32 { WaveSize::Wave64 } else { WaveSize::Wave32 };
    if target.with_wave_size(other_wave).ok().and_then(first_form).is_some() {
        return span.error(format!("`{name}` needs wave{}", other_wave.lanes()));
    }
    if first_form(target.with_true16(true)).is_some() {
        return span.error(format!("`{name}` needs true16: add `+real-true16` to the features"));
    }
    let Some(elsewhere) = Family::ALL.into_iter().rev().find_map(|family| first_form(family.target())) else {
        return span.error("unknown instruction").suggest(name, Table::of(target).mnemonics().keys().copied());
    };
    let error = span.error(format!("{target} has no `{name}`"));
    match Table::of(target).forms().find(|form| form.operation == elsewhere.operation && !form.is_half()) {
        Some(same) if !elsewhere.is_half() => error.fix(same.mnemonic),
        _ => error,
    }
}
