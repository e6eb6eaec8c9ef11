//! A wave's registers. A wave is plain data, so it can be suspended after any instruction, and cloned.

use std::ops::{Add, Index, IndexMut};

use bytemuck::{Pod, Zeroable};
use wavetank_isa::WaveSize;

use super::{BarrierKind, Mode};

pub(crate) const ROW_LANES: usize = 32;

/// A vector register of a wave32, or half of one of a wave64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Row(pub [u32; ROW_LANES]);

/// A place in the vector file, which holds the lane loop's temporaries, then the VGPRs, then the AGPRs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Vreg(pub u32);

impl Vreg {
    pub const V0: Self = Self(24);
}

impl Add<u32> for Vreg {
    type Output = Self;

    fn add(self, dwords: u32) -> Self {
        Self(self.0 + dwords)
    }
}

/// A place in the scalar file. Every value is in range, so no access needs a check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Sreg(pub u8);

impl Sreg {
    pub const VCC: Self = Self(106);
    pub const TTMP0: Self = Self(108);
    pub const M0: Self = Self(124);
    pub const EXEC: Self = Self(126);
    /// FLAT_SCRATCH, which gfx11 and later call SCRATCH_BASE.
    pub const FLAT_SCRATCH: Self = Self(128);
    pub const XNACK_MASK: Self = Self(130);
    /// `src_flat_scratch_base`.
    pub const FLAT_SCRATCH_BASE: Self = Self(132);
    pub const SCC: Self = Self(134);
    /// Brought up to date only for an instruction that names it.
    pub const VCCZ: Self = Self(135);
    /// As for `VCCZ`.
    pub const EXECZ: Self = Self(136);
    pub const SCHED_MODE: Self = Self(137);
    /// The lanes that the running DPP instruction writes.
    pub const DPP_ENABLED: Self = Self(138);
    /// A mask of all lanes, which is never written.
    pub const ONES: Self = Self(190);
    /// 32 registers that are never written.
    pub const ZERO: Self = Self(192);
    /// 30 registers that are never read.
    pub const DISCARD: Self = Self(224);
    /// The lane mask that the running instruction has computed.
    pub const MASK_RESULT: Self = Self(254);
}

impl Add<u32> for Sreg {
    type Output = Self;

    fn add(self, dwords: u32) -> Self {
        Self(self.0.wrapping_add(dwords as u8))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Running,
    /// It gives up the rest of its turn.
    Sleeping,
    Waiting(BarrierKind),
    Ended,
}

#[derive(Clone, Debug)]
pub(crate) struct Wave {
    /// Register after register, each `rows_per_register` long. It grows as the code names higher ones.
    pub rows: Vec<Row>,
    pub rows_per_register: usize,
    scalars: [u32; 256],
    /// A bit for each lane of this wave size.
    pub all_lanes: u64,
    /// While a block runs, the address after it.
    pub pc: u64,
    /// The last instruction of the block that ran before.
    pub previous_pc: u64,
    pub mode: Mode,
    pub status: Status,
    /// Instructions run, up to the end of the running block.
    pub steps: u64,
    /// How many turns in a row it has used to the full.
    pub busy_turns: u32,
    /// Its workgroup's place in the cluster.
    pub group: usize,
    /// Its place in the workgroup.
    pub index: usize,
}

impl Wave {
    pub fn new(size: WaveSize, group: usize, index: usize) -> Self {
        let mut scalars = [0; 256];
        scalars[usize::from(Sreg::ONES.0)..][..2].fill(u32::MAX);
        Self {
            rows: Vec::new(),
            rows_per_register: size.lanes() / ROW_LANES,
            scalars,
            all_lanes: u64::MAX >> (64 - size.lanes()),
            pc: 0,
            previous_pc: 0,
            mode: Mode::default(),
            status: Status::Running,
            steps: 0,
            busy_turns: 0,
            group,
            index,
        }
    }

    /// As `clone_from`, but it keeps the room that it has.
    pub fn reset_to(&mut self, fresh: &Self) {
        let mut rows = std::mem::take(&mut self.rows);
        let (given, rest) = rows.split_at_mut(fresh.rows.len());
        let temporaries = Vreg::V0.0 as usize * self.rows_per_register;
        given[temporaries..].copy_from_slice(&fresh.rows[temporaries..]);
        bytemuck::fill_zeroes(rest);
        *self = Self { rows, ..*fresh };
    }

    pub fn lane_count(&self) -> usize {
        self.rows_per_register * ROW_LANES
    }

    /// The first register that there is no room for yet.
    pub fn registers_end(&self) -> Vreg {
        Vreg((self.rows.len() / self.rows_per_register) as u32)
    }

