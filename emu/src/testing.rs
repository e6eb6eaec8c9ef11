//! Runs the cases in `tests/instructions/*.txt`, on every vector width. A new line there is a new test.
//!
//! ```text
//! # A comment, which says where the values below come from.
//! on gfx942 gfx1100 gfx1100/64
//! v_add_co_u32 v0, vcc, v1, v2 ; s_nop 0 | v1=lane v2=-1 exec=0xf | v0=[-1,0,1,2] v0@4=4 vcc=0xe
//! ```
//!
//! A case is its instructions, what is set before them, and what must hold after them. It starts from `Rig::new`.
//!
//! - A place is a register or tuple (`s3`, `v[2:3]`, `a1`, `vcc`, `exec`, `m0`, `scc`, `mode`), one lane (`v1@5`), or
//!   dwords of memory (`buffer+16`, `lds+0`). `finding=bounds` expects the run to stop.
//! - A value is an integer, a float (`1.5f`, `1.5d`, `1.5h`), `buffer`, `lane`, or a sum of products of these. A list
//!   gives lanes, the dwords of a scalar tuple, or those of memory. Lanes repeat a short list when they are set, and
//!   only the lanes that it has are compared.

use std::fmt::Write;

use half::f16;
use wavetank_isa::{Inst, Target, WaveSize};

use crate::Simd;
use crate::lower::first_agpr;
use crate::machine::{Sreg, Vreg};
use crate::rig::{BUFFER, Rig};

/// A processor's name, with `/64` or `/32` after it for a wave size.
pub(crate) fn target(text: &str) -> Target {
    let (name, lanes) = text.split_once('/').unwrap_or((text, ""));
    let target: Target = name.parse().unwrap();
    match lanes {
        "64" => target.with_wave_size(WaveSize::Wave64).unwrap(),
        _ => target,
    }
}

/// The ten targets that must run everything, in each of their wave sizes.
pub(crate) fn compute_targets() -> impl Iterator<Item = Target> {
    let names =
        "gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1030/64 gfx1100 gfx1100/64 gfx1201 gfx1201/64 gfx1250";
    names.split(' ').map(target)
}

/// Encodes instructions that are separated by `;`.
pub(crate) fn assemble(target: Target, text: &str) -> Result<Vec<u8>, String> {
    let mut code = Vec::new();
    for line in text.split(';').map(str::trim) {
        let parsed =
            Inst::parse(target, line).or_else(|error| Inst::parse(target.with_true16(false), line).or(Err(error)));
        parsed.map_err(|error| format!("`{line}` does not assemble: {error}"))?.encode(&mut code);
    }
    Ok(code)
}

impl Rig {
    /// Sets places, as in `v1=lane s[2:3]=buffer`.
    pub(crate) fn set(&mut self, assignments: &str) {
        for (place, value) in assignments.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
            for (cell, value) in self.cells(place, value, true) {
                self.with_cell(cell, |dword| *dword = value);
            }
        }
    }

    /// Describes the first of the expectations that does not hold.
    pub(crate) fn difference(&mut self, expectations: &str) -> Option<String> {
        expectations.split_whitespace().map(|pair| pair.split_once('=').unwrap()).find_map(|(place, value)| {
            self.cells(place, value, false).into_iter().find_map(|(cell, wanted)| {
                let found = self.with_cell(cell, |dword| *dword);
                (found != wanted).then(|| format!("{place} has {found:#x} at {cell:?}, not {wanted:#x}"))
            })
        })
    }

    fn with_cell<R>(&mut self, cell: Cell, f: impl FnOnce(&mut u32) -> R) -> R {
        let bytes = match cell {
            Cell::Mode => return f(&mut self.wave.mode.0),
            Cell::Scalar(register) => return f(&mut self.wave[register]),
            Cell::Vector { register, lane } => {
                self.wave.reserve(register + 1);
                return f(&mut self.wave[register][lane]);
            }
            Cell::Buffer(offset) => &mut self.buffer[offset..][..4],
            Cell::Lds(offset) => &mut self.cluster.groups[0].lds[offset..][..4],
        };
        let mut dword = u32::from_le_bytes(bytes.try_into().unwrap());
        let result = f(&mut dword);
        bytes.copy_from_slice(&dword.to_le_bytes());
        result
    }

    /// The dwords that a place stands for, each with its value.
    fn cells(&self, place: &str, value: &str, repeat: bool) -> Vec<(Cell, u32)> {
        let list: Vec<_> = value.trim_matches(['[', ']']).split(',').collect();
        let is_list = value.starts_with('[');
        let spread = |cell: &dyn Fn(u32) -> Cell, dwords: u32| -> Vec<_> {
            let dword = |index: u32| match is_list {
                true => evaluate(list[index as usize], 0),
                false => evaluate(value, 0) >> (32 * index),
            };
            (0..if is_list { list.len() as u32 } else { dwords })
                .map(|index| (cell(index), dword(index) as u32))
                .collect()
        };
        let scalars = |first: Sreg, dwords| spread(&|index| Cell::Scalar(first + index), dwords);
        let (place, lane) = place.split_once('@').map_or((place, None), |(place, lane)| (place, lane.parse().ok()));
        let (file, numbers) = place.split_at(place.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(place.len()));
        let numbers: Vec<u32> = numbers.split(['[', ':', ']', '+']).filter_map(|number| number.parse().ok()).collect();
        let (first, dwords) =
            numbers.first().zip(numbers.last()).map_or((0, 1), |(first, last)| (*first, last - first + 1));
        let (lanes, mask_dwords) = (self.wave.lane_count(), self.wave.rows_per_register as u32);
        let register = match file {
            "v" => Vreg::V0 + first,
            "a" => first_agpr(&self.dispatch) + first,
            "s" => return scalars(Sreg(0) + first, dwords),
            "ttmp" => return scalars(Sreg::TTMP0 + first, dwords),
            "vcc" => return scalars(Sreg::VCC, mask_dwords),
            "exec" => return scalars(Sreg::EXEC, mask_dwords),
            "m" => return scalars(Sreg::M0, 1),
            "scc" => return scalars(Sreg::SCC, 1),
            "mode" => return spread(&|_| Cell::Mode, 1),
            "buffer" => return spread(&|index| Cell::Buffer((first + 4 * index) as usize), 1),
            "lds" => return spread(&|index| Cell::Lds((first + 4 * index) as usize), 1),
            _ => panic!("`{place}` is not a place"),
        };
        let lanes = lane.map_or(0..if is_list && !repeat { list.len() } else { lanes }, |lane: usize| lane..lane + 1);
        let cells = lanes.flat_map(|lane| {
            let value = evaluate(list[lane % list.len()], lane);
            (0..dwords)
                .map(move |dword| (Cell::Vector { register: register + dword, lane }, (value >> (32 * dword)) as u32))
        });
        cells.collect()
    }
}

