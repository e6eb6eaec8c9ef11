//! Whose turn it is. This is the order of `machine::schedule` on one thread, so that a race which a seed shows in a run
//! shows here too. It keeps in plain data what that keeps on the stack, so that a snapshot can hold it.

use std::rc::Rc;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::weight::Scale;
use super::world::{Next, Resident, Seat, World};
use crate::launch::loaded::Loaded;
use crate::machine::rounds::{Round, STEPS_PER_TURN, is_favoured, random_turn, resident_limit};
use crate::machine::{Look, Status, Turn as Outcome};

#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    StartRound,
    StartCluster,
    /// The turn of the wave that has this place in the cluster's order.
    Wave(usize),
    /// A second turn for the first wave that has long been busy.
    Favoured,
    EndCluster,
    EndRound,
}

#[derive(Clone)]
struct Turn {
    seat: Seat,
    /// The wave's steps when it began, and when it is over.
    start: u64,
    end: u64,
    look: Option<Look>,
}

#[derive(Clone, Default)]
pub(super) struct Order {
    random: Option<Xoshiro256PlusPlus>,
    /// With a seed, the order of each resident's waves.
    shuffled: Vec<Rc<[usize]>>,
    steps_with_none_ending: u64,
    stage: Stage,
    round: Round,
    /// When the oldest cluster has had its share of the round.
    round_end: u64,
    resident: usize,
    /// The rounds that the cluster has had in a row, and the present one.
    cluster_rounds: Round,
    cluster_round: Round,
    favoured: Option<usize>,
    turn: Option<Turn>,
    /// A turn that the user has put in, which goes first, and the wave's steps when it is over.
    extra: Option<(Seat, u64)>,
    /// Whether another wave might notice what has happened since this was cleared.
    pub had_effect: bool,
}

impl World {
    /// At the first instruction.
    pub fn new(loaded: &Loaded<'_>, scale: &Scale) -> Self {
        let order = Order { random: loaded.settings.seed.map(SeedableRng::seed_from_u64), ..Order::default() };
        let (residents, next) = (Vec::new(), Next::Finished);
        let mut world = Self { time: 0, residents, retired: None, admitted: 0, last: 0, order, next };
        world.next = world.find_next(loaded, scale);
        world
    }

    /// The running wave has come to the end of a block.
    #[inline]
    pub fn end_block(&mut self, seat: Seat, loaded: &Loaded<'_>, scale: &Scale) {
        let wave = &self.residents[seat.resident].waves[seat.wave];
        if let Some((_, end)) = self.order.extra {
            if wave.status != Status::Running || wave.steps >= end {
                self.order.extra = None;
                self.next = self.find_next(loaded, scale);
            }
        } else if let Some(outcome) = self.judge_block(seat) {
            self.end_turn(outcome);
            self.next = self.find_next(loaded, scale);
        }
    }

    /// The running wave's steps up to which `end_block` need not follow each block.
    pub fn turn_end(&self) -> u64 {
        match (self.order.extra, &self.order.turn) {
            (Some((_, end)), _) | (None, &Some(Turn { end, look: None, .. })) => end,
            _ => 0,
        }
    }

    /// Lets a wave run at once, if it can.
    pub fn put_first(&mut self, seat: Seat) {
        if self.order.turn.as_ref().is_some_and(|turn| turn.seat == seat) {
            (self.order.extra, self.next) = (None, Next::Wave(seat));
        } else if self.wake(seat) {
            let end = self.residents[seat.resident].waves[seat.wave].steps + STEPS_PER_TURN;
            (self.order.extra, self.next) = (Some((seat, end)), Next::Wave(seat));
        }
    }

    /// The user has changed something, which may be what a wave was waiting for.
    pub fn disturb(&mut self, loaded: &Loaded<'_>, scale: &Scale) {
        (self.order.had_effect, self.order.round.progressed) = (true, true);
        if self.next == Next::EndlessWait {
            self.next = self.find_next(loaded, scale);
        }
    }

    /// Tells how the turn ends, if it does.
    #[inline]
    fn judge_block(&mut self, seat: Seat) -> Option<Outcome> {
        let turn = self.order.turn.as_mut().expect("a wave runs only in a turn");
        let wave = &mut Rc::make_mut(&mut self.residents[seat.resident]).waves[seat.wave];
        if let Some(look) = &mut turn.look {
            if look.verdict(wave, self.order.had_effect)? {
                return Some(Outcome::Polling);
            }
            turn.look = None;
        }
        if wave.status != Status::Running {
            Some(Outcome::Paused)
        } else {
            (wave.steps >= turn.end).then_some(Outcome::Busy)
        }
    }

    /// Tells whether the wave can run.
    fn wake(&mut self, seat: Seat) -> bool {
        let status = self.residents[seat.resident].waves[seat.wave].status;
        if status == Status::Ended {
            return false;
        }
        let Resident { cluster, waves, tracks, .. } = self.resident_mut(seat.resident);
        let wave = &mut waves[seat.wave];
        if let Status::Waiting(kind) = status {
            if !cluster.groups[wave.group].barriers.passes(wave, kind) {
                return false;
            }
            tracks[seat.wave].passed = Some(cluster.completed_phase(wave, kind));
        }
        wave.status = Status::Running;
        true
    }

