//! The ways to make a module smaller. Each keeps types and dominance, so that a compiler accepts the result.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::module::{Instruction, Item, Module};
use super::text::{self, names, split};

/// What an instruction or a function means as much without.
const HINTS: [&str; 12] = [
    "nuw", "nsw", "exact", "disjoint", "nneg", "inbounds", "volatile", "tail", "nounwind", "noinline", "noundef", "nsz",
];
/// How many earlier values are tried in place of one.
const NEAREST: usize = 2;
/// A new load is at one of the first so many bytes from an old one's base.
const ROW_BYTES: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Edit {
    /// Removes debug records, and metadata that is attached to instructions.
    StripMetadata,
    /// Removes the items with these ids.
    RemoveItems(RangeInclusive<u32>),
    /// Removes the instructions with these ids, and gives their users zero.
    Remove(RangeInclusive<u32>),
    /// Removes an instruction, and gives its users another value.
    Forward(u32, String),
    /// Gives an instruction or an item's head a new text. `%helper`, if it is named, is defined just before.
    Rewrite { id: u32, text: String, helper: Option<String> },
}

fn rewrite(id: u32, text: String) -> Edit {
    Edit::Rewrite { id, text, helper: None }
}

/// Halves, then quarters, and so on down to single ids.
fn ranges(ids: &[u32]) -> impl Iterator<Item = RangeInclusive<u32>> {
    let sizes = std::iter::successors(Some(ids.len().div_ceil(2).max(1)), |&size| (size > 1).then(|| size.div_ceil(2)));
    sizes.flat_map(|size| ids.chunks(size).map(|chunk| chunk[0]..=chunk[chunk.len() - 1]))
}

/// The coarse ones come first. Unless `thorough`, those that are many and seldom succeed are left out.
pub(super) fn edits(module: &Module, thorough: bool) -> Vec<Edit> {
    let items: Vec<_> =
        module.items.iter().filter(|item| !item.head.starts_with("target ")).map(|item| item.id).collect();
    let mut edits = vec![Edit::StripMetadata];
    edits.extend(ranges(&items).map(Edit::RemoveItems));
    for function in module.items.iter().filter(|item| !item.blocks.is_empty()) {
        Survey::new(function, thorough).edits(&mut edits);
    }
    edits
}

struct Survey<'a> {
    function: &'a Item,
    thorough: bool,
    /// Each result's instruction, and its type if that is known.
    definitions: FxHashMap<&'a str, (&'a Instruction, Option<String>)>,
    /// The work-item's id and the addresses made from it. Without them all work-items would store to one place.
    frame: FxHashSet<u32>,
}

impl<'a> Survey<'a> {
    fn new(function: &'a Item, thorough: bool) -> Self {
        let defined = |one: &'a Instruction| Some((one.result.as_deref()?, (one, text::result_type(&one.text))));
        let definitions: FxHashMap<_, _> = function.instructions().filter_map(defined).collect();
        let is_id = |one: &Instruction| one.text.contains("@llvm.amdgcn.workitem.id.");
        let uses_id =
            |one: &Instruction| names(&one.text).any(|name| definitions.get(name).is_some_and(|found| is_id(found.0)));
        let frame =
            function.instructions().filter(|one| is_id(one) || (one.opcode() == "getelementptr" && uses_id(one)));
        Self { function, thorough, frame: frame.map(|one| one.id).collect(), definitions }
    }

    fn type_of(&self, name: &str) -> Option<&str> {
        self.definitions.get(name)?.1.as_deref()
    }

