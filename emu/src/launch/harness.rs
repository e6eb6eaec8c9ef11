//! Runs for a verifier: of kernels, plain functions and shaders, with more set and read back than their buffers.

use std::collections::BTreeMap;
use std::sync::Arc;

use wavetank_isa::object::{Kernel, KernelDescriptor};
use wavetank_isa::{Family, Target, WaveSize};

use super::placement::IMAGE_BASE;
use super::{Launch, LaunchError, Program, Run, execute, load};
pub use crate::machine::State;
use crate::machine::{Capture, Preset};

/// No section lies here.
const RETURN_ADDRESS: u64 = IMAGE_BASE - 256;

/// The MODE register that a function was compiled for.
#[derive(Clone, Copy, Debug)]
pub struct FloatMode {
    pub ieee: bool,
    pub dx10_clamp: bool,
    /// The two denormal fields.
    pub denormals: u8,
}

/// Code that has no descriptor, with one that stands in for it.
#[derive(Clone, Debug)]
pub struct Function {
    kernel: Kernel,
    /// A shader runs off its end, where a driver would put an epilogue.
    end: Option<u64>,
}

impl Function {
    /// `target` has the wave size that the function was compiled for.
    pub fn find(program: &Program, name: &str, target: Target, mode: FloatMode, is_shader: bool) -> Option<Self> {
        const IMPLICIT_ARGUMENT_BYTES: u32 = 256;
        let symbol = program.objects().first()?.symbols().find(|symbol| symbol.name == name && symbol.is_function())?;
        let wave32 = target.wave_size() == WaveSize::Wave32;
        let vgpr_blocks = if wave32 && target.family() != Family::Gfx1250 { 31 } else { 63 };
        let float_mode =
            u32::from(mode.denormals) << 16 | u32::from(mode.dx10_clamp) << 21 | u32::from(mode.ieee) << 23;
        // Every register, and the twelve SGPRs and three workgroup ids that a callee expects, in the same order.
        let mut dwords = [0u32; 16];
        (dwords[2], dwords[11], dwords[12]) = (IMPLICIT_ARGUMENT_BYTES, 63, vgpr_blocks | float_mode);
        (dwords[13], dwords[14]) = (12 << 1 | 0b111 << 7, 0b11111 | u32::from(wave32) << 10);
        let descriptor = KernelDescriptor::new(target, bytemuck::cast(dwords));
        let end = is_shader.then_some(IMAGE_BASE + symbol.address + symbol.size);
        Some(Self { kernel: Kernel::stand_in(name, symbol.address, descriptor), end })
    }
}

/// What a run left.
#[derive(Clone, Debug)]
pub struct Remains {
    pub run: Run,
    /// The last values of what the run was given.
    pub state: State,
    /// The object's writable variables, by name.
    pub variables: BTreeMap<String, Vec<u8>>,
}

impl<'a> Launch<'a> {
    /// `function` must come from `program`.
    #[doc(hidden)]
    pub fn of_function(program: &'a Program, function: &'a Function) -> Self {
        Self { function: Some(function), ..Self::of_kernel(program, &program.objects()[0], &function.kernel) }
    }

    /// Runs on one thread. Each workgroup starts from `state`, and the named variables are read at the end.
    #[doc(hidden)]
    pub fn run_from(&mut self, state: &State, variables: &[&str]) -> Result<Remains, LaunchError> {
        let (settings, object) = (self.settings, self.object);
        let exit = self.function.map(|function| function.end.unwrap_or(RETURN_ADDRESS));
        let (mut dispatch, memory) = load::load(self)?;
        dispatch.preset =
            Some(Arc::new(Preset { state: state.clone(), exit, is_called: exit == Some(RETURN_ADDRESS) }));
        let mut capture = Capture { state: state.clone(), lanes: dispatch.target.wave_size().lanes() };
        let run = execute(&dispatch, &memory, settings, Some(&mut capture));
        let read = |name: &&str| {
            let symbol = object.symbols().find(|symbol| symbol.name == *name)?;
            let region = memory.region_from(IMAGE_BASE + symbol.address)?;
            let stored = region.get(IMAGE_BASE + symbol.address, symbol.size as usize)?;
            let mut bytes = vec![0; symbol.size as usize];
            stored.read(&mut bytes);
            Some((symbol.name.clone(), bytes))
        };
        Ok(Remains { run, state: capture.state, variables: variables.iter().filter_map(read).collect() })
    }
}
