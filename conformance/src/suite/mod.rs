//! Runs suites: finds their tests, chooses among them, runs them side by side, and compares with a baseline.
//!
//! A suite gives the names of its tests to [`Selection::choose`], and makes [`Job`]s of those that come back.

mod baseline;
pub mod isa;
mod runner;
mod selection;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};
use wavetank_report::Diagnostic;

pub use self::baseline::Baseline;
pub use self::runner::{Job, Runner};
pub use self::selection::{Pattern, Selection, Shard};

/// Whether a file's name says that it is a case.
pub fn is_case(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// The files among `paths` and the `.toml` files under the folders, each once, in an order that every host shares.
/// Names that start with a dot are passed over.
pub fn find_cases(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Diagnostic> {
    let visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let (mut cases, mut seen) = (Vec::new(), HashSet::new());
    for root in paths {
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible) {
            let entry = entry.map_err(|error| {
                let reason = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                Diagnostic::error(format!("cannot read {}: {reason}", error.path().unwrap_or(root).display()))
            })?;
            let wanted = !entry.file_type().is_dir() && (entry.depth() == 0 || is_case(entry.path()));
            if wanted && seen.insert(fs::canonicalize(entry.path()).unwrap_or_else(|_| entry.path().to_owned())) {
                cases.push(entry.into_path());
            }
        }
    }
    Ok(cases)
}
