//! The compiler against the interpreter, on loops of hot operations.

use std::sync::OnceLock;

use arbitrary::Unstructured;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use wavetank_isa::{Class, Encoding, Family, Generation, Inst, Role, Target, WaveSize};

use super::{TARGETS, awkward_dword};
use crate::lower::{Context, Lowering, Needs};
use crate::machine::{Dispatch, Mode, Options, Sreg, Vreg, execute};
use crate::rig::{BUFFER, BUFFER_BYTES, Rig, memory_with};
use crate::{Engine, Simd, ops};

/// Computations stay below this register, so that they meet each other's results and leave the addresses alone.
const WORKING_REGISTERS: u32 = 12;
/// v[20:21] is a pointer into the buffer, v22 an offset, s[20:21] the buffer's address, and s24 counts the trips.
const ADDRESSES: u32 = 20;
const TRIPS: u32 = 24;

/// Every engine gives the same bits, the same finding and the same count of steps.
pub fn engines_agree(data: &[u8]) {
    compare_engines(&mut Unstructured::new(data)).ok();
}

/// Gives how many steps compiled code ran, and how many ran in lockstep.
pub(crate) fn compare_engines(input: &mut Unstructured<'_>) -> arbitrary::Result<[u64; 2]> {
    let index = input.choose_index(TARGETS.len())?;
    let target: Target = TARGETS[index].parse().expect("these are processors");
    let is_wide: bool = input.arbitrary()?;
    let target = target.with_wave_size(if is_wide { WaveSize::Wave64 } else { WaveSize::Wave32 }).unwrap_or(target);
    let (seed, max_steps) = (u64::from(input.arbitrary::<u32>()?), 2000 - input.int_in_range(0..=1990)?);
    static HOT: [[OnceLock<Vec<Inst>>; 2]; TARGETS.len()] = [const { [const { OnceLock::new() }; 2] }; TARGETS.len()];
    let hot = HOT[index][usize::from(is_wide)].get_or_init(|| hot_samples(target));
    let (code, text) = looping_program(target, hot, input)?;

    let (calm, start) = (Rig::for_loops(target, seed, 0), Rig::for_loops(target, seed, seed % 4));
    let mut compiled = 0;
    for simd in Simd::available().into_iter().filter(|simd| simd.unit().is_some()) {
        let [mut wanted, mut found] = [start.clone(), start.clone()];
        let wanted_end = wanted.run_after(&[], &code, (simd, Engine::Interpret), max_steps).0;
        let (found_end, steps) = found.run_after(&[&calm, &calm], &code, (simd, Engine::Eager), max_steps);
        let places = [&wanted, &found].map(|Rig { wave, .. }| (wave.steps, wave.previous_pc, wave.status));
        assert!(wanted_end == found_end && places[0] == places[1], "{target} with {simd} ends differently:\n{text}");
        assert!(
            wanted.matches(&found),
            "{target} with {simd}, seed {seed}: {}\n{text}",
            wanted.difference_from(&found)
        );
        compiled += steps;
    }

    // Again with waves that take turns, whose order shows in memory.
    let code = among_waves(target, &code);
    let dispatch = Dispatch { groups: [2, 1, 1], block: [140, 1, 1], code: Default::default(), ..start.dispatch };
    let mut in_lockstep = 0;
    for order in [Some(seed), None] {
        let [(wanted, steps), (found, _)] = [Engine::Interpret, Engine::Eager].map(|engine| {
            let (steps_per_turn, simd) = (8 << (seed % 6), Simd::default());
            let options = Options { threads: 1, max_steps, seed: order, steps_per_turn, simd, engine };
            let (memory, mut buffer) = (memory_with(target, &code, &start.buffer), vec![0; BUFFER_BYTES]);
            let summary = execute(&dispatch, &memory, &options, None);
            memory.read(BUFFER, &mut buffer).expect("the buffer is mapped");
            ((summary.steps, summary.finding, summary.approximate, buffer), summary.steps_in_lockstep)
        });
        assert!(wanted == found, "{target}: the engines schedule differently with seed {order:?}:\n{text}");
        in_lockstep += steps;
    }
    Ok([compiled, in_lockstep])
}

