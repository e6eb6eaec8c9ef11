//! Chooses addresses, so that wrong pointer arithmetic lands in nothing.
//!
//! Each buffer of more than 256 bytes lies across a multiple of 4 GiB, far from any other. A pointer that is truncated or sign-extended, or
//! whose carry into the high half is dropped, then misses. All lie well above 0 and below 2^47, since hand-written
//! code moves pointers below their buffers and masks them to 48 bits.

use wavetank_isa::object::Image;

const FIRST: u64 = 0x1000_0000_0000;
const BOUNDARY: u64 = 1 << 32;
/// Whatever a 32-bit index of dwords can add. With the rounding, small regions come 6 boundaries apart, so no single
/// bit of an address leads from one to another.
pub(crate) const GAP: u64 = 5 * BOUNDARY;
const PAGE: u64 = 4096;
/// As `hipMalloc` gives.
pub(crate) const ALIGNMENT: u64 = 256;

/// Where the code object goes. Its sections keep their distances from here.
pub(super) const IMAGE_BASE: u64 = FIRST - Image::MAX_SPAN;

/// With [`MAX_BUFFER_BYTES`] in all, these still end below 2^47.
pub(super) const MAX_BUFFERS: usize = 4096;
pub(super) const MAX_BUFFER_BYTES: u64 = 1 << 38;

pub(crate) struct Placer {
    next: u64,
}

impl Placer {
    pub fn after_image() -> Self {
        Self::after(FIRST + BOUNDARY)
    }

    pub fn after(address: u64) -> Self {
        Self { next: address.next_multiple_of(BOUNDARY) + GAP }
    }

    pub fn place(&mut self, size: u64) -> u64 {
        let half = (size / 2).min(BOUNDARY / 2);
        let below = if half >= PAGE { half / PAGE * PAGE } else { (half / ALIGNMENT).max(1) * ALIGNMENT };
        let address = self.next - below;
        self.next = (address + size).max(self.next + 1).next_multiple_of(BOUNDARY) + GAP;
        address
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_shows_up_32_bit_arithmetic() {
        let (mut placer, mut end) = (Placer::after_image(), 0);
        for size in [0, 1, 256, 257, 1000, 8192, 1 << 20, 3 << 30, 40 << 30] {
            let address = placer.place(size);
            assert!(address.is_multiple_of(256) && address > end + (16 << 30), "{size}: {address:#x}");
            assert!((address as i32) < 0, "{size}: sign extension would change nothing");
            end = address + size;
            assert_eq!(address >> 32 != (end - 1) >> 32, size > 256, "{size}: a carry");
        }
    }

    #[test]
    fn the_most_buffers_fit_47_bits() {
        let mut placer = Placer::after_image();
        placer.place(MAX_BUFFER_BYTES);
        let last = (0..MAX_BUFFERS + 16).map(|_| placer.place(1)).max();
        assert!(last < Some(1 << 47), "{last:#x?}");
    }
}
