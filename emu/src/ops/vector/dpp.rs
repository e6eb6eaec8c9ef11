//! DPP: the first source comes from another lane, and some lanes may not be written.

use wavetank_isa::{Extension, Generation, Modifier};

use super::lane::{Kernel, Kind, Slots};
use super::steps::Steps;
use crate::finding::Stop;
use crate::lower::Lowering;
use crate::machine::{Sreg, Vreg, Wave, lanes_of};

/// What a lane does if the one that it reads is inactive or does not exist.
#[derive(Clone, Copy)]
pub(super) struct Fetch {
    /// It reads an inactive lane all the same.
    pub inactive: bool,
    /// It reads zero. Otherwise it is not written.
    pub zero_if_invalid: bool,
}

/// The lane that each lane reads, of which only the low bits count.
pub(super) struct Sources {
    pub lanes: [u32; 64],
    /// The lanes that have one.
    pub exist: u64,
}

impl Fetch {
    /// Gives each lane the value of its source lane, and the mask of the lanes that may be written.
    pub fn gather(self, wave: &Wave, register: Vreg, sources: &Sources) -> ([u32; 64], u64) {
        let (values, exec, mut gathered, mut valid) = (&wave[register], wave.exec(), [0; 64], sources.exist);
        let source = |lane: usize| sources.lanes[lane] as usize & (values.len() - 1);
        for (lane, value) in gathered[..values.len()].iter_mut().enumerate() {
            *value = values[source(lane)];
        }
        if !self.inactive && exec != wave.all_lanes {
            valid &= (0..values.len()).fold(0, |active, lane| active | (exec >> source(lane) & 1) << lane);
        }
        lanes_of(wave.all_lanes & !valid).for_each(|lane| gathered[lane] = 0);
        (gathered, if self.zero_if_invalid { exec } else { exec & valid })
    }
}

pub(super) fn gather(steps: &mut Steps, cx: &Lowering<'_>, value: Vreg, kind: Kind) -> Result<Vreg, Stop> {
    let is_dpp8 = cx.inst.extension() == Some(Extension::Dpp8);
    let source = |lane: usize| match is_dpp8 {
        true => Ok(Some(lane & !7 | cx.field(Modifier::Dpp8Lanes) as usize >> (3 * (lane % 8)) & 7)),
        false => source_lane(cx, lane),
    };
    let mut sources = Sources { lanes: [0; _], exist: 0 };
    for lane in 0..cx.lane_count() {
        if let Some(source) = source(lane)? {
            sources.lanes[lane] = source as u32;
            sources.exist |= 1 << lane;
        }
    }
    let (rows, banks) = (cx.field(Modifier::RowMask), cx.field(Modifier::BankMask));
    let is_chosen = |lane: &usize| is_dpp8 || (rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) != 0;
    let chosen: u64 = (0..64).filter(is_chosen).map(|lane| 1 << lane).sum();
    let fetch =
        Fetch { inactive: cx.flag(Modifier::FetchInactive), zero_if_invalid: is_dpp8 || cx.flag(Modifier::BoundCtrl) };
    let kernel = move |wave: &mut Wave, slots: &Slots| {
        let lanes = wave.lane_count();
        for dword in 0..kind.dwords() {
            let (gathered, enabled) = fetch.gather(wave, slots.input + dword, &sources);
            wave[slots.output + dword].copy_from_slice(&gathered[..lanes]);
            wave.set_pair(Sreg::DPP_ENABLED, enabled & chosen);
        }
    };
    steps.enabled = Sreg::DPP_ENABLED;
    Ok(steps.custom((value, kind), kind, Kernel::portable(kernel)))
}

/// The lane that DPP16's control makes `lane` read, if there is one.
fn source_lane(cx: &Lowering<'_>, lane: usize) -> Result<Option<usize>, Stop> {
    let control = cx.field(Modifier::DppCtrl) as usize;
    let (row, column, amount) = (lane & !15, lane % 16, control % 16);
    let spans_wave = cx.target.generation() <= Generation::Gfx9;
    Ok(match control {
        0x000..=0x0ff => Some(lane & !3 | control >> (2 * (lane % 4)) & 3),
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => column.checked_sub(amount).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + 16 - amount) % 16),
        0x130 if spans_wave => (lane < 63).then_some(lane + 1),
        0x134 if spans_wave => Some((lane + 1) % 64),
        0x138 if spans_wave => lane.checked_sub(1),
        0x13c if spans_wave => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 if spans_wave => row.checked_sub(1),
        0x143 if spans_wave => (lane >= 32).then_some(31),
        // `row_share`, which CDNA calls `row_newbcast`.
        0x150..=0x15f => Some(row + amount),
        0x160..=0x16f if !spans_wave => Some(lane ^ amount),
        _ => return Err(Stop::illegal(format!("{} has no DPP control {control:#x}", cx.target))),
    })
}
