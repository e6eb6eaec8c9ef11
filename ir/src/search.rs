//! Finds inputs on which the IR is defined, and makes those that show a fault smaller.

use crate::ReadError;
use crate::inputs::{Chooser, Input, TAMEST, mix};
use crate::run::{Location, Space, Stop};
use crate::subject::Subject;
use crate::trial::{Shape, Trial};
use crate::value::Int;

/// Operations on scalars in one launch: at first, and when no input needs fewer.
const QUICK_WORK: u64 = 400_000;
const LONG_WORK: u64 = 40_000_000;
const ROUNDS: u32 = 12;
const MAX_SHRINKS: u32 = 600;

/// Why no launch came of an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Discard {
    Undefined { line: usize, why: &'static str },
    TooLong,
    NotModelled(ReadError),
}

impl From<Stop> for Discard {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Undefined { line, why, .. } => Self::Undefined { line: line as usize, why },
            Stop::Race { line } => {
                Self::Undefined { line: line as usize, why: "a race, or a barrier that only some work-items reach" }
            }
            Stop::TooLong => Self::TooLong,
            Stop::NotModelled(error) => Self::NotModelled(error),
        }
    }
}

pub struct Search<'a> {
    subject: &'a Subject,
    seed: u64,
    attempts: u64,
    /// What the last launch needed.
    tameness: u32,
    prefers_solo: bool,
    has_succeeded: bool,
    work_limit: u64,
    highest_work_limit: u64,
    /// Operations on scalars so far.
    pub work: u64,
    /// Runs that had undefined behaviour.
    pub discarded: u32,
}

impl<'a> Search<'a> {
    pub fn new(subject: &'a Subject, seed: u64) -> Self {
        Self {
            subject,
            seed,
            attempts: 0,
            tameness: 0,
            prefers_solo: false,
            has_succeeded: false,
            work_limit: QUICK_WORK,
            highest_work_limit: LONG_WORK,
            work: 0,
            discarded: 0,
        }
    }

    /// Gives up on a launch a hundred times sooner, as suits a function that may never end.
    pub fn hasty(self) -> Self {
        Self { highest_work_limit: QUICK_WORK, ..self }
    }

    /// Work-items with undefined behaviour get new and tamer inputs, and the others keep theirs.
    pub fn attempt(&mut self) -> Result<Trial, Discard> {
        let (subject, seed) = (self.subject, mix(self.seed, self.attempts));
        self.attempts += 1;
        let solo = Shape { groups: [1; 3], block: [1; 3] };
        let mut shape = if self.prefers_solo && !self.attempts.is_multiple_of(16) { solo } else { subject.shape };
        let mut tameness =
            if self.attempts.is_multiple_of(4) { self.tameness.saturating_sub(1) } else { self.tameness };
        let (mut input, mut last) = (Input::default(), Discard::TooLong);
        self.tameness = tameness;
        for round in 0..ROUNDS {
            let chooser = Chooser::new(&subject.hints, mix(seed, round.into()), tameness);
            let launched = subject.launch(shape, input, Some(chooser), self.work_limit);
            self.work += launched.work;
            self.prefers_solo |= launched.is_blurred && subject.may_shrink;
            let stop;
            (stop, input) = match launched.result {
                Ok(trial) => {
                    self.has_succeeded = true;
                    return Ok(trial);
                }
                Err(stopped) => stopped,
            };
            last = stop.clone().into();
            let is_inputs_fault = !input.0.is_empty();
            match stop {
                Stop::NotModelled(_) => break,
                Stop::Undefined { items, .. } => {
                    self.discarded += 1;
                    let is_general = 2 * items.len() > shape.items() || round % 4 == 3;
                    input.0.retain(|_, entry| !is_general && items.binary_search(&entry.item).is_err());
                    tameness += u32::from(round % 2 == 1 || is_general && shape != solo);
                    self.tameness += u32::from(is_general && round > 1);
                    // The function may be meant for fewer work-items.
                    if round == ROUNDS - 4 && subject.may_shrink && !self.has_succeeded {
                        (shape, self.prefers_solo) = (solo, true);
                    }
                }
                Stop::Race { .. } if subject.may_shrink && shape != solo => {
                    (shape, self.prefers_solo, self.discarded) = (solo, true, self.discarded + 1)
                }
                Stop::TooLong
                    if !self.has_succeeded
                        && (tameness >= TAMEST - 1 || !is_inputs_fault)
                        && self.work_limit < self.highest_work_limit =>
                {
                    self.work_limit = self.highest_work_limit
                }
                Stop::TooLong if self.work_limit == self.highest_work_limit || tameness == TAMEST => break,
                Stop::TooLong => {
                    (input, tameness, self.tameness) = (Input::default(), (tameness + 1).max(3), (tameness + 1).max(3))
                }
                Stop::Race { .. } => (input, self.discarded) = (Input::default(), self.discarded + 1),
            }
            (tameness, self.tameness) = (tameness.min(TAMEST), self.tameness.min(TAMEST - 1));
            if !is_inputs_fault && round > 1 {
                break;
            }
        }
        Err(last)
    }
}

