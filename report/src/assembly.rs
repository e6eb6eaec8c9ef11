//! Puts what the assembler returns into words.

use wavetank_isa::asm::{AsmError, Location};

use crate::{Diagnostic, Excerpt, Severity};

/// A macro that calls itself would otherwise fill the screen.
const MAX_CALLS_SHOWN: usize = 8;

impl Diagnostic {
    pub fn of_assembly(severity: Severity, error: &AsmError) -> Self {
        let diagnostic = Self::new(severity, error).through(error.locations.iter().map(excerpt));
        error.fix.iter().fold(diagnostic, |diagnostic, fix| diagnostic.help(format!("try `{fix}`")))
    }

    /// Adds a place, then the calls that led to it.
    pub(crate) fn through(self, chain: impl ExactSizeIterator<Item = Excerpt>) -> Self {
        let hidden = MAX_CALLS_SHOWN..chain.len().saturating_sub(1);
        let shown = chain.enumerate().filter(|(index, _)| !hidden.contains(index));
        let diagnostic = shown.map(|(_, excerpt)| excerpt).fold(self, Self::at);
        match hidden.len() {
            0 => diagnostic,
            count => diagnostic.note(format!("{count} more calls lie between the last two")),
        }
    }
}

pub(crate) fn excerpt(location: &Location) -> Excerpt {
    let excerpt = Excerpt::on_line(&location.file, location.line, &location.text, location.span.clone());
    match location.expands.as_deref() {
        None => excerpt,
        Some(".include") => excerpt.label("included from here"),
        Some(name) => excerpt.label(format!("in this use of `{name}`")),
    }
}
