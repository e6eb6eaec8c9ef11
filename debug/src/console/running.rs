//! The commands that move the run, and those that move the focus.

use std::sync::atomic::Ordering;

use super::Console;
use crate::debugger::{Focus, Stop};
use crate::error::{Error, Result, fail};
use crate::motion::Motion;

#[derive(Clone, Copy)]
pub(super) struct Bookmark {
    pub time: u64,
    pub focus: Focus,
}

impl Console<'_> {
    pub(super) fn parse_count(&self, text: &str) -> Result<u64> {
        match if text.is_empty() { 1 } else { self.debugger.parse_integer(text)? } {
            count @ 1.. => Ok(count as u64),
            count => fail(format!("A count must be above 0, not {count}.")),
        }
    }

    pub(super) fn step_instructions(&mut self, count: &str, backwards: bool) -> Result<()> {
        self.move_by(&Motion::Instructions(self.parse_count(count)?), "", backwards)
    }

    pub(crate) fn move_by(&mut self, motion: &Motion, count: &str, backwards: bool) -> Result<()> {
        let (count, before) = (self.parse_count(count)?, self.whereabouts());
        let mut stop = Stop::Stepped;
        for _ in 0..count {
            stop = if backwards { self.debugger.go_back(motion)? } else { self.debugger.go(motion)? };
            let goes_on = matches!((&stop, motion), (Stop::Stepped, _) | (Stop::Hits(_), Motion::Continue));
            if !goes_on || self.debugger.interrupt.load(Ordering::Relaxed) {
                break;
            }
        }
        let by_lines =
            matches!(motion, Motion::Step | Motion::Next | Motion::Until | Motion::Advance(_) | Motion::Continue);
        self.report(stop, &before, !by_lines, backwards);
        Ok(())
    }

    pub(super) fn until(&mut self, place: &str) -> Result<()> {
        if place.is_empty() { self.move_by(&Motion::Until, "", false) } else { self.advance(place) }
    }

    pub(super) fn advance(&mut self, place: &str) -> Result<()> {
        if place.is_empty() {
            return fail("Argument required (a location).");
        }
        self.move_by(&Motion::Advance(self.debugger.parse_place(place)?), "", false)
    }

    pub(super) fn restart(&mut self, arguments: &str, runs: bool) -> Result<()> {
        if !arguments.is_empty() {
            return fail("The launch is that of the command line, so this takes no arguments.");
        }
        let debugger = &mut self.debugger;
        debugger.stepper.restart();
        (debugger.focus, debugger.trail) = Default::default();
        debugger.go_to_start();
        if runs {
            debugger.shown.clear();
            return self.move_by(&Motion::Continue, "", false);
        }
        self.show_arrival(None, true);
        self.stop = Some(Stop::Stepped);
        Ok(())
    }

    pub(super) fn here(&self) -> Bookmark {
        Bookmark { time: self.debugger.stepper.time(), focus: self.debugger.focus }
    }

    pub(super) fn bookmark(&mut self) -> Result<()> {
        self.bookmarks.push(self.here());
        self.say(format!("Saved bookmark {} at instruction {}.", self.bookmarks.len(), self.here().time));
        Ok(())
    }

    pub(super) fn go_to_bookmark(&mut self, name: &str) -> Result<()> {
        let bookmark = match name {
            "start" | "begin" => Some(Bookmark { time: 0, focus: Focus::default() }),
            "why" => self.before_why,
            _ => name.parse().ok().and_then(|number: usize| self.bookmarks.get(number.wrapping_sub(1)).copied()),
        };
        let Bookmark { time, focus } = bookmark.ok_or_else(|| Error(format!("There is no bookmark \"{name}\".")))?;
        let before = self.whereabouts();
        self.debugger.go_to(time, focus.wave, None);
        // After a `set`, the wave may be elsewhere at that time.
        let frames = self.debugger.frames(focus.wave).len();
        self.debugger.focus =
            if focus.hidden + focus.frame < frames { focus } else { Focus { hidden: 0, frame: 0, ..focus } };
        self.report(Stop::Stepped, &before, true, false);
        Ok(())
    }

    pub(super) fn wave(&mut self, text: &str) -> Result<()> {
        if !text.is_empty() {
            self.debugger.choose_wave(self.debugger.parse_wave(text, None)?)?;
        }
        let verb = if text.is_empty() { "Current focus is" } else { "Switching to" };
        self.say(format!(
            "[{verb} {}, lane {}]",
            self.debugger.name_wave(self.debugger.focus.wave),
            self.debugger.focus.lane
        ));
        self.show_position(None, true);
        Ok(())
    }

    pub(super) fn lane(&mut self, text: &str) -> Result<()> {
        if !text.is_empty() {
            self.debugger.focus.lane = self.debugger.context().lane_number(self.debugger.parse_integer(text)?)?;
        }
        let Focus { wave, lane, .. } = self.debugger.focus;
        let item = self
            .debugger
            .stepper
            .item_id(wave, lane)
            .map_or("no work-item".into(), |[x, y, z]| format!("work-item {x},{y},{z}"));
        let state = if self.debugger.view().is_ok_and(|view| view.exec() >> lane & 1 == 0) { ", inactive" } else { "" };
        let verb = if text.is_empty() { "Current focus is" } else { "Switching to" };
        self.say(format!("[{verb} lane {lane} of wave {wave}: {item}{state}]"));
        Ok(())
    }
}