#[derive(Clone, Copy, Debug)]
enum Cell {
    Mode,
    Scalar(Sreg),
    Vector { register: Vreg, lane: usize },
    Buffer(usize),
    Lds(usize),
}

fn evaluate(text: &str, lane: usize) -> u128 {
    let factor = |text: &str| -> Option<u128> {
        let (number, suffix) = text.split_at(text.len() - 1);
        Some(match (text, suffix) {
            ("lane", _) => lane as u128,
            ("buffer", _) => BUFFER.into(),
            _ if text.starts_with("0x") => u128::from_str_radix(&text[2..].replace('_', ""), 16).ok()?,
            (_, "h") => f16::from_f64(number.parse().ok()?).to_bits().into(),
            (_, "f") => number.parse::<f32>().ok()?.to_bits().into(),
            (_, "d") => number.parse::<f64>().ok()?.to_bits().into(),
            _ => text.parse::<i128>().ok()? as u128,
        })
    };
    let factor = |text| factor(text).unwrap_or_else(|| panic!("`{text}` is not a value"));
    text.split('+').map(|term| term.split('*').map(factor).fold(1, u128::wrapping_mul)).fold(0, u128::wrapping_add)
}

fn check(target: Target, case: &str) -> Result<(), String> {
    let [text, before, after] = case.split(" | ").collect::<Vec<_>>()[..] else {
        return Err("a case has three parts; write `-` if nothing is set".to_owned());
    };
    let (after, expected_kind) =
        after.split_once("finding=").map_or((after, None), |(after, kind)| (after, Some(kind)));
    let code = assemble(target, text)?;
    let mut start = Rig::new(target);
    start.set(before.trim_start_matches('-'));
    for simd in Simd::available() {
        let mut rig = start.clone();
        let finding = rig.run(&code, simd).err();
        if finding.as_ref().map(|finding| finding.kind.to_string()).as_deref() != expected_kind {
            return Err(format!("with {simd}, the run ended in {finding:?}"));
        }
        if let Some(difference) = rig.difference(after) {
            return Err(format!("with {simd}, {difference}"));
        }
    }
    Ok(())
}

/// `CASES=name` runs only the files whose names contain it.
#[test]
fn instructions_give_the_documented_results() {
    let wanted = std::env::var("CASES").unwrap_or_default();
    let (mut failures, mut count) = (String::new(), 0);
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/instructions")).unwrap() {
        let path = file.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        let text = if name.contains(&wanted) { std::fs::read_to_string(&path).unwrap() } else { String::new() };
        let mut targets = "";
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            if let Some(names) = line.strip_prefix("on ") {
                targets = names;
                continue;
            }
            for on in targets.split(' ') {
                count += 1;
                if let Err(problem) = check(target(on), line) {
                    writeln!(failures, "{name}:{number}: on {on}: {problem}\n    {line}").unwrap();
                }
            }
        }
    }
    assert!(count > 0 && failures.is_empty(), "of {count} cases, these failed:\n{failures}");
}