    /// Makes room for every register below `end`.
    #[inline]
    pub fn reserve(&mut self, end: Vreg) {
        let rows = end.0 as usize * self.rows_per_register;
        if self.rows.len() < rows {
            self.grow(rows);
        }
    }

    #[cold]
    fn grow(&mut self, rows: usize) {
        self.rows.resize(rows, Row::zeroed());
    }

    /// The lanes of consecutive registers, one register after another.
    #[inline]
    pub fn tuple(&self, first: Vreg, dwords: u32) -> &[u32] {
        let rows = self.rows_per_register;
        bytemuck::cast_slice(&self.rows[first.0 as usize * rows..][..dwords as usize * rows])
    }

    #[inline]
    pub fn tuple_mut(&mut self, first: Vreg, dwords: u32) -> &mut [u32] {
        let rows = self.rows_per_register;
        bytemuck::cast_slice_mut(&mut self.rows[first.0 as usize * rows..][..dwords as usize * rows])
    }

    /// One row of a register.
    #[inline]
    pub fn row(&self, register: Vreg, row: usize) -> &[u32; ROW_LANES] {
        &self.rows[register.0 as usize * self.rows_per_register + row].0
    }

    #[inline]
    pub fn row_mut(&mut self, register: Vreg, row: usize) -> &mut [u32; ROW_LANES] {
        &mut self.rows[register.0 as usize * self.rows_per_register + row].0
    }

    /// One lane of any register, even one that there is no room for yet.
    pub fn lane(&self, register: Vreg, lane: usize) -> u32 {
        let row = self.rows.get(register.0 as usize * self.rows_per_register + lane / ROW_LANES);
        row.map_or(0, |row| row.0[lane % ROW_LANES])
    }

    #[inline]
    pub fn pair(&self, first: Sreg) -> u64 {
        u64::from(self[first]) | u64::from(self[first + 1]) << 32
    }

    #[inline]
    pub fn set_pair(&mut self, first: Sreg, value: u64) {
        self[first] = value as u32;
        self[first + 1] = (value >> 32) as u32;
    }

    /// A lane mask: one register in wave32, two in wave64.
    #[inline]
    pub fn mask(&self, first: Sreg) -> u64 {
        if self.rows_per_register == 1 { self[first].into() } else { self.pair(first) }
    }

    #[inline]
    pub fn set_mask(&mut self, first: Sreg, mask: u64) {
        if self.rows_per_register == 1 { self[first] = mask as u32 } else { self.set_pair(first, mask) }
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(Sreg::EXEC)
    }

    #[inline]
    pub fn scc(&self) -> bool {
        self[Sreg::SCC] != 0
    }

    #[inline]
    pub fn set_scc(&mut self, scc: bool) {
        self[Sreg::SCC] = scc.into();
    }

    pub fn scalars_mut(&mut self) -> &mut [u32; 256] {
        &mut self.scalars
    }

    /// It is the same for waves of which one has the state of the other.
    pub fn scalar_sum(&self) -> u64 {
        self.scalars[..usize::from(Sreg::ZERO.0)].iter().map(|&value| u64::from(value)).sum()
    }

    /// Whether the two would go on alike, if memory stayed as it is. Temporaries have no say, nor has spare room.
    pub fn has_state_of(&self, other: &Self) -> bool {
        let scalars = ..usize::from(Sreg::ZERO.0);
        let same_vectors = || {
            let [mine, others] = [self, other].map(|wave| &wave.rows[Vreg::V0.0 as usize * wave.rows_per_register..]);
            let shared = mine.len().min(others.len());
            let mut spare = mine[shared..].iter().chain(&others[shared..]);
            mine[..shared] == others[..shared] && spare.all(|row| *row == Row::zeroed())
        };
        (self.pc, self.mode) == (other.pc, other.mode)
            && self.scalars[scalars] == other.scalars[scalars]
            && same_vectors()
    }
}

impl Index<Sreg> for Wave {
    type Output = u32;

    #[inline]
    fn index(&self, register: Sreg) -> &u32 {
        &self.scalars[usize::from(register.0)]
    }
}

impl IndexMut<Sreg> for Wave {
    #[inline]
    fn index_mut(&mut self, register: Sreg) -> &mut u32 {
        &mut self.scalars[usize::from(register.0)]
    }
}

impl Index<Vreg> for Wave {
    type Output = [u32];

    #[inline]
    fn index(&self, register: Vreg) -> &[u32] {
        self.tuple(register, 1)
    }
}

impl IndexMut<Vreg> for Wave {
    #[inline]
    fn index_mut(&mut self, register: Vreg) -> &mut [u32] {
        self.tuple_mut(register, 1)
    }
}

/// The lanes whose bits are set, lowest first.
#[inline]
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
