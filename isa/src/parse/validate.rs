//! Rules that an instruction can break although each of its operands has a field.

use arrayvec::ArrayVec;

use super::bind::Bound;
use super::operands::Operands;
use super::{Result, Span, Tolerance};
use crate::form::{Accepts, DIMENSIONS};
use crate::table::Flag;
use crate::target::Feature;
use crate::{Encoding, Extension, Family, Generation, Inst, Modifier, OperandType, Reg, RegFile, Role, Value, syntax};

const SDWA_DWORD: i64 = 6;

struct Subject<'a> {
    inst: &'a Inst,
    operands: &'a [Bound],
    text: &'a Operands,
    tolerance: Tolerance,
}

/// Whether an instruction that was never text keeps the rules.
pub(crate) fn is_valid(inst: &Inst) -> bool {
    let mut operands = Vec::new();
    for part in inst.parts() {
        let (form, span) = (part.form(), Span::default());
        let value = |slot| part.operand_in(slot).map(|operand| operand.value);
        operands.extend(form.slots.iter().map(|slot| Bound {
            slot,
            value: value(slot),
            span,
            in_second_half: form.is_second_half(),
        }));
    }
    if inst.form().is_half() {
        pair(inst, &operands, Tolerance::Strict)
    } else {
        single(inst, &operands, &Operands::default(), Tolerance::Strict)
    }
    .is_ok()
}

pub(super) fn single(inst: &Inst, operands: &[Bound], text: &Operands, tolerance: Tolerance) -> Result<()> {
    let subject = Subject { inst, operands, text, tolerance };
    alignment(inst, subject.operands)?;
    if inst.form().is_valu() {
        constant_bus(inst, subject.operands, tolerance)?;
        subject.lds_direct()?;
        subject.extension()?;
        subject.op_sel()?;
        subject.accumulators()
    } else {
        subject.addressing()?;
        subject.image()?;
        text.modifier(Modifier::TemporalHint).map_or(Ok(()), |hint| syntax::check_hint(inst, hint.value, hint.span))
    }
}

pub(super) fn pair(inst: &Inst, operands: &[Bound], tolerance: Tolerance) -> Result<()> {
    alignment(inst, operands)?;
    constant_bus(inst, operands, tolerance)?;
    banks(inst, operands, tolerance)
}

fn alignment(inst: &Inst, operands: &[Bound]) -> Result<()> {
    let (target, form) = (inst.target(), inst.form());
    if !target.has(Feature::AlignedVgprs) {
        return Ok(());
    }
    for bound in operands.iter().filter(|bound| !(form.has(Flag::Unaligned) && bound.slot.role == Role::Dst)) {
        let is_wide = |reg: &Reg| reg.dwords() > 1 || form.has(Flag::Gws);
        if let Some(reg) = bound.reg().filter(|reg| reg.file().is_vector() && reg.index() % 2 == 1).filter(is_wide) {
            let error = bound.span.error(format!("{reg} must start at an even register on {target}"));
            return Err(error.fix(reg.aligned_down(2)));
        }
    }
    Ok(())
}

/// What travels on the constant bus.
#[derive(PartialEq)]
enum Scalar {
    Reg(Reg),
    /// One literal counts twice if it is read at two widths.
    Literal {
        is_wide: bool,
    },
}

fn is_on_constant_bus(reg: Reg) -> bool {
    Accepts::of(reg).intersects(Accepts::SCALAR - Accepts::NULL)
}

fn constant_bus(inst: &Inst, operands: &[Bound], tolerance: Tolerance) -> Result<()> {
    let (target, form) = (inst.target(), inst.form());
    // LLVM's assembler forgets gfx1250's right shifts.
    let is_unchecked =
        || tolerance == Tolerance::LikeLlvm && target.family() == Family::Gfx1250 && form.operation != "v_lshlrev_b64";
    let carries_one = target.generation() < Generation::Gfx10 || (form.has(Flag::OneScalar) && !is_unchecked());
    let limit = if carries_one { 1 } else { 2 };
    let mut used = ArrayVec::<Scalar, 16>::new();
    let implicit = form.reads.iter().filter(|file| matches!(file, RegFile::Vcc | RegFile::M0));
    used.extend(implicit.map(|&file| Scalar::Reg(Reg::first(file, if file == RegFile::Vcc { 2 } else { 1 }))));
    if form.encoding == Encoding::Vopd && inst.parts().any(|half| half.operation() == "v_cndmask_b32") {
        used.push(Scalar::Reg(Reg::first(RegFile::Vcc, 2)));
    }
    for bound in operands.iter().filter(|bound| matches!(bound.slot.role, Role::Src0 | Role::Src1 | Role::Src2)) {
        let scalar = match bound.value {
            Some(Value::Reg(reg))
                if reg.file() == RegFile::M0 && form.has(Flag::LaneSelect) && bound.slot.role == Role::Src1 =>
            {
                continue;
            }
            Some(Value::Reg(reg)) if is_on_constant_bus(reg) => Scalar::Reg(reg),
            Some(Value::Literal(_) | Value::Literal64(_)) => {
                Scalar::Literal { is_wide: bound.slot.written_as.is_64_bit() }
            }
            _ => continue,
        };
        if !used.contains(&scalar) {
            used.push(scalar);
        }
        if used.len() > limit {
            let limit = if limit == 1 { "one scalar register or literal" } else { "two scalar registers or literals" };
            return Err(bound.span.error(format!(
                "the constant bus carries only {limit} for this instruction, counting an implicit VCC or M0; \
                 move one to a VGPR"
            )));
        }
    }
    Ok(())
}

