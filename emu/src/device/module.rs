//! Code that is loaded on a device: its kernels and its variables.

use std::ops::Range;
use std::sync::Arc;

use wavetank_isa::object::{CodeObject, Image, Kernel};

use super::{Call, Device};
use crate::Region;
use crate::launch::{LaunchError, Program, Slot, Value, resident};
use crate::lower::Kept;

const IMAGE_ALIGNMENT: u64 = 64 << 10;

/// A clone is the same module.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    program: Program,
    /// One for each of the program's objects.
    images: Vec<LoadedImage>,
}

struct LoadedImage {
    base: u64,
    sections: Vec<u64>,
    /// One for each kernel.
    code: Vec<Arc<Kept>>,
}

impl Module {
    pub(super) fn load(device: &mut Device, program: Program) -> Result<Self, LaunchError> {
        // Nothing is mapped until every object has proved sound.
        let (mut images, mut regions) = (Vec::new(), Vec::new());
        for object in program.objects() {
            let base = device.place("a code object", Image::MAX_SPAN, IMAGE_ALIGNMENT)?;
            let own = resident::image_regions(object, base)?;
            let code = object.kernels().iter().map(|_| Arc::default()).collect();
            images.push(LoadedImage { base, sections: own.iter().map(Region::address).collect(), code });
            regions.extend(own);
        }
        regions.into_iter().try_for_each(|region| device.map(region))?;
        Ok(Self(Arc::new(Loaded { program, images })))
    }

    pub(super) fn sections(&self) -> impl Iterator<Item = u64> {
        self.0.images.iter().flat_map(|image| &image.sections).copied()
    }

    pub fn program(&self) -> &Program {
        &self.0.program
    }

    /// The name may be left out when there is only one kernel.
    pub fn function(&self, name: Option<&str>) -> Result<Function, LaunchError> {
        let (object, kernel) = resident::find_kernel(self.program(), name)?;
        Ok(Function { module: self.clone(), object, kernel })
    }

    /// The addresses of a variable.
    pub fn variable(&self, name: &str) -> Option<Range<u64>> {
        self.program().objects().iter().zip(&self.0.images).find_map(|(object, image)| {
            let symbol = object.symbols().find(|symbol| symbol.name == name && !symbol.is_function())?;
            let start = image.base.checked_add(symbol.address)?;
            Some(start..start.checked_add(symbol.size)?)
        })
    }
}

/// A kernel of a module.
#[derive(Clone)]
pub struct Function {
    module: Module,
    object: usize,
    kernel: usize,
}

impl Function {
    pub fn kernel(&self) -> &Kernel {
        &self.object().kernels()[self.kernel]
    }

    /// One work-item, and no arguments.
    pub fn call(&self) -> Call<'_> {
        let launch = resident::launch(self.module.program(), self.object(), self.kernel());
        Call { function: self, launch, loans: Vec::new(), cooperative: false }
    }

    pub(super) fn object(&self) -> &CodeObject {
        &self.module.program().objects()[self.object]
    }

    pub(super) fn image(&self) -> u64 {
        self.module.0.images[self.object].base
    }

    pub(super) fn code(&self) -> Arc<Kept> {
        self.module.0.images[self.object].code[self.kernel].clone()
    }
}

impl Call<'_> {
    /// Gives the explicit arguments as they lie in memory. Padding after the last one is left out.
    pub fn set_raw_arguments(&mut self, mut bytes: Vec<u8>) -> Result<(), LaunchError> {
        let kernel = self.function.kernel();
        let described = kernel.metadata.iter().flat_map(|metadata| &metadata.arguments);
        let ends = described.clone().filter(|a| !a.is_hidden()).map(|a| a.offset as usize + a.size as usize);
        if described.count() > 0 {
            let (needed, given) = (ends.max().unwrap_or(0), bytes.len());
            if given < needed {
                let name = &kernel.name;
                return Err(LaunchError::new(format!(
                    "kernel `{name}` takes {needed} bytes of arguments, not {given}"
                )));
            }
            bytes.truncate(needed);
        }
        self.launch.placed = vec![(Slot::Offset(0), Value::Bytes(bytes))];
        Ok(())
    }
}
