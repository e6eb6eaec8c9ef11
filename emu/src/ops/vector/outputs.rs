//! Takes a result to its destination: a register, part of one, a lane mask or a scalar.

use wavetank_isa::{Encoding, Extension, Generation, Modifier, Role};

use super::formulas::dwords;
use super::inputs::{is_high_half, sdwa_field};
use super::lane::{Kind, binary, unary};
use super::steps::Steps;
use crate::finding::Stop;
use crate::lower::Lowering;
use crate::machine::{Field, Sreg, Vreg};

/// What becomes of the bits of a register that a narrow result does not fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rest {
    Zeroed,
    SignExtended,
    Kept,
}

impl Steps {
    /// Writes a result where its instruction says. `role` is `Dst`, unless the instruction writes a source too.
    pub fn write(&mut self, cx: &Lowering<'_>, role: Role, value: Vreg, kind: Kind) -> Result<(), Stop> {
        match kind {
            Kind::Absent => {}
            Kind::Mask if cx.inst.encoding() == Encoding::Sopc => self.write_scalar(value, kind, Sreg::SCC),
            Kind::Mask => {
                let named = if cx.has(Role::MaskDst) { cx.scalar_destination(Role::MaskDst)? } else { Sreg::DISCARD };
                self.write_mask([named, if cx.name.starts_with("v_cmpx") { Sreg::EXEC } else { Sreg::DISCARD }]);
            }
            _ if !cx.is_vector(role) => self.write_scalar(value, kind, cx.scalar_destination(role)?),
            _ if cx.inst.extension() == Some(Extension::Sdwa) => {
                let rest = [Rest::Zeroed, Rest::SignExtended, Rest::Kept].get(cx.field(Modifier::DstUnused) as usize);
                let rest = *rest.ok_or_else(|| Stop::illegal("SDWA has no such dst_unused"))?;
                self.write_field(value, sdwa_field(cx, Modifier::DstSel)?, rest, cx.vector(role)?);
            }
            _ if kind.bits() == 16 => {
                let high = is_high_half(cx, role);
                let rest = if high || keeps_high_half(cx) { Rest::Kept } else { Rest::Zeroed };
                self.write_field(value, Field::half(high), rest, cx.vector(role)?);
            }
            _ => self.merge(value, kind, cx.vector(role)?),
        }
        Ok(())
    }

    /// Writes the low bits of a value to a field of a register.
    pub fn write_field(&mut self, value: Vreg, field: Field, rest: Rest, destination: Vreg) {
        let (offset, unused, mask) = (field.0, 32 - field.1, field.set(0, u32::MAX));
        let placed = match rest {
            _ if field == Field::WHOLE => value,
            Rest::Zeroed => {
                let formula = dwords(move |[new, ..]| new << offset & mask);
                self.map(&[value], unary(move |new: u32| field.set(0, new)).compiled_as(formula))
            }
            Rest::SignExtended => self.map(&[value], unary(move |new: i32| new << unused >> unused << offset)),
            Rest::Kept => {
                let formula = dwords(move |[new, old, _]| new << offset & mask | old & !mask);
                self.map(
                    &[value, destination],
                    binary(move |new: u32, old: u32| field.set(old, new)).compiled_as(formula),
                )
            }
        };
        self.merge(placed, Kind::B32, destination);
    }
}

/// Whether a 16-bit result leaves the high half alone. On gfx9 only the operations that were new there do, and those
/// that accumulate or hold a constant (LLVM's `zeroesHigh16BitsOfDest`).
fn keeps_high_half(cx: &Lowering<'_>) -> bool {
    cx.target.generation() >= Generation::Gfx10
        || (cx.inst.has_modifier(Modifier::OpSel) && !cx.inst.mnemonic().contains("_legacy_"))
        || matches!(cx.name, "v_mac_f16" | "v_madak_f16" | "v_madmk_f16")
}
