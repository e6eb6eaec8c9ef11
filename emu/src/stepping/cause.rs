//! What an instruction wrote, and what it made that from.

use wavetank_isa::{Class, Extension, Inst, OperandType, Reg, RegFile, Role};

use super::code::{Instruction, Used};
use super::view::vector;
use super::world::{Next, Resident, split};
use super::{Location, MatrixOperand, Scalar, Space, Span, Stepper, WaveId};
use crate::machine::{Machine, Sreg, Vreg};
use crate::observer::{self, Access, AccessKind, Peer, Reach};
use crate::ops::Op;

/// An instruction that has just run.
pub struct Executed<'a> {
    pub wave: WaveId,
    pub instruction: &'a Instruction,
    /// This and M0 are as they were before.
    pub(super) exec: u64,
    pub(super) m0: u32,
    pub(super) accesses: &'a [Access],
}

/// Bytes of memory that one lane, or the wave as a whole, read or wrote.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub span: Span,
    pub lane: Option<usize>,
    pub reads: bool,
    pub writes: bool,
}

/// What an instruction wrote of some bytes.
#[derive(Clone, Debug)]
pub struct Write {
    pub wave: WaveId,
    pub lane: Option<usize>,
    /// Those of the bytes that it wrote.
    pub span: Span,
    accesses: Vec<Access>,
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Constant(u64),
    /// From this bit of the first byte on.
    Bytes(Span, usize),
    /// A load that was out of range, and gave zero.
    Dropped(Location),
    /// A register of which no lane has any effect on the result.
    NoLane(Reg),
}

#[derive(Clone, Debug)]
pub struct Input {
    /// What it is to the instruction, as in `address` or `A[3][0]`.
    pub role: String,
    pub source: Source,
    /// None where the instruction only moves the bits.
    pub element: Option<Scalar>,
}

impl Executed<'_> {
    /// Its accesses to these bytes of memory, in order.
    pub fn touches(&self, now: &Stepper<'_>, span: Span) -> impl Iterator<Item = Touch> {
        let may_overlap = move |access: &&Access| match access.space {
            _ if access.reach != Reach::Inside => false,
            observer::Space::Scratch { .. } => matches!(span.start.space, Space::Private(..)),
            _ => now.span_of(self.wave, access).overlap(span).is_some(),
        };
        self.accesses.iter().filter(may_overlap).flat_map(Access::by_lane).filter_map(move |access| {
            Some(Touch {
                span: now.span_of(self.wave, &access).overlap(span)?,
                lane: access.lane.map(usize::from),
                reads: !matches!(access.kind, AccessKind::Store { .. }),
                writes: access.kind != AccessKind::Load,
            })
        })
    }

    /// Its last write to any of these bytes. That is sure if `changed`; else it may have written what was there.
    pub fn write_to(&self, now: &Stepper<'_>, span: Span, changed: bool) -> Option<Write> {
        let (lane, span) = match span.start.space {
            Space::Registers(wave, file, lane) if wave == self.wave => {
                let declared = self.declared_write(now, span).filter(|_| self.writes_lane(now, file, lane));
                (file.is_vector().then_some(lane), declared.or(changed.then_some(span))?)
            }
            _ => self.touches(now, span).filter(|touch| touch.writes).last().map(|touch| (touch.lane, touch.span))?,
        };
        Some(Write { wave: self.wave, lane, span, accesses: self.accesses.to_vec() })
    }

    fn declared_write(&self, now: &Stepper<'_>, span: Span) -> Option<Span> {
        let inst = self.instruction.inst.as_ref().filter(|_| !matches!(self.instruction.op(), Op::Nothing))?;
        let written = self.instruction.operands(now.dispatch()).iter().filter(|used| used.access.written);
        written.filter_map(|used| now.overlap(displaced(inst, used, self.m0)?, span)).next()
    }

    fn writes_lane(&self, now: &Stepper<'_>, file: RegFile, lane: usize) -> bool {
        let (Some(inst), Some(view)) = (&self.instruction.inst, now.wave(self.wave)) else { return false };
        match inst.operation() {
            name if name.starts_with("s_cmov") => view.wave().scc(),
            _ if !file.is_vector() || is_matrix(inst) => true,
            "v_writelane_b32" => inst.operand(Role::Src1).is_some_and(|operand| {
                let held = operand.reg().map(|register| view.dword(register.file(), register.index(), 0).into());
                held.or(operand.constant()).unwrap_or(0) as usize % now.lanes() == lane
            }),
            // Half of the lanes of each register stay as they are.
            "v_permlane16_swap_b32" | "v_permlane32_swap_b32" => false,
            _ if is_dpp(inst) => view.wave().pair(Sreg::DPP_ENABLED) >> lane & 1 != 0,
            _ => self.exec >> lane & 1 != 0,
        }
    }
}

