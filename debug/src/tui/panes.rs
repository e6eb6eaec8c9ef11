//! The panes for source, instructions, waves and EXEC.

use std::collections::HashSet;

use super::canvas::{Area, Canvas, Style, Text};
use crate::Debugger;
use crate::breakpoints::Trigger;
use crate::inventory::{listed_waves, state_name};
use crate::symbols::{Line, Site, short_path};

fn sites<'a>(debugger: &'a Debugger<'_>) -> impl Iterator<Item = Site> + 'a {
    debugger.breakpoints.all.iter().filter(|breakpoint| breakpoint.is_enabled).flat_map(|breakpoint| match &breakpoint
        .trigger
    {
        Trigger::Sites(sites) => sites.clone(),
        _ => Vec::new(),
    })
}

/// The first of so many rows, with one of them in the middle.
fn centred(row: usize, rows: usize, area: Area) -> usize {
    let room = area.height.saturating_sub(1);
    row.saturating_sub(room / 2).min(rows.saturating_sub(room))
}

fn marked(is_current: bool, has_breakpoint: bool, text: String) -> Text {
    let (style, arrow) = if is_current { (Style::Current, '>') } else { (Style::Plain, ' ') };
    vec![(Style::Problem, if has_breakpoint { "b" } else { " " }.into()), (style, format!("{arrow}{text}"))]
}

/// The selected frame's line, if its file can be read.
pub(super) fn source_line(debugger: &Debugger<'_>) -> Option<Line> {
    let frame = debugger.context().selected_frame()?;
    // An instruction that belongs to no line is shown with the one before it.
    let symbols = &debugger.known.symbols;
    let mut earlier = symbols.function_at(frame.address).iter().rev().skip_while(|step| step.address > frame.address);
    let line = frame.scope.line.or_else(|| earlier.find_map(|step| symbols.line_of(symbols.site(step.address))))?;
    symbols.source(&line.file).is_ok().then_some(line)
}

pub(super) fn source(debugger: &Debugger<'_>, line: &Line, canvas: &mut Canvas, area: Area) {
    let symbols = &debugger.known.symbols;
    let texts = symbols.source(&line.file).unwrap_or_default();
    let stops = sites(debugger).filter_map(|site| symbols.line_of(site)).filter(|other| other.file == line.file);
    let stops: HashSet<_> = stops.map(|line| line.number).collect();
    let rows = texts.iter().zip(1..).skip(centred(line.number - 1, texts.len(), area));
    let rows = rows
        .map(|(text, number)| marked(number == line.number, stops.contains(&number), format!("{number:>4}  {text}")));
    canvas.pane(area, short_path(&line.file), rows);
}

pub(super) fn instructions(debugger: &Debugger<'_>, canvas: &mut Canvas, area: Area) {
    let (symbols, view) = (&debugger.known.symbols, debugger.view().ok());
    let address = debugger.context().selected_frame().map_or(0, |frame| frame.address);
    let (steps, name) = (symbols.function_at(address), symbols.function_name(address).unwrap_or("no code"));
    let stops: HashSet<_> = sites(debugger).map(|site| site.address).collect();
    let first = centred(steps.partition_point(|step| step.address < address), steps.len(), area);
    let rows = steps[first..].iter().map(|step| {
        let text = format!("{:>+#7x}  {}", step.address - steps[0].address, symbols.text_of(step, view.as_ref()));
        marked(step.address == address, stops.contains(&step.address), text)
    });
    canvas.pane(area, name, rows);
}

pub(super) fn waves(debugger: &Debugger<'_>, canvas: &mut Canvas, area: Area) {
    let (stepper, focus) = (&debugger.stepper, debugger.focus.wave);
    let waves = listed_waves(stepper, focus, area.height.saturating_sub(2).max(1) + 1);
    let first = centred(waves.partition_point(|&wave| wave < focus), waves.len(), area);
    let rows = waves[first..].iter().filter_map(|&wave| stepper.wave(wave)).map(|view| {
        let offset = debugger.known.symbols.symbol_at(view.pc()).map_or(view.pc(), |(_, offset)| offset);
        let [x, y, z] = stepper.group_id(view.id / stepper.waves_per_group());
        let text = format!("{:<3} {:<10} {offset:<+#7x}  in {x},{y},{z}", view.id, state_name(&view));
        marked(view.id == focus, false, text).split_off(1)
    });
    canvas.pane(area, &format!("Waves ({})", stepper.wave_count()), rows);
}

/// The instruction with its true registers, then a character for each lane.
pub(super) fn status(debugger: &Debugger<'_>, canvas: &mut Canvas, area: Area) {
    let Ok(view) = debugger.view() else { return canvas.pane(area, "The wave has ended", []) };
    let mut exec = vec![(Style::Plain, "EXEC".to_owned())];
    for lane in 0..debugger.stepper.lanes() {
        let (style, mark) = if view.exec() >> lane & 1 != 0 { (Style::Plain, "#") } else { (Style::Inactive, ".") };
        exec.extend((lane % 8 == 0).then(|| (Style::Plain, " ".into())));
        exec.push((if lane == debugger.focus.lane { Style::Current } else { style }, mark.into()));
    }
    exec.push((Style::Plain, format!(" {}", view.exec().count_ones())));
    let inst = view.inst().map_or("(bad)".into(), |inst| inst.to_string());
    let place = debugger.known.symbols.name_address(view.pc());
    canvas.pane(area, &format!("wave {} lane {}  {place}: {inst}", view.id, debugger.focus.lane), [exec]);
}
