//! Where pointers lead.

use super::Machine;
use crate::code::{Definition, Variable};
use crate::eval::Undefined;
use crate::types::{aligned, space};
use crate::value::{Int, Object, Value};

/// Flat addresses in LDS and in scratch, as wavetank's runtime lays them out.
pub(crate) const SHARED_APERTURE: u64 = 0x1000_0000_0000_0000;
pub(crate) const PRIVATE_APERTURE: u64 = 0x2000_0000_0000_0000;

/// Each pointer among the inputs has a buffer, so far from the next that no 32-bit index reaches it.
const BUFFERS: std::ops::Range<u64> = 1 << 45..1 << 46;
const BUFFER_SHIFT: u32 = 38;
/// Half of a buffer's usual 4096 bytes lie below a multiple of 4 GiB, so that a lost carry shows.
const BUFFER_START: u64 = (1 << 37) - 2048;
/// Addresses that programs make from integers.
const LOW_MEMORY: u64 = 1 << 40;
/// Where objects lie when they need a number: at multiples of 4 GiB from here.
const OBJECTS: u64 = 1 << 44;
const FIRST_GLOBAL: u64 = 3;

pub(crate) const LDS_BYTES: u64 = 1 << 16;
/// What a variable of unknown size in LDS is given.
pub(crate) const DYNAMIC_LDS_BYTES: u64 = 4096;
/// The number that all such variables share.
pub(super) const DYNAMIC_LDS: u32 = u32::MAX;
/// Where a called function's stack starts. Its callers' data lie below.
pub const STACK_START: u64 = 2048;
/// Where stack objects lie when they need a number.
const FRAMES: u64 = 1 << 20;
/// Where a stack pointer starts when MIR moves it itself.
pub(crate) const DYNAMIC_STACK: u64 = 1 << 16;

/// A range of addresses. The numbers are work-items within the workgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    Kernarg,
    /// Registers have four bytes each.
    Sgpr(u16),
    Vgpr(u16),
    Agpr(u16),
    Global,
    Lds,
    Private(u16),
    /// By its index among the module's globals.
    Variable(u32),
    Stack(u32, u16),
    Packet,
    Nowhere,
}

impl Space {
    pub(crate) fn item(self) -> Option<u16> {
        match self {
            Self::Sgpr(item) | Self::Vgpr(item) | Self::Agpr(item) | Self::Private(item) | Self::Stack(_, item) => {
                Some(item)
            }
            _ => None,
        }
    }

    pub(crate) fn of_item(self, item: u16) -> Self {
        match self {
            Self::Sgpr(_) => Self::Sgpr(item),
            Self::Vgpr(_) => Self::Vgpr(item),
            Self::Agpr(_) => Self::Agpr(item),
            Self::Private(_) => Self::Private(item),
            _ => self,
        }
    }

