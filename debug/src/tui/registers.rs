//! The pane of registers: scalars in a flow, and vectors as a grid of lanes.

use std::collections::HashMap;

use wavetank_emu::stepping::{Scalar, WaveId};
use wavetank_isa::{Reg, RegFile};

use super::canvas::{Area, Canvas, Style, Text};
use crate::Debugger;
use crate::format::Format;
use crate::inventory::{scalar_registers, vector_registers};

const NOTATIONS: [&str; 5] = ["auto", "hex", "decimal", "f32", "f16"];

/// Each register's lanes, or its one value.
type Values = HashMap<Reg, Vec<u64>>;

#[derive(Default)]
pub(super) struct Registers {
    /// The wave and the time that `values` are from.
    moment: Option<(WaveId, u64)>,
    values: Values,
    /// As they were when they were last different.
    earlier: Values,
    notation: usize,
    /// How many vector registers are scrolled out at the top.
    pub scroll: usize,
}

impl Registers {
    pub fn next_notation(&mut self) {
        self.notation = (self.notation + 1) % NOTATIONS.len();
    }

    pub fn update(&mut self, debugger: &Debugger<'_>) {
        let (stepper, mut values) = (&debugger.stepper, Values::new());
        if let Ok(view) = debugger.view() {
            for (_, register) in scalar_registers(stepper, false).into_iter().chain(vector_registers(stepper)) {
                let dword = |dword, lane| {
                    u64::from(view.dword(register.file(), register.index() + dword, lane)) << (32 * dword)
                };
                let lanes = 0..if register.file().is_vector() { stepper.lanes() } else { 1 };
                values.insert(
                    register,
                    lanes.map(|lane| (0..register.dwords()).map(|index| dword(index, lane)).sum()).collect(),
                );
            }
        }
        let moment = (debugger.focus.wave, stepper.time());
        match self.moment.replace(moment) {
            Some(last) if last == moment && values == self.values => return,
            Some((wave, _)) if wave == moment.0 => self.earlier = std::mem::take(&mut self.values),
            _ => self.earlier = values.clone(),
        }
        (self.values, self.scroll) = (values, 0);
    }

    fn has_changed(&self, register: Reg, lane: usize) -> bool {
        self.earlier.get(&register).is_some_and(|earlier| earlier[lane] != self.values[&register][lane])
    }

    /// Those that have changed or that the instruction names come first.
    fn ordered(&self, debugger: &Debugger<'_>, mut registers: Vec<(String, Reg)>) -> Vec<(String, Reg)> {
        let inst = debugger.view().ok().and_then(|view| view.inst());
        let named: Vec<_> =
            inst.iter().flat_map(|inst| inst.accesses()).filter_map(|access| access.operand.reg()).collect();
        let rank = |register: Reg| match () {
            () if self.earlier.get(&register) != self.values.get(&register) => 0,
            () if register.file() != RegFile::Mode && named.iter().any(|other| other.overlaps(register)) => 1,
            () => 2,
        };
        registers.retain(|(_, register)| self.values.contains_key(register));
        registers.sort_by_cached_key(|(_, register)| rank(*register));
        registers
    }

    pub fn draw(&mut self, debugger: &Debugger<'_>, canvas: &mut Canvas, mut area: Area) {
        let scalar_rows = 1 + area.height / 8;
        canvas.fill(area.take_rows(scalar_rows), self.scalar_lines(debugger, area.width));
        let vectors = self.ordered(debugger, vector_registers(&debugger.stepper));
        self.scroll = self.scroll.min(vectors.len().saturating_sub(1));
        let shown = vectors.iter().skip(self.scroll).take(area.height.saturating_sub(1));
        let rows: Vec<_> =
            shown.map(|(name, register)| (name, *register, self.cells(&self.values[register]))).collect();
        let names: HashMap<_, _> = debugger
            .known
            .symbols
            .register_names(debugger.context().pc())
            .into_iter()
            .map(|(name, register)| (register, name))
            .collect();
        let label =
            |name: &str, register| names.get(&register).map_or(name.to_owned(), |own| format!("{name} {own:.10}"));
        let margin = rows.iter().map(|(name, register, _)| label(name, *register).len()).max().unwrap_or(0).max(4);
        let width = 1 + rows.iter().flat_map(|(.., cells)| cells).map(String::len).max().unwrap_or(0).max(2);
        let (lanes, focus) = (debugger.stepper.lanes(), debugger.focus.lane);
        let columns = (area.width.saturating_sub(margin) / width).clamp(1, lanes);
        let first = focus.saturating_sub(columns / 2).min(lanes - columns);
        let exec = debugger.view().map_or(0, |view| view.exec());
        let number = |lane| (if lane == focus { Style::Current } else { Style::Title }, format!("{lane:>width$}"));
        let mut heading = vec![(Style::Title, format!("{:<margin$.margin$}", NOTATIONS[self.notation]))];
        heading.extend((first..first + columns).map(number).chain([(Style::Title, " ".repeat(area.width))]));
        let line = |(name, register, cells): &(&String, Reg, Vec<String>)| {
            let mut line = vec![(Style::Plain, format!("{:<margin$}", label(name, *register)))];
            for (lane, cell) in cells.iter().enumerate().skip(first).take(columns) {
                let rest = if exec >> lane & 1 == 0 { Style::Inactive } else { Style::Plain };
                let style = if self.has_changed(*register, lane) { Style::Changed } else { rest };
                line.extend([(Style::Plain, " ".repeat(width - cell.len())), (style, cell.clone())]);
            }
            line
        };
        canvas.fill(area, [heading].into_iter().chain(rows.iter().map(line)));
    }

    fn scalar_lines(&self, debugger: &Debugger<'_>, width: usize) -> Vec<Text> {
        let (mut lines, mut used) = (vec![Text::new()], 0);
        let registers = self.ordered(debugger, scalar_registers(&debugger.stepper, false));
        for (name, register) in registers.into_iter().filter(|(name, _)| name != "exec") {
            let value = self.values[&register][0];
            let text = if value < 1 << 16 && name != "mode" {
                format!("{name}={value}")
            } else {
                format!("{name}={value:#x}")
            };
            if used + text.len() > width {
                lines.push(Text::new());
                used = 0;
            }
            used += text.len() + 2;
            let style = if self.has_changed(register, 0) { Style::Changed } else { Style::Plain };
            lines.last_mut().expect("there is one").extend([(style, text), (Style::Plain, "  ".into())]);
        }
        lines
    }

    fn cells(&self, lanes: &[u64]) -> Vec<String> {
        let is_float = |&bits: &u64| bits == 0 || (1e-6..1e9).contains(&f32::from_bits(bits as u32).abs());
        let notation = match NOTATIONS[self.notation] {
            "auto" if lanes.iter().all(|&bits| bits < 1 << 20) => "decimal",
            "auto" => {
                if lanes.iter().all(is_float) {
                    "f32"
                } else {
                    "hex"
                }
            }
            chosen => chosen,
        };
        let float = |scalar, bits| match Format::default().number(scalar, bits) {
            text if text.len() > 9
                && let Ok(value) = text.parse::<f32>() =>
            {
                format!("{value:.2e}")
            }
            text => text,
        };
        let show = |&bits: &u64| match notation {
            "decimal" => (bits as i32).to_string(),
            "f32" => float(Scalar::F32, bits),
            "f16" => format!("{},{}", float(Scalar::F16, bits & 0xffff), float(Scalar::F16, bits >> 16)),
            _ => format!("{bits:08x}"),
        };
        lanes.iter().map(show).collect()
    }
}
