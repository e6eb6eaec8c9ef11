//! One way to name bytes, wherever they are: in memory of any kind, or in registers.

use wavetank_isa::{Half, Reg, RegFile};

use super::WaveId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    /// Of a workgroup, by its place in the order of dispatch.
    Lds(u64),
    /// The scratch of one lane.
    Private(WaveId, usize),
    /// A file as one lane sees it, with four bytes for each register. A scalar file has lane 0.
    Registers(WaveId, RegFile, usize),
    Pc(WaveId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub space: Space,
    pub offset: u64,
}

impl Location {
    pub fn global(address: u64) -> Self {
        Self { space: Space::Global, offset: address }
    }

    pub fn after(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }

    pub fn span(self, len: u64) -> Span {
        Span { start: self, len }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: Location,
    pub len: u64,
}

impl Span {
    pub fn of_register(wave: WaveId, register: Reg, lane: usize) -> Self {
        let file = register.file();
        let space = Space::Registers(wave, file, if file.is_vector() { lane } else { 0 });
        let start = Location { space, offset: 4 * u64::from(register.index()) };
        match register.half() {
            Some(half) => start.after(if half == Half::High { 2 } else { 0 }).span(2),
            None if matches!(file, RegFile::Scc | RegFile::Vccz | RegFile::Execz) => start.span(4),
            None => start.span(4 * u64::from(register.dwords())),
        }
    }

    pub fn end(self) -> u64 {
        self.start.offset.saturating_add(self.len)
    }

    /// The bytes that are in both.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let (offset, end) = (self.start.offset.max(other.start.offset), self.end().min(other.end()));
        (self.start.space == other.start.space && offset < end)
            .then(|| Location { offset, ..self.start }.span(end - offset))
    }
}