impl Stepper<'_> {
    fn span_of(&self, wave: WaveId, access: &Access) -> Span {
        let first = wave - split(self.dispatch(), wave).1 as u64;
        let (address, lanes) = (access.address, self.lanes() as u64);
        let (space, offset) = match access.space {
            observer::Space::Global => (Space::Global, address),
            observer::Space::Lds { group } => (Space::Lds(first / self.waves_per_group() + group as u64), address),
            observer::Space::Scratch { wave } => (
                Space::Private(first + wave as u64, (address / 4 % lanes) as usize),
                address / 4 / lanes * 4 + address % 4,
            ),
        };
        Location { space, offset }.span(access.len.into())
    }

    /// The bytes of `span` that are in a register. An AGPR may be a VGPR by another name.
    fn overlap(&self, register: Reg, span: Span) -> Option<Span> {
        self.seen_as(register, span)?.overlap(span)
    }

    /// A register's bytes in the space that `span` is in.
    fn seen_as(&self, register: Reg, span: Span) -> Option<Span> {
        let Space::Registers(wave, file, lane) = span.start.space else { return None };
        let own = Span::of_register(wave, register, lane);
        if !file.is_vector() || !register.file().is_vector() {
            return Some(own);
        }
        let base = |file| 4 * u64::from(vector(self.dispatch(), file, 0).0);
        let offset = (own.start.offset + base(register.file())).checked_sub(base(file))?;
        Some(Location { offset, ..span.start }.span(own.len))
    }

    /// What the next instruction makes a write from, data first. It must be the one that makes that write.
    pub fn inputs(&mut self, write: &Write) -> Vec<Input> {
        let Next::Wave(seat) = self.world.next else { return Vec::new() };
        let resident = &self.world.residents[seat.resident];
        let wave = &resident.waves[seat.wave];
        let (block, index) = resident.tracks[seat.wave].cursor.clone().unwrap_or_else(|| (self.code.block(wave), 0));
        let instruction = &block.instructions[index];
        let Some(inst) = &instruction.inst else { return Vec::new() };
        let operands = instruction.operands(self.dispatch());
        let is_target = |used: &&Used| {
            used.access.written && used.register.is_some_and(|register| self.overlap(register, write.span).is_some())
        };
        let target = operands.iter().find(is_target);
        let cause =
            Cause { now: self, write, inst, instruction, resident, seat: seat.wave, end: block.lowered.registers_end };
        if let Some(inputs) = self.matrices(inst).and_then(|matrices| cause.products(&matrices)) {
            return inputs;
        }
        let position = target.and_then(|used| self.seen_as(used.register?, write.span));
        let (mut inputs, data) = cause.moved(position.map_or(0, |own| write.span.start.offset - own.start.offset));
        let half = target.map_or(0, |used| used.half);
        let mut read: Vec<_> = operands.iter().filter(|used| used.access.read && used.half == half).collect();
        // What it accumulates into comes after its sources.
        read.sort_by_key(|used| (is_address(used.access.role), used.access.written));
        read.into_iter().for_each(|used| inputs.extend(cause.operand(used, data)));
        inputs
    }
}

