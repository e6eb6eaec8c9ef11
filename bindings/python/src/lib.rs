//! `wavetank._native`, which only the package itself calls. `_native.pyi` gives the types.

mod function;
mod terminal;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use wavetank_emu::Checks;
use wavetank_emu::device::{self, Device, Properties};
use wavetank_emu::launch::Program;
use wavetank_isa::{Target, asm, object};
use wavetank_report::{Diagnostic, Diagnostics, Severity};

use self::function::Function;

pyo3::import_exception!(wavetank.errors, InputError);

/// It reads as the command line's report does.
fn refusal(why: impl Into<Diagnostics>) -> PyErr {
    let text = why.into().0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n");
    InputError::new_err(text.strip_prefix("error: ").unwrap_or(&text).replace("with --mcpu", "with `target`"))
}

fn invalid(error: impl std::fmt::Display) -> PyErr {
    refusal(Diagnostic::error(error))
}

fn parse_target(name: Option<&str>) -> PyResult<Option<Target>> {
    name.map(|name| name.trim().parse().map_err(invalid)).transpose()
}

fn rendered(severity: Severity, problems: &[asm::AsmError]) -> Diagnostics {
    Diagnostics(problems.iter().map(|problem| Diagnostic::of_assembly(severity, problem)).collect())
}

/// The code object, and the warnings.
#[pyfunction]
fn assemble(py: Python<'_>, name: &str, text: &[u8], target: Option<&str>) -> PyResult<(Vec<u8>, Vec<String>)> {
    let mut options = asm::Options::default();
    options.target = parse_target(target)?;
    let assembly = py.detach(|| asm::assemble(name, text, &options));
    let assembly = assembly.map_err(|errors| refusal(rendered(Severity::Error, &errors)))?;
    let warnings = rendered(Severity::Warning, assembly.warnings()).0.iter().map(Diagnostic::to_string).collect();
    Ok((assembly.bytes().to_vec(), warnings))
}

#[pyfunction]
fn disassemble(py: Python<'_>, code: &[u8], target: Option<&str>) -> PyResult<String> {
    let (target, mut text) = (parse_target(target)?, Vec::new());
    py.detach(|| {
        wavetank_isa::disasm::disassemble(&object::read_for(code, target).map_err(invalid)?, &mut text).map_err(invalid)
    })?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// The target's own name, and its properties by the names that Triton gives them.
#[pyfunction]
fn describe_target(name: &str) -> PyResult<(&'static str, Vec<(&'static str, u32)>)> {
    let target: Target = name.trim().parse().map_err(invalid)?;
    let properties = Properties::of(target);
    let values = vec![
        ("warpSize", properties.wave_size),
        ("max_shared_mem", properties.lds_bytes),
        ("max_num_regs", properties.registers_per_unit),
        ("multiprocessor_count", Properties::COMPUTE_UNITS),
        ("max_threads_per_sm", Properties::ITEMS_PER_UNIT),
        ("sm_clock_rate", Properties::CLOCK_KHZ),
        ("mem_clock_rate", Properties::CLOCK_KHZ),
        ("mem_bus_width", Properties::BUS_BITS),
        ("cooperativeLaunch", 1),
    ];
    Ok((target.name(), values))
}

#[pyclass(frozen)]
struct Suppressions(wavetank_report::Suppressions);

#[pymethods]
impl Suppressions {
    #[new]
    fn new(file: &str, text: &[u8]) -> PyResult<Self> {
        wavetank_report::Suppressions::parse(file, text).map(Self).map_err(refusal)
    }
}

#[pyfunction]
fn validate_checks(checks: &str) -> PyResult<()> {
    checks.parse::<Checks>().map(drop).map_err(invalid)
}

/// Each module has a device of its own, so that launches of different modules run side by side.
#[derive(Clone, Default)]
struct SharedDevice(Arc<Mutex<Device>>);

impl SharedDevice {
    /// Call it without the GIL, which a running launch may need.
    fn lock(&self) -> MutexGuard<'_, Device> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pyclass(frozen)]
struct Module {
    device: SharedDevice,
    module: device::Module,
}

#[pymethods]
impl Module {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, code: &[u8], target: Option<&str>) -> PyResult<Self> {
        let (target, device, path) = (parse_target(target)?, SharedDevice::default(), Path::new(&path));
        let module = py.detach(|| {
            let program = Program::read(path, code, target).map_err(|e| refusal(Diagnostics::of_program(path, &e)))?;
            device.lock().load(program).map_err(|error| refusal(Diagnostic::from(error)))
        })?;
        Ok(Self { device, module })
    }

    fn target(&self) -> &'static str {
        self.module.program().objects()[0].target().name()
    }

    fn kernels(&self) -> Vec<&str> {
        self.module.program().objects().iter().flat_map(|object| object.kernels()).map(|kernel| &*kernel.name).collect()
    }

    /// The code object, if it was assembled from text that includes other files.
    fn linked(&self) -> Option<&[u8]> {
        self.module.program().assembly().filter(|text| !text.included().is_empty()).map(|text| text.bytes())
    }

    fn function(&self, name: Option<&str>) -> PyResult<Function> {
        let function = self.module.function(name).map_err(|error| refusal(Diagnostic::from(error)))?;
        Ok(Function { device: self.device.clone(), function })
    }

    fn read(&self, py: Python<'_>, name: &str) -> PyResult<Vec<u8>> {
        let extent = self.module.variable(name).ok_or_else(|| PyKeyError::new_err(name.to_owned()))?;
        py.detach(|| {
            let device = self.device.lock();
            // A damaged file may give a symbol any size.
            let end = device.extent(extent.start).map_or(extent.start, |section| section.end.min(extent.end));
            let mut bytes = vec![0; (end - extent.start) as usize];
            device.read(extent.start, &mut bytes).map(|()| bytes).map_err(invalid)
        })
    }

    fn write(&self, py: Python<'_>, name: &str, bytes: &[u8]) -> PyResult<()> {
        let extent = self.module.variable(name).ok_or_else(|| PyKeyError::new_err(name.to_owned()))?;
        let (size, given) = (extent.end - extent.start, bytes.len() as u64);
        if size != given {
            return Err(invalid(format!("variable `{name}` has {size} bytes, and was given {given}")));
        }
        py.detach(|| self.device.lock().write(extent.start, bytes)).map_err(invalid)
    }
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Function, Module, Suppressions, assemble, describe_target, disassemble, validate_checks};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