/// The samples that have a formula, without those that reach memory.
pub(crate) fn hot_samples(target: Target) -> Vec<Inst> {
    let dispatch = Dispatch::bare(target);
    let context = Context { mode: Rig::new(target).wave.mode, indexing: 0 };
    let is_hot = |inst: &Inst| {
        let needs = Needs::default();
        let cx = Lowering::new(inst, 0, context, &dispatch, Simd::PORTABLE, &needs);
        ops::lower(&cx).is_ok_and(|op| ops::formula(&cx, &op, &[]).is_some())
    };
    Inst::samples(target).filter(|inst| !inst.is(Class::Load) && !inst.is(Class::Store) && is_hot(inst)).collect()
}

/// A loop, and its text.
fn looping_program(target: Target, hot: &[Inst], input: &mut Unstructured<'_>) -> arbitrary::Result<(Vec<u8>, String)> {
    let mask =
        if target.wave_size() == WaveSize::Wave64 { ("b64", "exec", "vcc") } else { ("b32", "exec_lo", "vcc_lo") };
    let mut lines = vec![format!("s_mov_b32 s{TRIPS}, {}", input.int_in_range(1..=60)?)];
    let mut skips = Vec::new();
    while !input.is_empty() && lines.len() < 48 {
        let (ty, exec, vcc) = mask;
        let line = match input.int_in_range(0..=23)? {
            0 => Inst::arbitrary_for(target, input)?.to_string(),
            1 => format!("s_{}_{ty} {exec}, {exec}, {vcc}", input.choose(&["and", "or", "xor", "andn2"])?),
            2 => format!("s_mov_{ty} {exec}, -1"),
            3 => {
                skips.push((lines.len(), input.int_in_range(0..=4)?));
                format!("s_cbranch_{} 0", input.choose(&["scc0", "scc1", "vccz", "vccnz", "execz", "execnz"])?)
            }
            4..8 => {
                lines.push(access(target, input)?);
                if input.ratio(3, 4)? {
                    continue;
                }
                access(target, input)?
            }
            8 | 23 if target.generation() >= Generation::Gfx12 && input.arbitrary()? => {
                lines.push("s_barrier_signal -1".to_owned());
                "s_barrier_wait -1".to_owned()
            }
            23 => "s_barrier".to_owned(),
            8 => (*input.choose(&["s_barrier", "s_denorm_mode 0", "s_denorm_mode 15", "s_set_vgpr_msb 0"])?).to_owned(),
            9..14 => {
                let scalars: Vec<_> = hot.iter().filter(|inst| inst.is(Class::Salu)).collect();
                renamed(input.choose(&scalars)?, input)?
            }
            _ => renamed(input.choose(hot)?, input)?,
        };
        lines.push(line);
    }
    let end = lines.len();
    lines.extend([format!("s_sub_u32 s{TRIPS}, s{TRIPS}, 1"), "s_cbranch_scc0 0".to_owned()]);
    let encode = |line: &str| {
        let mut bytes = Vec::new();
        Inst::parse(target, line).or_else(|_| Inst::parse(target, "s_nop 0")).expect("it parses").encode(&mut bytes);
        bytes
    };
    let dwords = |lines: &[String]| lines.iter().map(|line| encode(line).len() / 4).sum::<usize>();
    for (at, count) in skips {
        let distance = dwords(&lines[at + 1..(at + 1 + count).min(end)]);
        lines[at] = lines[at].replace(" 0", &format!(" {distance}"));
    }
    lines[end + 1] = format!("s_cbranch_scc0 -{}", dwords(&lines[1..]));
    Ok((lines.iter().flat_map(|line| encode(line)).collect(), lines.join("\n")))
}