struct Cause<'a, 's> {
    now: &'a Stepper<'s>,
    write: &'a Write,
    inst: &'a Inst,
    instruction: &'a Instruction,
    resident: &'a Resident,
    seat: usize,
    end: Vreg,
}

/// What a memory instruction's registers have to do with a write.
#[derive(Clone, Copy, Default)]
struct Data {
    /// The lane whose address it used.
    lane: Option<usize>,
    /// The only operand that it stored from, and the first byte of that.
    stored: Option<(Role, u64)>,
}

impl Cause<'_, '_> {
    /// The memory that the bytes came from. `position` is their offset in a destination register.
    fn moved(&self, position: u64) -> (Vec<Input>, Data) {
        let Write { wave, mut lane, span, ref accesses } = *self.write;
        let accesses: Vec<_> = accesses.iter().flat_map(Access::by_lane).collect();
        let (mut position, mut len, mut stored) = (position, span.len, None);
        let is_store = |access: &&Access| {
            access.kind != AccessKind::Load && self.now.span_of(wave, access).overlap(span).is_some()
        };
        let store = accesses.iter().rfind(is_store);
        if let Some(store) = store {
            position = u64::from(store.position) + span.start.offset - self.now.span_of(wave, store).start.offset;
            stored = if let Peer::Operand(role) = store.peer { Some((role, position)) } else { None };
        } else if let (Some(Access { peer: Peer::Transposed(transpose), .. }), Some(to)) = (accesses.first(), lane) {
            let bits = u64::from(transpose.element_bits);
            let (from, element) = transpose.source(to, (8 * position / bits) as usize);
            (lane, position, len) = (Some(from), element as u64 * bits / 8, bits.div_ceil(8));
        }
        let is_read = |access: &&Access| {
            !matches!(access.kind, AccessKind::Store { .. }) && access.len > 0 && access.lane.map(usize::from) == lane
        };
        let input = |access: &Access, whole: bool| {
            let all = self.now.span_of(wave, access);
            let (start, own) = (position.max(access.position.into()), u64::from(access.position) + all.len);
            let part = (start < own.min(position + len))
                .then(|| all.start.after(start - u64::from(access.position)).span(own.min(position + len) - start));
            let span = if whole || access.peer == Peer::Computed { all } else { part? };
            let source =
                if access.reach == Reach::Inside { Source::Bytes(span, 0) } else { Source::Dropped(span.start) };
            Some(Input { role: "memory".into(), source, element: None })
        };
        let mut inputs: Vec<_> = accesses.iter().filter(is_read).filter_map(|access| input(access, false)).collect();
        // A narrow load fills the rest of its register too.
        if inputs.is_empty() && store.is_none() {
            inputs.extend(accesses.iter().find(is_read).and_then(|access| input(access, true)));
        }
        (inputs, Data { lane, stored })
    }

