//! Describes a launch, checks it, loads it and runs it.
//!
//! ```
//! use wavetank_emu::launch::{Address, Buffer, Launch, Program, Value};
//!
//! let text = include_bytes!("../../../examples/v1023.s");
//! let program = Program::read("v1023.s".as_ref(), text, None)?;
//! let mut launch = Launch::new(&program, None)?;
//! launch.block = [32, 1, 1];
//! launch.buffers.push(Buffer::zeroed("out", 128)?);
//! launch.arguments.push(Value::Address(Address { buffer: "out".into(), offset: 0 }));
//! assert!(launch.run()?.is_clean());
//! assert_eq!(launch.buffers[0].bytes[20..24], 25u32.to_le_bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod abi;
mod arguments;
mod error;
#[doc(hidden)]
pub mod harness;
mod load;
pub(crate) mod loaded;
pub(crate) mod placement;
mod program;
pub(crate) mod property;
pub(crate) mod resident;
mod shape;
mod source;
mod value;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use wavetank_isa::Generation;
use wavetank_isa::object::{CodeObject, Kernel};

use self::arguments::Arguments;
pub use self::error::LaunchError;
use self::placement::IMAGE_BASE;
pub use self::program::{Program, ProgramError};
pub use self::source::SourceLine;
pub use self::value::{Address, Buffer, Slot, Value};
use crate::check::Checkers;
use crate::finding::Stop;
use crate::lower::Kept;
use crate::machine::rounds::STEPS_PER_TURN;
use crate::machine::{self, Dispatch, Options, Summary};
use crate::observer::Observer;
use crate::trace::Tracer;
use crate::{Checks, Engine, Finding, Memory, Place, Simd};

/// Each thread costs about 66 MiB of address space, for its stack and its share of the allocator.
const MAX_THREADS: usize = 64;

/// How to run a launch. None of it changes the result of a kernel that ends and has no races.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// One for each core if not given, and never more than 64.
    pub threads: Option<NonZeroUsize>,
    /// The most instructions that one wave may run.
    pub max_steps: u64,
    /// Varies the order of waves. Without one they take turns in order.
    pub seed: Option<u64>,
    pub simd: Simd,
    /// A run that makes checks is interpreted.
    pub engine: Engine,
    /// A run that makes any uses one thread.
    pub checks: Checks,
}

impl Default for Settings {
    fn default() -> Self {
        let (simd, engine) = Default::default();
        Self { threads: None, max_steps: 1 << 28, seed: None, simd, engine, checks: Checks::NONE }
    }
}

impl Settings {
    fn options(self) -> Options {
        let Self { threads, max_steps, seed, simd, engine, .. } = self;
        // Asking takes longer than a small launch.
        static CORES: LazyLock<Option<NonZeroUsize>> = LazyLock::new(|| std::thread::available_parallelism().ok());
        let threads = threads.or_else(|| *CORES).map_or(1, NonZeroUsize::get);
        Options { threads: threads.min(MAX_THREADS), max_steps, seed, steps_per_turn: STEPS_PER_TURN, simd, engine }
    }
}

/// One dispatch of one kernel.
#[derive(Clone, Debug)]
pub struct Launch<'a> {
    program: &'a Program,
    object: &'a CodeObject,
    kernel: &'a Kernel,
    function: Option<&'a harness::Function>,
    code: Arc<Kept>,
    /// Workgroups in the grid.
    pub groups: [u32; 3],
    /// Work-items in each workgroup.
    pub block: [u32; 3],
    /// Workgroups in each cluster, if not as the kernel's metadata says.
    pub cluster: Option<[u32; 3]>,
    /// Bytes that follow the kernel's static LDS.
    pub dynamic_lds: u32,
    /// Bytes that follow each lane's fixed scratch. If not given, a kernel that uses a dynamic stack gets 16 KiB.
    pub stack: Option<u32>,
    /// A run changes them in place.
    pub buffers: Vec<Buffer>,
    /// The explicit arguments in order: all of them, unless some are `placed`.
    pub arguments: Vec<Value>,
    /// Values that are written over the arguments.
    pub placed: Vec<(Slot, Value)>,
    /// Values that are written into buffers, such as the addresses in a table of pointers.
    pub patches: Vec<(Address, Value)>,
    pub settings: Settings,
}

/// How a launch went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// What the checks found, in order, and then what stopped the run, if anything did. The buffers are as the kernel
    /// had left them at that moment.
    pub findings: Vec<Finding>,
    /// Whether the checks found more than the [`Checks::MAX_FINDINGS`] that they report.
    pub found_more: bool,
    /// Instructions run, by all waves together.
    pub steps: u64,
    /// The mnemonic and the error bound of each approximate operation that took part.
    pub approximate: BTreeMap<&'static str, &'static str>,
}

impl Run {
    /// Whether every wave ran to its end, and nothing was found.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }
}

impl<'a> Launch<'a> {
    /// One work-item, and no arguments. The kernel's name may be left out when there is only one.
    pub fn new(program: &'a Program, kernel: Option<&str>) -> Result<Self, LaunchError> {
        let (object, kernel) = program.find(kernel)?;
        Ok(Self::of_kernel(program, object, kernel))
    }

