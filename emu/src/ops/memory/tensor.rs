//! gfx1250's tensor DMA, which copies a tile of up to five dimensions between memory and LDS (CDNA5 guide, 10.11).
//!
//! Every workgroup that a multicast load names must make the same request, so each is served by its own.

use wavetank_isa::Role;

use super::address::Location;
use super::buffer::Bits;
use super::port::{Port, Tag};
use super::update;
use crate::finding::Stop;
use crate::lower::Lowering;
use crate::machine::Sreg;
use crate::observer::{AccessKind, Peer};
use crate::ops::{Lowered, Op};

/// Over three times the largest LDS.
const MAX_BYTES: u128 = 1 << 20;
const CHUNK_BYTES: u64 = 256;
const TENSOR_TYPE: u64 = 2;

pub(super) fn lower(cx: &Lowering<'_>) -> Lowered {
    let group = |role| if cx.has(role) { cx.scalars(role) } else { Ok(Sreg::ZERO) };
    let second = group(Role::MoreAddr(1))?;
    let groups = [group(Role::Addr)?, second, second + 4, group(Role::MoreAddr(2))?, group(Role::MoreAddr(3))?];
    let loads = cx.name == "tensor_load_to_lds";
    Ok(Op::machine(move |machine| match Tile::new(groups.map(|first| Bits::read(machine.wave, first)), loads)? {
        Some(tile) => Port::open(machine, |port| tile.copy(port)),
        None => Ok(()),
    }))
}

/// One dimension, in elements.
#[derive(Clone, Copy)]
struct Axis {
    tile: u64,
    /// How far the tensor reaches from the tile's corner.
    tensor: u64,
    stride: u64,
}

impl Axis {
    const UNUSED: Self = Self { tile: 1, tensor: u64::MAX, stride: 0 };

    fn new(tile: u64, tensor: u64, stride: u64) -> Self {
        if tile == 0 { Self::UNUSED } else { Self { tile, tensor, stride } }
    }
}

/// Copies the tile several times, with both addresses moved on by so many elements each time.
#[derive(Clone, Copy)]
struct Iteration {
    count: u64,
    global_step: u64,
    lds_step: u64,
}

struct Tile {
    loads: bool,
    global: u64,
    lds: u64,
    element_bytes: u64,
    axes: [Axis; 5],
    iteration: Iteration,
    /// In gather mode, the rows that stand for the second axis.
    rows: Option<[u64; 16]>,
    /// After so many bytes, a load skips so many of LDS.
    padding: Option<(u64, u64)>,
    barrier: Option<u64>,
}

impl Tile {
    /// The descriptor's second group has two parts. None for a null descriptor.
    fn new([first, low, high, third, fourth]: [Bits; 5], loads: bool) -> Result<Option<Self>, Stop> {
        match first.get(2, 0) {
            // As with a buffer's descriptor, another type cancels the instruction. AITER's attention relies on it.
            _ if first.get(127, 126) != TENSOR_TYPE => return Ok(None),
            0 => return Ok(None),
            1 => {}
            _ => return Err(Stop::unsupported("a tensor descriptor that restores a saved copy")),
        }
        let mut tile = Self {
            loads,
            global: first.get(120, 64),
            lds: first.get(63, 32),
            element_bytes: 1 << low.get(17, 16),
            axes: [
                Axis { tile: low.get(127, 112), tensor: low.get(79, 48), stride: 1 },
                Axis::new(high.get(15, 0), low.get(111, 80), high.get(79, 32)),
                Axis::new(high.get(31, 16), third.get(31, 0), high.get(127, 80)),
                Axis::new(third.get(127, 112), third.get(63, 32), third.get(111, 64)),
                Axis::new(fourth.get(95, 80), fourth.get(79, 48), fourth.get(47, 0)),
            ],
            iteration: Iteration { count: 1, global_step: 0, lds_step: 0 },
            rows: None,
            padding: (loads && low.flag(20)).then(|| (8 << low.get(24, 22), 4 * (low.get(31, 25) + 1))),
            barrier: low.flag(18).then(|| low.get(47, 32) << 3),
        };
        if first.flag(31) {
            let (bits, count) = (if first.flag(30) { 32 } else { 16 }, high.get(15, 0));
            if count > 256 / u64::from(bits) {
                return Err(Stop::unsupported(format_args!("a gather of {count} rows with indices of {bits} bits")));
            }
            let index = |low: u32| [third, fourth][low as usize / 128 % 2].get(low % 128 + bits - 1, low % 128);
            tile.rows = Some(std::array::from_fn(|row| index(row as u32 * bits)));
            tile.axes[1].tile = count;
            tile.axes[2..].fill(Axis::UNUSED);
        } else if low.flag(19) {
            let (count, global_step, lds_step) = (third.get(127, 112) + 1, third.get(111, 64), third.get(63, 32));
            tile.iteration = Iteration { count, global_step, lds_step };
            tile.axes[3..].fill(Axis::UNUSED);
        }
        let elements: u128 = tile.axes.iter().map(|axis| u128::from(axis.tile)).product();
        match elements * u128::from(tile.iteration.count * tile.element_bytes) {
            ..=MAX_BYTES => Ok(Some(tile)),
            bytes => Err(Stop::unsupported(format_args!("a tensor copy of {bytes} bytes, far more than LDS holds,"))),
        }
    }

