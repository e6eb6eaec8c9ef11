//! Where each element of a matrix lives: in which lane, and at which of that lane's items.

/// A family of layouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    Mfma,
    Rdna3,
    Rdna4,
    Cdna5,
}

/// All that decides the layouts of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Geometry {
    pub unit: Unit,
    pub lanes: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// Independent products, side by side.
    pub blocks: usize,
    pub sparse: bool,
    /// The widths of A's and B's items.
    pub factor_bits: [usize; 2],
    /// The low bits of each such item that are ignored, as in xf32.
    pub unused_factor_bits: usize,
}

/// A matrix has `width` rows of A, or columns of B or D, across neighbouring lanes. Its other dimension is dealt out
/// in runs to `groups` such sets of lanes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    width: usize,
    groups: usize,
    run: usize,
    /// Four groups take their turns as 0, 2, 1, 3, as if each half of a wave64 were half of a wave32's registers.
    interleaved: bool,
    /// The size of the dimension that is dealt out.
    pub depth: usize,
}

impl Layout {
    fn new(width: usize, groups: usize, run: usize, depth: usize) -> Self {
        Self { width, groups, run: run.min(depth / groups), interleaved: false, depth }
    }

    /// How many items a lane has for one row or column.
    pub fn items(self) -> usize {
        self.depth / self.groups
    }

    /// The item and the lane. `across` counts on through the blocks, and what lanes cannot hold takes further items.
    pub fn place(self, across: usize, along: usize) -> (usize, usize) {
        let (round, turn) = (along / self.run / self.groups, along / self.run % self.groups);
        let group = if self.interleaved { [0, 2, 1, 3][turn] } else { turn };
        let item = across / self.width * self.items() + round * self.run + along % self.run;
        (item, group * self.width + across % self.width)
    }
}

impl Geometry {
    /// The columns that A stores, which is the number of products in each result.
    pub fn depth(self) -> usize {
        if self.sparse { self.k / 2 } else { self.k }
    }

    /// The rows of A and the columns of B, of all blocks. RDNA3 has a copy of both in every sixteen lanes.
    pub fn extents(self) -> [usize; 2] {
        [self.m, self.n].map(|size| if self.unit == Unit::Rdna3 { self.lanes } else { size * self.blocks })
    }

    /// Of A (0) or B (1). On every unit with a known adder, k is the order in which products are added.
    pub fn factor(self, side: usize) -> Layout {
        let (depth, bits) = ([self.depth(), self.k][side], self.factor_bits[side]);
        // A run is at most four registers, or the six that hold 32 6-bit items.
        let longest = if bits < 8 { 32 } else { 128 / bits };
        match self.unit {
            Unit::Rdna3 => Layout::new(self.lanes, 1, depth, depth),
            Unit::Mfma => {
                let width = self.extents()[side];
                Layout::new(width, self.lanes / width, longest, depth)
            }
            Unit::Rdna4 => {
                let groups = (self.lanes / 16).min(depth * bits / 32);
                let run = if bits == 16 { depth / 4 } else { depth };
                Layout { interleaved: groups == 4 && bits < 16, ..Layout::new(16, groups, run, depth) }
            }
            Unit::Cdna5 => Layout::new(16, 2, longest * depth / self.depth(), depth),
        }
    }

    /// Of the 2-bit column that each stored element of a sparse A has in its group of four.
    pub fn indices(self) -> Layout {
        match self.unit {
            // Unlike A's, each lane's columns are contiguous (CDNA5 guide, 7.12.4).
            Unit::Cdna5 => Layout::new(16, 2, self.depth(), self.depth()),
            _ => self.factor(0),
        }
    }

    /// Of the bytes that scale A (0) or B (1), with `depth` of them along k.
    pub fn scales(self, side: usize, depth: usize) -> Layout {
        let width = self.extents()[side];
        Layout::new(width, if self.unit == Unit::Mfma { self.lanes / width } else { 1 }, depth, depth)
    }

    /// Of C and D, whose rows are dealt out.
    pub fn result(self) -> Layout {
        let (width, run) = match self.unit {
            // 4x4x4 f64 is as AMD's calculator has it. The guides' formula puts its blocks and rows the other way.
            Unit::Mfma => {
                (if self.n == 4 { self.n * self.blocks } else { self.n }, if self.factor_bits[0] == 64 { 1 } else { 4 })
            }
            Unit::Rdna3 => (16, 1),
            Unit::Rdna4 | Unit::Cdna5 => (16, 8),
        };
        let interleaved = self.unit == Unit::Rdna4 && self.lanes == 64;
        Layout { interleaved, ..Layout::new(width, self.lanes / width, run, self.m) }
    }
}