    fn of_kernel(program: &'a Program, object: &'a CodeObject, kernel: &'a Kernel) -> Self {
        Self {
            program,
            object,
            kernel,
            function: None,
            code: Arc::default(),
            groups: [1; 3],
            block: [1; 3],
            cluster: None,
            dynamic_lds: 0,
            stack: None,
            buffers: Vec::new(),
            arguments: Vec::new(),
            placed: Vec::new(),
            patches: Vec::new(),
            settings: Settings::default(),
        }
    }

    pub fn kernel(&self) -> &'a Kernel {
        self.kernel
    }

    /// Runs the kernel from a freshly loaded image. A second run, or that of a clone, does not decode or compile again.
    pub fn run(&mut self) -> Result<Run, LaunchError> {
        let (settings, code) = (self.settings, self.code.clone());
        let (dispatch, memory) = load::load(self)?;
        Ok(execute(&Dispatch { code, ..dispatch }, &memory, settings, None))
    }

    /// Runs on one thread, and gives `sink` lines that show each instruction and what it changed, until it returns
    /// false.
    pub fn trace(&mut self, sink: &mut dyn FnMut(&str) -> bool) -> Result<Run, LaunchError> {
        let (settings, object) = (self.settings, self.object);
        let (dispatch, memory) = load::load(self)?;
        let name = |address| name_address(object, address);
        let mut tracer = Tracer::new(&dispatch, &memory, &name, sink);
        Ok(execute(&dispatch, &memory, settings, Some(&mut tracer)))
    }

    /// The index in `buffers` of the one with this name, or else of the one that an argument points into. `key` is then
    /// the argument's index, from 0, or its name.
    pub fn find_buffer(&self, key: &str) -> Result<usize, LaunchError> {
        let named = |name: &str| self.buffers.iter().position(|buffer| buffer.name == name);
        if let Some(index) = named(key) {
            return Ok(index);
        }
        match Arguments::of(self)?.find(self.kernel, key) {
            Some(Value::Address(address)) => named(&address.buffer).ok_or_else(|| no_buffer(self, &address.buffer)),
            Some(_) => Err(LaunchError::new(format!("argument {key} does not point to a buffer"))),
            None if key.parse::<usize>().is_ok() => {
                Err(LaunchError::new(format!("no argument {key} is given")).note("arguments count from 0"))
            }
            None => Err(no_buffer(self, key)),
        }
    }

    /// The address of an instruction as `symbol+0xOFFSET`, or in hexadecimal if it lies in no symbol.
    pub fn name_address(&self, address: u64) -> String {
        name_address(self.object, address)
    }

    /// The source line of the instruction at an address, then the macro calls or inlined calls that led to it.
    pub fn source_at(&self, address: u64) -> Vec<SourceLine> {
        address.checked_sub(IMAGE_BASE).map(|own| self.program.source_at(self.object, own)).unwrap_or_default()
    }
}

fn execute(dispatch: &Dispatch, memory: &Memory<'_>, settings: Settings, observer: Option<&mut dyn Observer>) -> Run {
    if let Err(stop) = check_modelled(dispatch) {
        let finding = stop.at(Place { address: dispatch.entry, instruction: None, group: [0; 3], wave: 0 });
        return Run { findings: vec![*finding], found_more: false, steps: 0, approximate: BTreeMap::new() };
    }
    let mut checkers = Checkers::new(settings.checks, dispatch, memory);
    let run = |observer: Option<&mut dyn Observer>| machine::execute(dispatch, memory, &settings.options(), observer);
    let Summary { steps, approximate, finding, .. } = match (settings.checks, observer) {
        (Checks::NONE, observer) => run(observer),
        (_, None) => run(Some(&mut checkers)),
        (_, Some(observer)) => run(Some(&mut [observer as &mut dyn Observer, &mut checkers])),
    };
    let (mut findings, found_more) = checkers.finish();
    findings.extend(finding.map(|finding| *finding));
    Run { findings, found_more, steps, approximate }
}

fn check_modelled(Dispatch { target, descriptor, .. }: &Dispatch) -> Result<(), Stop> {
    if target.generation() < Generation::Gfx9 {
        return Err(Stop::unsupported(format!("running code for {target}")));
    }
    if descriptor.exceptions() != 0 {
        return Err(Stop::unsupported("trapping on arithmetic exceptions, which the descriptor asks for,"));
    }
    Ok(())
}

fn name_address(object: &CodeObject, address: u64) -> String {
    match address.checked_sub(IMAGE_BASE).and_then(|own| object.symbol_at(own)) {
        Some((symbol, offset)) => format!("{}+{offset:#x}", symbol.name),
        None => format!("{address:#x}"),
    }
}

fn no_buffer(launch: &Launch<'_>, name: &str) -> LaunchError {
    let names = launch.buffers.iter().map(|buffer| format!("there is a buffer `{}`", buffer.name));
    LaunchError::new(format!("there is no buffer named `{name}`")).list(names)
}
