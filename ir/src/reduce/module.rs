//! A module as lines that can be removed and rewritten, and the clearing up that an edit leaves to do.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};

use super::text::{self, names, opcode, split};

#[derive(Clone, Debug)]
pub(super) struct Instruction {
    /// Stays the same while others come and go. Items and instructions are numbered together.
    pub id: u32,
    pub result: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    /// With its `%`.
    pub label: String,
    pub instructions: Vec<Instruction>,
}

/// A function with its blocks, or any other line with none.
#[derive(Clone, Debug)]
pub(super) struct Item {
    pub id: u32,
    pub head: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub(super) struct Module {
    pub items: Vec<Item>,
}

impl Instruction {
    pub fn opcode(&self) -> &str {
        opcode(&self.text)
    }

    pub fn ends_a_block(&self) -> bool {
        matches!(self.opcode(), "br" | "switch" | "ret" | "unreachable" | "indirectbr" | "callbr" | "invoke")
    }

    /// Whether it may go once its result is unused.
    fn is_pure(&self) -> bool {
        let is_intrinsic = || self.text.contains("@llvm.") && !self.text.contains("ptr");
        self.result.is_some()
            && match self.opcode() {
                "call" => is_intrinsic(),
                other => !matches!(other, "atomicrmw" | "cmpxchg" | "callbr" | "invoke"),
            }
    }

    /// The value and the block of each edge of a phi.
    pub fn incoming(&self) -> Vec<(&str, &str)> {
        let edges = split(&self.text, ',').into_iter().filter_map(|part| {
            let edge = split(part, ' ').pop()?.strip_prefix('[')?.strip_suffix(']')?;
            edge.rsplit_once(',').map(|(value, block)| (value.trim(), block.trim()))
        });
        edges.collect()
    }
}

impl Block {
    pub fn successors(&self) -> Vec<&str> {
        let targets = self.instructions.last().into_iter().flat_map(|last| last.text.split("label ").skip(1));
        targets.filter_map(|rest| names(rest).next()).collect()
    }
}

impl Item {
    /// What it defines, such as `@f`, `%type`, `!3` or `#0`.
    pub fn name(&self) -> Option<&str> {
        match opcode(&self.head) {
            "define" | "declare" => names(&self.head).find(|name| name.starts_with('@')),
            "attributes" => names(&self.head).next(),
            first => names(&self.head).next().filter(|_| first.starts_with(['@', '%', '!'])),
        }
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions)
    }

    pub fn mentions(&self) -> impl Iterator<Item = &str> {
        names(&self.head).chain(self.instructions().flat_map(|instruction| names(&instruction.text)))
    }

    /// Whether something outside the module may use it.
    fn is_root(&self) -> bool {
        let Some(name) = self.name() else { return true };
        match name.split_at(1) {
            ("!", rest) => rest.parse::<u32>().is_err(),
            ("@", rest) if self.blocks.is_empty() => rest.starts_with("llvm.") && opcode(&self.head) != "declare",
            ("@", _) => !self.head.split(' ').any(|word| word == "internal" || word == "private") || self.is_kernel(),
            _ => false,
        }
    }

    fn is_kernel(&self) -> bool {
        self.head.contains("amdgpu_kernel")
    }

    pub fn substitute(&mut self, new: &FxHashMap<String, String>) {
        for instruction in self.instructions_mut() {
            if names(&instruction.text).any(|name| new.contains_key(name)) {
                instruction.text = text::rename(&instruction.text, |name| new.get(name).cloned());
            }
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Instruction) -> bool) {
        self.blocks.iter_mut().for_each(|block| block.instructions.retain(&mut keep));
    }

    /// Numbered values must count up without gaps, which an edit would spoil.
    fn name_the_numbered(&mut self) {
        let parameters = split(text::arguments(&self.head).map_or("", |found| found.0), ',');
        let is_number = |name: &str| name.strip_prefix('%').is_some_and(|rest| rest.parse::<u32>().is_ok());
        let is_named = |parameter: &&&str| {
            split(parameter, ' ').last().is_some_and(|last| last.starts_with('%') && !is_number(last))
        };
        if let Some(entry) = self.blocks.first_mut().filter(|entry| entry.label.is_empty()) {
            entry.label = format!("%{}", parameters.len() - parameters.iter().filter(is_named).count());
        }
        let new = |name: &str| is_number(name).then(|| format!("%n.{}", &name[1..]));
        self.head = text::rename(&self.head, new);
        for block in &mut self.blocks {
            block.label = text::rename(&block.label, new);
            for Instruction { result, text, .. } in &mut block.instructions {
                result.iter_mut().chain([text]).for_each(|text| *text = text::rename(text, new));
            }
        }
    }

