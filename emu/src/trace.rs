//! Shows each instruction, and the registers and memory that it changed.
//!
//! Changes are found by comparing the wave before and after, so a register that is reached indirectly shows too.

use std::collections::BTreeMap;
use std::ops::Range;

use wavetank_isa::{Generation, OperandType, Reg, RegFile, Value};

use crate::lower::first_agpr;
use crate::machine::{Cluster, Dispatch, Sreg, Vreg, Wave, lanes_of};
use crate::observer::{Access, AccessKind, Observer, Reach, Space, Step};
use crate::{Lanes, Memory, Region};

pub(crate) struct Tracer<'a> {
    dispatch: &'a Dispatch,
    memory: &'a Memory<'a>,
    name_address: &'a dyn Fn(u64) -> String,
    /// None once it has had enough.
    sink: Option<&'a mut dyn FnMut(&str) -> bool>,
    /// The workgroup and wave of the last instruction.
    running: Option<([u32; 3], usize)>,
    before: Wave,
}

impl<'a> Tracer<'a> {
    pub fn new(
        dispatch: &'a Dispatch,
        memory: &'a Memory<'a>,
        name_address: &'a dyn Fn(u64) -> String,
        sink: &'a mut dyn FnMut(&str) -> bool,
    ) -> Self {
        let before = Wave::new(dispatch.target.wave_size(), 0, 0);
        Self { dispatch, memory, name_address, sink: Some(sink), running: None, before }
    }

    fn emit(&mut self, line: &str) {
        self.sink.take_if(|sink| !sink(&format!("{line}\n")));
    }

    fn scalar_changes(&self, wave: &Wave, written: &[(Reg, OperandType)]) -> Vec<String> {
        let show = |reg: Reg| {
            let place = Sreg::of(reg)?;
            let shown = wave[place] != self.before[place] || written.iter().any(|(other, _)| other.overlaps(reg));
            shown.then(|| match reg.file() {
                RegFile::Scc => format!("scc = {}", wave[place]),
                _ => format!("{reg} = {:#x}", wave[place]),
            })
        };
        let mode = (wave.mode != self.before.mode).then(|| format!("mode = {:#x}", wave.mode.0));
        Sreg::names().filter_map(show).chain(mode).collect()
    }

    fn vector_changes(&self, wave: &Wave, written: &[(Reg, OperandType)]) -> Vec<String> {
        let a0 = first_agpr(self.dispatch);
        let has_agprs = self.dispatch.target.generation() == Generation::Gfx9;
        let mut declared = BTreeMap::new();
        for &(reg, ty) in written.iter().filter(|(reg, _)| reg.file().is_vector()) {
            let first = if reg.file() == RegFile::Agpr { a0 } else { Vreg::V0 } + reg.index();
            declared.extend((0..reg.dwords()).map(|dword| (first + dword, ty)));
        }
        let show = |place: Vreg| {
            let ty = declared.get(&place);
            if ty.is_none() && wave[place] == self.before[place] {
                return None;
            }
            let differs = |&lane: &usize| wave[place][lane] != self.before[place][lane];
            let changed = lanes_of(wave.all_lanes).filter(differs).fold(0, |mask, lane| mask | 1 << lane);
            let lanes = changed | ty.map_or(0, |_| self.before.exec());
            let values: Vec<_> = lanes_of(lanes).map(|lane| wave[place][lane]).collect();
            let (file, first) = if has_agprs && place >= a0 { ('a', a0) } else { ('v', Vreg::V0) };
            let which = if lanes == wave.all_lanes { String::new() } else { format!(" in {}", Lanes(lanes)) };
            let values = compact(&values, ty == Some(&OperandType::F32));
            (lanes != 0).then(|| format!("{file}{} = {values}{which}", place.0 - first.0))
        };
        (Vreg::V0.0..wave.registers_end().0).map(Vreg).filter_map(show).collect()
    }