/// Code that gives each wave its own values and all of them the same addresses, and at last stores what each has.
fn among_waves(target: Target, code: &[u8]) -> Vec<u8> {
    let mut start = vec![
        "s_mov_b64 s[20:21], s[4:5]".to_owned(),
        "v_lshlrev_b32 v23, 2, v0".to_owned(),
        "v_and_b32 v22, 0xfc, v23".to_owned(),
        "v_or_b32 v20, s4, v22".to_owned(),
        "v_mov_b32 v21, s5".to_owned(),
    ];
    start.extend((1..WORKING_REGISTERS).map(|index| format!("v_mul_u32_u24 v{index}, {}, v0", 0x1357 * index)));
    start.push("v_readfirstlane_b32 s1, v1".to_owned());
    let mut end = vec!["s_mov_b32 exec_lo, -1".to_owned()];
    end.extend((1..WORKING_REGISTERS).map(|index| format!("v_xor_b32 v0, v{index}, v0")));
    end.push("global_store_dword v23, v0, s[20:21] offset:2044".to_owned());
    let encode = |lines: Vec<String>| {
        let mut bytes = Vec::new();
        lines.iter().for_each(|line| Inst::parse(target, line).expect("every target has it").encode(&mut bytes));
        bytes
    };
    [&encode(start), code, &encode(end)].concat()
}

/// A load, a store, or a change of the addresses.
fn access(target: Target, input: &mut Unstructured<'_>) -> arbitrary::Result<String> {
    let (r, offset) = (2 * input.int_in_range(0..=4)?, input.choose(&[0, 4, 6, 64, 256, 1020])?);
    let (pair, quad) = (format!("[{r}:{}]", r + 1), format!("[{}:{}]", r & !3, r | 3));
    let scale = if target.family() == Family::Gfx1250 && input.arbitrary()? { " scale_offset" } else { "" };
    Ok(match input.int_in_range(0..=15)? {
        0 => format!("global_load_dword v{r}, v[20:21], off offset:{offset}"),
        1 => format!("global_load_dword v{r}, v22, s[20:21] offset:{offset}{scale}"),
        2 => format!("global_load_dwordx4 v{quad}, v22, s[20:21] offset:{offset}{scale}"),
        3 => format!("flat_load_dword v{r}, v[20:21] offset:{offset}"),
        4 => format!("global_store_dword v[20:21], v{r}, off offset:{offset}"),
        5 => format!("global_store_dword v22, v{r}, s[20:21] offset:{offset}{scale}"),
        6 => format!("ds_read_b32 v{r}, v22 offset:{offset}"),
        7 => format!("ds_read2_b64 v{quad}, v22 offset0:{r} offset1:40"),
        8 => format!("ds_read2st64_b32 v{pair}, v22 offset0:{r} offset1:1"),
        9 => format!("ds_write_b32 v22, v{r} offset:{offset}"),
        10 => format!("ds_write2_b32 v22, v{r}, v1 offset0:{r} offset1:7"),
        11 => format!("s_load_dword s{r}, s[20:21], {offset}"),
        12 => format!("s_load_dwordx4 s{quad}, s[20:21], {offset}"),
        13 => format!("s_add_u32 s20, s20, {}", 4 * offset),
        14 => format!("v_xor_b32 v{}, {}, v{0}", input.choose(&[20, 22])?, input.choose(&[4, 64, 1024, 1 << 16])?),
        _ => format!("v_add3_u32 v{}, v{0}, 64, 64", input.choose(&[20, 22])?),
    })
}

/// A sample with other registers, and sometimes a constant or a modifier. It may no longer assemble.
pub(crate) fn renamed(inst: &Inst, input: &mut Unstructured<'_>) -> arbitrary::Result<String> {
    let is_float = inst.operation().contains("_f");
    let mut words = Vec::new();
    for (index, word) in inst.to_string().split(' ').enumerate() {
        let (word, comma) = word.strip_suffix(',').map_or((word, ""), |word| (word, ","));
        let (file, rest) = word.split_at(1);
        let (numbers, half) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        let numbers: Option<Vec<u32>> = numbers.trim_matches(['[', ']']).split(':').map(|n| n.parse().ok()).collect();
        let first = input.int_in_range(0..=WORKING_REGISTERS - 1)?;
        let changed = match (file, numbers.as_deref(), input.int_in_range(0..=15)?) {
            ("v" | "s", Some(_), 15) if index > 1 => (*input.choose(&["0", "1", "-1", "2", "31", "33", "0.5"])?).into(),
            ("v", Some([_]), 14) if index > 1 => format!("s{first}"),
            ("v", Some([_]), 13) if index > 1 && is_float => format!("-|v{first}{half}|"),
            ("v" | "s", Some([_]), _) => format!("{file}{first}{half}"),
            ("v" | "s", Some([low, high]), _) => format!("{file}[{}:{}]", first & !1, (first & !1) + high - low),
            _ => word.to_owned(),
        };
        words.push(changed + comma);
    }
    let is_packed = inst.encoding() == Encoding::Vop3p && inst.operand(Role::Src2).is_none();
    let extras = ["", "", "", "", " clamp", if is_packed { " op_sel:[1,0] neg_lo:[0,1]" } else { " mul:2" }];
    let table = inst.operation().contains("bitop3").then(|| input.arbitrary::<u8>()).transpose()?;
    let extra = table.map_or(Ok(input.choose(&extras)?.to_string()), |table| Ok(format!(" bitop3:{table}")))?;
    Ok(words.join(" ") + &extra)
}