    fn operand(&self, used: &Used, data: Data) -> Vec<Input> {
        let (access, wave) = (used.access, self.write.wave);
        let role = match access.role {
            Some(Role::Addr | Role::MoreAddr(_) | Role::LdsAddr) => "address",
            Some(Role::Base) => "base",
            Some(Role::ScalarOffset) => "offset",
            Some(Role::Data0 | Role::Data1) => "data",
            Some(Role::Src0) => "src0",
            Some(Role::Src1) => "src1",
            Some(Role::Src2) => "src2",
            _ if access.written => "old value",
            _ => "implicit",
        };
        let input = |source| Input { role: role.into(), source, element: element(self.inst, access.operand.ty) };
        let Some(register) = displaced(self.inst, used, self.resident.waves[self.seat][Sreg::M0]) else {
            return access.operand.constant().map(|bits| input(Source::Constant(bits))).into_iter().collect();
        };
        let is_ambient = matches!(register.file(), RegFile::Exec | RegFile::Mode | RegFile::FlatScratch);
        let is_kept = self.inst.operation() == "v_writelane_b32" && access.written;
        let span = Span::of_register(wave, register, data.lane.unwrap_or(0));
        if (is_ambient && access.role.is_none() && !self.inst.is(Class::Salu))
            || is_kept
            || register.file() == RegFile::Null
        {
            return Vec::new();
        }
        match (data.stored, access.role) {
            (Some((stored, position)), Some(role)) if stored == role && self.is_half_of(span, position) => {
                vec![input(Source::Bytes(span.start.after(position).span(2), 0))]
            }
            (Some((stored, position)), Some(role)) if stored == role && span.len > 4 => {
                let dwords = position / 4..(position + self.write.span.len).div_ceil(4);
                vec![input(Source::Bytes(span.start.after(4 * dwords.start).span(4 * (dwords.end - dwords.start)), 0))]
            }
            (Some((stored, _)), Some(role @ (Role::Data0 | Role::Data1))) if stored != role => Vec::new(),
            _ if !register.file().is_vector() => vec![input(Source::Bytes(span, 0))],
            _ if data.lane.is_some() && !self.crosses_lanes(access.role) => vec![input(Source::Bytes(span, 0))],
            _ => {
                let source = |lane| input(Source::Bytes(Span::of_register(wave, register, lane), 0));
                let lanes: Vec<_> = (0..self.now.lanes()).filter(|&lane| self.depends_on(register, lane)).collect();
                if lanes.is_empty() {
                    vec![input(Source::NoLane(register))]
                } else {
                    lanes.into_iter().map(source).collect()
                }
            }
        }
    }

    /// Whether what was stored is the half of a register that lies at a position in the data.
    fn is_half_of(&self, data: Span, position: u64) -> bool {
        let takes_high_half = self.inst.operation().contains("d16_hi");
        self.write.span.len == 2 && position.is_multiple_of(2) && position < data.len && !takes_high_half
    }

    fn crosses_lanes(&self, role: Option<Role>) -> bool {
        let name = self.inst.operation();
        (is_dpp(self.inst) && role == Some(Role::Src0))
            || ["lane", "permute", "swizzle"].iter().any(|part| name.contains(part))
    }

    /// Found by trial on a copy of the wave, so that nothing here knows how each operation routes its lanes.
    fn depends_on(&self, register: Reg, lane: usize) -> bool {
        let Space::Registers(_, file, own_lane) = self.write.span.start.space else { return false };
        let dispatch = self.now.dispatch();
        let first = vector(dispatch, register.file(), register.index());
        let result = |change: &dyn Fn(u32) -> u32| {
            let (mut wave, mut cluster) = (self.resident.waves[self.seat].clone(), self.resident.cluster.clone());
            wave.reserve(self.end);
            (0..register.dwords()).for_each(|dword| wave[first + dword][lane] = change(wave[first + dword][lane]));
            self.instruction.op().run(&mut Machine::new(&mut wave, &mut cluster, &self.now.code.program)).ok();
            let dwords = self.write.span.start.offset as u32 / 4..self.write.span.end().div_ceil(4) as u32;
            let read = |index| match super::view::scalar(file, index) {
                Some(place) => wave[place],
                None => wave.lane(vector(dispatch, file, index), own_lane),
            };
            dwords.map(read).collect::<Vec<_>>()
        };
        // A trial must not reach memory.
        if self.instruction.may_write_global {
            return false;
        }
        let real = result(&|value| value);
        // Its complement, and both ends of the range of integers and of floats, for the likes of `min`.
        let changes: [&dyn Fn(u32) -> u32; 4] = [&|value| !value, &|_| 0, &|_| 0x7b55_7b55, &|_| 0xfaaa_faaa];
        changes.into_iter().any(|change| result(change) != real)
    }

