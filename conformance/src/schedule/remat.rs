//! Whether a definition may be computed again somewhere else, as the scheduler does to shorten a live range.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::code::{Function, Unit};
use super::registers::Touch;

/// A unit of a function, by the index of its block and its index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Site {
    pub block: usize,
    pub index: usize,
}

impl Site {
    pub fn all(function: &Function<'_>) -> impl Iterator<Item = Self> {
        let blocks = function.blocks.iter().enumerate();
        blocks.flat_map(|(block, code)| (0..code.units.len()).map(move |index| Self { block, index }))
    }

    pub fn unit<'a>(self, function: &'a Function<'a>) -> &'a Unit<'a> {
        &function.blocks[self.block].units[self.index]
    }
}

pub(super) struct Moves<'a> {
    before: Flow<'a>,
    after: Flow<'a>,
}

struct Flow<'a> {
    function: &'a Function<'a>,
    predecessors: OnceCell<Vec<Vec<usize>>>,
    touches: OnceCell<HashMap<&'a str, Vec<(Site, Touch<'a>)>>>,
}

impl<'a> Moves<'a> {
    pub fn new(before: &'a Function<'a>, after: &'a Function<'a>) -> Self {
        let flow = |function| Flow { function, predecessors: OnceCell::new(), touches: OnceCell::new() };
        Self { before: flow(before), after: flow(after) }
    }

    /// The error completes "it moved, though".
    pub fn check(&self, from: Site, to: Site) -> Result<(), String> {
        let unit = from.unit(self.before.function);
        let (results, inputs): (Vec<&Touch<'_>>, Vec<_>) = unit.registers.iter().partition(|touch| touch.writes);
        let is_pure = !unit.orders_memory && !unit.is_boundary && unit.accesses.is_empty();
        let [result] = results[..] else {
            return Err("only a definition of one register can be rematerialised".into());
        };
        if !is_pure || !result.is_virtual() || self.before.writes(result).count() != 1 {
            return Err("it cannot be rematerialised".into());
        }
        // Like LLVM, this takes the lanes that the readers need to be active at the new place.
        for input in inputs.into_iter().filter(|input| !["exec", "mode"].contains(&input.name)) {
            if self.before.reaching(input, from) != self.after.reaching(input, to) {
                return Err(format!("{} has another value there", input.name));
            }
        }
        let readers = self.after.touches(result).filter(|(_, touch)| !touch.writes);
        match readers.map(|(site, _)| site).find(|&site| self.after.reaching(result, site).contains(&None)) {
            Some(reader) => Err(format!("`{}` reads its result earlier", reader.unit(self.after.function).brief())),
            None => Ok(()),
        }
    }
}

impl<'a> Flow<'a> {
    fn touches(&self, register: &Touch<'a>) -> impl Iterator<Item = (Site, Touch<'a>)> {
        let all = self.touches.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for site in Site::all(self.function) {
                site.unit(self.function)
                    .registers
                    .iter()
                    .for_each(|it| all.entry(it.name).or_default().push((site, *it)));
            }
            all
        });
        all.get(register.name).into_iter().flatten().copied().filter(|(_, touch)| touch.overlaps(register))
    }

    fn writes(&self, register: &Touch<'a>) -> impl Iterator<Item = (Site, Touch<'a>)> {
        self.touches(register).filter(|(_, touch)| touch.writes)
    }

    /// The text of each unit whose write of a register can be the last before a site. `None` stands for no write.
    fn reaching(&self, register: &Touch<'a>, site: Site) -> HashSet<Option<&'a str>> {
        let predecessors = self.predecessors.get_or_init(|| {
            let blocks = &self.function.blocks;
            let indices: HashMap<_, _> =
                blocks.iter().enumerate().map(|(index, block)| (block.number, index)).collect();
            let mut all = vec![Vec::new(); blocks.len()];
            for (index, block) in blocks.iter().enumerate() {
                block
                    .successors
                    .iter()
                    .filter_map(|number| indices.get(number))
                    .for_each(|&next| all[next].push(index));
            }
            all
        });
        let writes: Vec<_> = self.writes(register).collect();
        let written = writes.iter().fold(0, |lanes, (_, touch)| lanes | touch.lanes) & register.lanes;
        let (mut found, mut seen, mut open) = (HashSet::new(), HashSet::new(), vec![(site, written)]);
        while let Some((end, mut lanes)) = open.pop() {
            let above = &writes[..writes.partition_point(|(site, _)| *site < end)];
            for (site, touch) in above.iter().rev().take_while(|(site, _)| site.block == end.block) {
                if lanes & touch.lanes != 0 {
                    found.insert(Some(&*site.unit(self.function).key));
                    lanes &= !touch.lanes;
                }
            }
            if lanes != 0 {
                found.extend((end.block == 0).then_some(None));
                let earlier = predecessors[end.block].iter().map(|&block| (Site { block, index: usize::MAX }, lanes));
                open.extend(earlier.filter(|&state| seen.insert(state)));
            }
        }
        found
    }
}
