//! Puts what the assembler returns into words.

use wavetank_isa::asm::{AsmError, Location};

use crate::{Diagnostic, Excerpt, Severity};

/// A macro that calls itself would otherwise fill the screen.
const MAX_CALLS_SHOWN: usize = 8;

impl Diagnostic {
    pub fn of_assembly(severity: Severity, error: &AsmError) -> Self {
        let hidden = MAX_CALLS_SHOWN..error.locations.len().saturating_sub(1);
        let shown = error.locations.iter().enumerate().filter(|(index, _)| !hidden.contains(index));
        let mut diagnostic = shown.map(|(_, location)| excerpt(location)).fold(Self::new(severity, error), Self::at);
        if !hidden.is_empty() {
            diagnostic = diagnostic.note(format!("{} more calls lie between the last two", hidden.len()));
        }
        error.fix.iter().fold(diagnostic, |diagnostic, fix| diagnostic.help(format!("try `{fix}`")))
    }
}

fn excerpt(location: &Location) -> Excerpt {
    let excerpt = Excerpt::on_line(&location.file, location.line, &location.text, location.span.clone());
    match location.expands.as_deref() {
        None => excerpt,
        Some(".include") => excerpt.label("included from here"),
        Some(name) => excerpt.label(format!("in this use of `{name}`")),
    }
}