/// The halves of a pair read their sources at once, each from a bank that the low bits of its number choose.
fn banks(inst: &Inst, operands: &[Bound], tolerance: Tolerance) -> Result<()> {
    let (target, is_vopd3) = (inst.target(), inst.encoding() == Encoding::Vopd3);
    let vgpr = |second: bool, role: Role| {
        let mut half = operands.iter().filter(|bound| bound.in_second_half == second);
        let is_addend = |bound: &Bound| role == Role::Src2 && bound.slot.role == Role::Dst && bound.slot.read;
        let bound = half.find(|bound| bound.slot.role == role || is_addend(bound))?;
        Some((bound.reg().filter(|reg| reg.file() == RegFile::Vgpr)?, bound.span))
    };
    let both = |role| vgpr(false, role).zip(vgpr(true, role)).map(|((x, _), (y, span))| (x, y, span));
    if let Some((.., span)) = both(Role::Dst).filter(|(x, y, _)| x.overlaps(*y)) {
        return Err(span.error("the halves of a pair must write different registers"));
    }
    // From gfx12, the second of two moves reads through another port.
    if target.generation() >= Generation::Gfx12 && inst.parts().all(|part| part.operation() == "v_mov_b32") {
        return Ok(());
    }
    // LLVM checks the wrong operands of this one.
    if is_vopd3 && tolerance == Tolerance::LikeLlvm && inst.parts().any(|half| half.operation() == "v_dot2c_f32_bf16") {
        return Ok(());
    }
    for (role, count) in [(Role::Src0, 4), (Role::Src1, 4), (Role::Src2, if is_vopd3 { 4 } else { 2 })] {
        let Some((x, y, span)) = both(role) else { continue };
        let banks = |reg: Reg| (reg.index()..reg.end()).fold(0, |banks, index| banks | 1 << (index % count));
        if banks(x) & banks(y) != 0 && !(x == y && target.family() == Family::Gfx1250) {
            return Err(
                span.error(format!("{x} and {y} are in one VGPR bank: their numbers must differ modulo {count}"))
            );
        }
    }
    Ok(())
}

