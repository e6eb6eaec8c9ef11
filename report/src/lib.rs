//! Renders wavetank's findings for people and for programs.

mod diagnostic;

pub use diagnostic::{Diagnostic, Excerpt, Severity, printable};