    fn edits(&self, edits: &mut Vec<Edit>) {
        let (effects, values): (Vec<&Instruction>, Vec<_>) =
            self.function.instructions().filter(|one| !one.ends_a_block()).partition(|one| one.result.is_none());
        let ids = |list: &[&Instruction]| list.iter().map(|one| one.id).collect::<Vec<_>>();
        edits.extend(effects.iter().map(|one| Edit::Remove(one.id..=one.id)));
        // A barrier and its fences go together or not at all.
        let is_run = |run: &&[&Instruction]| run[0].opcode() == "fence" && run[2].opcode() == "fence";
        edits.extend(effects.windows(3).filter(is_run).map(|run| Edit::Remove(run[0].id..=run[2].id)));
        if values.len() > 40 {
            edits.extend(
                ranges(&ids(&values)).filter(|range| range.end().saturating_sub(*range.start()) >= 4).map(Edit::Remove),
            );
        }
        for block in &self.function.blocks {
            if let (Some(last), targets @ [_, _, ..]) = (block.instructions.last(), &block.successors()[..]) {
                edits.extend(targets.iter().map(|to| rewrite(last.id, format!("br label {to}"))));
            }
        }
        let entry = &self.function.blocks[0].instructions;
        for (number, block) in self.function.blocks.iter().enumerate() {
            for (index, instruction) in block.instructions.iter().enumerate() {
                // Those that dominate it for certain, from the nearest.
                let earlier = block.instructions[..index].iter().rev().chain(entry.iter().rev().filter(|_| number > 0));
                let earlier: Vec<_> = earlier.filter_map(|one| one.result.as_deref()).take(64).collect();
                self.replacements(instruction, &earlier, edits);
                self.earlier_stores(instruction, &earlier, edits);
                edits.extend(without_hints(&instruction.text).map(|text| rewrite(instruction.id, text)));
            }
        }
        let (head, id) = (&self.function.head, self.function.id);
        edits.extend(text::arguments(head).map(|(_, after)| rewrite(id, head[..head.len() - after.len()].to_owned())));
        edits.extend(without_hints(head).map(|text| rewrite(id, text)));
    }

    fn replacements(&self, instruction: &Instruction, earlier: &[&str], edits: &mut Vec<Edit>) {
        let Some(ty) = instruction.result.as_deref().and_then(|result| self.type_of(result)) else { return };
        if self.frame.contains(&instruction.id) {
            return;
        }
        let parameters = split(text::arguments(&self.function.head).map_or("", |found| found.0), ',');
        let parameters = parameters.iter().filter(|one| text::first_type(one).as_deref() == Some(ty));
        let parameters: Vec<_> = parameters.filter_map(|one| names(one).last()).collect();
        let fits = |name: &&str| self.type_of(name) == Some(ty) || parameters.contains(name);
        let dominates =
            |name: &&str| instruction.opcode() != "phi" || self.is_of_entry(name) || parameters.contains(name);
        let mut values: Vec<_> = names(&instruction.text).filter(fits).filter(dominates).collect();
        if !ty.starts_with("ptr") {
            let is_data =
                |name: &&str| self.definitions.get(name).is_none_or(|found| !self.frame.contains(&found.0.id));
            let near = earlier.iter().chain(&parameters).copied().filter(fits).filter(dominates).filter(is_data);
            values.extend(near.take(NEAREST).chain(text::constants(ty).iter().copied()).filter(|_| self.thorough));
            edits.extend(self.new_load(instruction, ty));
        } else if instruction.opcode() != "getelementptr" {
            values.extend(text::constants(ty));
        }
        edits.extend(values.into_iter().map(|value| Edit::Forward(instruction.id, value.to_owned())));
        if instruction.opcode() == "select" {
            // Its arms may be constants.
            let arms = split(&instruction.text, ',').into_iter().skip(1).filter_map(|arm| arm.strip_prefix(ty));
            edits.extend(arms.map(|value| Edit::Forward(instruction.id, value.trim().to_owned())));
        }
    }

    fn is_of_entry(&self, name: &str) -> bool {
        self.function.blocks[0].instructions.iter().any(|one| one.result.as_deref() == Some(name))
    }