    fn copy(&self, port: &mut Port<'_, '_>) {
        let rows: u64 = if self.axes[0].tile == 0 { 0 } else { self.axes[1..].iter().map(|axis| axis.tile).product() };
        let mut tag = Tag::of_wave(Peer::Copy, 0);
        for round in (0..self.iteration.count).take_while(|_| rows > 0) {
            let corner = round * self.iteration.global_step;
            let extents = self.extents_from(corner);
            for row in 0..rows {
                let (offset, inside) = self.find_row(row, extents);
                let in_lds = round * self.iteration.lds_step + row * self.axes[0].tile;
                self.copy_row(port, corner.wrapping_add(offset), in_lds, inside, tag);
                tag = tag.after((self.axes[0].tile * self.element_bytes) as usize);
            }
        }
        if let Some(address) = self.barrier {
            port.update(Location::Lds(address), 8, Tag::of_wave(Peer::Computed, 0), &|old| update::arrive(old, 1));
        }
    }

    /// How far the tensor reaches on each axis from a corner that is so many elements on.
    fn extents_from(&self, mut corner: u64) -> [u64; 5] {
        let mut extents = self.axes.map(|axis| axis.tensor);
        let mut order = [0, 1, 2];
        order.sort_by_key(|&axis| self.axes[axis].stride);
        for axis in order.into_iter().rev() {
            if let Some(steps) = corner.checked_div(self.axes[axis].stride) {
                extents[axis] = extents[axis].saturating_sub(steps);
                corner -= steps * self.axes[axis].stride;
            }
        }
        extents
    }

    /// A row's offset from the corner, and how many of its elements are inside the tensor.
    fn find_row(&self, mut row: u64, extents: [u64; 5]) -> (u64, u64) {
        let (mut offset, mut inside) = (0u64, self.axes[0].tile.min(extents[0]));
        for (index, axis) in self.axes.iter().enumerate().skip(1) {
            let gathered = self.rows.as_ref().filter(|_| index == 1).map(|rows| rows[row as usize]);
            let coordinate = gathered.unwrap_or(row % axis.tile);
            offset = offset.wrapping_add(coordinate.wrapping_mul(axis.stride));
            inside = if coordinate < extents[index] { inside } else { 0 };
            row /= axis.tile;
        }
        (offset, inside)
    }

    /// All is in elements. What is outside the tensor loads as zero, and is not stored.
    fn copy_row(&self, port: &mut Port<'_, '_>, in_memory: u64, in_lds: u64, inside: u64, tag: Tag) {
        let [in_memory, in_lds, inside, end] =
            [in_memory, in_lds, inside, self.axes[0].tile].map(|elements| elements.wrapping_mul(self.element_bytes));
        let (interval, padding) = self.padding.unwrap_or((CHUNK_BYTES, 0));
        let mut done = 0;
        while done < end {
            let (dense, is_inside) = (in_lds + done, done < inside);
            let len = (if is_inside { inside } else { end } - done).min(interval - dense % interval).min(CHUNK_BYTES);
            let memory = Location::global(self.global.wrapping_add(in_memory).wrapping_add(done));
            let lds = Location::Lds(self.lds + dense + dense / interval * padding);
            let (bytes, tag) = (&mut [0; CHUNK_BYTES as usize][..len as usize], tag.after(done as usize));
            let (from, to) = if self.loads { (memory, lds) } else { (lds, memory) };
            if is_inside {
                port.read(from, bytes, tag);
            } else {
                port.skip(
                    if self.loads { AccessKind::Load } else { AccessKind::Store { changed: false } },
                    memory,
                    bytes.len(),
                    tag,
                );
            }
            if is_inside || self.loads {
                port.write(to, bytes, tag);
            }
            done += len;
        }
    }
}
