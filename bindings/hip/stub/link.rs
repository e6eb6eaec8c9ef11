//! The connection to `wavetank exec`, and the orders that come over it.
//!
//! Every address in an order is one that the program passed to a HIP function, with the length that HIP gives it.

use std::collections::HashSet;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::{env, process, slice};

use crate::Arguments;
use crate::protocol::*;

const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const EFAULT: i32 = 14;

unsafe extern "C" {
    static stdout: *mut c_void;
    static stderr: *mut c_void;
    fn fwrite(bytes: *const u8, size: usize, count: usize, stream: *mut c_void) -> usize;
    fn fflush(stream: *mut c_void) -> c_int;
    fn mmap(address: u64, size: u64, protection: c_int, flags: c_int, file: c_int, offset: i64) -> u64;
    fn munmap(address: u64, size: u64) -> c_int;
}

pub enum Ending {
    Status(u64),
    Value(u64),
    CallBack([u64; 3]),
}

pub struct Link {
    stream: BufReader<UnixStream>,
    process: u32,
    strings: HashSet<&'static CStr>,
}

impl Link {
    pub fn open() -> Self {
        let connect = || {
            let folder =
                env::var_os(FOLDER_VARIABLE).ok_or(io::Error::other("start the program with `wavetank exec`"))?;
            // The folder's own path may be too long for a socket's address.
            let folder = File::open(folder)?;
            UnixStream::connect(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))
        };
        let stream = connect().unwrap_or_else(|error| fail(&format!("cannot reach wavetank: {error}")));
        Self { stream: BufReader::new(stream), process: process::id(), strings: HashSet::new() }
    }

    /// Whether it belongs to the process that this one was forked from.
    pub fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    pub fn call(&mut self, name: &str, arguments: Arguments) -> Ending {
        self.converse(name, arguments).unwrap_or_else(|error| match error.raw_os_error() {
            Some(EFAULT) => fail(&format!("{name} was given a host pointer that is not valid for its size")),
            _ => fail(&format!("{name} lost its connection to wavetank: {error}")),
        })
    }

    fn converse(&mut self, name: &str, arguments: Arguments) -> io::Result<Ending> {
        let words = arguments.map(u64::to_ne_bytes);
        self.send(&[&name.len().to_ne_bytes(), words.as_flattened(), name.as_bytes()].concat())?;
        loop {
            let mut order = [[0; 8]; 4];
            self.stream.read_exact(order.as_flattened_mut())?;
            match order.map(u64::from_ne_bytes) {
                [STATUS, status, ..] => return Ok(Ending::Status(status)),
                [VALUE, value, ..] => return Ok(Ending::Value(value)),
                [CALL_BACK, rest @ ..] => return Ok(Ending::CallBack(rest)),
                order => self.obey(order)?,
            }
        }
    }

    fn obey(&mut self, [order, first, second, third]: [u64; 4]) -> io::Result<()> {
        // SAFETY: the program passed a C string.
        let string = || unsafe { CStr::from_ptr(first as *const c_char) }.to_bytes();
        match order {
            // SAFETY: the program passed these bytes to be read.
            READ => self.send(unsafe { slice::from_raw_parts(first as *const u8, second as usize) }),
            // SAFETY: the program passed these bytes to be written.
            WRITE => self.stream.read_exact(unsafe { slice::from_raw_parts_mut(first as *mut u8, second as usize) }),
            READ_STRING => self.send_counted(string()),
            READ_FILE => match fs::read(OsStr::from_bytes(string())) {
                Ok(bytes) => self.send_counted(&bytes),
                Err(_) => self.send(&FAILED.to_ne_bytes()),
            },
            KEEP_STRING => {
                let text = CString::new(self.receive(first)?)?;
                let kept = self.strings.get(&*text).copied().unwrap_or_else(|| Box::leak(text.into_boxed_c_str()));
                self.strings.insert(kept);
                self.send(&kept.as_ptr().expose_provenance().to_ne_bytes())
            }
            PRINT => {
                let text = self.receive(second)?;
                // SAFETY: both are the C library's own streams. In them, the text keeps its place among the host's.
                unsafe {
                    let stream = if first == 1 { stdout } else { stderr };
                    fwrite(text.as_ptr(), 1, text.len(), stream);
                    fflush(stream);
                }
                Ok(())
            }
            MAP => {
                let file = File::options().read(true).write(true).open(OsStr::from_bytes(&self.receive(third)?));
                // SAFETY: the address is only a hint, so nothing is replaced.
                let map = |file: File| unsafe { mmap(first, second, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0) };
                self.send(&file.map_or(FAILED, map).to_ne_bytes())
            }
            UNMAP => {
                // SAFETY: `MAP` made it, and the program has freed it.
                unsafe { munmap(first, second) };
                Ok(())
            }
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)
    }

    fn send_counted(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.send(&bytes.len().to_ne_bytes()).and_then(|()| self.send(bytes))
    }

    fn receive(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.stream.read_exact(&mut bytes).map(|()| bytes)
    }
}

fn fail(message: &str) -> ! {
    let _ = writeln!(io::stderr(), "error: {message}");
    process::abort()
}
