//! A launch as people write it, on the command line or in a case file.

use std::path::Path;
use std::str::FromStr;

use wavetank_emu::launch::{Address, Buffer, Launch, Program, Slot, Value};
use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Diagnostics};

use crate::data::{self, Layout, Spec, parse_count};

/// Reads a code object, assembly text, an offload bundle or a host binary.
pub fn read_program(path: &Path, target: Option<Target>) -> Result<Program, Diagnostics> {
    Program::read(path, &data::read_file(path)?, target).map_err(|error| Diagnostics::of_program(path, &error))
}

/// Where a value is set.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// `OFFSET` or `ARGNAME`
    Argument(Slot),
    /// `@NAME[+BYTES]`
    Buffer(Address),
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        Ok(match text.strip_prefix('@') {
            Some(address) => Self::Buffer(data::parse_address(address)?),
            None if is_name(text) => Self::Argument(Slot::Name(text.to_owned())),
            None => Self::Argument(Slot::Offset(parse_count(text)?)),
        })
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || "_.$".contains(first))
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Setup {
    pub kernel: Option<String>,
    pub groups: [u32; 3],
    pub block: [u32; 3],
    pub cluster: Option<[u32; 3]>,
    pub dynamic_lds: u32,
    pub stack: Option<u32>,
    pub buffers: Vec<(String, Spec)>,
    pub arguments: Vec<Spec>,
    pub set: Vec<(Destination, Spec)>,
}

impl Setup {
    /// The files that `prepare` reads.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let specs = self.buffers.iter().map(|(_, spec)| spec).chain(self.set.iter().map(|(_, spec)| spec));
        specs.chain(&self.arguments).filter_map(|spec| match spec {
            Spec::File(path) => Some(path.as_path()),
            _ => None,
        })
    }

    /// Reads the files and makes the buffers.
    pub fn prepare<'a>(&self, program: &'a Program) -> Result<Prepared<'a>, Diagnostic> {
        let mut launch = Launch::new(program, self.kernel.as_deref())?;
        (launch.groups, launch.block, launch.cluster) = (self.groups, self.block, self.cluster);
        (launch.dynamic_lds, launch.stack) = (self.dynamic_lds, self.stack);
        let mut prepared = Prepared { launch, layouts: Vec::new() };
        for (name, spec) in &self.buffers {
            if !is_name(name) || name.contains(|c: char| c.is_whitespace() || "+:=".contains(c)) {
                let help = "start it with a letter, and leave out spaces, `+`, `:` and `=`";
                return Err(Diagnostic::error(format!("`{name}` cannot name a buffer")).help(help));
            }
            prepared.add_buffer(name.clone(), spec)?;
        }
        for (index, spec) in self.arguments.iter().enumerate() {
            let value = prepared.value(spec, format!("argument {index}"))?;
            prepared.launch.arguments.push(value);
        }
        for (destination, spec) in &self.set {
            match destination {
                Destination::Argument(slot) => {
                    let value = prepared.value(spec, format!("argument at {slot}"))?;
                    prepared.launch.placed.push((slot.clone(), value));
                }
                Destination::Buffer(address) => {
                    let value = prepared.value(spec, format!("pointer at {address}"))?;
                    prepared.launch.patches.push((address.clone(), value));
                }
            }
        }
        Ok(prepared)
    }
}

/// A launch that is ready to run, and what is known of its buffers.
pub struct Prepared<'a> {
    pub launch: Launch<'a>,
    /// One for each of the launch's buffers.
    layouts: Vec<Layout>,
}

impl Prepared<'_> {
    /// Finds a buffer by its name, or by the index or name of the argument that points into it.
    pub fn buffer(&self, key: &str) -> Result<(&[u8], &Layout), Diagnostic> {
        let index = self.launch.find_buffer(key.trim().trim_start_matches('@'))?;
        Ok((&self.launch.buffers[index].bytes, &self.layouts[index]))
    }

    /// `name` is for the buffer that a file or zeros become.
    fn value(&mut self, spec: &Spec, name: String) -> Result<Value, Diagnostic> {
        Ok(match spec {
            Spec::File(_) | Spec::Zeros(_) => {
                self.add_buffer(name.clone(), spec)?;
                Value::Address(Address { buffer: name, offset: 0 })
            }
            Spec::Bytes(bytes, _) => Value::Bytes(bytes.clone()),
            Spec::Address(address) => Value::Address(address.clone()),
            Spec::Lds(bytes) => Value::Lds(*bytes),
        })
    }

    fn add_buffer(&mut self, name: String, spec: &Spec) -> Result<(), Diagnostic> {
        let (buffer, layout) = match spec {
            Spec::File(path) => data::read_buffer(path).map(|(bytes, layout)| (Buffer::new(name, bytes), layout))?,
            Spec::Zeros(size) => (Buffer::zeroed(name, *size)?, Layout::default()),
            Spec::Bytes(bytes, element) => {
                (Buffer::new(name, bytes.clone()), Layout { element: *element, header: None })
            }
            Spec::Address(_) | Spec::Lds(_) => {
                let help = format!("to put an address in it, make it `zeros:8` and set `@{name}`");
                return Err(Diagnostic::error(format!("buffer `{name}` needs bytes, not an address")).help(help));
            }
        };
        self.launch.buffers.push(buffer);
        self.layouts.push(layout);
        Ok(())
    }
}

/// Completes a size that leaves out its last axes.
pub fn three_axes(axes: &[u32]) -> Result<[u32; 3], String> {
    match *axes {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err(format!("a size has one to three numbers, not {}", axes.len())),
    }
}
