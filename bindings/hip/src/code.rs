//! Fat binaries and modules, and the kernels and variables in them. A fat binary is loaded when it is first used.

use std::collections::HashMap;
use std::ops::Range;

use wavetank_emu::device::{Function, Module};
use wavetank_emu::launch::{Program, ProgramError};
use wavetank_isa::object::{self, ObjectError};
use wavetank_report::Diagnostic;

use crate::error::{Answer, Code, Failure, require};
use crate::image;
use crate::memory::Kind;
use crate::process::Arguments;
use crate::runtime::Runtime;

/// A kernel or a variable that the compiler's start-up code has named.
#[derive(Clone, Copy)]
struct Registration {
    fat_binary: u64,
    /// The address of its name.
    name: u64,
}

/// The device's variable of that name is a pointer to these bytes.
struct Managed {
    registration: Registration,
    extent: Range<u64>,
}

#[derive(Default)]
pub(crate) struct Registry {
    /// These two are by the address of their twins on the host.
    kernels: HashMap<u64, Registration>,
    variables: HashMap<u64, Registration>,
    /// By the address of the host's pointer to it.
    managed: HashMap<u64, Managed>,
    /// By handle, which for a fat binary is its address.
    modules: HashMap<u64, Module>,
    /// By handle or by twin, each with its module's handle.
    functions: HashMap<u64, (u64, Function)>,
}

