//! What `info` shows of waves, registers, counters and buffers.

use wavetank_emu::Lanes;
use wavetank_emu::stepping::WaveState;
use wavetank_isa::{Reg, RegFile};

use super::{Console, count, table};
use crate::error::{Result, fail};
use crate::expr::{Expr, Printed};
use crate::format::Format;
use crate::inventory::{scalar_registers, state_name, vector_registers};
use crate::matrix::Matrices;

const MAX_WAVES: usize = 256;

impl Console<'_> {
    pub(super) fn info_registers(&mut self, text: &str) -> Result<()> {
        let (format, text) = Format::parse(text, self.debugger.stepper.target())?;
        let (stepper, view) = (&self.debugger.stepper, self.debugger.view()?);
        let named = |registers: Vec<(String, Reg)>| {
            registers.into_iter().map(|(name, register)| (name, Expr::Register(register, None)))
        };
        let pc = [("pc".to_owned(), Expr::Dollar("pc".into()))];
        let (scalars, vectors) = (named(scalar_registers(stepper, text == "all")), named(vector_registers(stepper)));
        let registers: Vec<_> = match text {
            "" | "all" | "general" => pc.into_iter().chain(scalars).chain(vectors).collect(),
            "scalar" => pc.into_iter().chain(scalars).collect(),
            "vector" => vectors.collect(),
            _ => {
                let names = text.split_whitespace().map(|name| name.trim_start_matches('$'));
                names
                    .map(|name| Ok((name.to_owned(), self.debugger.parse(&format!("${name}"))?)))
                    .collect::<Result<_>>()?
            }
        };
        let mut rows = Vec::new();
        for (name, expr) in registers {
            let printed = self.debugger.context().evaluate_lanes(&expr)?;
            let shown = |format| self.lines_of(&expr, &printed, format);
            let lines = match (&printed, expr.register().map(Reg::file)) {
                (Printed::One(value), Some(RegFile::Exec | RegFile::Vcc)) if format == Format::default() => {
                    let mask = self.debugger.context().bits(value)?;
                    vec![format!("{mask:<#18x} {}", Lanes(if name.ends_with("_hi") { mask << 32 } else { mask }))]
                }
                (Printed::One(_), Some(_)) if format == Format::default() => {
                    vec![format!("{:<18} {}", shown(Format::letter('x'))?[0], shown(Format::letter('d'))?[0])]
                }
                _ => shown(format)?,
            };
            rows.push((name, expr.register().map(Reg::file), lines));
        }
        // Most of a large file has never been written.
        let is_alike = |a: &(String, _, _), b: &(String, _, _)| {
            a.1 == b.1 && a.2 == b.2 && ["", "all", "general", "scalar", "vector"].contains(&text)
        };
        let mut lines = Vec::new();
        for run in rows.chunk_by(is_alike) {
            let joined = [(format!("{}-{}", run[0].0, run[run.len() - 1].0), None, run[0].2.clone())];
            for (name, _, shown) in if run.len() > 3 { &joined } else { run } {
                lines.extend(
                    shown
                        .iter()
                        .enumerate()
                        .map(|(index, line)| format!("{:<12} {line}", if index == 0 { name } else { "" })),
                );
            }
        }
        drop(view);
        self.say_all(lines);
        Ok(())
    }

    pub(super) fn info_waves(&mut self) -> Result<()> {
        let (stepper, symbols, focus) =
            (&self.debugger.stepper, &self.debugger.known.symbols, self.debugger.focus.wave);
        let waves = crate::inventory::listed_waves(stepper, focus, MAX_WAVES);
        let mut rows =
            vec![["  Id", "Workgroup", "Wave", "State", "EXEC", "Steps", "Place"].map(String::from).to_vec()];
        for view in waves.iter().filter_map(|&wave| stepper.wave(wave)) {
            let [x, y, z] = stepper.group_id(view.id / stepper.waves_per_group());
            let line = symbols.line_of(symbols.site(view.pc())).map(|line| format!(" at {line}")).unwrap_or_default();
            rows.push(vec![
                format!("{} {}", if view.id == focus { '*' } else { ' ' }, view.id),
                format!("{x},{y},{z}"),
                (view.id % stepper.waves_per_group()).to_string(),
                state_name(&view).into(),
                format!("{:#x}", view.exec()),
                view.steps().to_string(),
                format!("{}{line}", symbols.name_address(view.pc())),
            ]);
        }
        let (resident, started) = (stepper.resident_waves().count(), stepper.waves_started());
        let others = [
            (resident.saturating_sub(MAX_WAVES) as u64, "more resident"),
            (started - resident as u64, "in workgroups that have ended"),
            (stepper.wave_count() - started, "not started"),
        ];
        let others: Vec<_> = others
            .iter()
            .filter(|(waves, _)| *waves > 0)
            .map(|(waves, how)| format!("{} {how}", count(*waves, "wave")))
            .collect();
        self.say_all(table(&rows));
        self.say_all(Some(others.join(", ") + ".").filter(|_| !others.is_empty()));
        Ok(())
    }

    pub(super) fn info_lanes(&mut self) -> Result<()> {
        let (stepper, focus) = (&self.debugger.stepper, self.debugger.focus);
        let (exec, has_ended) = self.debugger.view().map(|view| (view.exec(), view.state() == WaveState::Ended))?;
        let mut rows = vec![["  Id", "State", "Work-item"].map(String::from).to_vec()];
        for (lane, [x, y, z]) in
            (0..stepper.lanes()).filter_map(|lane| Some((lane, stepper.item_id(focus.wave, lane)?)))
        {
            let state = if has_ended {
                "ended"
            } else if exec >> lane & 1 != 0 {
                "active"
            } else {
                "inactive"
            };
            rows.push(vec![
                format!("{} {lane}", if lane == focus.lane { '*' } else { ' ' }),
                state.into(),
                format!("{x},{y},{z}"),
            ]);
        }
        self.say_all(table(&rows));
        Ok(())
    }

    pub(super) fn info_pending(&mut self) -> Result<()> {
        let (pending, symbols) = (self.debugger.view()?.pending(), &self.debugger.known.symbols);
        let mut lines = Vec::new();
        for entries in pending.chunk_by(|a, b| a.counter == b.counter) {
            lines.push(format!("{}: {} in flight, oldest first", entries[0].counter, entries.len()));
            let rows = entries.iter().map(|entry| {
                vec![
                    format!("  {}", symbols.name_address(entry.address)),
                    entry.inst.to_string(),
                    format!("until {}", entry.wait),
                ]
            });
            lines.extend(table(&rows.collect::<Vec<_>>()));
        }
        lines.extend(lines.is_empty().then(|| "Nothing is in flight.".into()));
        self.say_all(lines);
        Ok(())
    }

    pub(super) fn info_matrix(&mut self, text: &str) -> Result<()> {
        let ((format, name), cx) = (Format::parse(text, self.debugger.stepper.target())?, self.debugger.context());
        let (matrices, mut lines) = (Matrices::nearest(&cx)?, Vec::new());
        let register =
            |name: &str| matrices.operands.iter().find(|operand| operand.name == name).map(|operand| operand.register);
        // Where D replaces C, the registers hold one of them.
        let stale = (register("C") == register("D")).then_some(if matrices.address < cx.pc() { "C" } else { "D" });
        let is_wanted = |own: &str| if name.is_empty() { Some(own) != stale } else { own.eq_ignore_ascii_case(name) };
        for operand in matrices.operands.iter().filter(|operand| is_wanted(operand.name)) {
            lines.extend(matrices.get(&cx, operand).lines(&cx, format)?);
        }
        if lines.is_empty() {
            return fail(format!("`{}' has no matrix {name} in vector registers.", matrices.inst));
        }
        self.say_all(lines);
        Ok(())
    }

    pub(super) fn info_buffers(&mut self) -> Result<()> {
        let mut rows = vec![["Name", "Address", "Bytes", "Type"].map(String::from).to_vec()];
        for buffer in &self.debugger.known.buffers {
            rows.push(vec![
                buffer.names.join(", "),
                format!("{:#x}", buffer.address),
                buffer.len.to_string(),
                buffer.element.to_string(),
            ]);
        }
        for ((name, address), bytes) in
            [("lds", "local#0"), ("scratch", "private_lane#0")].into_iter().zip(self.debugger.stepper.local_bytes())
        {
            rows.extend((bytes > 0).then(|| vec![name.into(), address.into(), bytes.to_string()]));
        }
        self.say_all(table(&rows));
        Ok(())
    }

    pub(super) fn info_record(&mut self) -> Result<()> {
        let (time, (snapshots, bytes)) = (self.debugger.stepper.time(), self.debugger.stepper.snapshots());
        self.say(format!("{} of all waves so far.", count(time, "instruction")));
        self.say(format!("{} in {:.1} MiB.", count(snapshots as u64, "snapshot"), bytes as f64 / f64::from(1 << 20)));
        Ok(())
    }
}
