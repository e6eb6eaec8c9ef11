//! Writes MIR again with some regions in another order, in a form that llc reads back.

use std::collections::HashMap;
use std::ops::Range;

use wavetank_isa::RegFile;

use super::code::Unit;
use super::graph::Node;
use super::legality::{Pass, Region};
use super::opcode::Traits;
use super::requests::Directive;

/// New text for some lines of a pass's output, which count from 0.
#[derive(Clone)]
pub(super) struct Rewrite {
    lines: Range<usize>,
    text: Vec<String>,
}

impl Rewrite {
    /// The directives come last, in the order of `source`, so that the result asks for the same.
    pub fn new(pass: &Pass<'_>, region: &Region<'_>, order: &[Node], source: &Region<'_>) -> Self {
        let lines = &pass.after.dump.lines;
        let starts: Vec<_> = region.output.iter().map(|unit| unit.instruction.line - 1).collect();
        let end = region.output.last().map_or(0, |last| last_line(last, lines));
        // Debug values stay after the unit that they follow.
        let text_of = |position: usize| &lines[starts[position]..starts.get(position + 1).copied().unwrap_or(end)];
        let mut directives = HashMap::<_, Vec<_>>::new();
        for (position, unit) in region.output.iter().enumerate() {
            directives.entry(Directive::of(unit)).or_default().push(position);
        }
        let directives = Directive::all(source).into_iter().filter_map(|it| directives.get_mut(&Some(it))?.pop());
        let others =
            order.iter().map(|&node| region.positions[node]).filter(|&at| Directive::of(&region.output[at]).is_none());

        let mut unwritten = unwritten(region.output);
        let mut text = Vec::new();
        for position in others.chain(directives) {
            let own =
                text_of(position).iter().map(|line| without_liveness(line, &region.output[position], &mut unwritten));
            text.extend(own);
        }
        Self { lines: starts.first().map_or(end, |&start| start)..end, text }
    }
}

/// The index of the line after a unit.
fn last_line(unit: &Unit<'_>, lines: &[&str]) -> usize {
    let next = unit.instruction.line;
    let members = || lines[next..].iter().position(|line| line.trim() == "}");
    if unit.opcode() == "BUNDLE" { members().map_or(next, |count| next + count + 1) } else { next }
}

/// For each virtual register that is written in parts, whether it holds nothing when the region starts.
fn unwritten<'a>(units: &[Unit<'a>]) -> HashMap<&'a str, bool> {
    let mut all = HashMap::new();
    for touch in units.iter().flat_map(|unit| &unit.registers).filter(|touch| touch.is_virtual()) {
        all.entry(touch.name).or_insert(touch.writes && (touch.resets || touch.lanes == u64::MAX));
    }
    all
}

/// Which read is the last, and which write the first, changes with the order. llc works out the first for itself, but
/// not the second: only the first write of a part may say, and must say, that the other parts are undefined.
fn without_liveness(line: &str, unit: &Unit<'_>, unwritten: &mut HashMap<&str, bool>) -> String {
    // The text of inline assembly is in quotes.
    let pieces = line
        .split('"')
        .enumerate()
        .map(|(index, it)| if index % 2 == 0 { it.replace(" killed ", " ") } else { it.into() });
    let mut line = pieces.collect::<Vec<_>>().join("\"");
    for register in unit.instruction.registers().filter(|register| register.is_def && !register.is_physical()) {
        let name =
            format!("{}{}", register.name, register.subregister.map_or(String::new(), |part| format!(".{part}")));
        let is_whole_name = |&(start, _): &(usize, &str)| {
            !line[start + name.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_' || c == '.')
        };
        let Some((start, _)) = line.match_indices(&name).find(is_whole_name) else { continue };
        if line.trim_start().starts_with("DBG_") {
            continue;
        }
        let is_first = unwritten.get_mut(register.name).is_some_and(std::mem::take);
        let flags = line[..start].rfind([',', '=']).map_or(0, |mark| mark + 1);
        let mut words = line[flags..start].replace("undef ", "").replace("dead ", "");
        if is_first && register.subregister.is_some() {
            words += "undef ";
        }
        line.replace_range(flags..start, &words);
    }
    line
}

pub(super) fn rewrite(text: &str, mut rewrites: Vec<Rewrite>) -> String {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    rewrites.sort_by_key(|rewrite| std::cmp::Reverse(rewrite.lines.start));
    for Rewrite { lines: range, text } in rewrites {
        lines.splice(range, text);
    }
    readable(&lines.join("\n"))
}

/// Mends what llc prints but does not read: the source location of inline assembly as an address, and in wave32,
/// `$vcc_lo` where the opcode implies `$vcc`.
pub(super) fn readable(text: &str) -> String {
    let respell = |line: &str| {
        if let Some((start, rest)) = line.rsplit_once(", <0x").filter(|_| line.contains("INLINEASM ")) {
            return format!("{start}{}\n", rest.split_once('>').map_or("", |(_, end)| end));
        }
        let opcode = line.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_uppercase()));
        let implies_vcc = |opcode: &str| {
            // The table gives the forms with DPP or SDWA no implicit operand.
            let short =
                opcode.strip_suffix("_dpp").or(opcode.strip_suffix("_sdwa")).filter(|stem| !stem.ends_with("_e64"));
            let traits = Traits::of(&short.map_or(opcode.into(), |stem| format!("{stem}_e32")));
            traits.is_some_and(|traits| traits.reads.iter().chain(&traits.writes).any(|&file| file == RegFile::Vcc))
        };
        if !line.contains("$vcc_lo") || !opcode.is_some_and(implies_vcc) {
            return format!("{line}\n");
        }
        let operand =
            |text: &str| if text.contains("implicit") { text.replace("$vcc_lo", "$vcc") } else { text.into() };
        line.split(',').map(operand).collect::<Vec<_>>().join(",") + "\n"
    };
    text.lines().map(respell).collect()
}
