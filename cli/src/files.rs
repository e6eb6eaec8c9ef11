//! Reads inputs and writes outputs, with errors that name the file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use wavetank_report::Diagnostic;

use crate::outcome::Refusal;

/// Above the largest ROCm library, and an end to a stream that has none.
const MAX_INPUT_BYTES: u64 = 4 << 30;

/// Reads a whole file, or standard input for `-`.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Refusal> {
    let read = || if path == "-" { read_limited(io::stdin(), 0) } else { read_file(path) };
    read().map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", path.display())).into())
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    read_limited(&file, file.metadata()?.len())
}

fn read_limited(source: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= MAX_INPUT_BYTES {
        bytes.try_reserve_exact(expected as usize)?;
        if source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_INPUT_BYTES {
            return Ok(bytes);
        }
    }
    Err(io::Error::other(format!("it is larger than {} GiB", MAX_INPUT_BYTES >> 30)))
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
    // A symbolic link stays one.
    let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = real.parent().unwrap_or(&real);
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
