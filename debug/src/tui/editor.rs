//! The line that is being typed, with the usual keys and a history.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Default)]
pub(super) struct Editor {
    /// What is left of the cursor, and right of it.
    pub before: String,
    pub after: String,
    history: Vec<String>,
    /// How far back in the history the line is from.
    back: usize,
}

impl Editor {
    pub fn take(&mut self) -> String {
        let line = std::mem::take(&mut self.before) + &std::mem::take(&mut self.after);
        if !line.trim().is_empty() && self.history.last() != Some(&line) {
            self.history.push(line.clone());
        }
        self.back = 0;
        line
    }

    pub fn press(&mut self, key: KeyEvent) {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(self.before.pop()),
            (KeyCode::Delete, _) | (KeyCode::Char('d'), true) => drop(self.take_next()),
            (KeyCode::Left, _) | (KeyCode::Char('b'), true) => {
                self.before.pop().into_iter().for_each(|c| self.after.insert(0, c))
            }
            (KeyCode::Right, _) | (KeyCode::Char('f'), true) => {
                self.take_next().into_iter().for_each(|c| self.before.push(c))
            }
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => {
                self.after.insert_str(0, &std::mem::take(&mut self.before))
            }
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => self.before += &std::mem::take(&mut self.after),
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => self.recall(self.back + 1),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => self.recall(self.back.saturating_sub(1)),
            (KeyCode::Char('u'), true) => self.before.clear(),
            (KeyCode::Char('k'), true) => self.after.clear(),
            (KeyCode::Char('c'), true) => self.recall(0),
            (KeyCode::Char('w'), true) => {
                self.before.truncate(self.before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len());
            }
            (KeyCode::Char(c), false) if !c.is_control() => self.before.push(c),
            _ => {}
        }
    }

    fn take_next(&mut self) -> Option<char> {
        (!self.after.is_empty()).then(|| self.after.remove(0))
    }

    fn recall(&mut self, back: usize) {
        self.back = back.min(self.history.len());
        self.before = self.history.get(self.history.len() - self.back).cloned().unwrap_or_default();
        self.after.clear();
    }

    /// Types as much as all the words have in common, from `start` on. Tells whether that was anything.
    pub fn complete(&mut self, start: usize, words: &[String]) -> bool {
        let Some(first) = words.first() else { return false };
        let shared = first.char_indices().find(|&(at, c)| !words.iter().all(|word| word[at..].starts_with(c)));
        let common = &first[..shared.map_or(first.len(), |(at, _)| at)];
        let is_longer = common.len() > self.before.len() - start;
        self.before.replace_range(start.., common);
        is_longer
    }
}
