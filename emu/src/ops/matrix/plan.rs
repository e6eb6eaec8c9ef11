//! Layouts as tables, which all instructions of one shape share.
//!
//! In every layout, sixteen neighbouring lanes hold the same item of sixteen rows of A, or columns of B or D. Such a
//! strip is the unit of all work: a strip of D gains, for each k, one element of A times one strip of B.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use super::layout::{Geometry, Layout, Unit};

pub(super) const STRIP: usize = 16;

/// The modifiers that move elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Routing {
    /// Each group of `1 << cbsz` blocks takes A from the one numbered `abid`.
    pub cbsz: usize,
    pub abid: usize,
    pub blgp: usize,
    /// Which of a lane's sets of sparsity indices is used.
    pub index_set: usize,
    /// The widths of C's and D's items.
    pub sum_bits: [usize; 2],
    /// RDNA3 gives a 16-bit result a register of its own, and uses either half.
    pub high_half: bool,
    pub scale_block: Option<usize>,
    /// For A and B, the byte that holds the scales, or on CDNA5 the half of the wave.
    pub scale_select: [usize; 2],
}

/// Where a strip is in its operand, which is counted in sixteens of dwords.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub low: u8,
    /// Where the items' last bits are.
    pub high: u8,
    pub shift: u8,
}

/// What a strip of D is made from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tile {
    /// The strips of A and of B at k = 0.
    pub a: u8,
    pub b: u8,
    /// The lane in A's strips.
    pub row: u8,
    /// The first lane that it gives and how many, which for 4x4 blocks is four.
    pub lanes: [u8; 2],
}

/// A, B and their companions list, for each sixteen rows or columns, the strips along k.
pub(super) struct Plan {
    pub geometry: Geometry,
    pub factors: [Arc<[Slot]>; 2],
    pub scales: [Arc<[Slot]>; 2],
    pub indices: Arc<[Slot]>,
    /// C's and D's strips, one for each tile.
    pub sums: [Arc<[Slot]>; 2],
    pub tiles: Box<[Tile]>,
}

impl Plan {
    pub fn shared(geometry: Geometry, routing: Routing) -> Arc<Self> {
        type Plans = HashMap<(Geometry, Routing), Arc<Plan>>;
        static PLANS: LazyLock<Mutex<Plans>> = LazyLock::new(Mutex::default);
        let mut plans = PLANS.lock().expect("no thread panics");
        plans.entry((geometry, routing)).or_insert_with(|| Arc::new(Self::new(geometry, routing))).clone()
    }

    fn new(geometry: Geometry, routing: Routing) -> Self {
        let slot = |lane: usize, bit: usize, bits: usize| {
            let at = |bit: usize| ((bit / 32 * geometry.lanes + lane) / STRIP) as u8;
            Slot { low: at(bit), high: at(bit + bits - 1), shift: (bit % 32) as u8 }
        };
        let places = |side: usize, layout: Layout| {
            let strips = (0..geometry.extents()[side]).step_by(STRIP);
            strips.flat_map(move |across| (0..layout.depth).map(move |along| layout.place(across, along)))
        };
        let factors = [0, 1].map(|side| {
            let (bits, blgp) = (geometry.factor_bits[side], [0, routing.blgp][side]);
            let unused = geometry.unused_factor_bits;
            let slot = |(item, lane)| slot(permute(lane, blgp), item * bits + unused, bits - unused);
            places(side, geometry.factor(side)).map(slot).collect()
        });
        let scales = [0, 1].map(|side| {
            let Some(block) = routing.scale_block else { return Arc::default() };
            let select = routing.scale_select[side];
            let selected = |(item, lane)| match geometry.unit {
                Unit::Mfma => slot(lane, 8 * select, 8),
                _ if geometry.extents()[side] == STRIP => slot(lane + STRIP * select, 8 * item, 8),
                _ => slot(lane, 8 * item, 8),
            };
            places(side, geometry.scales(side, geometry.k / block)).map(selected).collect()
        });
        let first_index = routing.index_set * geometry.indices().items();
        let indices = places(0, geometry.indices()).map(|(item, lane)| slot(lane, 2 * (first_index + item), 2));
        let (tiles, results): (Vec<_>, Vec<_>) = tiles(geometry, routing).unzip();
        let sums = routing.sum_bits.map(|bits| {
            let stride = if geometry.unit == Unit::Rdna3 { 32 } else { bits };
            let offset = 16 * usize::from(routing.high_half);
            results.iter().map(|&(item, lane)| slot(lane, item * stride + offset, bits)).collect()
        });
        let indices = indices.filter(|_| geometry.sparse).collect();
        Self { geometry, factors, scales, indices, sums, tiles: tiles.into() }
    }
}

/// Each tile, with the item and the first lane of its results.
fn tiles(geometry: Geometry, routing: Routing) -> impl Iterator<Item = (Tile, (usize, usize))> {
    let width = geometry.n.min(STRIP);
    let columns = (0..geometry.n * geometry.blocks).step_by(width);
    columns.flat_map(move |column| {
        (0..geometry.m).map(move |row| {
            let (item, lane) = geometry.result().place(column, row);
            let in_group = (1 << routing.cbsz) - 1;
            let block = (column / geometry.n) & !in_group | routing.abid & in_group;
            let copy = if geometry.unit == Unit::Rdna3 { lane } else { 0 };
            let (row, column) = (copy + block * geometry.m + row, copy + column);
            let tile = Tile {
                a: (row / STRIP * geometry.depth()) as u8,
                b: (column / STRIP * geometry.k) as u8,
                row: (row % STRIP) as u8,
                lanes: [(lane % STRIP) as u8, width as u8],
            };
            (tile, (item, lane))
        })
    })
}

/// The lane whose B a lane reads.
fn permute(lane: usize, blgp: usize) -> usize {
    match blgp {
        0 => lane,
        1 | 2 => lane % 32 + 32 * (blgp - 1),
        3 => (lane + 16) % 64,
        _ => lane % 16 + 16 * (blgp - 4),
    }
}
