//! A kernel, and its launch on the memory of Python's arrays.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use wavetank_emu::Checks;
use wavetank_emu::device::{self, Call, Loan, Properties};
use wavetank_emu::launch::{Address, LaunchError, Value};
use wavetank_report::{Diagnostic, Record};

use crate::terminal::Terminal;
use crate::{SharedDevice, Suppressions, invalid, refusal};

#[derive(FromPyObject, IntoPyObject)]
enum Argument {
    Bytes(PyBackedBytes),
    /// A loan's name, and an offset in it.
    Address(String, u64),
    Lds(u32),
}

/// A name, where it starts and ends, whether it is writable, and whether it keeps its address.
type Lent = (String, usize, usize, bool, bool);

/// `wavetank.module.Request`
#[derive(FromPyObject)]
struct Request(Shape, Vec<Argument>, Vec<Lent>);

/// The groups, the block, the cluster, the dynamic LDS, the stack, and whether the launch is cooperative.
type Shape = ([u32; 3], [u32; 3], Option<[u32; 3]>, u32, Option<u32>, bool);

/// The checks, the seed, the threads and the step limit.
type Settings = (String, Option<u64>, Option<NonZeroUsize>, Option<u64>);

/// The steps, the approximate operations, and each diagnostic as JSON and as text.
type Outcome = (u64, BTreeMap<&'static str, &'static str>, Vec<(String, String)>);

type Place = (String, u64);

/// The buffers by name, the arguments, and the pointers in buffers.
type Detached = (Vec<(String, Vec<u8>)>, Vec<Argument>, Vec<(Place, Place)>);

/// The name, the size, the kind and the type.
type Parameter<'a> = (Option<&'a str>, u32, &'a str, Option<&'a str>);

fn refused(error: LaunchError) -> PyErr {
    refusal(Diagnostic::from(error))
}

#[pyclass(frozen)]
pub(crate) struct Function {
    pub device: SharedDevice,
    pub function: device::Function,
}

impl Function {
    fn call(&self, Request(shape, arguments, loans): Request) -> Call<'_> {
        let mut call = self.function.call();
        let launch = &mut call.launch;
        (launch.groups, launch.block, launch.cluster, launch.dynamic_lds, launch.stack, call.cooperative) = shape;
        launch.arguments.extend(arguments.into_iter().map(|argument| match argument {
            Argument::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Argument::Address(buffer, offset) => Value::Address(Address { buffer, offset }),
            Argument::Lds(bytes) => Value::Lds(bytes),
        }));
        call.loans.extend(loans.into_iter().map(|(name, start, end, writable, keeps_address)| {
            // SAFETY: the package takes these from arrays, which it holds until the method that made this call returns.
            let mut loan = unsafe { Loan::new(name, start..end, writable) };
            loan.keeps_address = keeps_address;
            loan
        }));
        call
    }
}

#[pymethods]
impl Function {
    fn name(&self) -> &str {
        &self.function.kernel().name
    }

    /// The explicit arguments, if the metadata describes them.
    fn parameters(&self) -> Vec<Parameter<'_>> {
        let described = self.function.kernel().metadata.iter().flat_map(|metadata| &metadata.arguments);
        let explicit = described.filter(|argument| !argument.is_hidden());
        explicit.map(|a| (a.name.as_deref(), a.size, &*a.value_kind, a.type_name.as_deref())).collect()
    }

    /// The VGPRs, the bytes of scratch, and the largest block.
    fn resources(&self) -> (u32, u32, u32) {
        let kernel = self.function.kernel();
        (Properties::registers(kernel), kernel.descriptor.private_segment_size(), Properties::max_block(kernel))
    }

    fn launch(
        &self,
        py: Python<'_>,
        request: Request,
        settings: Settings,
        suppressions: Option<&Suppressions>,
    ) -> PyResult<Outcome> {
        let (mut call, (checks, seed, threads, max_steps)) = (self.call(request), settings);
        let settings = &mut call.launch.settings;
        (settings.checks, settings.seed, settings.threads) = (checks.parse().map_err(invalid)?, seed, threads);
        settings.max_steps = max_steps.unwrap_or(settings.max_steps);
        let is_serial =
            settings.checks != Checks::NONE || threads == Some(NonZeroUsize::MIN) || call.launch.groups == [1; 3];
        let run = Terminal::attend(py, is_serial, |terminal| self.device.lock().launch(&call, terminal))?;
        let mut run = run.map_err(refused)?;
        suppressions.inspect(|reviewed| _ = reviewed.0.apply_to_run(&call.launch, &mut run));
        let diagnostics = if run.is_clean() { Vec::new() } else { Record::of_run("", &call.launch, &run).diagnostics };
        let both =
            |diagnostic: &Diagnostic| Ok((serde_json::to_string(diagnostic).map_err(invalid)?, diagnostic.to_string()));
        Ok((run.steps, run.approximate, diagnostics.iter().map(both).collect::<PyResult<_>>()?))
    }

    /// The launch with copies of its arrays, as a case file needs it.
    fn detach(&self, py: Python<'_>, request: Request) -> PyResult<Detached> {
        let (buffers, arguments, pointers) = device::detach(&self.call(request)).map_err(refused)?;
        let place = |Address { buffer, offset }| (buffer, offset);
        let arguments = arguments.into_iter().filter_map(|value| match value {
            Value::Bytes(bytes) => Some(Argument::Bytes(pyo3::types::PyBytes::new(py, &bytes).into())),
            Value::Address(Address { buffer, offset }) => Some(Argument::Address(buffer, offset)),
            Value::Lds(bytes) => Some(Argument::Lds(bytes)),
            _ => None,
        });
        let buffers = buffers.into_iter().map(|buffer| (buffer.name, buffer.bytes)).collect();
        Ok((buffers, arguments.collect(), pointers.into_iter().map(|(at, to)| (place(at), place(to))).collect()))
    }
}
