//! Operations that move values between lanes, or depend on a lane's number.

use wavetank_isa::{Modifier, Role};

use super::dpp::{Fetch, Sources};
use super::inputs::Input;
use super::lane::{Kernel, Kind, Operation, Shareable, Slots, ternary};
use super::steps::Steps;
use crate::lower::{Lowering, Source};
use crate::machine::{Vreg, Wave, lanes_of};
use crate::ops::{Lowered, Op};

const ANY_LANE: Fetch = Fetch { inactive: true, zero_if_invalid: false };

pub(super) fn lower(cx: &Lowering<'_>) -> Option<Lowered> {
    let select = cx.field(Modifier::OpSel);
    let by_op_sel = Fetch { inactive: select & 1 != 0, zero_if_invalid: select & 2 != 0 };
    let last = cx.lane_count() - 1;
    Some(match cx.name {
        "v_readlane_b32" => read_lane(cx, |_, lane| lane),
        "v_readfirstlane_b32" => read_lane(cx, |exec, _| exec.trailing_zeros()),
        "v_writelane_b32" => write_lane(cx),
        "v_permlane16_b32" => permute(cx, by_op_sel, in_row),
        "v_permlanex16_b32" => permute(cx, by_op_sel, |lane, low, high| in_row(lane, low, high) ^ 16),
        "v_permlane16_var_b32" => permute(cx, by_op_sel, |lane, column, _| lane & !15 | column & 15),
        "v_permlanex16_var_b32" => permute(cx, by_op_sel, |lane, column, _| (lane & !15 | column & 15) ^ 16),
        "v_permlane64_b32" if last == 31 => Ok(Op::Nothing),
        "v_permlane64_b32" => permute(cx, ANY_LANE, |lane, _, _| lane ^ 32),
        "v_permlane_bcast_b32" => permute(cx, ANY_LANE, |lane, index, width| {
            let within = width.wrapping_sub(1);
            lane & !within | index & within
        }),
        "v_permlane_up_b32" => {
            permute(cx, ANY_LANE, |lane, by, width| if lane & width.wrapping_sub(1) < by { lane } else { lane - by })
        }
        "v_permlane_down_b32" => permute(cx, ANY_LANE, |lane, by, width| {
            if (lane & width.wrapping_sub(1)).saturating_add(by) < width { lane.wrapping_add(by) } else { lane }
        }),
        "v_permlane_xor_b32" => permute(cx, ANY_LANE, |lane, mask, width| {
            if mask < 32 && lane ^ mask <= lane | width.wrapping_sub(1) { lane ^ mask } else { lane }
        }),
        "v_permlane16_swap_b32" => swap_spans(cx, 16),
        "v_permlane32_swap_b32" => swap_spans(cx, 32),
        "v_permlane_idx_gen_b32" => with_lane_number(
            cx,
            ternary(|index: u32, width: u32, lane: u32| {
                let within = width.wrapping_sub(1);
                (index & 63 & within | lane & !within) << 2
            }),
        ),
        "v_mbcnt_lo_u32_b32" => count_lower_lanes(cx, 0),
        "v_mbcnt_hi_u32_b32" => count_lower_lanes(cx, 32),
        _ => return None,
    })
}

/// The lane of its own row that a list of sixteen nibbles chooses.
fn in_row(lane: u32, low: u32, high: u32) -> u32 {
    lane & !15 | if lane & 8 == 0 { low } else { high } >> (4 * (lane % 8)) & 15
}

/// `choose` gets EXEC and the second source.
fn read_lane(cx: &Lowering<'_>, choose: fn(u64, u32) -> u32) -> Lowered {
    let (source, lane) = (cx.source(Role::Src0)?, cx.scalar(Role::Src1)?);
    let destination = cx.scalar_destination(Role::Dst)?;
    Ok(Op::wave(move |wave| {
        let lane = choose(wave.exec(), lane.read(wave) as u32) as usize % wave.lane_count();
        wave[destination] = source.read(wave, 0, lane);
    }))
}

fn write_lane(cx: &Lowering<'_>) -> Lowered {
    let (value, lane, destination) = (cx.scalar(Role::Src0)?, cx.scalar(Role::Src1)?, cx.vector(Role::Dst)?);
    Ok(Op::wave(move |wave| {
        let lane = lane.read(wave) as usize % wave.lane_count();
        wave[destination][lane] = value.read(wave) as u32;
    }))
}

/// `source_lane` gets a lane's number, and its second and third sources.
fn permute(cx: &Lowering<'_>, fetch: Fetch, source_lane: impl Fn(u32, u32, u32) -> u32 + Shareable) -> Lowered {
    let (values, destination) = (cx.vector(Role::Src0)?, cx.vector(Role::Dst)?);
    let selectors: [Source; 2] = [cx.source(Role::Src1)?, cx.source(Role::Src2)?];
    Ok(Op::wave(move |wave| {
        let [first, second] = selectors.map(|selector| each_lane_of(selector, wave));
        let mut sources = Sources { lanes: [0; _], exist: u64::MAX };
        for (lane, source) in sources.lanes[..wave.lane_count()].iter_mut().enumerate() {
            *source = source_lane(lane as u32, first[lane], second[lane]);
        }
        let (gathered, enabled) = fetch.gather(wave, values, &sources);
        lanes_of(enabled).for_each(|lane| wave[destination][lane] = gathered[lane]);
    }))
}

fn each_lane_of(source: Source, wave: &Wave) -> [u32; 64] {
    let mut values = [source.read(wave, 0, 0); _];
    if let Source::Vector(register) = source {
        values[..wave.lane_count()].copy_from_slice(&wave[register]);
    }
    values
}

/// Odd spans of the destination trade places with even spans of the source.
fn swap_spans(cx: &Lowering<'_>, span: usize) -> Lowered {
    let (source, destination) = (cx.vector(Role::Src0)?, cx.vector(Role::Dst)?);
    Ok(Op::wave(move |wave| {
        let exec = wave.exec();
        for even in (0..wave.lane_count() - span).filter(|lane| lane & span == 0) {
            let (from_source, from_destination) = (wave[source][even], wave[destination][even + span]);
            if exec >> even & 1 != 0 {
                wave[source][even] = from_destination;
            }
            if exec >> (even + span) & 1 != 0 {
                wave[destination][even + span] = from_source;
            }
        }
    }))
}

/// Counts the bits of a mask's dword, which starts at lane `first`, that belong to lower lanes.
fn count_lower_lanes(cx: &Lowering<'_>, first: u32) -> Lowered {
    let count = move |mask: u32, base: u32, lane: u32| {
        let lower = (((1u64 << (lane & 63)) - 1) >> first) as u32;
        base.wrapping_add((mask & lower).count_ones())
    };
    with_lane_number(cx, ternary(count))
}

/// An expression whose third input is the lane's number.
fn with_lane_number(cx: &Lowering<'_>, operation: Operation) -> Lowered {
    let mut steps = Steps::new(cx);
    let mut fetch = |role| steps.fetch(cx, Input::of(cx, role, Kind::B32)?);
    let (first, second) = (fetch(Role::Src0)?, fetch(Role::Src1)?);
    let number = |wave: &mut Wave, slots: &Slots| {
        wave[slots.output].iter_mut().zip(0..).for_each(|(value, lane)| *value = lane);
    };
    let lanes = steps.custom((Vreg::V0, Kind::Absent), Kind::B32, Kernel::portable(number));
    let result = steps.map(&[first, second, lanes], operation);
    steps.write(cx, Role::Dst, result, Kind::B32)?;
    Ok(steps.finish())
}
