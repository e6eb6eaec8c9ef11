//! What compiled code keeps beside a wave, for one thread of one launch.

use std::mem::offset_of;

use bytemuck::Zeroable;

use crate::Memory;

pub(super) const SPILLS: usize = 128;
/// An access has from 4 to 256 bytes, and reads or writes.
const KINDS: usize = 2 * 7;
const SLOTS_PER_KIND: usize = 64;

#[derive(Zeroable)]
#[repr(C, align(64))]
pub(super) struct Frame {
    spills: [[u8; 64]; SPILLS],
    /// The host's address of the workgroup's LDS.
    pub lds: usize,
    /// Set by a store.
    pub effect: u64,
    /// The first operand of the guard that failed.
    pub refused: u64,
    /// For the function that runs an operation in the interpreter.
    pub caller: usize,
    windows: [Window; KINDS * SLOTS_PER_KIND],
}

/// The addresses at which an access of some size is inside one region. At first there are none.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
struct Window {
    start: u64,
    offsets: u64,
    host: usize,
    /// The host's address of the last load, which tells a loop's stride.
    last: usize,
}

impl Frame {
    pub const LDS: usize = offset_of!(Self, lds);
    pub const EFFECT: usize = offset_of!(Self, effect);
    pub const REFUSED: usize = offset_of!(Self, refused);
    pub const CALLER: usize = offset_of!(Self, caller);

    /// Opens the slot on the region that its guard has just missed, and tells whether that was only its first use.
    #[cold]
    pub fn open(&mut self, slot: Slot, memory: &Memory<'_>) -> bool {
        let window = &mut self.windows[slot.0];
        let (address, was_closed) = (window.start.wrapping_add(self.refused), window.offsets == 0);
        let region = memory.region_from(address).filter(|region| region.is_writable() || !slot.writes());
        let Some(region) = region.filter(|region| region.get(address, slot.bytes()).is_some()) else { return false };
        let offsets = (region.bytes().len() - slot.bytes() + 1) as u64;
        *window = Window { start: region.address(), offsets, host: region.bytes().host_address(), last: 0 };
        was_closed
    }
}

/// A window's number. Instructions may share one, but only if their accesses are of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(usize);

impl Slot {
    fn writes(self) -> bool {
        self.0 / SLOTS_PER_KIND % 2 == 1
    }

    fn bytes(self) -> usize {
        4 << (self.0 / SLOTS_PER_KIND / 2)
    }

    /// The offsets in the frame of the window's fields.
    pub(super) fn fields(self) -> [usize; 4] {
        [offset_of!(Window, start), offset_of!(Window, offsets), offset_of!(Window, host), offset_of!(Window, last)]
            .map(|field| offset_of!(Frame, windows) + self.0 * size_of::<Window>() + field)
    }
}

/// Deals out the slots of each kind in turn.
#[derive(Clone, Default)]
pub(super) struct Slots([usize; KINDS]);

impl Slots {
    pub fn next(&mut self, bytes: u32, writes: bool) -> Slot {
        let kind = 2 * bytes.div_ceil(4).next_power_of_two().ilog2() as usize + usize::from(writes);
        self.0[kind] = (self.0[kind] + 1) % SLOTS_PER_KIND;
        Slot(kind * SLOTS_PER_KIND + self.0[kind])
    }
}
