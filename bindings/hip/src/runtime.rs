//! The state of one process's device, and the way of a call to the group that answers it.

use std::os::unix::net::UnixStream;

use wavetank_emu::device::Device;
use wavetank_report::{Diagnostic, Verdict};

use crate::code::Registry;
use crate::device::Preferences;
use crate::error::{Answer, Code, Failure, describe};
use crate::log::Log;
use crate::memory::Allocations;
use crate::process::{Arguments, Process};
use crate::protocol::{CALL_BACK, STATUS, VALUE};
use crate::stream::Streams;

/// Where each call takes a stream. But for that check, a call whose name ends in `Async` is the one without.
#[rustfmt::skip]
const STREAM_ARGUMENTS: &[(usize, &[&str])] = &[
    (0, &[
        "hipLaunchHostFunc", "hipStreamAddCallback", "hipStreamAttachMemAsync", "hipStreamGetCaptureInfo",
        "hipStreamGetDevice", "hipStreamGetFlags", "hipStreamGetId", "hipStreamGetPriority", "hipStreamIsCapturing",
        "hipStreamQuery", "hipStreamSynchronize", "hipStreamWaitEvent", "hipStreamWriteValue32",
        "hipStreamWriteValue64",
    ]),
    (1, &["hipEventRecord", "hipEventRecordWithFlags", "hipFreeAsync", "hipMemcpy3DAsync", "hipMemset3DAsync"]),
    (2, &["hipMallocAsync"]),
    (3, &[
        "hipMemPrefetchAsync", "hipMemcpyDtoDAsync", "hipMemcpyDtoHAsync", "hipMemcpyHtoDAsync", "hipMemsetAsync",
        "hipMemsetD8Async", "hipMemsetD16Async", "hipMemsetD32Async",
    ]),
    (4, &["hipMemcpyAsync", "hipMemcpyWithStream"]),
    (5, &["hipMemcpyFromSymbolAsync", "hipMemcpyPeerAsync", "hipMemcpyToSymbolAsync", "hipMemset2DAsync"]),
    (7, &["hipExtLaunchKernel", "hipLaunchCooperativeKernel", "hipLaunchKernel", "hipMemcpy2DAsync"]),
    (8, &["hipExtModuleLaunchKernel", "hipModuleLaunchCooperativeKernel", "hipModuleLaunchKernel"]),
];

pub(crate) struct Runtime<'a> {
    pub log: &'a Log,
    pub process: Process,
    /// It comes before `allocations`, and so is dropped before the mappings that it refers to.
    pub device: Device,
    pub allocations: Allocations,
    pub registry: Registry,
    pub streams: Streams,
    pub preferences: Preferences,
    /// After a kernel has stopped, every call that would use the device gives this.
    pub fault: Option<Code>,
    last_handle: u64,
}

/// Answers a process until it ends.
pub(crate) fn serve(stream: UnixStream, log: &Log) -> Answer {
    let (device, allocations, registry, streams, preferences) = Default::default();
    let (process, fault, last_handle) = (Process::new(stream)?, None, 0);
    let mut runtime = Runtime { log, process, device, allocations, registry, streams, preferences, fault, last_handle };
    loop {
        let (name, arguments) = runtime.process.next_call()?;
        let name = plain_name(&name);
        let ending = match runtime.answer(name, arguments) {
            Ok(ending) => ending,
            Err(failure) => [STATUS, settle(log, name, failure)? as u64, 0, 0],
        };
        runtime.process.end_call(ending)?;
    }
}

/// Without C++'s mangling, and without the mark of a default stream for each thread.
fn plain_name(symbol: &str) -> &str {
    let mangled = symbol.strip_prefix("_Z").and_then(|rest| rest.get(2..2 + rest.get(..2)?.parse::<usize>().ok()?));
    mangled.or(symbol.strip_suffix("_spt")).unwrap_or(symbol)
}

/// Reports a failure, and gives the code that the program gets.
fn settle(log: &Log, name: &str, failure: Failure) -> Answer<Code> {
    let missing = |what: &str| {
        let error = Diagnostic::finding("unsupported", format!("{what} is not provided"));
        log.error(Verdict::NotJudged, &error.note("the call gives hipErrorNotSupported"));
        Code::NotSupported
    };
    Ok(match failure {
        Failure::Plain(code) => code,
        Failure::Explained(code, reason) => {
            log.warn(format!("{name} gives {}: {reason}", describe(code as u32).unwrap_or_default().0));
            code
        }
        Failure::BadProgram(code, error) => {
            log.error(Verdict::Invalid, &error);
            code
        }
        Failure::NotProvided => missing(name),
        Failure::NotProvidedFor(case) => missing(&format!("{name} {case}")),
        Failure::Disconnected => return Err(failure),
    })
}

impl Runtime<'_> {
    /// Gives the order that ends the call.
    fn answer(&mut self, name: &str, arguments: Arguments) -> Answer<[u64; 4]> {
        let [first, second, third, ..] = arguments;
        if let "hipGetErrorName" | "hipGetErrorString" = name {
            let (code, text) = describe(first as u32).unwrap_or(("hipErrorUnknown", "unknown error"));
            return Ok([VALUE, self.process.keep_string(if name.ends_with("Name") { code } else { text })?, 0, 0]);
        }
        let ignores_faults =
            name.starts_with("__hip") || name.starts_with("hipDrvGetError") || name == "hipDeviceReset";
        if let Some(fault) = self.fault.filter(|_| !ignores_faults) {
            return Err(fault.into());
        }
        let mut name = name;
        if let Some((index, _)) = STREAM_ARGUMENTS.iter().find(|(_, names)| names.contains(&name)) {
            self.streams.find(arguments[*index])?;
            name = name.strip_suffix("Async").unwrap_or(name);
        }
        match name {
            "hipLaunchHostFunc" | "hipStreamAddCallback" if second == 0 => return Err(Code::InvalidValue.into()),
            "hipLaunchHostFunc" => return Ok([CALL_BACK, second, third, 0]),
            "hipStreamAddCallback" => return Ok([CALL_BACK, second, first, third]),
            _ => {}
        }
        let groups = [
            Self::launch_call,
            Self::copy_call,
            Self::memory_call,
            Self::stream_call,
            Self::code_call,
            Self::device_call,
        ];
        let mut answers = groups.into_iter().map(|group| group(self, name, arguments));
        answers.find(|answer| !matches!(answer, Err(Failure::NotProvided))).unwrap_or(Err(Failure::NotProvided))?;
        Ok([STATUS, 0, 0, 0])
    }

    /// For a stream, an event, a module or a function. None is ever used twice, or is the address of anything.
    pub fn new_handle(&mut self) -> u64 {
        self.last_handle += 16;
        Device::ADDRESSES.end + self.last_handle
    }
}
