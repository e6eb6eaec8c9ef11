//! Renders wavetank's findings for people and for programs.

mod assembly;
mod coverage;
mod diagnostic;
mod lint;
mod matrix;
mod record;
mod run;
mod sarif;
mod site;
mod suppress;

pub use coverage::{write_coverage, write_coverage_json};
pub use diagnostic::{Diagnostic, Diagnostics, Excerpt, Severity, printable};
pub use matrix::write_matrix;
pub use record::{Merged, Part, Record, Values, Verdict, write_json, write_junit, write_suite_json};
pub use sarif::write_sarif;
pub use suppress::Suppressions;
