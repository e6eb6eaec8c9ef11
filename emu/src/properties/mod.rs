//! What must hold for any code. Fuzz targets call these, and tests run them briefly.

pub(crate) mod engines;

use std::sync::OnceLock;

use arbitrary::Unstructured;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use wavetank_isa::{Inst, Target, WaveSize};

pub use self::engines::engines_agree;
use crate::check::Checkers;
pub use crate::launch::property::any_object_launches;
use crate::machine::{Dispatch, Mode, Options, Sreg, Vreg, execute};
use crate::rig::{BUFFER, BUFFER_BYTES, Rig, memory_with};
use crate::{Checks, Engine, Simd};

const TARGETS: [&str; 12] = [
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201",
    "gfx1250",
];

/// No code makes the emulator panic or hang, and every vector width gives the same bits and the same finding.
pub fn any_code_runs(data: &[u8]) {
    let Ok((target, seed, code)) = program(&mut Unstructured::new(data)) else { return };
    let start = Rig::random(target, seed);
    let outcomes = Simd::available().into_iter().map(|simd| {
        let mut rig = start.clone();
        (simd, rig.run(&code, simd), rig)
    });
    outcomes.reduce(|widest, other| {
        assert!(widest.1 == other.1 && widest.2.matches(&other.2), "{target}: {} and {} differ", widest.0, other.0);
        widest
    });

    // Again with waves and workgroups that meet, for barriers and the scheduler.
    let cluster = if target.name() == "gfx1250" { [2, 1, 1] } else { [1; 3] };
    let dispatch = Dispatch { groups: [2, 1, 1], block: [70, 1, 1], cluster, ..start.dispatch };
    let options = Options {
        threads: 1,
        max_steps: 200,
        seed: Some(seed),
        steps_per_turn: 1,
        simd: Simd::default(),
        engine: Engine::Eager,
    };
    let memory = memory_with(target, &code, &start.buffer);
    let summary = execute(&dispatch, &memory, &options, None);
    assert!(summary.steps <= options.max_steps * 2 * dispatch.waves_per_group() as u64);

    // Checkers only watch.
    let watched = memory_with(target, &code, &start.buffer);
    let mut checkers = Checkers::new(Checks::ALL, &dispatch, &watched);
    let checked = execute(&dispatch, &watched, &options, Some(&mut checkers));
    assert_eq!((checked.steps, checked.finding), (summary.steps, summary.finding), "{target}");
}

/// Few random words decode, so most instructions are real ones with some bits flipped.
fn program(input: &mut Unstructured<'_>) -> arbitrary::Result<(Target, u64, Vec<u8>)> {
    static SAMPLES: [OnceLock<Vec<Inst>>; TARGETS.len()] = [const { OnceLock::new() }; TARGETS.len()];
    let index = input.choose_index(TARGETS.len())?;
    let target: Target = TARGETS[index].parse().expect("these are processors");
    let samples = SAMPLES[index].get_or_init(|| Inst::samples(target).collect());
    let size = *input.choose(&[WaveSize::Wave32, WaveSize::Wave64])?;
    let (seed, mut code) = (input.arbitrary::<u16>()?.into(), Vec::new());
    while !input.is_empty() && code.len() < 256 {
        let start = code.len();
        match input.int_in_range(0..=7)? {
            7 => code.extend(input.arbitrary::<[u8; 4]>()?),
            changed_bytes => {
                input.choose(samples)?.encode(&mut code);
                for _ in 0..changed_bytes / 2 {
                    let at = input.int_in_range(start..=code.len() - 1)?;
                    code[at] ^= input.arbitrary::<u8>()?;
                }
            }
        }
    }
    Ok((target.with_wave_size(size).unwrap_or(target), seed, code))
}

/// A dword that is often at a boundary for some type.
pub(crate) fn awkward_dword(random: &mut Xoshiro256PlusPlus) -> u32 {
    const EDGES: [u32; 12] = [
        0x7fff_ffff,
        0x8000_0000,
        0xffff_ffff,
        0x3f80_0000,
        0x7f80_0000,
        0xff80_0001,
        0x7fc0_0000,
        0x007f_ffff,
        0x7ff0_0000,
        0x7c00_3c00,
        0x8001_7e01,
        0x0000_ffff,
    ];
    let bits: u32 = random.random();
    match random.random::<u8>() % 4 {
        0 => EDGES[bits as usize % EDGES.len()],
        1 => bits % 64 * 4,
        _ => bits,
    }
}

impl Rig {
    /// Has values in the registers that samples name: numbers, or for every other seed addresses in the buffer.
    pub(crate) fn random(target: Target, seed: u64) -> Self {
        let (mut rig, mut random) = (Self::new(target), Xoshiro256PlusPlus::seed_from_u64(seed));
        let wave = &mut rig.wave;
        let mut dword = |index: u32| match (seed % 4, index % 2) {
            (0 | 2, _) => awkward_dword(&mut random),
            (1, 0) => 16 * random.random_range(0..BUFFER_BYTES as u32 / 32) + BUFFER as u32,
            (1, _) => (BUFFER >> 32) as u32,
            _ => 16 * random.random_range(0..64),
        };
        wave.reserve(Vreg::V0 + 64);
        for index in 0..64 {
            wave[Vreg::V0 + index].fill_with(|| dword(index));
            wave[Sreg(0) + index] = if seed % 4 == 3 { (BUFFER >> (32 * (index % 2))) as u32 } else { dword(index) };
        }
        wave.set_mask(Sreg::VCC, random.random());
        if random.random() {
            wave.set_mask(Sreg::EXEC, random.random());
            wave.mode.set(Mode::ROUND, random.random::<u32>() & random.random::<u32>());
            wave.mode.set(Mode::DENORM, random.random());
        }
        random.fill(&mut rig.buffer[..1024]);
        rig
    }
}

#[cfg(test)]
mod tests;