    fn start_turn(&mut self, wave: usize, length: u64) {
        let seat = Seat { resident: self.order.resident, wave };
        let waiting = &self.residents[seat.resident].waves[wave];
        let (steps, look) = (waiting.steps, Look::is_due(waiting).then(|| Look::new(waiting)));
        if self.wake(seat) {
            self.order.turn = Some(Turn { seat, start: steps, end: steps.saturating_add(length), look });
            self.order.had_effect = false;
        }
    }

    fn end_turn(&mut self, outcome: Outcome) {
        let order = &mut self.order;
        let Turn { seat, start, .. } = order.turn.take().expect("a wave runs only in a turn");
        let wave = &mut Rc::make_mut(&mut self.residents[seat.resident]).waves[seat.wave];
        wave.busy_turns = if outcome == Outcome::Busy { wave.busy_turns.wrapping_add(1) } else { 0 };
        let steps = wave.steps - start;
        if let Stage::EndCluster = order.stage {
            order.cluster_round.steps += steps;
        } else {
            order.cluster_round.add(Round::of_turn(outcome, wave, steps));
            order.favoured = order.favoured.or(is_favoured(wave).then_some(seat.wave));
        }
    }

    /// Goes on until a turn has begun, or none can.
    fn find_next(&mut self, loaded: &Loaded<'_>, scale: &Scale) -> Next {
        loop {
            if let Some(turn) = &self.order.turn {
                return Next::Wave(turn.seat);
            }
            let stage = self.order.stage;
            match stage {
                Stage::StartRound if self.residents.is_empty() && !self.admit(1, loaded, scale) => {
                    return Next::Finished;
                }
                Stage::StartRound => {
                    (self.order.round, self.order.round_end) = (Round::default(), 0);
                    (self.order.resident, self.order.stage) = (1 % self.residents.len(), Stage::StartCluster);
                }
                Stage::StartCluster => self.start_cluster(),
                Stage::Wave(place) if place == self.residents[0].waves.len() => self.order.stage = Stage::Favoured,
                Stage::Wave(place) => {
                    let order = &mut self.order;
                    let length = order.random.as_mut().map_or(STEPS_PER_TURN, random_turn);
                    let wave = order.shuffled.get(order.resident).map_or(place, |waves| waves[place]);
                    order.stage = Stage::Wave(place + 1);
                    self.start_turn(wave, length);
                }
                Stage::Favoured => {
                    self.order.stage = Stage::EndCluster;
                    if let Some(wave) = self.order.favoured {
                        self.start_turn(wave, self.order.cluster_round.steps);
                    }
                }
                Stage::EndCluster if !self.end_cluster() => return Next::Deadlock(self.order.resident),
                Stage::EndRound if !self.end_round(loaded, scale) => return Next::EndlessWait,
                Stage::EndCluster | Stage::EndRound => {}
            }
        }
    }

    fn start_cluster(&mut self) {
        let order = &mut self.order;
        if let Some(random) = &mut order.random {
            Rc::make_mut(&mut order.shuffled[order.resident]).shuffle(random);
        }
        (order.cluster_round, order.favoured, order.stage) = (Round::default(), None, Stage::Wave(0));
    }

    /// Tells whether the cluster can go on. The oldest comes last, and gets as long as the others had together.
    fn end_cluster(&mut self) -> bool {
        let order = &mut self.order;
        let Round { progressed, waited, .. } = order.cluster_round;
        let has_ended = self.residents[order.resident].has_ended();
        if !progressed && !waited && !has_ended {
            return false;
        }
        order.cluster_rounds.add(order.cluster_round);
        order.stage = Stage::StartCluster;
        if !has_ended && order.cluster_round.repeats(order.cluster_rounds.steps) {
            return true;
        }
        let rounds = std::mem::take(&mut order.cluster_rounds);
        order.round.add(rounds);
        if order.resident != 0 {
            (order.resident, order.round_end) = ((order.resident + 1) % self.residents.len(), 2 * order.round.steps);
        } else if order.round.steps >= order.round_end || !rounds.worked {
            order.stage = Stage::EndRound;
        }
        true
    }

    /// Tells whether anything happened.
    fn end_round(&mut self, loaded: &Loaded<'_>, scale: &Scale) -> bool {
        let Round { steps, mut progressed, .. } = self.order.round;
        self.order.steps_with_none_ending += steps;
        if self.retire() {
            (self.order.steps_with_none_ending, progressed) = (0, true);
        } else if self.order.round.calls_for_more(self.order.steps_with_none_ending) {
            progressed |= self.admit(self.residents.len(), loaded, scale);
            self.order.steps_with_none_ending = 0;
        }
        self.order.stage = Stage::StartRound;
        progressed
    }

    fn admit(&mut self, count: usize, loaded: &Loaded<'_>, scale: &Scale) -> bool {
        let room = resident_limit(&loaded.dispatch).saturating_sub(self.residents.len());
        let count = (count.min(room) as u64).min(loaded.dispatch.cluster_count() - self.admitted);
        for number in self.admitted..self.admitted + count {
            let resident = Resident::new(loaded, number, scale);
            if self.order.random.is_some() {
                self.order.shuffled.push((0..resident.waves.len()).collect());
            }
            self.residents.push(Rc::new(resident));
        }
        self.admitted += count;
        count > 0
    }

    fn retire(&mut self) -> bool {
        let mut residents = self.residents.iter();
        self.order.shuffled.retain(|_| residents.next().is_some_and(|resident| !resident.has_ended()));
        let last = self.residents.extract_if(.., |resident| resident.has_ended()).last();
        last.map(|last| self.retired = Some(last)).is_some()
    }
}