    fn remove_dead_instructions(&mut self) {
        let definitions: FxHashMap<_, _> =
            self.instructions().filter_map(|one| Some((one.result.as_deref()?, one))).collect();
        let mut waiting: Vec<_> = self.instructions().filter(|instruction| !instruction.is_pure()).collect();
        let mut live = FxHashSet::default();
        while let Some(instruction) = waiting.pop() {
            if live.insert(instruction.id) {
                waiting.extend(names(&instruction.text).filter_map(|name| definitions.get(name)));
            }
        }
        self.retain(|instruction| live.contains(&instruction.id));
    }

    /// Removes blocks that cannot be reached and their edges, and joins blocks that follow one another.
    /// False if a loop is left with no way out.
    pub fn repair_flow(&mut self) -> bool {
        let edges = |item: &Self| -> Vec<(String, String)> {
            let from = |block: &Block| {
                block.successors().iter().map(|&to| (block.label.clone(), to.to_owned())).collect::<Vec<_>>()
            };
            item.blocks.iter().flat_map(from).collect()
        };
        let reached = closure(self.blocks.first().map(|entry| entry.label.clone()), edges(self));
        self.blocks.retain(|block| reached.contains(&block.label));
        let all = edges(self);
        let ends = self.blocks.iter().filter(|block| block.successors().is_empty()).map(|block| block.label.clone());
        if closure(ends, all.iter().map(|(from, to)| (to.clone(), from.clone())).collect()).len() < self.blocks.len() {
            return false;
        }
        let mut predecessors: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
        all.iter().for_each(|(from, to)| predecessors.entry(to).or_default().push(from));
        for index in 1..self.blocks.len() {
            self.repair_phis(index, predecessors.get(self.blocks[index].label.as_str()).map_or(&[], Vec::as_slice));
        }
        for index in (1..self.blocks.len()).rev() {
            let label = self.blocks[index].label.clone();
            let only_way_in = self.blocks.iter().position(|block| block.successors() == [&label]);
            if let (Some(before), Some([_])) = (only_way_in, predecessors.get(label.as_str()).map(Vec::as_slice)) {
                let moved = std::mem::take(&mut self.blocks[index].instructions);
                self.blocks[before].instructions.pop();
                self.blocks[before].instructions.extend(moved);
                self.substitute(&FxHashMap::from_iter([(label, self.blocks[before].label.clone())]));
                self.blocks.remove(index);
            }
        }
        true
    }

    fn repair_phis(&mut self, block: usize, predecessors: &[&str]) {
        let mut settled = FxHashMap::default();
        for phi in self.blocks[block].instructions.iter_mut().filter(|instruction| instruction.opcode() == "phi") {
            let incoming = phi.incoming();
            let edges: Vec<_> =
                predecessors.iter().filter_map(|from| incoming.iter().find(|edge| edge.1 == *from)).collect();
            if let ([(value, _)], Some(result)) = (&edges[..], &phi.result) {
                settled.insert(result.clone(), (*value).to_owned());
            } else if let Some(ty) = text::first_type(&phi.text) {
                let edges: Vec<_> = edges.iter().map(|(value, from)| format!("[ {value}, {from} ]")).collect();
                phi.text = format!("phi {ty} {}", edges.join(", "));
            }
        }
        self.retain(|instruction| instruction.result.as_ref().is_none_or(|result| !settled.contains_key(result)));
        self.substitute(&settled);
    }
}

/// All that the edges lead to from `starts`, and those.
fn closure(starts: impl IntoIterator<Item = String>, edges: Vec<(String, String)>) -> FxHashSet<String> {
    let mut next: FxHashMap<String, Vec<String>> = FxHashMap::default();
    edges.into_iter().for_each(|(from, to)| next.entry(from).or_default().push(to));
    let (mut waiting, mut reached) = (Vec::from_iter(starts), FxHashSet::default());
    while let Some(node) = waiting.pop() {
        waiting.extend(next.remove(&node).unwrap_or_default());
        reached.insert(node);
    }
    reached
}