    /// What the memory holds now.
    fn contents(&self, cluster: &Cluster, space: Space, Range { start, end }: Range<u64>) -> Vec<u32> {
        let mut bytes = vec![0; (end - start) as usize];
        let local = |memory: &[u8]| memory[start as usize..end as usize].to_vec();
        match space {
            Space::Global => self.memory.read(start, &mut bytes).expect("it was just written"),
            Space::Lds { group } => bytes = local(&cluster.groups[group].lds),
            Space::Scratch { wave } => bytes = local(&cluster.scratch[wave]),
        }
        match bytes.as_chunks() {
            (dwords, []) => dwords.iter().map(|&dword| u32::from_le_bytes(dword)).collect(),
            _ => bytes.iter().map(|&byte| byte.into()).collect(),
        }
    }

    fn describe(
        &self,
        cluster: &Cluster,
        (access @ Access { kind, reach, address, .. }, len): (Access, u64),
    ) -> String {
        let place = access.describe_place(self.memory);
        match kind {
            _ if reach != Reach::Inside => format!("skipped {len} bytes at {place}, which are out of range"),
            AccessKind::Load | AccessKind::Atomic { changed: false } => format!("read {len} bytes at {place}"),
            AccessKind::Store { .. } | AccessKind::Atomic { changed: true } => {
                let values = self.contents(cluster, access.space, address..address + len);
                format!("wrote {len} bytes at {place}: {}", compact(&values, false))
            }
        }
    }
}

impl Observer for Tracer<'_> {
    fn before(&mut self, step: &Step<'_>) {
        if self.sink.is_none() {
            return;
        }
        let running @ ([x, y, z], wave) = (step.cluster.groups[step.wave.group].id, step.wave.index);
        if self.running.replace(running) != Some(running) {
            self.emit(&format!("workgroup {x},{y},{z}, wave {wave}:"));
        }
        self.emit(&format!("  {}: {}", (self.name_address)(step.address).escape_debug(), step.inst));
        self.before.clone_from(step.wave);
    }

    fn after(&mut self, step: &Step<'_>) {
        if self.sink.is_none() {
            return;
        }
        let written: Vec<_> = (step.inst.accesses().filter(|access| access.written))
            .filter_map(|access| match access.operand.value {
                Value::Reg(reg) => Some((reg, access.operand.ty)),
                _ => None,
            })
            .collect();
        self.before.reserve(step.wave.registers_end());
        let scalars = self.scalar_changes(step.wave, &written);
        let mut lines: Vec<_> =
            merged(step.accesses, self.memory).into_iter().map(|access| self.describe(step.cluster, access)).collect();
        lines.extend(scalars.chunks(4).map(|some| some.join(", ")));
        lines.extend(self.vector_changes(step.wave, &written));
        lines.iter().for_each(|line| self.emit(&format!("      {line}")));
    }
}

/// Joins accesses that follow on in memory, and drops repeats. Each comes with its length.
fn merged(accesses: &[Access], memory: &Memory<'_>) -> Vec<(Access, u64)> {
    let class = |access: &Access| {
        let kind = if let AccessKind::Store { .. } = access.kind { None } else { Some(access.kind) };
        let region = memory.region_from(access.address).filter(|_| access.space == Space::Global);
        (kind, access.space, access.reach, region.map(Region::address))
    };
    let mut merged: Vec<(Access, u64)> = Vec::new();
    for access in accesses {
        let more = u64::from(access.len);
        match merged.last_mut().filter(|(first, _)| class(first) == class(access)) {
            Some((first, len)) if first.address.wrapping_add(*len) == access.address => *len += more,
            Some((first, len)) if (first.address, *len) == (access.address, more) => {}
            _ => merged.push((*access, more)),
        }
    }
    merged
}

/// One value if all are equal, the first two and the last if they rise evenly, and otherwise all of them.
fn compact(values: &[u32], floats: bool) -> String {
    let show = |bits: u32| match f32::from_bits(bits) {
        value if floats && !value.is_nan() => format!("{value:?}"),
        _ => format!("{bits:#x}"),
    };
    let even = |step: u32| values.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step);
    match *values {
        [first, ..] if even(0) => show(first),
        [first, second, _, _, .., last] if !floats && even(second.wrapping_sub(first)) => {
            format!("{} {} ... {}", show(first), show(second), show(last))
        }
        _ => values.iter().map(|&bits| show(bits)).collect::<Vec<_>>().join(" "),
    }
}
