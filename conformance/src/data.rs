//! The bytes that go into a launch and come out of it, as people write them.

mod element;
pub mod npy;
mod spec;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use wavetank_report::Diagnostic;

pub use element::Element;
pub(crate) use element::Tolerance;
pub(crate) use spec::parse_address;
pub use spec::{Spec, parse_count};

const MAX_FILE_BYTES: u64 = 16 << 30;
/// Lower, since a stream's size is only known once it has been read, and it may have no end.
const MAX_STREAM_BYTES: u64 = 1 << 30;

/// What is known of a buffer beyond its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    pub element: Option<Element>,
    /// The header of the `.npy` file that it came from.
    pub header: Option<npy::Header>,
}

/// Reads a whole file, device or pipe.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let read = || {
        let file = File::open(path)?;
        match file.metadata()?.len() {
            0 => read_stream(file),
            size => read_limited(file, size, MAX_FILE_BYTES),
        }
    };
    read().map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", path.display())))
}

pub fn read_stream(stream: impl Read) -> io::Result<Vec<u8>> {
    read_limited(stream, 0, MAX_STREAM_BYTES)
}

fn read_limited(source: impl Read, expected: u64, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= limit {
        bytes.try_reserve_exact(expected as usize)?;
        if source.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    Err(io::Error::other(format!("it is larger than the limit of {} GiB", limit >> 30)))
}

/// Reads raw bytes, or the elements of an array if the name ends in `.npy`.
pub(crate) fn read_buffer(path: &Path) -> Result<(Vec<u8>, Layout), Diagnostic> {
    let mut bytes = read_file(path)?;
    if !npy::is_named_by(path) {
        return Ok((bytes, Layout::default()));
    }
    let (header, start) = npy::Header::read(&bytes)
        .map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", path.display())))?;
    bytes.drain(..start);
    Ok((bytes, Layout { element: header.element(), header: Some(header) }))
}
