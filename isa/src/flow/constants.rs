//! The scalar registers whose values are known. Tracking starts at `s_getpc`, since only addresses are wanted.

use std::rc::Rc;

use crate::{Class, Inst, Reg, RegFile, Role};

/// More than a compiler keeps addresses in, and few enough to copy at each change.
const MAX_KNOWN: usize = 48;

type Dword = (RegFile, u32);

const SCC: Dword = (RegFile::Scc, 0);

/// Shared, since most instructions change none.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Constants(Option<Rc<[(Dword, u32)]>>);

fn dwords(reg: Reg) -> impl Iterator<Item = Dword> {
    (reg.index()..reg.index() + reg.dwords()).map(move |index| (reg.file(), index))
}

impl Constants {
    fn known(&self) -> &[(Dword, u32)] {
        self.0.as_deref().unwrap_or_default()
    }

    fn replaced(&self, known: &[(Dword, u32)]) -> Self {
        if known == self.known() { self.clone() } else { Self((!known.is_empty()).then(|| known.into())) }
    }

    fn get(&self, dword: Dword) -> Option<u32> {
        self.known().iter().find(|known| known.0 == dword).map(|known| known.1)
    }

    /// All the bits of a source, whether it has 32 or 64.
    pub fn wide_source(&self, inst: &Inst, role: Role) -> Option<u64> {
        let operand = inst.operand(role)?;
        let Some(reg) = operand.reg() else { return operand.constant() };
        dwords(reg).zip([0, 32]).map(|(dword, shift)| Some(u64::from(self.get(dword)?) << shift)).sum()
    }

    /// The result and the carry, of the instructions that addresses are computed with.
    fn result(&self, inst: &Inst, next_address: u64) -> Option<(u64, Option<bool>)> {
        let wide = |role| self.wide_source(inst, role);
        let narrow = |role| wide(role).map(|value| value & 0xffff_ffff);
        let with_carry = |value: u64| (value, Some(value >> 32 != 0));
        let (a, b, carry) = (Role::Src0, Role::Src1, || self.get(SCC).map(u64::from));
        Some(match inst.operation() {
            "s_get_pc_i64" => (next_address, None),
            "s_mov_b32" | "s_mov_b64" => (wide(a)?, None),
            "s_sext_i32_i16" => (wide(a)? as i16 as u64, None),
            "s_abs_i32" => ((wide(a)? as i32).unsigned_abs().into(), None),
            "s_add_co_i32" => (narrow(a)? + narrow(b)?, None),
            "s_add_co_u32" => with_carry(narrow(a)? + narrow(b)?),
            "s_add_co_ci_u32" => with_carry(narrow(a)? + narrow(b)? + carry()?),
            "s_sub_co_u32" => with_carry(narrow(a)?.wrapping_sub(narrow(b)?)),
            "s_sub_co_ci_u32" => with_carry(narrow(a)?.wrapping_sub(narrow(b)? + carry()?)),
            "s_add_nc_u64" => (wide(a)?.wrapping_add(wide(b)?), None),
            "s_sub_nc_u64" => (wide(a)?.wrapping_sub(wide(b)?), None),
            _ => return None,
        })
    }

    pub fn after(&self, inst: &Inst, next_address: u64) -> Self {
        if self.0.is_none() && inst.operation() != "s_get_pc_i64" {
            return Self(None);
        }
        // These write a register that M0 chooses.
        if inst.operation().starts_with("s_movrel") && !inst.operation().starts_with("s_movrels_") {
            return Self(None);
        }
        let mut known = self.known().to_vec();
        for written in inst.accesses().filter(|access| access.written).filter_map(|access| access.operand.reg()) {
            known.retain(|entry| dwords(written).all(|dword| dword != entry.0));
        }
        let destination = inst.operand(Role::Dst).and_then(|operand| operand.reg()).filter(|_| inst.is(Class::Salu));
        if let Some(destination) =
            destination.filter(|reg| matches!(reg.file(), RegFile::Sgpr | RegFile::Ttmp | RegFile::Vcc))
            && let Some((value, carry)) = self.result(inst, next_address)
        {
            known.extend(dwords(destination).zip([value as u32, (value >> 32) as u32]));
            known.extend(carry.map(|carry| (SCC, carry.into())));
        }
        self.replaced(&known[known.len().saturating_sub(MAX_KNOWN)..])
    }

    pub fn meet(&self, other: &Self) -> Self {
        let agreed: Vec<_> = self.known().iter().copied().filter(|entry| other.known().contains(entry)).collect();
        self.replaced(&agreed)
    }
}
