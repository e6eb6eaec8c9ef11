//! llc numbers virtual registers afresh when it reads MIR, so its output may not have the names of a written input.

use std::collections::{HashMap, HashSet};

use wavetank_ir::mir::{self, Function};

/// `before` with the numbers that llc would give it, in each function where those fit `after` better.
pub(super) fn to_fit(before: &str, after: &str) -> String {
    let (mut text, after) = (before.to_owned(), mir::File::read(after));
    for function in mir::File::read(before).functions.iter().rev() {
        let Some(wanted) = after.function(function.name).map(shapes) else { continue };
        let renumbered = renumber(function, &before[function.span.clone()]);
        let fit = |function| shapes(function).intersection(&wanted).count();
        if mir::File::read(&renumbered).functions.first().is_some_and(|other| fit(other) > fit(function)) {
            text.replace_range(function.span.clone(), &renumbered);
        }
    }
    text
}

/// The opcode and the registers of each instruction.
fn shapes(function: &Function<'_>) -> HashSet<String> {
    let instructions = function.blocks().unwrap_or_default().into_iter().flat_map(|block| block.instructions);
    instructions.map(|it| it.registers().fold(it.opcode.to_owned(), |shape, register| shape + register.name)).collect()
}

/// Registers count in the order that they are first named. One with a word for a name keeps it, but takes a number.
fn renumber(function: &Function<'_>, text: &str) -> String {
    let (properties, blocks) = (function.properties().unwrap_or_default(), function.blocks().unwrap_or_default());
    let listed = |list: &'static str, key: &'static str| {
        let entries = (0..).map(move |index| format!("{list}.{index}.{key}"));
        entries.map_while(|entry| properties.get(&entry)).map(|name| name.trim_start_matches('%'))
    };
    let used = blocks.iter().flat_map(|block| &block.instructions).flat_map(|instruction| instruction.registers());
    let names = listed("registers", "id").chain(listed("liveins", "virtual-reg")).filter(|name| !name.is_empty());
    let mut numbers = HashMap::new();
    for name in names.chain(used.filter_map(|register| register.name.strip_prefix('%'))) {
        let next = numbers.len();
        numbers.entry(name).or_insert(next);
    }
    let mut pieces = text.split('%');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        let (name, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
        text + &numbers.get(name).map_or_else(|| format!("%{piece}"), |number| format!("%{number}{rest}"))
    })
}
