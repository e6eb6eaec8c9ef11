//! Spares a run the work of the models. Waves, and trips of a loop, mostly come to an instruction with the same past,
//! and then leave it with the same one. So pasts are numbered, and a step that has been taken before is a look-up.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Past, SiteId, Sites, Violation};

/// The most that is remembered, in units of [`Past::size`]: a few megabytes.
const CAPACITY: usize = 1 << 17;

/// How a wave takes an instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Manner {
    pub is_expert: bool,
    /// A vector instruction under MODE.vskip.
    pub is_skipped: bool,
}

/// A wave's past.
pub(super) enum Trail {
    Numbered(u32),
    /// For a wave that leaves the known steps when no more can be remembered.
    Own(Box<Past>),
}

impl Default for Trail {
    fn default() -> Self {
        Self::Numbered(0)
    }
}

type Arrival = (u32, Manner);

pub(super) struct Memo {
    pasts: Vec<Rc<Past>>,
    numbers: FxHashMap<Rc<Past>, u32>,
    steps: FxHashMap<(SiteId, Arrival), u32>,
    /// For each site, the latest of its `steps`.
    latest: Vec<Option<(Arrival, u32)>>,
    room: usize,
}

impl Default for Memo {
    fn default() -> Self {
        Self::with_room(CAPACITY)
    }
}

impl Memo {
    pub fn with_room(room: usize) -> Self {
        let start = Rc::new(Past::default());
        let numbers = FxHashMap::from_iter([(start.clone(), 0)]);
        Self { pasts: vec![start], numbers, steps: FxHashMap::default(), latest: Vec::new(), room }
    }

    /// A step that has been taken before adds nothing to `found`, since it has been reported.
    #[inline]
    pub fn step(&mut self, trail: &mut Trail, sites: &Sites, id: SiteId, manner: Manner, found: &mut Vec<Violation>) {
        if let (Trail::Numbered(number), Some(Some((arrival, next)))) = (&mut *trail, self.latest.get(id.0 as usize))
            && *arrival == (*number, manner)
        {
            *number = *next;
        } else {
            self.step_slowly(trail, sites, id, manner, found);
        }
    }

    #[inline(never)]
    fn step_slowly(
        &mut self,
        trail: &mut Trail,
        sites: &Sites,
        id: SiteId,
        manner: Manner,
        found: &mut Vec<Violation>,
    ) {
        let mut take = |past: &mut Past| {
            if manner.is_skipped { past.history.skip(sites) } else { past.step(sites, id, manner.is_expert, found) }
        };
        let arrival = match trail {
            Trail::Own(past) => return take(past),
            Trail::Numbered(number) => (*number, manner),
        };
        let next = match self.steps.get(&(id, arrival)) {
            Some(&next) => next,
            None => {
                let mut past = Past::clone(&self.pasts[arrival.0 as usize]);
                take(&mut past);
                if past.size() > self.room {
                    return *trail = Trail::Own(past.into());
                }
                self.room -= past.size();
                let next = self.number(past);
                self.steps.insert((id, arrival), next);
                next
            }
        };
        self.latest.resize(sites.len(), None);
        (self.latest[id.0 as usize], *trail) = (Some((arrival, next)), Trail::Numbered(next));
    }

    /// Where these steps lead from a numbered past, if all have been taken before.
    pub fn recall(&self, from: u32, mut steps: impl Iterator<Item = (SiteId, Manner)>) -> Option<u32> {
        steps.try_fold(from, |number, (id, manner)| self.steps.get(&(id, (number, manner))).copied())
    }

    fn number(&mut self, past: Past) -> u32 {
        *self.numbers.entry(Rc::new(past)).or_insert_with_key(|past| {
            self.pasts.push(past.clone());
            self.pasts.len() as u32 - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use wavetank_isa::{Inst, Target};

    use super::*;
    use crate::check::Rules;

    #[test]
    fn a_fault_is_found_however_little_is_remembered() {
        let target: Target = "gfx942".parse().unwrap();
        let mut sites = Sites::new(target, None, Rules::new(target, false));
        let [load, wait, read] = ["ds_read_b32 v1, v0", "s_waitcnt lgkmcnt(0)", "v_mov_b32 v2, v1"]
            .map(|text| sites.add(0, Inst::parse(target, text).unwrap()));
        for room in (0..12).chain([CAPACITY]) {
            let (mut memo, mut trail, mut found) = (Memo::with_room(room), Trail::default(), Vec::new());
            for (index, id) in [load, wait, read].repeat(3).into_iter().chain([load, read]).enumerate() {
                memo.step(&mut trail, &sites, id, Manner::default(), &mut found);
                assert_eq!(found.len(), usize::from(index == 10), "step {index}, with room for {room}");
            }
        }
    }
}