impl Subject {
    /// What is not given has its default.
    pub fn replay(&self, shape: Shape, input: Input) -> Result<Trial, Discard> {
        self.launch(shape, input, None, LONG_WORK).result.map_err(|(stop, _)| stop.into())
    }

    /// Looks for a smaller launch and simpler values on which `fails` still holds. `item` is one that went wrong.
    pub fn shrink(&self, trial: Trial, item: u16, fails: &mut dyn FnMut(&Trial) -> bool) -> Trial {
        let mut shrinker = Shrinker { subject: self, best: trial, fails, tries: MAX_SHRINKS, work: 0 };
        if self.may_shrink && shrinker.best.shape.items() > 1 {
            shrinker.fewer_items(item);
        }
        shrinker.fewer_values();
        shrinker.simpler_values();
        shrinker.best
    }
}

struct Shrinker<'a> {
    subject: &'a Subject,
    best: Trial,
    fails: &'a mut dyn FnMut(&Trial) -> bool,
    tries: u32,
    work: u64,
}

impl Shrinker<'_> {
    fn run(&mut self, shape: Shape, input: Input) -> Option<Trial> {
        self.tries = self.tries.checked_sub(1).filter(|_| self.work < LONG_WORK / 2)?;
        let launched = self.subject.launch(shape, input, None, 2 * self.best.work + QUICK_WORK);
        self.work += launched.work;
        launched.result.ok()
    }

    fn accept(&mut self, shape: Shape, input: Input) -> bool {
        self.run(shape, input).filter(|trial| (self.fails)(trial)).map(|trial| self.best = trial).is_some()
    }

    fn fewer_items(&mut self, item: u16) {
        let with = |items| Shape { groups: [1; 3], block: [items, 1, 1] };
        // The first work-item gets what the faulty one read at each load, which may lead it to more loads.
        let (original, mut moved) = (self.best.input.clone(), self.best.input.clone());
        let own: Vec<_> = original.0.values().filter(|entry| entry.item == item).collect();
        moved.0.retain(|_, entry| entry.item == 0);
        for entry in moved.0.values_mut().filter(|entry| entry.default.is_zero()) {
            if let Some(other) = own.iter().find(|other| (other.site, other.bytes) == (entry.site, entry.bytes)) {
                entry.bits = other.bits.clone();
            }
        }
        let is_done = self.accept(with(1), moved)
            || [1, 2, 4, 8, 16, 32].into_iter().any(|items| self.accept(with(items), original.clone()));
        if is_done {
            let (shape, mut input) = (self.best.shape, self.best.input.clone());
            input.0.retain(|location, _| !matches!(location.space, Space::Vgpr(item) | Space::Private(item) if usize::from(item) >= shape.items()));
            self.accept(shape, input);
        }
    }

    fn given(&self) -> Vec<Location> {
        self.best
            .input
            .0
            .iter()
            .filter(|(_, entry)| entry.bits != entry.default)
            .map(|(location, _)| *location)
            .collect()
    }

    fn fewer_values(&mut self) {
        let mut size = self.given().len();
        while size > 0 && self.tries > MAX_SHRINKS / 4 {
            for chunk in self.given().chunks(size) {
                let mut input = self.best.input.clone();
                chunk.iter().for_each(|location| drop(input.0.remove(location)));
                self.accept(self.best.shape, input);
            }
            size = if size == 1 { 0 } else { size.div_ceil(2) };
        }
    }

    fn simpler_values(&mut self) {
        for location in self.given().into_iter().take(8) {
            let bytes = self.best.input.0.get(&location).map_or(0, |entry| entry.bytes.min(16));
            let masks = (0..bytes).map(|byte| !&(Int::mask(8) << (8 * byte)));
            for mask in [Int::ONE].into_iter().chain(masks) {
                let mut input = self.best.input.clone();
                if let Some(entry) = input.0.get_mut(&location).filter(|entry| &entry.bits & &mask != entry.bits) {
                    entry.bits = &entry.bits & mask;
                    self.accept(self.best.shape, input);
                }
            }
        }
    }
}
