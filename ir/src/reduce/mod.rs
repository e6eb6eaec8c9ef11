//! Makes LLVM IR smaller while a predicate holds of it.
//!
//! It edits text, so it also reduces IR that the oracle cannot read. The predicate gets several candidates at a time,
//! which [`join`] makes into one module, since starting a compiler costs more than compiling a small function.

mod edit;
mod module;
mod text;

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use self::edit::Edit;
use self::module::{Item, Module};

/// Up to this many instructions, it pays to build every candidate and try the smallest first.
const SORTED: usize = 80;

/// Says which candidates are still of interest. None ends the reduction.
pub type Predicate<'a> = dyn FnMut(&[String]) -> Option<Vec<bool>> + 'a;

/// The smallest text that was found, which is `text` itself or one that the predicate accepted.
/// The predicate gets at most `width` candidates at a time. The result follows from its answers alone.
pub fn reduce(text: &str, width: usize, predicate: &mut Predicate<'_>) -> String {
    let best = Module::read(text);
    let mut search = Search {
        best,
        text: text.to_owned(),
        width: width.max(1),
        sweeps: false,
        thorough: false,
        tried: FxHashSet::default(),
    };
    search.run(predicate);
    search.text
}

struct Search {
    best: Module,
    text: String,
    width: usize,
    /// Whether what an edit leaves unused goes with it. Not if the predicate needs something that is unused.
    sweeps: bool,
    /// Not in the first pass, which gets most of the way with a few kinds of edit.
    thorough: bool,
    /// Candidates that the predicate has refused.
    tried: FxHashSet<u64>,
}

/// What a reduction lowers, in order. Loads and addresses are cheap, so that an input may stand in for a computation.
fn weight(module: &Module) -> (usize, usize) {
    let of_instruction = |instruction: &module::Instruction| match instruction.opcode() {
        "getelementptr" => 1,
        "load" => 2,
        _ => 4,
    };
    let texts = module.items.iter().map(|item| &item.head).chain(module.instructions().map(|one| &one.text));
    (module.instructions().map(of_instruction).sum::<usize>() + module.items.len(), texts.map(String::len).sum())
}

impl Search {
    fn run(&mut self, predicate: &mut Predicate<'_>) -> Option<()> {
        let mut swept = self.best.clone();
        swept.sweep();
        let text = swept.to_string();
        if text == self.text || *predicate(std::slice::from_ref(&text))?.first()? {
            (self.best, self.text, self.sweeps) = (swept, text, true);
        }
        // An edit that was refused is put off until all others are done, since it is seldom accepted later.
        loop {
            let (before, mut refused, mut also) = (weight(&self.best), FxHashSet::default(), Vec::new());
            while let Some(others) = self.improve(predicate, &mut refused, &also)? {
                also = others;
            }
            if std::mem::replace(&mut self.thorough, true) && weight(&self.best) == before {
                return Some(());
            }
        }
    }

    /// Takes one step, if there is one, and gives the other edits that were accepted beside it.
    fn improve(
        &mut self,
        predicate: &mut Predicate<'_>,
        refused: &mut FxHashSet<Edit>,
        also: &[Edit],
    ) -> Option<Option<Vec<Edit>>> {
        let (mut edits, limits) = (edit::edits(&self.best, self.thorough), (weight(&self.best), self.best.dangling()));
        let together: Vec<_> = also.iter().filter(|edit| edits.contains(edit)).cloned().collect();
        edits.retain(|edit| !refused.contains(edit));
        let (best, sweeps) = (self.best.clone(), self.sweeps);
        let build = |edits: Vec<Edit>| {
            let mut module = best.clone();
            edits.iter().try_for_each(|edit| edit.apply(&mut module))?;
            if sweeps {
                module.sweep();
            }
            (weight(&module) < limits.0 && module.dangling() <= limits.1).then_some((edits, module))
        };
        let singles = edits.into_iter().map(|edit| vec![edit]);
        let candidates = (together.len() > 1).then_some(together).into_iter().chain(singles).filter_map(build);
        let mut candidates: Box<dyn Iterator<Item = _>> = if best.instructions().count() <= SORTED {
            let mut all: Vec<_> = candidates.collect();
            all.sort_by_cached_key(|(_, module)| weight(module));
            Box::new(all.into_iter())
        } else {
            Box::new(candidates)
        };
        loop {
            let (mut batch, mut texts, mut hashes) = (Vec::new(), Vec::new(), Vec::new());
            while let Some(candidate) = (texts.len() < self.width).then(|| candidates.next()).flatten() {
                let text = candidate.1.to_string();
                let hash = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, &text);
                if !self.tried.contains(&hash) && !hashes.contains(&hash) {
                    batch.push(candidate);
                    texts.push(text);
                    hashes.push(hash);
                }
            }
            if batch.is_empty() {
                return Some(None);
            }
            let mut accepted = Vec::new();
            for ((holds, (edits, module)), hash) in predicate(&texts)?.into_iter().zip(batch).zip(hashes) {
                if holds {
                    accepted.push((edits, module));
                } else {
                    self.tried.insert(hash);
                    refused.extend(edits.first().filter(|_| edits.len() == 1).cloned());
                }
            }
            accepted.sort_by_cached_key(|(_, module)| weight(module));
            let mut accepted = accepted.into_iter();
            if let Some((_, module)) = accepted.next() {
                (self.text, self.best) = (module.to_string(), module);
                return Some(Some(accepted.flat_map(|(edits, _)| edits).collect()));
            }
        }
    }
}

/// The name that [`join`] gives a function or a global of its `index`th module. Neither has an `@`.
pub fn joined_name(index: usize, name: &str) -> String {
    format!("m{index}.{name}")
}

/// One module that holds several. Their attribute groups, metadata and types must not contradict each other.
pub fn join(texts: &[impl AsRef<str>]) -> String {
    let (mut joined, mut seen) = (String::new(), FxHashSet::default());
    for (index, text) in texts.iter().enumerate() {
        let module = Module::read(text.as_ref());
        let defined = module.items.iter().filter(|item| !item.head.starts_with("declare")).filter_map(Item::name);
        let own: FxHashSet<_> = defined.filter(|name| name.starts_with('@') && !name.starts_with("@llvm.")).collect();
        let new = |name: &str| {
            let quote = if name.ends_with('"') { "\"" } else { "" };
            own.contains(name).then(|| format!("@{quote}{}", joined_name(index, &name[1 + quote.len()..])))
        };
        for item in &module.items {
            let text = text::rename(&item.to_string(), new);
            if !item.blocks.is_empty() || seen.insert(text.clone()) {
                joined += &text;
            }
        }
    }
    joined
}

/// In all functions, with those that end blocks.
pub fn count_instructions(text: &str) -> usize {
    Module::read(text).instructions().count()
}

/// The opcodes in a module. A call of an intrinsic counts as its name without `llvm.` and the types, as in `uadd.sat`.
pub fn operations(text: &str) -> BTreeSet<String> {
    let is_type = |part: &&str| {
        let rest = part.strip_prefix("bf").or_else(|| part.strip_prefix(['i', 'f', 'v', 'p']));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let operation = |instruction: &module::Instruction| match text::names(&instruction.text)
        .find_map(|name| name.strip_prefix("@llvm."))
    {
        Some(name) => name.split('.').take_while(|part| !is_type(part)).collect::<Vec<_>>().join("."),
        None => instruction.opcode().to_owned(),
    };
    Module::read(text).instructions().map(operation).collect()
}

#[cfg(test)]
mod tests;
