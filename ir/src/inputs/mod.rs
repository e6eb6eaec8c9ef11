//! The inputs of a launch. Each is chosen when the program first reads it, so its type is known.

mod chooser;
mod names;

use std::collections::BTreeMap;

pub(crate) use chooser::{Chooser, Hints, TAMEST, mix};
pub(crate) use names::{Names, SINKS};

use crate::code::Padding;
use crate::eval::Restriction;
use crate::run::{LDS_BYTES, Location, Setting, Space, buffer_address, descriptor};
use crate::types::{Leaf, space};
use crate::value::Int;

/// One read of a scalar.
pub(crate) struct Request<'a> {
    pub leaf: Leaf,
    pub bytes: u32,
    pub padding: Padding,
    pub restriction: Option<&'a Restriction>,
    /// Tells reads by different instructions apart.
    pub site: u32,
    /// Where a pointer leads.
    pub buffer: u32,
    pub item: u16,
}

impl Request<'_> {
    pub fn plain(leaf: Leaf, site: u32, item: u16) -> Self {
        Self { leaf, bytes: leaf.bytes(), padding: Padding::Natural, restriction: None, site, buffer: 0, item }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub bits: Int,
    pub bytes: u32,
    /// What it is if it is not given: zero, or a pointer to its own buffer.
    pub default: Int,
    pub leaf: Leaf,
    /// Of the first read.
    pub site: u32,
    pub item: u16,
}

/// Values in registers and memory. They do not overlap.
#[derive(Clone, Debug, Default)]
pub struct Input(pub(crate) BTreeMap<Location, Entry>);

impl Input {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(crate) struct Inputs<'a> {
    pub input: Input,
    /// Without one, what is not given has its default.
    pub chooser: Option<Chooser<'a>>,
    pub setting: &'a Setting,
}

impl Inputs<'_> {
    /// The offset, the size and the bits of the input that holds a byte.
    pub fn at(&mut self, location: Location, request: &Request<'_>) -> (u64, u32, Int) {
        let entries = &mut self.input.0;
        let last = entries.range(..location.plus(request.bytes)).next_back();
        let overlaps =
            last.is_some_and(|(start, entry)| start.space == location.space && start.plus(entry.bytes) > location);
        let byte = Request::plain(Leaf::Int(8), request.site, request.item);
        let request = if overlaps { &byte } else { request };
        if overlaps
            && let Some((start, entry)) = entries.range(..=location).next_back()
            && start.space == location.space
            && start.plus(entry.bytes) > location
        {
            return (start.offset, entry.bytes, entry.bits.clone());
        }
        let default = default_of(location, request, self.setting);
        let bits = self.chooser.as_mut().map_or_else(
            || default.clone(),
            |chooser| {
                chooser.choose(request, &default, location.space.is_register() || location.space == Space::Kernarg)
            },
        );
        let Request { leaf, bytes, site, item, .. } = *request;
        entries.insert(location, Entry { bits: bits.clone(), bytes, default, leaf, site, item });
        (location.offset, bytes, bits)
    }
}

/// Pointers that differ between work-items lie apart, so that their accesses do not collide.
fn default_of(location: Location, request: &Request<'_>, setting: &Setting) -> Int {
    const LDS_BUFFER: u64 = 8192;
    let Leaf::Pointer(space) = request.leaf else { return Int::ZERO };
    let position = match location.space {
        Space::Kernarg | Space::Sgpr(_) => 0,
        other => other.item().map_or(location.offset / u64::from(request.bytes) % 64, u64::from),
    };
    let buffer = u64::from(request.buffer);
    let lds_buffers = (LDS_BYTES.saturating_sub(setting.lds_start()) / LDS_BUFFER).max(1);
    Int::from(match space {
        space::FLAT | space::GLOBAL | space::CONSTANT => buffer_address(request.buffer) + 1024 * position,
        space::CONSTANT_32 => ((1 + buffer % 128) << 24) + 1024 * position,
        space::LOCAL => setting.lds_start() + buffer % lds_buffers * LDS_BUFFER + position % 64 * 128,
        space::PRIVATE => 256 * (1 + buffer % 6),
        space::BUFFER_RESOURCE => {
            return descriptor(setting.target, buffer_address(request.buffer) + (position << 25), setting.has_strides);
        }
        _ => 0,
    })
}

/// What memory holds where the IR reads nothing, so that a stray load or store shows.
#[inline]
pub(crate) fn background(location: Location) -> u8 {
    ((location.offset as u32).wrapping_add(1).wrapping_mul(0x9e37_79b9) >> 24) as u8 | 1
}
