//! The lines of assembly text. A macro's expansion is a scope, as an inlined call is.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use wavetank_emu::stepping::Loaded;
use wavetank_isa::asm::{Assembly, Location};

use super::{Line, Scope, Symbols};

/// The scopes of each instruction that the text wrote, by address.
pub(super) fn scopes(symbols: &Symbols<'_>, assembly: &Assembly) -> BTreeMap<u64, Rc<[Scope]>> {
    let mut names = HashMap::<String, Rc<str>>::new();
    let mut shared = |name: &str| names.entry(name.to_owned()).or_insert_with(|| name.into()).clone();
    let (mut table, mut expansions) = (BTreeMap::new(), 0);
    // For the instruction before: each level's line, and the number of the expansion that it lies in.
    let mut previous: Vec<(Location, usize)> = Vec::new();
    for step in symbols.code() {
        let Some(mut places) = assembly.source_at(step.address - Loaded::IMAGE_BASE) else { continue };
        places.reverse();
        let (mut levels, mut scopes) = (Vec::new(), Vec::new());
        let mut function = shared(symbols.function_name(step.address).unwrap_or("??"));
        let (mut is_same_call, mut id) = (true, 0);
        for (depth, place) in places.into_iter().enumerate() {
            // An expansion goes on for as long as its lines do not start again.
            let goes_on = |(before, _): &&(Location, usize)| {
                is_same_call && (before.line < place.line || (before.line == place.line && place.expands.is_some()))
            };
            let before = previous.get(depth).filter(goes_on);
            expansions += 1;
            let expansion = if depth == 0 { 0 } else { before.map_or(expansions, |(_, expansion)| *expansion) };
            is_same_call = before.is_some_and(|(before, _)| before.line == place.line);
            id = if levels.last().is_some_and(|(outer, _)| is_macro_call(outer)) { expansion } else { id };
            if place.expands.is_none() || is_macro_call(&place) {
                let line = Some(Line { file: shared(&place.file), number: place.line });
                scopes.push(Scope { function: function.clone(), id, line });
                function = place.expands.as_deref().map_or(function, &mut shared);
            }
            levels.push((place, expansion));
        }
        previous = levels;
        table.insert(step.address, scopes.into());
    }
    table
}

fn is_macro_call(place: &Location) -> bool {
    let is_directive = |name: &&str| [".rept", ".rep", ".irp", ".irpc", ".include"].contains(name);
    place.expands.as_deref().is_some_and(|name| !is_directive(&name))
}

/// The labels that a line defines.
pub(super) fn labels(line: &str) -> impl Iterator<Item = &str> {
    let parts = line.split_inclusive(':').map_while(|part| part.strip_suffix(':')).map(str::trim);
    parts.take_while(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c)))
}