    /// Loads the value, from beside a load that it is made from, so that the steps between can go.
    fn new_load(&self, instruction: &Instruction, ty: &str) -> Option<Edit> {
        let bytes = stored_bytes(ty).filter(|_| !matches!(instruction.opcode(), "load" | "phi"))?;
        let load = self
            .slice(instruction)
            .into_iter()
            .find(|one| one.opcode() == "load" && one.text.contains("addrspace(1)"))?;
        let address = (*split(&load.text, ',').get(1)?).to_owned();
        let (base, _) = self.displacement(address);
        let loads = self.function.instructions().filter(|one| one.opcode() == "load");
        let taken: Vec<_> = loads
            .filter_map(|one| {
                let offset = self.displacement((*split(&one.text, ',').get(1)?).to_owned()).1;
                Some(offset..offset.saturating_add(stored_bytes(&text::first_type(&one.text)?)?))
            })
            .collect();
        let is_free = |&offset: &u32| taken.iter().all(|other| other.end <= offset || offset + bytes <= other.start);
        let offset = (0..ROW_BYTES).step_by(bytes as usize).find(is_free)?;
        let text = format!("load {ty}, {} %helper", text::first_type(&base)?);
        Some(Edit::Rewrite {
            id: instruction.id,
            text,
            helper: Some(format!("getelementptr i8, {base}, i32 {offset}")),
        })
    }

    /// Splits a typed address into another and a constant number of bytes.
    fn displacement(&self, address: String) -> (String, u32) {
        let definition = names(&address).last().and_then(|name| self.definitions.get(name));
        match definition.map(|found| split(&found.0.text, ',')).as_deref() {
            Some(["getelementptr i8", base, offset])
                if let Some(Ok(offset)) = offset.strip_prefix("i32 ").map(str::parse) =>
            {
                ((*base).to_owned(), offset)
            }
            _ => (address, 0),
        }
    }

