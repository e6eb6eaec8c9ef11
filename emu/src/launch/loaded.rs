//! A launch that has been loaded for the debugger, and has not run.

use wavetank_isa::object::CodeObject;

use super::placement::IMAGE_BASE;
use super::{Launch, LaunchError, Program, Settings, check_modelled, load};
use crate::machine::Dispatch;
use crate::{Finding, Memory, Place};

pub struct Loaded<'a> {
    pub program: &'a Program,
    pub object: &'a CodeObject,
    pub(crate) settings: Settings,
    pub(crate) dispatch: Dispatch,
    pub(crate) memory: Memory<'a>,
}

impl<'a> Loaded<'a> {
    /// What to add to an address in the object.
    pub const IMAGE_BASE: u64 = IMAGE_BASE;

    pub fn new(launch: &'a mut Launch<'_>) -> Result<Self, LaunchError> {
        let (program, object, settings) = (launch.program, launch.object, launch.settings);
        let (dispatch, memory) = load::load(launch)?;
        Ok(Self { program, object, settings, dispatch, memory })
    }

    /// Why no wave can start, if that is so.
    pub(crate) fn refusal(&self) -> Option<Box<Finding>> {
        let place = Place { address: self.dispatch.entry, instruction: None, group: [0; 3], wave: 0 };
        check_modelled(&self.dispatch).err().map(|stop| stop.at(place))
    }
}
