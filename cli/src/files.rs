//! Reads inputs and writes outputs, with errors that name the file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use wavetank_conformance::data;
use wavetank_report::Diagnostic;

use crate::outcome::Refusal;

/// Reads a whole file, or standard input for `-`.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Refusal> {
    let cannot_read = |error| Diagnostic::error(format!("cannot read standard input: {error}"));
    Ok(if path == "-" { data::read_stream(io::stdin()).map_err(cannot_read) } else { data::read_file(path) }?)
}

/// Replaces a file whole or not at all.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Refusal> {
    Draft::new(path, |file| file.write_all(bytes))?.commit()
}

/// Refuses an output that would replace one of the inputs.
pub(crate) fn keep_inputs(output: &Path, inputs: &[impl AsRef<Path>]) -> Result<(), Refusal> {
    let Some(real) = fs::canonicalize(output).ok().filter(|real| real.is_file()) else { return Ok(()) };
    if inputs.iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == real)) {
        let error = Diagnostic::error(format!("{} is an input, and inputs are never written to", output.display()));
        return Err(error.help("give the output another name").into());
    }
    Ok(())
}

/// Refuses, before the work is done, outputs that could not be written or would replace an input or each other.
pub(crate) fn check_outputs(outputs: &[&Path], inputs: &[PathBuf]) -> Result<(), Refusal> {
    let mut seen = Vec::new();
    for &output in outputs.iter().filter(|output| !is_stream(output)) {
        keep_inputs(output, inputs)?;
        let Some((_, real)) = Draft::new(output, |_| Ok(()))?.pending else { continue };
        if seen.contains(&real) {
            return Err(Diagnostic::error(format!("{} would be written twice", output.display())).into());
        }
        seen.push(real);
    }
    Ok(())
}

/// Whether it is a device or a pipe.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// New contents that lie beside their file until `commit`, so that several files can be replaced together.
pub(crate) struct Draft {
    path: PathBuf,
    /// With the file that it replaces. None for a device or a pipe, which is written at once.
    pending: Option<(NamedTempFile, PathBuf)>,
}

impl Draft {
    pub(crate) fn new(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Self, Refusal> {
        let pending = write_beside(path, fill).map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path: path.to_owned(), pending })
    }

    pub(crate) fn commit(self) -> Result<(), Refusal> {
        let Some((draft, real)) = self.pending else { return Ok(()) };
        draft.persist(real).map(drop).map_err(|failure| cannot_write(&self.path, &failure.error))
    }
}

fn write_beside(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fill(&mut File::create(path)?).map(|()| None);
    }
    if existing.as_ref().is_some_and(|existing| existing.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    // A symbolic link stays one.
    let whole = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = fs::canonicalize(whole.parent().unwrap_or(&whole))?;
    let real = folder.join(whole.file_name().unwrap_or_default());
    let mut draft = tempfile::Builder::new().prefix(".wavetank").make_in(folder, |path| File::create_new(path))?;
    fill(draft.as_file_mut())?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    Ok(Some((draft, real)))
}

fn cannot_write(path: &Path, error: &io::Error) -> Refusal {
    Diagnostic::error(format!("cannot write {}: {error}", path.display())).into()
}