    pub(crate) fn is_register(self) -> bool {
        matches!(self, Self::Sgpr(_) | Self::Vgpr(_) | Self::Agpr(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Location {
    pub space: Space,
    pub offset: u64,
}

impl Location {
    pub fn plus(self, bytes: impl Into<u64>) -> Self {
        Self { offset: self.offset.wrapping_add(bytes.into()), ..self }
    }

    /// Where its input is kept: all work-items start with the same SGPRs.
    pub fn of_input(self) -> Self {
        if let Space::Sgpr(_) = self.space { Self { space: Space::Sgpr(0), ..self } } else { self }
    }
}

pub(crate) fn buffer_address(buffer: u32) -> u64 {
    BUFFERS.start + (u64::from(buffer % 128) << BUFFER_SHIFT) + BUFFER_START
}

/// The buffer that an address belongs to.
pub(crate) fn buffer_of(address: u64) -> Option<u32> {
    BUFFERS.contains(&address).then(|| ((address - BUFFERS.start) >> BUFFER_SHIFT) as u32)
}

impl Machine<'_> {
    pub(super) fn variable(&self, index: u32) -> Option<&Variable> {
        match &self.program.globals.get(index as usize)?.definition {
            Ok(Definition::Variable(variable)) => Some(variable),
            _ => None,
        }
    }

    /// The first of `size` bytes.
    pub(super) fn locate(
        &mut self,
        pointer: &Value,
        space: u32,
        item: u16,
        size: u64,
        alignment: u64,
    ) -> Result<Location, Undefined> {
        let location = match pointer {
            Value::Address(object, offset) => self.in_object(*object, *offset as u64, item, size)?,
            Value::Exact(address) => self.at_address(address.low(), space, item, size)?,
            _ => return Err("an access through a pointer that is poison or undefined"),
        };
        if location.offset.is_multiple_of(alignment.max(1)) { Ok(location) } else { Err("a misaligned access") }
    }

    fn in_object(&mut self, object: Object, offset: u64, item: u16, size: u64) -> Result<Location, Undefined> {
        let (space, limit) = match object {
            Object::Private => return self.at_address(offset, space::PRIVATE, item, size),
            Object::Global(index) => match (self.variable(index), &self.program.globals[index as usize].definition) {
                (Some(Variable { is_dynamic: true, size, .. }), _) => (Space::Variable(DYNAMIC_LDS), *size),
                (Some(variable), _) => (Space::Variable(index), variable.size),
                (None, Err(error)) => {
                    self.unmodelled.get_or_insert_with(|| error.clone());
                    return Err("an access to a variable that is not modelled");
                }
                (None, _) => return Err("an access to a function"),
            },
            Object::Stack(index) => (Space::Stack(index, item), self.stack[index as usize].size),
            Object::Kernarg => (Space::Kernarg, self.setting.hidden_arguments() + 256),
            Object::Packet => (Space::Packet, 64),
            Object::Nowhere => (Space::Nowhere, 1 << 20),
            Object::Sgprs => (Space::Sgpr(item), 1 << 20),
            Object::Vgprs => (Space::Vgpr(item), 1 << 20),
            Object::Agprs => (Space::Agpr(item), 1 << 20),
        };
        within(space, offset, size, 0..limit)
    }

    fn at_address(&mut self, address: u64, space: u32, item: u16, size: u64) -> Result<Location, Undefined> {
        let (setting, low) = (self.setting, u64::from(address as u32));
        let is_flat = space == space::FLAT;
        if space == space::LOCAL || is_flat && address - low == SHARED_APERTURE {
            return within(Space::Lds, low, size, if self.is_concrete() { 0 } else { setting.lds_start() }..LDS_BYTES);
        }
        if space == space::PRIVATE || is_flat && address >> 58 == PRIVATE_APERTURE >> 58 {
            let end = if self.is_concrete() { 1 << 31 } else { setting.private_end };
            return within(Space::Private(item), low, size, 0..end);
        }
        match (buffer_of(address).map(buffer_address), self.object_at(address)) {
            (Some(start), _) => {
                let anywhere = start - BUFFER_START / 2..start + BUFFER_START / 2;
                within(
                    Space::Global,
                    address,
                    size,
                    setting.buffer_bytes.map_or(anywhere, |bytes| start..start.saturating_add(bytes)),
                )
            }
            (_, Some(object)) => self.in_object(object, low, item, size),
            _ => within(Space::Global, address, size, if is_flat { 4096 } else { 0 }..LOW_MEMORY),
        }
    }

    pub(super) fn object_at(&self, address: u64) -> Option<Object> {
        match address.checked_sub(OBJECTS).filter(|_| self.is_concrete())? >> 32 {
            0 => Some(Object::Kernarg),
            1 => Some(Object::Packet),
            2 => Some(Object::Nowhere),
            number => Some(number - FIRST_GLOBAL)
                .filter(|&index| index < self.program.globals.len() as u64)
                .map(|index| Object::Global(index as u32)),
        }
    }

    /// Whether an `inbounds` step from one pointer to another stays in one object.
    pub(super) fn stays_inside(&self, from: &Value, to: &Value, space: u32) -> bool {
        match (from, to) {
            _ if from == to || self.is_concrete() => true,
            (Value::Address(object, first), Value::Address(_, second)) => {
                let size = match object {
                    Object::Global(index) => self.variable(*index).map_or(0, |variable| variable.size),
                    Object::Stack(index) => self.stack[*index as usize].size,
                    Object::Private => STACK_START,
                    _ => self.setting.hidden_arguments() + 256,
                };
                (*first as u64).max(*second as u64) <= size
            }
            (Value::Exact(first), Value::Exact(second)) => match space {
                space::LOCAL | space::PRIVATE => first.low().max(second.low()) <= LDS_BYTES,
                _ if buffer_of(first.low()).is_some() => buffer_of(first.low()) == buffer_of(second.low()),
                _ => first.low() >> 40 == second.low() >> 40,
            },
            _ => true,
        }
    }

    /// Gives an object a number, as a pointer of `width` bits.
    pub(super) fn number(&mut self, object: Object, offset: i64, width: u32) -> Int {
        let numbered = |number: u64| OBJECTS + (number << 32);
        let start = match object {
            Object::Global(index) => match self.variable(index).filter(|variable| variable.space == space::LOCAL) {
                Some(&Variable { address: Some(address), .. }) => SHARED_APERTURE | address,
                Some(Variable { is_dynamic: true, .. }) => SHARED_APERTURE | aligned(self.setting.static_lds, 16),
                Some(&Variable { size, alignment, .. }) => {
                    let next = aligned(self.lds_used, alignment);
                    let address = *self.lds_places.entry(index).or_insert(next);
                    self.lds_used = self.lds_used.max(address.saturating_add(size));
                    SHARED_APERTURE | address
                }
                None => numbered(FIRST_GLOBAL + u64::from(index)),
            },
            Object::Stack(index) => PRIVATE_APERTURE | FRAMES.wrapping_add(self.stack[index as usize].offset),
            Object::Private => PRIVATE_APERTURE,
            Object::Packet => numbered(1),
            Object::Nowhere => numbered(2),
            _ => numbered(0),
        };
        Int::from(start.wrapping_add_signed(offset)).wrap(width)
    }
}

fn within(space: Space, offset: u64, size: u64, bounds: std::ops::Range<u64>) -> Result<Location, Undefined> {
    let is_inside = offset >= bounds.start && offset.checked_add(size).is_some_and(|end| end <= bounds.end);
    if is_inside { Ok(Location { space, offset }) } else { Err("an access out of bounds") }
}
