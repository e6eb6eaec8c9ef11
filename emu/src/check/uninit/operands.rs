//! Some of an instruction's registers, one by one.

use wavetank_isa::{Access, RegFile, Role};

use crate::lower::Lowering;
use crate::machine::{Sreg, Vreg};

/// No register is listed twice.
#[derive(Clone, Default)]
pub(in crate::check) struct Operands {
    pub vectors: Vec<Vreg>,
    pub scalars: Vec<Sreg>,
}

impl Operands {
    /// The registers of the chosen operands. One that is relative to M0 may be any from its own on.
    pub fn of(cx: &Lowering<'_>, chosen: impl Fn(&Access) -> bool) -> Self {
        let mut operands = Self::default();
        let halves = cx.inst.halves();
        let parts =
            halves.as_ref().map_or_else(|| vec![*cx], |pair| pair.iter().map(|half| cx.of_half(half)).collect());
        for cx in &parts {
            cx.inst.accesses().filter(&chosen).for_each(|access| operands.add(cx, access));
        }
        operands
    }

    pub fn in_role(cx: &Lowering<'_>, role: Role) -> Self {
        Self::of(cx, |access| access.role == Some(role))
    }

    pub fn exec(cx: &Lowering<'_>) -> Self {
        Self { vectors: Vec::new(), scalars: mask(cx, Sreg::EXEC).collect() }
    }

    pub fn extend(&mut self, other: &Self) {
        include(&mut self.vectors, other.vectors.iter().copied());
        include(&mut self.scalars, other.scalars.iter().copied());
    }

    fn add(&mut self, cx: &Lowering<'_>, Access { role, operand, .. }: Access) {
        let Some(reg) = operand.reg() else { return };
        let fixed = if role == Some(Role::Dst) { "_movrels_" } else { "_movreld_" };
        let moves = cx.is_relative() && !cx.name.contains(fixed);
        let count = |file_size: u32| if moves { file_size.saturating_sub(reg.index()) } else { 0 }.max(reg.dwords());
        match (reg.file(), role.map(|role| cx.vector(role)), Sreg::of(reg)) {
            (_, Some(Ok(first)), _) => {
                include(&mut self.vectors, (0..count(cx.dispatch.descriptor.vgpr_count())).map(|dword| first + dword));
            }
            (RegFile::Vccz, ..) => include(&mut self.scalars, mask(cx, Sreg::VCC)),
            (RegFile::Execz, ..) => include(&mut self.scalars, mask(cx, Sreg::EXEC)),
            (RegFile::Null, ..) | (_, _, None) => {}
            (file @ RegFile::Sgpr, _, Some(first)) => {
                include(&mut self.scalars, (0..count(file.capacity().into())).map(|dword| first + dword));
            }
            (RegFile::Scc | RegFile::M0, _, Some(only)) => include(&mut self.scalars, [only]),
            (_, _, Some(first)) => include(&mut self.scalars, (0..reg.dwords()).map(|dword| first + dword)),
        }
    }
}

fn mask(cx: &Lowering<'_>, first: Sreg) -> impl Iterator<Item = Sreg> {
    (0..cx.lane_count() as u32 / 32).map(move |dword| first + dword)
}

fn include<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
