//! Instructions that read or change the wave's settings: MODE, the hardware registers, and indexing by M0.

use wavetank_isa::{Family, Generation, Modifier, Role, Target};

use super::alu::Destination;
use crate::finding::Stop;
use crate::lower::Lowering;
use crate::machine::{Field, Machine, Mode, PRIVATE_APERTURE, SHARED_APERTURE, Sreg, Wave};
use crate::ops::vector::Lane;
use crate::ops::{Lowered, Op};

pub(super) fn lower(cx: &Lowering<'_>) -> Option<Lowered> {
    let immediate = cx.field(Modifier::Imm);
    Some(match cx.name {
        "s_set_vgpr_msb" => change(cx, move |wave, _| wave.mode.set_vgpr_banks(immediate as u8)),
        "s_round_mode" => change(cx, move |wave, _| wave.mode.set(Mode::ROUND, immediate)),
        "s_denorm_mode" => change(cx, move |wave, _| wave.mode.set(Mode::DENORM, immediate)),
        "s_setvskip" => change(cx, |wave, [bits, index]| wave.mode.set(Mode::VSKIP, bits >> (index & 31))),
        "s_set_gpr_idx_on" => change(cx, move |wave, [index, _]| {
            wave.mode.set(Mode::GPR_INDEXING, 1);
            set_in_m0(wave, 0xf0ff, immediate << 12 | index & 0xff);
        }),
        "s_set_gpr_idx_off" => change(cx, |wave, _| wave.mode.set(Mode::GPR_INDEXING, 0)),
        "s_set_gpr_idx_idx" => change(cx, |wave, [index, _]| set_in_m0(wave, 0xff, index)),
        "s_set_gpr_idx_mode" => change(cx, move |wave, _| set_in_m0(wave, 0xf000, immediate << 12)),
        "s_getreg_b32" => get_register(cx),
        "s_setreg_b32" | "s_setreg_imm32_b32" => set_register(cx),
        "s_get_shader_cycles_u64" => returning(cx, |wave| wave.steps),
        "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" => match immediate & 0xff {
            GET_REALTIME => returning(cx, |wave| wave.steps),
            GET_DOORBELL | GET_SE_ID => returning(cx, |_| 0),
            message => Ok(cx.unsupported_operand(format_args!("message {message:#x} of s_sendmsg_rtn"))),
        },
        // It fails outside dynamic VGPR mode, in which no HSA kernel starts.
        "s_alloc_vgpr" => Ok(Op::wave(|wave| wave.set_scc(false))),
        "s_movrels_b32" | "s_movrels_b64" => move_relative(cx, |m0| [0, m0]),
        "s_movreld_b32" | "s_movreld_b64" => move_relative(cx, |m0| [m0, 0]),
        "s_movrelsd_2_b32" => move_relative(cx, |m0| [m0 >> 16 & 0x3ff, m0 & 0x3ff]),
        _ => return None,
    })
}

const GET_DOORBELL: u32 = 0x80;
const GET_REALTIME: u32 = 0x83;
const GET_SE_ID: u32 = 0x87;

/// A change of MODE or of the indexing. `apply` gets the two sources.
fn change(cx: &Lowering<'_>, apply: impl Fn(&mut Wave, [u32; 2]) + Send + Sync + 'static) -> Lowered {
    let sources = [cx.scalar(Role::Src0)?, cx.scalar(Role::Src1)?];
    Ok(cx.last(Op::wave(move |wave| apply(wave, sources.map(|source| source.read(wave) as u32)))))
}

fn set_in_m0(wave: &mut Wave, mask: u32, value: u32) {
    wave[Sreg::M0] = wave[Sreg::M0] & !mask | value & mask;
}

/// Every clock counts the wave's own instructions, so that a run repeats.
fn returning(cx: &Lowering<'_>, value: fn(&Wave) -> u64) -> Lowered {
    let destination = Destination::of(cx)?;
    Ok(cx.last(Op::wave(move |wave| destination.write(wave, value(wave).to_dwords()))))
}

/// `offsets` gives the destination's and the source's from M0. A source past the SGPRs reads s0, and such a
/// destination is not written.
fn move_relative(cx: &Lowering<'_>, offsets: fn(u32) -> [u32; 2]) -> Lowered {
    let (destination, dwords) = (cx.scalar_destination(Role::Dst)?, cx.dwords(Role::Dst));
    let plain_source = cx.scalar(Role::Src0)?;
    let source = if cx.name.starts_with("s_movreld") { None } else { Some(cx.scalars(Role::Src0)?) };
    let displaced = move |first: Sreg, offset: u32| {
        let end = u64::from(first.0) + u64::from(offset) + u64::from(dwords);
        (offset == 0 || end <= Sreg::TTMP0.0.into()).then(|| first + offset)
    };
    Ok(Op::wave(move |wave| {
        let [to, from] = offsets(wave[Sreg::M0]);
        let value =
            source.map_or(plain_source.read(wave), |first| wave.pair(displaced(first, from).unwrap_or(Sreg(0))));
        if let Some(first) = displaced(destination, to) {
            (0..dwords).zip(value.to_dwords()).for_each(|(dword, value)| wave[first + dword] = value);
        }
    }))
}

