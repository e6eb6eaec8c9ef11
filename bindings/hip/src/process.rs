//! The program's process, as the stub lends it: its calls, its memory and its C streams.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard};

use bytemuck::Pod;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use wavetank_emu::device::{Client, Stream};

use crate::error::{Answer, Code, require};
use crate::protocol::*;

/// Larger than any code object or string that a program passes.
const MAX_BYTES: u64 = 4 << 30;
/// So many reads are asked for at once. Their orders must fit the socket while the stub is answering.
const READS_IN_FLIGHT: usize = 64;
const MOMENT: Timespec = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };
/// The moments that one launch may spend waiting for the host: half a minute.
const PATIENCE: u32 = 30_000;

pub(crate) type Arguments = [u64; ARGUMENTS];

pub(crate) struct Process {
    input: BufReader<UnixStream>,
    output: Arc<Output>,
}

/// A kernel's threads use it too.
struct Output {
    stream: Mutex<BufWriter<UnixStream>>,
    /// Whether the current call has returned already, though its kernel still runs.
    has_returned: AtomicBool,
}

impl Output {
    fn stream(&self) -> MutexGuard<'_, BufWriter<UnixStream>> {
        self.stream.lock().expect("no thread panics")
    }

    fn order(&self, words: [u64; 4], bytes: &[u8], flush: bool) -> io::Result<()> {
        let mut out = self.stream();
        out.write_all(bytemuck::bytes_of(&words))?;
        out.write_all(bytes)?;
        if flush { out.flush() } else { Ok(()) }
    }
}

/// The process as one launch sees it. If it has gone, the end of the call finds that out.
struct Attendant {
    output: Arc<Output>,
    /// How many more moments the kernel may wait for the host.
    patience: AtomicU32,
}

impl Client for Attendant {
    fn print(&self, stream: Stream, text: &[u8]) {
        let number = if stream == Stream::Output { 1 } else { 2 };
        let _ = self.output.order([PRINT, number, text.len() as u64, 0], text, true);
    }

    /// The kernel may be waiting for the host to set a flag, so the call returns. The host has until its next one.
    fn wait(&self) -> bool {
        let Some(left) = self.patience.load(Relaxed).checked_sub(1) else { return false };
        if !self.output.has_returned.swap(true, Relaxed) {
            let _ = self.output.order([STATUS, 0, 0, 0], &[], true);
        }
        let stream = self.output.stream();
        let has_called = poll(&mut [PollFd::new(stream.get_ref(), PollFlags::IN)], Some(&MOMENT)) == Ok(1);
        self.patience.store(if has_called { 0 } else { left }, Relaxed);
        true
    }
}

impl Process {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        let output = Output { stream: Mutex::new(BufWriter::new(stream.try_clone()?)), has_returned: false.into() };
        Ok(Self { input: BufReader::new(stream), output: Arc::new(output) })
    }

    /// If the kernel may wait for the host, nothing must be asked of the process in the rest of the call.
    pub fn client(&self, may_wait: bool) -> Arc<dyn Client> {
        Arc::new(Attendant { output: self.output.clone(), patience: if may_wait { PATIENCE } else { 0 }.into() })
    }

    pub fn next_call(&mut self) -> Answer<(String, Arguments)> {
        let (length, arguments) = (self.receive()?, self.receive()?);
        Ok((String::from_utf8_lossy(&self.receive_bytes(length)?).into_owned(), arguments))
    }

    pub fn end_call(&mut self, order: [u64; 4]) -> Answer {
        if self.output.has_returned.swap(false, Relaxed) { Ok(()) } else { Ok(self.output.order(order, &[], true)?) }
    }

    fn receive<T: Pod>(&mut self) -> Answer<T> {
        let mut value = T::zeroed();
        self.input.read_exact(bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    fn receive_bytes(&mut self, length: u64) -> Answer<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.input).take(length).read_to_end(&mut bytes)?;
        Ok(if bytes.len() as u64 == length { Ok(bytes) } else { Err(io::Error::from(io::ErrorKind::UnexpectedEof)) }?)
    }

    fn ask(&mut self, order: [u64; 4], bytes: &[u8]) -> Answer<u64> {
        self.output.order(order, bytes, true)?;
        self.receive()
    }

    /// The bytes at each address, with its length.
    pub fn read_all(&mut self, ranges: &[(u64, u64)]) -> Answer<Vec<Vec<u8>>> {
        ranges.iter().try_for_each(|&(address, length)| check(address, length))?;
        let mut all = Vec::new();
        for batch in ranges.chunks(READS_IN_FLIGHT) {
            for (index, &(address, length)) in batch.iter().enumerate() {
                self.output.order([READ, address, length, 0], &[], index + 1 == batch.len())?;
            }
            for &(_, length) in batch {
                all.push(self.receive_bytes(length)?);
            }
        }
        Ok(all)
    }

    pub fn read(&mut self, address: u64, length: u64) -> Answer<Vec<u8>> {
        Ok(self.read_all(&[(address, length)])?.remove(0))
    }

    pub fn get<T: Pod>(&mut self, address: u64) -> Answer<T> {
        Ok(bytemuck::pod_read_unaligned(&self.read(address, size_of::<T>() as u64)?))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Answer {
        check(address, bytes.len() as u64)?;
        Ok(self.output.order([WRITE, address, bytes.len() as u64, 0], bytes, false)?)
    }

    pub fn put<T: Pod>(&mut self, address: u64, value: T) -> Answer {
        self.write(address, bytemuck::bytes_of(&value))
    }

    /// For a result that the caller may not want.
    pub fn offer<T: Pod>(&mut self, address: u64, value: T) -> Answer {
        if address == 0 { Ok(()) } else { self.put(address, value) }
    }

    pub fn string(&mut self, address: u64) -> Answer<String> {
        check(address, 1)?;
        let length = self.ask([READ_STRING, address, 0, 0], &[])?;
        Ok(String::from_utf8_lossy(&self.receive_bytes(length)?).into_owned())
    }

    /// The contents of the file whose path lies at an address, as the process sees it.
    pub fn file(&mut self, path: u64) -> Answer<Vec<u8>> {
        check(path, 1)?;
        match self.ask([READ_FILE, path, 0, 0], &[])? {
            FAILED => Err(Code::FileNotFound.into()),
            length => self.receive_bytes(length),
        }
    }

    /// The address of a copy that lasts as long as the process.
    pub fn keep_string(&mut self, text: &str) -> Answer<u64> {
        self.ask([KEEP_STRING, text.len() as u64, 0, 0], text.as_bytes())
    }

    /// Maps a file, at the address wanted if that is free.
    pub fn map(&mut self, path: &str, wanted: u64, size: u64) -> Answer<u64> {
        match self.ask([MAP, wanted, size, path.len() as u64], path.as_bytes())? {
            FAILED => Err(Code::OutOfMemory.because(format!("the program cannot map {path}"))),
            address => Ok(address),
        }
    }

    pub fn unmap(&mut self, address: u64, size: u64) -> Answer {
        Ok(self.output.order([UNMAP, address, size, 0], &[], false)?)
    }
}

/// Nothing lies in a process's first page, or in the upper half of the addresses.
fn check(address: u64, length: u64) -> Answer {
    require((4096..1 << 62).contains(&address) && length <= MAX_BYTES, Code::InvalidValue)
}