impl Subject<'_> {
    fn operand(&self, role: Role) -> Option<&Bound> {
        self.operands.iter().find(|bound| bound.slot.role == role)
    }

    fn span_of(&self, modifier: Modifier) -> Span {
        self.text.modifier(modifier).map_or(self.text.span, |written| written.span)
    }

    fn require(&self, holds: bool, modifier: Modifier, message: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.span_of(modifier).error(message)) }
    }

    fn lds_direct(&self) -> Result<()> {
        let is_direct = |bound: &&Bound| bound.reg().is_some_and(|reg| reg.file() == RegFile::LdsDirect);
        let target = self.inst.target();
        for bound in self.operands.iter().filter(is_direct) {
            if target.generation() >= Generation::Gfx11 {
                return Err(bound.span.error(format!("{target} has no src_lds_direct")));
            }
            if bound.slot.role != Role::Src0 {
                return Err(bound.span.error("only the first source can be src_lds_direct"));
            }
            if self.inst.form().has(Flag::Reversed) {
                return Err(bound.span.error("an instruction with reversed operands cannot read src_lds_direct"));
            }
        }
        Ok(())
    }

    fn extension(&self) -> Result<()> {
        let (inst, form) = (self.inst, self.inst.form());
        match form.extension {
            Some(Extension::Sdwa) if form.has(Flag::SdwaWholeDst) => {
                let is_whole = inst.modifier(Modifier::DstSel) == SDWA_DWORD;
                self.require(is_whole, Modifier::DstSel, "an instruction that accumulates needs `dst_sel:DWORD`")
            }
            Some(Extension::Dpp16) if inst.target().has(Feature::Dpp64) && form.is_double_rate_dpp() => {
                let is_shared = syntax::is_row_share(inst.modifier(Modifier::DppCtrl) as u32);
                let name = if inst.target().generation() == Generation::Gfx9 { "row_newbcast" } else { "row_share" };
                self.require(is_shared, Modifier::DppCtrl, &format!("DPP on the 64-bit ALU has only `{name}`"))
            }
            _ => Ok(()),
        }
    }

    fn op_sel(&self) -> Result<()> {
        let (inst, form) = (self.inst, self.inst.form());
        if form.has(Flag::Dot) && matches!(inst.target().family(), Family::Gfx942 | Family::Gfx950) {
            for slot in [Modifier::OpSel, Modifier::OpSelHi].into_iter().filter_map(|modifier| form.modifier(modifier))
            {
                let is_default = inst.words().get(slot.field) == slot.default;
                self.require(is_default, slot.keyword.modifier, "a dot product cannot select halves on this target")?;
            }
        }
        if form.has(Flag::Dot) && form.encoding == Encoding::Vop3 {
            let selects_packed = inst.modifier(Modifier::OpSel) & 0b11 != 0;
            self.require(
                !selects_packed,
                Modifier::OpSel,
                "`op_sel` does not apply to the packed sources of a dot product",
            )?;
        }
        self.packed_scalars()?;
        let has_extra_entry = self.text.modifier(Modifier::OpSel).is_some_and(|written| written.value > 0b11)
            && form.flags.mask("selects") == Some(0b11);
        self.require(
            !has_extra_entry,
            Modifier::OpSel,
            "this `op_sel` has two entries: fetch inactive, and bound control",
        )
    }

    /// gfx1250 reads only one dword of a scalar for packed f32.
    fn packed_scalars(&self) -> Result<()> {
        if self.inst.target().family() != Family::Gfx1250 || self.inst.encoding() != Encoding::Vop3p {
            return Ok(());
        }
        let high = self.inst.modifier(Modifier::OpSel) | self.inst.modifier(Modifier::OpSelHi);
        for (index, role) in [Role::Src0, Role::Src1, Role::Src2].into_iter().enumerate() {
            let source =
                self.operand(role).filter(|bound| bound.slot.ty == OperandType::PackedF32 && high >> index & 1 != 0);
            if let Some(source) = source.filter(|bound| bound.reg().is_some_and(is_on_constant_bus)) {
                return Err(source
                    .span
                    .error("a scalar source of packed f32 needs 0 in both `op_sel` and `op_sel_hi`"));
            }
        }
        Ok(())
    }

    fn accumulators(&self) -> Result<()> {
        let (form, is_gfx908) = (self.inst.form(), self.inst.target().family() == Family::Gfx908);
        let result = self.operand(Role::Dst).and_then(Bound::reg);
        if is_gfx908
            && result.is_some_and(|reg| reg.file() == RegFile::Agpr)
            && let Some(source) =
                self.operand(Role::Src0).filter(|bound| bound.reg().is_some_and(|reg| !reg.file().is_vector()))
        {
            return Err(source.span.error("gfx908 writes an AGPR only from a VGPR or an inline constant"));
        }
        let Some((result, addend)) = result.zip(self.operand(Role::Src2)).filter(|_| form.has(Flag::Mfma)) else {
            return Ok(());
        };
        let is_unchecked = self.tolerance == Tolerance::LikeLlvm && !form.has(Flag::Abid);
        match addend.reg() {
            None if is_gfx908 => Err(addend.span.error("an MFMA cannot add an inline constant on gfx908")),
            Some(reg) if result.dwords() > 4 && reg != result && reg.overlaps(result) && !is_unchecked => {
                Err(addend.span.error("the addend must be the destination itself, or not overlap it").fix(result))
            }
            _ => Ok(()),
        }
    }

    fn addressing(&self) -> Result<()> {
        let is_set = |modifier| self.inst.modifier(modifier) != 0;
        let is_old = self.inst.target().generation() <= Generation::Gfx7;
        let conflicts = is_old && is_set(Modifier::Addr64) && (is_set(Modifier::Offen) || is_set(Modifier::Idxen));
        self.require(!conflicts, Modifier::Addr64, "`addr64` does not go with `offen` or `idxen`")
    }

    fn image(&self) -> Result<()> {
        let (inst, form) = (self.inst, self.inst.form());
        if form.encoding != Encoding::Image {
            return Ok(());
        }
        let dmask = inst.modifier(Modifier::Dmask);
        if form.has(Flag::Atomic) {
            let masks = if form.has(Flag::CompareSwap) { [0x3, 0xf] } else { [0x1, 0x3] };
            let is_half_swap = form.has(Flag::CompareSwap) && dmask == 1 && inst.modifier(Modifier::Tfe) == 1;
            if !(masks.contains(&dmask) || (is_half_swap && self.tolerance == Tolerance::LikeLlvm)) {
                let message =
                    format!("this atomic needs `dmask:{:#x}` for 32 bits, or `dmask:{:#x}` for 64", masks[0], masks[1]);
                return Err(self.span_of(Modifier::Dmask).error(message));
            }
        }
        let picks_one = !form.has(Flag::Gather) || dmask.count_ones() == 1;
        self.require(picks_one, Modifier::Dmask, "a gather reads one channel, so `dmask` must have one bit set")?;
        let has_samples = !form.has(Flag::Msaa) || DIMENSIONS[inst.modifier(Modifier::Dim) as usize].is_multisampled;
        self.require(has_samples, Modifier::Dim, "this instruction needs `dim:2D_MSAA` or `dim:2D_MSAA_ARRAY`")
    }
}