/// The hardware registers that are modelled.
#[derive(Clone, Copy)]
enum Register {
    Mode,
    /// One that is kept with the scalars.
    Kept(Sreg),
    /// One that the wave can only read.
    Computed(fn(&Machine<'_>) -> u32),
    /// Sticky float exception flags, which can be cleared but are not gathered.
    ExceptionFlags,
}

impl Register {
    fn numbered(number: u32, target: Target) -> Option<Self> {
        use Generation::*;
        Some(match (number, target.generation()) {
            (1, _) => Self::Mode,
            (3, Gfx9 | Gfx10 | Gfx11) | (18, Gfx12) => Self::ExceptionFlags,
            // HW_ID, XCC_ID, HW_ID1 and HW_ID2 say where the wave runs, which here is always the first place.
            (4 | 20, Gfx9) | (23 | 24, Gfx10 | Gfx11 | Gfx12) => Self::Computed(|_| 0),
            // IB_STS: nothing is ever in flight.
            (7, _) => Self::Computed(|_| 0),
            (15, Gfx9 | Gfx10 | Gfx11) => {
                Self::Computed(|_| (SHARED_APERTURE >> 48 << 16 | PRIVATE_APERTURE >> 48) as u32)
            }
            (20 | 21, _) if target.generation() >= Gfx10 => Self::Kept(Sreg::FLAT_SCRATCH + (number - 20)),
            (22, Gfx10) => Self::Kept(Sreg::XNACK_MASK),
            (26, Gfx12) => Self::Kept(Sreg::SCHED_MODE),
            // IB_STS2: the cluster's number, and the workgroup's place in it.
            (28, Gfx12) => Self::Computed(|machine| {
                u32::from(machine.dispatch.groups_per_cluster() > 1) << 6 | (machine.wave.group as u32) << 21
            }),
            (29, Gfx10 | Gfx11) => Self::Computed(|machine| machine.wave.steps as u32 & 0xf_ffff),
            (29, Gfx12) => Self::Computed(|machine| machine.wave.steps as u32),
            (30, Gfx12) => Self::Computed(|machine| (machine.wave.steps >> 32) as u32),
            _ => return None,
        })
    }
}

/// The register's number, and the field of it.
fn hardware_field(cx: &Lowering<'_>) -> (u32, Field) {
    let immediate = cx.field(Modifier::Imm);
    (immediate & 63, Field(immediate >> 6 & 31, (immediate >> 11 & 31) + 1))
}

fn get_register(cx: &Lowering<'_>) -> Lowered {
    let ((number, field), destination) = (hardware_field(cx), cx.scalar_destination(Role::Dst)?);
    let read: Box<dyn Fn(&Machine<'_>) -> u32 + Send + Sync> = match Register::numbered(number, cx.target) {
        Some(Register::Mode) => Box::new(|machine| machine.wave.mode.0),
        Some(Register::Kept(register)) => Box::new(move |machine| machine.wave[register]),
        Some(Register::Computed(value)) => Box::new(value),
        Some(Register::ExceptionFlags) => return Ok(cx.unsupported_operand("reading the float exception flags")),
        None => return Ok(cx.unsupported_operand(format_args!("reading hardware register {number}"))),
    };
    Ok(cx.last(Op::machine(move |machine| {
        machine.wave[destination] = field.get(read(machine));
        Ok(())
    })))
}

fn set_register(cx: &Lowering<'_>) -> Lowered {
    let (number, field) = hardware_field(cx);
    match Register::numbered(number, cx.target) {
        Some(Register::Mode) => set_mode(cx, field),
        Some(Register::Kept(register)) => {
            change(cx, move |wave, [value, _]| wave[register] = field.set(wave[register], value))
        }
        Some(Register::Computed(_) | Register::ExceptionFlags) => Ok(Op::Nothing),
        None => Ok(cx.unsupported_operand(format_args!("writing hardware register {number}"))),
    }
}

fn set_mode(cx: &Lowering<'_>, field: Field) -> Lowered {
    let source = cx.scalar(Role::Src0)?;
    // LLVM relies on this whatever field is named: its feature `setreg-vgpr-msb-fixup`.
    let loads_banks = cx.name == "s_setreg_imm32_b32" && cx.target.family() == Family::Gfx1250;
    let can_enable_traps = cx.target.generation() < Generation::Gfx12;
    Ok(cx.last(Op::machine(move |Machine { wave, .. }| {
        let value = source.read(wave) as u32;
        wave.mode.set(field, value);
        if loads_banks {
            wave.mode.set(Mode::VGPR_BANKS, Mode::VGPR_BANKS.get(value));
        }
        if can_enable_traps && wave.mode.get(Mode::EXCEPTION_ENABLES) != 0 {
            return Err(Stop::unsupported("trapping on float exceptions"));
        }
        Ok(())
    })))
}