impl Rig {
    /// Has no NaN in the working registers, a full EXEC and addresses in a pattern. `upset` changes one of the three.
    pub(crate) fn for_loops(target: Target, seed: u64, upset: u64) -> Self {
        let (mut rig, mut random) = (Self::new(target), Xoshiro256PlusPlus::seed_from_u64(seed));
        let is_tame: bool = random.random();
        let calm = |random: &mut Xoshiro256PlusPlus| match awkward_dword(random) {
            bits if is_tame || f32::from_bits(bits).is_nan() => bits & 0x83ff_7bff | 0x3c00_0000,
            bits => bits,
        };
        rig.buffer.chunks_mut(4).take(2048).for_each(|bytes| bytes.copy_from_slice(&calm(&mut random).to_le_bytes()));
        rig.cluster.groups[0].lds.copy_from_slice(&rig.buffer);
        let wave = &mut rig.wave;
        wave.reserve(Vreg::V0 + 64);
        for index in 0..ADDRESSES {
            wave[Vreg::V0 + index].fill_with(|| calm(&mut random));
            wave[Sreg(0) + index] = calm(&mut random);
        }
        let (step, run) = ([0, 4, 4, 1][random.random_range(0..4)], 8 << random.random_range(0..4));
        let first = [0, 512, 2, BUFFER_BYTES as u32 - 2048][random.random_range(0..4)];
        for lane in 0..wave.lane_count() {
            let offset = first + lane as u32 % run * step + lane as u32 / run * 128;
            for (index, value) in (ADDRESSES..).zip([BUFFER as u32 + offset, (BUFFER >> 32) as u32, offset]) {
                wave[Vreg::V0 + index][lane] = value;
            }
        }
        wave.set_pair(Sreg(0) + ADDRESSES, BUFFER);
        wave.set_mask(Sreg::VCC, random.random());
        wave.set_scc(random.random());
        if random.random_ratio(1, 4) {
            wave.mode.set(Mode::DENORM, random.random());
            wave.mode.set(Mode::IEEE, random.random());
        }
        if random.random_ratio(1, 3) {
            wave.set_mask(Sreg::EXEC, random.random());
        }
        let lane = random.random_range(0..wave.lane_count());
        match upset {
            1 => (0..ADDRESSES).for_each(|index| wave[Vreg::V0 + index][lane] = awkward_dword(&mut random)),
            2 => wave[Vreg::V0 + ADDRESSES + random.random_range(0..3)][lane] ^= 1 << random.random_range(0..32),
            3 => wave.set_mask(Sreg::EXEC, random.random::<u64>() | random.random::<u64>()),
            _ => {}
        }
        rig
    }

    /// Names the first register that differs.
    pub(crate) fn difference_from(&self, other: &Self) -> String {
        let (a, b) = (&self.wave, &other.wave);
        let scalar = (0..Sreg::ZERO.0).map(Sreg).find(|&register| a[register] != b[register]);
        let mut lanes = (0..512).flat_map(|index| (0..a.lane_count()).map(move |lane| (index, lane)));
        let values = |(index, lane)| [a, b].map(|wave| wave.lane(Vreg::V0 + index, lane));
        match (scalar, lanes.find(|&place| values(place)[0] != values(place)[1])) {
            (Some(register), _) => format!("{register:?} has {:#x} and {:#x}", a[register], b[register]),
            (_, Some(place)) => format!("lane {} of v{} has {:#x?}", place.1, place.0, values(place)),
            _ => "memory differs".to_owned(),
        }
    }
}