    /// Some of the instructions that one's operands come from, short of phis, so that they all dominate it.
    fn slice(&self, instruction: &'a Instruction) -> Vec<&'a Instruction> {
        let (mut found, mut next) = (vec![instruction], 0);
        while let Some(&user) = found.get(next).filter(|_| found.len() < 64) {
            for (operand, _) in
                names(&user.text).filter(|_| user.opcode() != "phi").filter_map(|name| self.definitions.get(name))
            {
                if found.iter().all(|known| known.id != operand.id) {
                    found.push(operand);
                }
            }
            next += 1;
        }
        found.split_off(1)
    }

    /// Stores a value that the stored one is made from, in its place.
    fn earlier_stores(&self, store: &'a Instruction, earlier: &[&str], edits: &mut Vec<Edit>) {
        let ("store", [_, address, ..]) = (store.opcode(), &split(&store.text, ',')[..]) else { return };
        // The start of a row has room and alignment for any type.
        let (base, _) = self.displacement((*address).to_owned());
        let is_alone = self.function.instructions().filter(|one| one.opcode() == "store").count() == 1;
        let address = if is_alone { &base } else { *address };
        let sources =
            self.slice(store).into_iter().filter(|one| one.opcode() != "load" && !self.frame.contains(&one.id));
        let atomics = earlier
            .iter()
            .filter_map(|name| Some(self.definitions.get(name)?.0))
            .filter(|one| one.opcode() == "atomicrmw");
        for name in sources.chain(atomics).filter_map(|one| one.result.as_deref()) {
            match self.type_of(name).map(|ty| (ty, text::integer_width(ty))) {
                Some((ty, _)) if stored_bytes(ty).is_some() => {
                    edits.push(rewrite(store.id, format!("store {ty} {name}, {address}")))
                }
                Some((ty, Some(width))) => {
                    let wide = width.next_multiple_of(32);
                    let helper = Some(format!("zext {ty} {name} to i{wide}"));
                    edits.push(Edit::Rewrite {
                        id: store.id,
                        text: format!("store i{wide} %helper, {address}"),
                        helper,
                    });
                }
                _ => {}
            }
        }
    }
}

/// The room that a number or a vector takes in memory, if it has no padding bits.
fn stored_bytes(ty: &str) -> Option<u32> {
    let (count, element) = text::vector(ty).unwrap_or(("1", ty));
    let width = match element {
        "half" | "bfloat" => 16,
        "float" => 32,
        "double" => 64,
        _ => text::integer_width(element)?,
    };
    let bytes = (width / 8).checked_mul(count.parse().ok()?)?.checked_next_power_of_two()?;
    (width.is_multiple_of(8) && (count == "1" || width.is_power_of_two()) && bytes <= ROW_BYTES).then_some(bytes)
}

fn without_hints(text: &str) -> Option<String> {
    let words = split(text, ' ');
    let kept: Vec<_> = words.iter().copied().filter(|word| !HINTS.contains(word)).collect();
    (kept.len() < words.len()).then(|| kept.join(" "))
}

impl Edit {
    /// None if it does not fit the module.
    pub fn apply(&self, module: &mut Module) -> Option<()> {
        let holding = |module: &Module, id: u32| {
            module.items.iter().position(|item| item.id == id || item.instructions().any(|one| one.id == id))
        };
        match self {
            Self::StripMetadata => module.items.iter_mut().for_each(strip_metadata),
            Self::RemoveItems(ids) => {
                module.items.retain(|item| !ids.contains(&item.id) || item.head.starts_with("target "))
            }
            Self::Remove(ids) => {
                let at = holding(module, *ids.start())?;
                let zero = |one: &Instruction| {
                    Some((one.result.clone()?, text::constants(&text::result_type(&one.text)?)[0].to_owned()))
                };
                let goes = |one: &Instruction| {
                    ids.contains(&one.id)
                        && !one.ends_a_block()
                        && (one.result.is_none() || zero(one).is_some_and(|zero| zero.1 != "null"))
                };
                let zeros = module.items[at].instructions().filter(|one| goes(one)).filter_map(zero).collect();
                module.items[at].retain(|one| !goes(one));
                module.items[at].substitute(&zeros);
            }
            Self::Forward(id, value) => {
                let at = holding(module, *id)?;
                let result = module.items[at].instructions().find(|one| one.id == *id)?.result.clone()?;
                module.items[at].retain(|one| one.id != *id);
                module.items[at].substitute(&FxHashMap::from_iter([(result, value.clone())]));
            }
            Self::Rewrite { id, text, helper } => {
                let at = holding(module, *id)?;
                let unused_id = module
                    .instructions()
                    .map(|one| one.id)
                    .chain(module.items.iter().map(|item| item.id))
                    .max()?
                    .checked_add(1)?;
                rewrite_in(&mut module.items[at], *id, text, helper.as_ref().map(|helper| (unused_id, helper)))?;
            }
        }
        Some(())
    }
}

fn rewrite_in(function: &mut Item, id: u32, text: &str, helper: Option<(u32, &String)>) -> Option<()> {
    if function.id == id {
        text.clone_into(&mut function.head);
        return Some(());
    }
    let is_free = |name: &String| function.instructions().all(|one| one.result.as_ref() != Some(name));
    let name = (0..).map(|number| format!("%t.{number}")).find(is_free)?;
    let block = function.blocks.iter_mut().find(|block| block.instructions.iter().any(|one| one.id == id))?;
    let index = block.instructions.iter().position(|one| one.id == id)?;
    block.instructions[index].text =
        text::rename(text, |old| (helper.is_some() && old == "%helper").then(|| name.clone()));
    let changes_flow = block.instructions[index].ends_a_block();
    if let Some((id, text)) = helper {
        block.instructions.insert(index, Instruction { id, result: Some(name), text: text.clone() });
    }
    (!changes_flow || function.repair_flow()).then_some(())
}

fn strip_metadata(item: &mut Item) {
    item.retain(|one| !one.text.starts_with("#dbg_") && !one.text.contains("@llvm.dbg."));
    if !item.blocks.is_empty() {
        item.head =
            split(&item.head, ' ').into_iter().filter(|word| !word.starts_with('!')).collect::<Vec<_>>().join(" ");
    }
    for instruction in item.instructions_mut().filter(|one| one.text.contains('!')) {
        let parts = split(&instruction.text, ',');
        instruction.text = parts.into_iter().filter(|part| !part.starts_with('!')).collect::<Vec<_>>().join(", ");
    }
}