impl Module {
    /// Never fails. It expects an instruction to start a line, as LLVM prints them.
    pub fn read(source: &str) -> Self {
        let (mut items, mut pending, mut open, mut inside) = (Vec::<Item>::new(), String::new(), 0, false);
        let lines = source.trim_start_matches('\u{feff}').split(['\n', '\r']).map(text::without_comment);
        for (line, id) in lines.filter(|line| !line.is_empty()).zip(0..) {
            pending += if pending.is_empty() { "" } else { " " };
            pending += &if line.contains('"') {
                line.to_owned()
            } else {
                line.split_whitespace().collect::<Vec<_>>().join(" ")
            };
            open += text::open_brackets(line);
            let starts_function = !inside && pending.starts_with("define");
            let opens_body = starts_function && open == 1 && pending.ends_with('{');
            if !opens_body && (open > 0 || (starts_function && !pending.ends_with('}'))) {
                continue;
            }
            let line = std::mem::take(&mut pending);
            open = 0;
            match items.last_mut().filter(|_| inside) {
                Some(function) if line == "}" => {
                    function.name_the_numbered();
                    inside = false;
                }
                Some(function) => read_body_line(function, &line, id),
                None => {
                    let head = if opens_body { line[..line.len() - 1].trim_end().to_owned() } else { line };
                    items.push(Item { id, head, blocks: Vec::new() });
                    inside = opens_body;
                }
            }
        }
        items.extend((!pending.is_empty()).then(|| Item { id: u32::MAX - 1, head: pending, blocks: Vec::new() }));
        Self { items }
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.items.iter().flat_map(Item::instructions)
    }

    /// Removes what nothing uses.
    pub fn sweep(&mut self) {
        self.items.iter_mut().for_each(Item::remove_dead_instructions);
        let named: FxHashMap<_, _> = self.items.iter().filter_map(|item| Some((item.name()?, item))).collect();
        let (mut waiting, mut live) =
            (Vec::from_iter(self.items.iter().filter(|item| item.is_root())), FxHashSet::default());
        while let Some(item) = waiting.pop() {
            if live.insert(item.id) {
                waiting.extend(item.mentions().filter_map(|name| named.get(name)));
            }
        }
        self.items.retain(|item| live.contains(&item.id));
    }

    /// How many times something is named that nothing defines.
    pub fn dangling(&self) -> usize {
        let globals: FxHashSet<_> = self.items.iter().filter_map(Item::name).collect();
        let in_item = |item: &Item| {
            let results = item.instructions().filter_map(|instruction| instruction.result.as_deref());
            let labels = item.blocks.iter().map(|block| block.label.as_str());
            let parameters = names(&item.head).filter(|name| name.starts_with('%') && item.head.starts_with("de"));
            let locals: FxHashSet<_> = results.chain(labels).chain(parameters).collect();
            let is_defined = |name: &&str| locals.contains(name) || globals.contains(name);
            let is_reference = |name: &&str| name.starts_with(['%', '@']) || name[1..].parse::<u32>().is_ok();
            item.mentions().filter(|name| is_reference(name) && !is_defined(name)).count()
        };
        self.items.iter().map(in_item).sum()
    }
}

fn read_body_line(function: &mut Item, mut line: &str, id: u32) {
    let (label, rest) = line.split_at(text::name_length(line));
    if let Some(rest) = rest.strip_prefix(':') {
        function.blocks.push(Block { label: format!("%{label}"), instructions: Vec::new() });
        line = rest.trim_start();
    } else if function.blocks.is_empty() {
        function.blocks.push(Block { label: String::new(), instructions: Vec::new() });
    }
    let assignment = line.strip_prefix('%').and_then(|rest| {
        let (result, rest) = line.split_at(1 + text::name_length(rest));
        Some((result.to_owned(), rest.trim_start().strip_prefix('=')?.trim_start()))
    });
    let (result, text) = assignment.map_or((None, line), |(result, text)| (Some(result), text));
    if let Some(block) = function.blocks.last_mut().filter(|_| !text.is_empty()) {
        block.instructions.push(Instruction { id, result, text: text.to_owned() });
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.blocks.is_empty() {
            return writeln!(f, "{}", self.head);
        }
        writeln!(f, "{} {{", self.head)?;
        for block in &self.blocks {
            writeln!(f, "{}:", block.label.trim_start_matches('%'))?;
            for Instruction { result, text, .. } in &block.instructions {
                match result {
                    Some(result) => writeln!(f, "  {result} = {text}")?,
                    None => writeln!(f, "  {text}")?,
                }
            }
        }
        writeln!(f, "}}")
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, item) in self.items.iter().enumerate() {
            let beside_a_function = index > 0 && !(item.blocks.is_empty() && self.items[index - 1].blocks.is_empty());
            write!(f, "{}{item}", if beside_a_function { "\n" } else { "" })?;
        }
        Ok(())
    }
}