impl Runtime<'_> {
    pub fn code_call(&mut self, name: &str, [a, b, c, d, e, ..]: Arguments) -> Answer {
        let registration = Registration { fat_binary: a, name: d };
        match name {
            "__hipRegisterFunction" => _ = self.registry.kernels.insert(b, registration),
            "__hipRegisterVar" => _ = self.registry.variables.insert(b, registration),
            "__hipRegisterManagedVar" => self.register_managed(registration, b, c, e)?,
            // Any use of one takes a call that is not provided.
            "__hipRegisterTexture" | "__hipRegisterSurface" => {}
            "__hipUnregisterFatBinary" => {
                self.unload(a);
                self.registry.kernels.retain(|_, kernel| kernel.fat_binary != a);
                self.registry.variables.retain(|_, variable| variable.fat_binary != a);
                self.registry.managed.retain(|_, managed| managed.registration.fat_binary != a);
            }
            "hipModuleLoad" => self.process.file(b).and_then(|bytes| self.load_module(a, &bytes))?,
            "hipModuleLoadData" | "hipModuleLoadDataEx" | "hipModuleLoadFatBinary" => {
                image::read(&mut self.process, b).and_then(|bytes| self.load_module(a, &bytes))?;
            }
            "hipModuleUnload" => require(self.unload(a), Code::InvalidHandle)?,
            "hipModuleGetFunction" => {
                let function = self.module(b)?.function(Some(&self.process.string(c)?)).map_err(|_| Code::NotFound)?;
                let handle = self.new_handle();
                self.registry.functions.insert(handle, (b, function));
                self.process.put(a, handle)?;
            }
            "hipModuleGetFunctionCount" => {
                let count: usize = self.module(b)?.program().objects().iter().map(|o| o.kernels().len()).sum();
                self.process.put(a, count as u32)?;
            }
            "hipModuleGetGlobal" => {
                let extent = self.module(c)?.variable(&self.process.string(d)?).ok_or(Code::NotFound)?;
                self.process.offer(a, extent.start)?;
                self.process.offer(b, extent.end - extent.start)?;
            }
            "hipGetFuncBySymbol" => self.function(b).and_then(|_| self.process.put(a, b))?,
            "hipGetSymbolAddress" => self.symbol(b).and_then(|extent| self.process.put(a, extent.start))?,
            "hipGetSymbolSize" => self.symbol(b).and_then(|extent| self.process.put(a, extent.end - extent.start))?,
            _ => return Err(Failure::NotProvided),
        }
        Ok(())
    }

    /// By its handle, or by the address of its twin on the host.
    pub fn function(&mut self, key: u64) -> Answer<Function> {
        if let Some((_, function)) = self.registry.functions.get(&key) {
            return Ok(function.clone());
        }
        let Registration { fat_binary, name } = *self.registry.kernels.get(&key).ok_or(Code::InvalidDeviceFunction)?;
        let function = self.fat_binary(fat_binary)?.function(Some(&self.process.string(name)?));
        let function = function.map_err(|error| Code::InvalidDeviceFunction.because(error))?;
        self.registry.functions.insert(key, (fat_binary, function.clone()));
        Ok(function)
    }

    /// The device's addresses of the variable whose twin is at an address.
    pub fn symbol(&mut self, twin: u64) -> Answer<Range<u64>> {
        let mut managed = self.registry.managed.iter();
        if let Some((_, managed)) = managed.find(|(pointer, managed)| [**pointer, managed.extent.start].contains(&twin))
        {
            return Ok(managed.extent.clone());
        }
        let Registration { fat_binary, name } = *self.registry.variables.get(&twin).ok_or(Code::InvalidSymbol)?;
        Ok(self.fat_binary(fat_binary)?.variable(&self.process.string(name)?).ok_or(Code::InvalidSymbol)?)
    }

    /// Variables get their first values again.
    pub fn unload_all(&mut self) {
        self.registry.modules.drain().for_each(|(_, module)| self.device.unload(&module));
        self.registry.functions.clear();
    }

    fn unload(&mut self, handle: u64) -> bool {
        self.registry.functions.retain(|_, (module, _)| *module != handle);
        self.registry.modules.remove(&handle).map(|module| self.device.unload(&module)).is_some()
    }

    fn module(&self, handle: u64) -> Answer<Module> {
        Ok(self.registry.modules.get(&handle).ok_or(Code::InvalidHandle)?.clone())
    }

    fn register_managed(&mut self, registration: Registration, pointer: u64, first_value: u64, size: u64) -> Answer {
        let address = self.allocate(Kind::Variable, size.max(1), 0)?;
        self.device.write(address, &self.process.read(first_value, size)?)?;
        self.registry.managed.insert(pointer, Managed { registration, extent: address..address + size });
        self.process.put(pointer, address)
    }

    fn fat_binary(&mut self, address: u64) -> Answer<Module> {
        if let Ok(module) = self.module(address) {
            return Ok(module);
        }
        let loaded = image::read(&mut self.process, address).and_then(|bytes| self.load(&bytes));
        let module = loaded.map_err(|failure| match failure {
            Failure::Explained(code, reason) => {
                Failure::BadProgram(code, Diagnostic::error(format!("cannot load the program's kernels: {reason}")))
            }
            other => other,
        })?;
        for managed in self.registry.managed.values().filter(|managed| managed.registration.fat_binary == address) {
            if let Some(pointer) = module.variable(&self.process.string(managed.registration.name)?) {
                self.device.write(pointer.start, &managed.extent.start.to_le_bytes())?;
            }
        }
        self.registry.modules.insert(address, module.clone());
        Ok(module)
    }

    fn load_module(&mut self, result: u64, bytes: &[u8]) -> Answer {
        let (module, handle) = (self.load(bytes)?, self.new_handle());
        self.registry.modules.insert(handle, module);
        self.process.put(result, handle)
    }

    fn load(&mut self, bytes: &[u8]) -> Answer<Module> {
        if !object::is_binary(bytes) {
            return Err(Code::InvalidImage.because(ObjectError::NotCode));
        }
        let program =
            Program::read("".as_ref(), bytes, Some(self.log.options.target)).map_err(|error| match error {
                ProgramError::Object(ObjectError::NoSuchTarget { .. }) => Code::NoBinaryForGpu.because(error),
                _ => Code::InvalidImage.because(error),
            })?;
        self.device.load(program).map_err(|error| Code::InvalidImage.because(error))
    }
}