    /// The element of C, the row of A and the column of B that make an element of D.
    fn products(&self, matrices: &[MatrixOperand]) -> Option<Vec<Input>> {
        let named = |name| matrices.iter().find(|matrix| matrix.name == name);
        let (a, b, d) = (named("A")?, named("B")?, named("D")?);
        let bit = 8 * (self.write.span.start.offset - self.now.seen_as(d.register, self.write.span)?.start.offset);
        let holds = |cell: &super::Cell| {
            Some(cell.lane) == self.write.lane
                && (cell.bit..cell.bit + d.element.bits() as usize).contains(&(bit as usize))
        };
        let index = d.cells.iter().position(holds)?;
        let (block, row, column) = (index / d.columns / d.rows, index / d.columns % d.rows, index % d.columns);
        let source = |matrix: &MatrixOperand, row, column| {
            let cell = matrix.cell(block, row, column);
            let start = Span::of_register(self.write.wave, matrix.register, cell.lane).start.after(cell.bit as u64 / 8);
            (start.span((cell.bit % 8 + matrix.element.bits() as usize).div_ceil(8) as u64), cell.bit % 8)
        };
        let input = |matrix: &MatrixOperand, row: usize, column: usize| {
            let (span, bit) = source(matrix, row, column);
            let role = format!("{}[{row}][{column}]", matrix.name);
            Input { role, source: Source::Bytes(span, bit), element: Some(matrix.element) }
        };
        let row_of_b = |stored: usize| {
            let Some(indices) = named(MatrixOperand::INDICES) else { return stored };
            let ((span, bit), mut byte) = (source(indices, row, stored), [0]);
            stored / 2 * 4 + if self.now.read(span.start, &mut byte) { usize::from(byte[0] >> bit & 3) } else { 0 }
        };
        let mut inputs: Vec<_> = (0..a.columns).map(|k| input(a, row, k)).collect();
        inputs.extend((0..a.columns).map(|k| input(b, row_of_b(k), column)));
        inputs.extend(named("A's scales").iter().flat_map(|scales| (0..scales.columns).map(|k| input(scales, row, k))));
        inputs.extend(named("B's scales").iter().flat_map(|scales| (0..scales.rows).map(|k| input(scales, k, column))));
        inputs.extend(named("C").map(|c| input(c, row, column)));
        Some(inputs)
    }
}

/// The register that an operand names, or that M0 leads to from there.
fn displaced(inst: &Inst, used: &Used, m0: u32) -> Option<Reg> {
    let (register, name) = (used.register?, inst.operation());
    let offset = match used.access.role {
        _ if !name.contains("_movrel") && !name.contains("_swaprel") => return Some(register),
        Some(Role::Dst) if name.contains("_2_") || name.contains("swap") => m0 >> 16 & 0x3ff,
        Some(Role::Src0) if name.contains("_2_") || name.contains("swap") => m0 & 0x3ff,
        Some(Role::Dst) if !name.contains("_movrels_") => m0,
        Some(Role::Src0) if !name.contains("_movreld_") => m0,
        _ => 0,
    };
    Reg::new(register.file(), register.index().checked_add(offset)?, register.dwords()).ok()
}

fn is_dpp(inst: &Inst) -> bool {
    matches!(inst.extension(), Some(Extension::Dpp16 | Extension::Dpp8))
}

fn is_matrix(inst: &Inst) -> bool {
    [Class::Mfma, Class::Wmma, Class::Swmmac].into_iter().any(|class| inst.is(class))
}

fn is_address(role: Option<Role>) -> bool {
    matches!(role, None | Some(Role::Addr | Role::MoreAddr(_) | Role::LdsAddr | Role::Base | Role::ScalarOffset))
}

fn element(inst: &Inst, ty: OperandType) -> Option<Scalar> {
    use OperandType::*;
    // Selects take float modifiers, and so have float operands, whatever they move.
    match ty {
        _ if inst.operation().contains("cndmask") => None,
        F16 | PackedF16 => Some(Scalar::F16),
        Bf16 | PackedBf16 => Some(Scalar::BF16),
        F32 | PackedF32 => Some(Scalar::F32),
        F64 => Some(Scalar::F64),
        _ => None,
    }
}
