//! The steps of a launch, for a device that keeps its memory and its images between launches.

use wavetank_isa::object::{CodeObject, Image, Kernel};

pub(crate) use super::load::{Prepared, Surroundings, image_regions, prepare};
use super::placement::IMAGE_BASE;
pub(crate) use super::shape::lds_limit;
use super::{Launch, LaunchError, Program, Run, Settings, execute};
use crate::Memory;
use crate::machine::Dispatch;

/// As [`Launch::new`] finds it, by the index of its object and its own.
pub(crate) fn find_kernel(program: &Program, name: Option<&str>) -> Result<(usize, usize), LaunchError> {
    let (object, kernel) = program.find(name)?;
    let indices = program.objects().element_offset(object).zip(object.kernels().element_offset(kernel));
    Ok(indices.expect("it is the program's own"))
}

pub(crate) fn launch<'a>(program: &'a Program, object: &'a CodeObject, kernel: &'a Kernel) -> Launch<'a> {
    Launch::of_kernel(program, object, kernel)
}

/// The findings are placed as if the image lay where a lone launch has it, so that [`Launch`] can name them.
pub(crate) fn run(dispatch: &Dispatch, memory: &Memory<'_>, settings: Settings, image: u64) -> Run {
    let mut run = execute(dispatch, memory, settings, None);
    for finding in &mut run.findings {
        for place in finding.related.iter_mut().map(|(_, place)| place).chain([&mut finding.place]) {
            if (image..image + Image::MAX_SPAN).contains(&place.address) {
                place.address = place.address - image + IMAGE_BASE;
            }
        }
    }
    run
}
