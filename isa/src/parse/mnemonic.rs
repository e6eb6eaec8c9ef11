//! A mnemonic, the suffix that forces an encoding, and the forms that they leave.

use arrayvec::ArrayString;

use super::{Cursor, ParseError, Result, Span};
use crate::form::{Choice, Form, Suffix};
use crate::table::Table;
use crate::{Family, Target, WaveSize};

/// Longer than any mnemonic, register or modifier.
const LONGEST_NAME: usize = 64;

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
    suffix: Option<Suffix>,
    /// From the first that has the suffix.
    choices: &'static [Choice],
}

impl Mnemonic {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let (written, span) = cursor.expect_name("an instruction")?;
        let find = |name| Self::find(cursor.target, name, span);
        if let Some(found) = find(written) {
            return Ok(found);
        }
        let lower = lower_case(written);
        let found = find(&lower).ok_or_else(|| unknown(cursor.target, &lower, span))?;
        Ok(Self { is_upper_case: written.starts_with(char::is_uppercase), ..found })
    }

    fn find(target: Target, written: &str, span: Span) -> Option<Self> {
        let (name, suffix) = Suffix::split(written);
        let choices = Table::of(target).choices(name);
        let first = choices.iter().position(|choice| suffix.is_none_or(|suffix| choice.suffix == suffix))?;
        Some(Self { span, is_upper_case: false, suffix, choices: &choices[first..] })
    }

    pub fn choices(&self) -> impl Iterator<Item = &'static Choice> + Clone {
        self.choices.iter().filter(|choice| self.suffix.is_none_or(|suffix| choice.suffix == suffix))
    }

    pub fn forms(&self) -> impl Iterator<Item = &'static Form> + Clone {
        self.choices().map(|choice| choice.form)
    }

    pub fn first(&self) -> &'static Form {
        self.choices[0].form
    }
}

#[cold]
fn unknown(target: Target, written: &str, span: Span) -> Box<ParseError> {
    let name = Suffix::split(written).0;
    let suffix = &written[name.len()..];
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
        return span.error("unknown instruction").suggest(name, Table::of(target).mnemonics());
    };
    let error = span.error(format!("{target} has no `{name}`"));
    match Table::of(target).forms().find(|form| form.operation == elsewhere.operation && !form.is_half()) {
        Some(same) if !elsewhere.is_half() => error.fix(same.mnemonic),
        _ => error,
    }
}
