//! From a line, a label or a function to the instructions that it stands for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use addr2line::gimli;
use wavetank_emu::stepping::Loaded;

use super::{Line, Scopes, Symbols, assembly};

/// An instruction to stop at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Site {
    pub address: u64,
    /// How many of its scopes are entered by then. A line that calls an inlined function stops before the call.
    pub depth: usize,
}

impl Symbols<'_> {
    pub fn site(&self, address: u64) -> Site {
        Site { address, depth: self.scopes(address).len() }
    }

    pub fn line_of(&self, site: Site) -> Option<Line> {
        self.scopes(site.address).get(site.depth - 1)?.line.clone()
    }

    /// Each instruction at which a line may begin.
    fn line_starts(&self) -> Vec<(u64, Scopes)> {
        match self.is_assembly() {
            true => self.scopes.borrow().iter().map(|(address, scopes)| (*address, scopes.clone())).collect(),
            false => self.dwarf.rows.iter().map(|row| (row.address, self.scopes(row.address))).collect(),
        }
    }

    pub fn files(&self) -> BTreeSet<Rc<str>> {
        let starts = self.line_starts();
        starts
            .iter()
            .flat_map(|(_, scopes)| scopes.iter())
            .filter_map(|scope| Some(scope.line.as_ref()?.file.clone()))
            .collect()
    }

    /// The source file that a path names, or ends as. If it has moved, its last parts are enough.
    pub fn find_file(&self, name: &str) -> Option<Rc<str>> {
        let real = std::fs::canonicalize(name).ok();
        let likeness = |file: &Rc<str>| match Path::new(&**file) {
            path if real.is_some() && std::fs::canonicalize(path).ok() == real => usize::MAX,
            path => path.iter().rev().zip(Path::new(name).iter().rev()).take_while(|(a, b)| a == b).count(),
        };
        self.files()
            .into_iter()
            .map(|file| (likeness(&file), file))
            .filter(|(likeness, _)| *likeness > 0)
            .max()
            .map(|(_, file)| file)
    }

    /// Where the first line with code from this one on begins, in each function, inlined call and expansion.
    pub fn sites_of_line(&self, wanted: &Line) -> Vec<Site> {
        let mut found = Vec::new();
        for (address, scopes) in self.line_starts() {
            for (level, scope) in scopes.iter().enumerate() {
                if let Some(line) =
                    scope.line.as_ref().filter(|line| line.file == wanted.file && line.number >= wanted.number)
                {
                    // Each time that assembly text writes a line, it is a new one.
                    let copy = if self.is_assembly() {
                        scopes.get(level + 1).map_or(address as usize, |inner| inner.id)
                    } else {
                        0
                    };
                    let site = Site { address, depth: level + 1 };
                    found.push((line.number, (scope.id, level, copy), !self.is_statement(address), site));
                }
            }
        }
        let first = found.iter().map(|(number, ..)| *number).min();
        let mut sites = BTreeMap::new();
        for (_, owner, is_midway, site) in found.into_iter().filter(|(number, ..)| Some(*number) == first) {
            let best = sites.entry(owner).or_insert((is_midway, site));
            *best = (*best).min((is_midway, site));
        }
        sites.into_values().map(|(_, site)| self.past_prologue(site)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// At a function's first instruction its variables are not yet where the debug information says.
    fn past_prologue(&self, site: Site) -> Site {
        let is_entry = self.symbol_at(site.address).is_some_and(|(_, offset)| offset == 0);
        let address = self.after_prologue(site.address).filter(|_| is_entry).unwrap_or(site.address);
        Site { address, depth: site.depth.min(self.scopes(address).len()) }
    }

    /// Of a function, wherever it is inlined too, or a label, or a macro.
    pub fn sites_of_name(&self, name: &str) -> Vec<Site> {
        let mut sites = BTreeSet::new();
        let named = self
            .dwarf
            .entries
            .iter()
            .enumerate()
            .filter(|(index, _)| self.dwarf.name(*index).is_some_and(|own| &**own == name));
        for (index, entry) in named.filter(|(_, entry)| entry.tag() != gimli::DW_TAG_lexical_block) {
            let Some(address) = entry.ranges.iter().map(|range| range.start).min() else { continue };
            let level = self.scopes(address).iter().position(|scope| scope.id == index);
            sites.extend(level.map(|level| self.past_prologue(Site { address, depth: level + 1 })));
        }
        if sites.is_empty() {
            let addresses =
                self.symbols().filter(|symbol| symbol.name == name).map(|symbol| Loaded::IMAGE_BASE + symbol.address);
            let in_code = addresses.filter(|&address| self.index_of(address).is_some());
            sites.extend(in_code.map(|address| self.past_prologue(Site { address, depth: 1 })));
        }
        if sites.is_empty() && self.is_assembly() {
            let lines = self.source_labels().into_iter().filter(|(label, _)| label == name);
            sites.extend(lines.flat_map(|(_, line)| self.sites_of_line(&line).into_iter().take(1)));
            let mut expansions = BTreeMap::new();
            for (address, scopes) in self.line_starts() {
                for (level, scope) in scopes.iter().enumerate().filter(|(_, scope)| &*scope.function == name) {
                    expansions.entry(scope.id).or_insert(Site { address, depth: level + 1 });
                }
            }
            sites.extend(expansions.into_values());
        }
        sites.into_iter().collect()
    }

    /// The labels in assembly text. The object leaves out those that start with `.L`.
    fn source_labels(&self) -> Vec<(String, Line)> {
        let mut labels = Vec::new();
        for file in self.files().into_iter().filter(|_| self.is_assembly()) {
            for (text, number) in self.source(&file).iter().flat_map(|lines| lines.iter().zip(1..)) {
                labels.extend(
                    assembly::labels(text).map(|label| (label.to_owned(), Line { file: file.clone(), number })),
                );
            }
        }
        labels
    }

    /// What `sites_of_name` knows.
    pub fn code_names(&self) -> BTreeSet<String> {
        let symbols = self.symbols().filter(|symbol| self.index_of(Loaded::IMAGE_BASE + symbol.address).is_some());
        let starts = self.line_starts();
        let functions = starts.iter().flat_map(|(_, scopes)| scopes.iter()).map(|scope| scope.function.to_string());
        let labels = self.source_labels().into_iter().map(|(label, _)| label);
        symbols.map(|symbol| symbol.name.clone()).chain(functions).chain(labels).filter(|name| name != "??").collect()
    }
}
