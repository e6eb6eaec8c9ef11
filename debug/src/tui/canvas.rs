//! A grid of styled characters, and how it reaches the terminal.

use std::io::{self, Write};

use crossterm::style::{Attribute, Color, Print, SetAttribute, SetForegroundColor};
use crossterm::{cursor, queue};
use unicode_width::UnicodeWidthChar;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Style {
    #[default]
    Plain,
    Title,
    /// The line, the wave or the lane that has the focus.
    Current,
    Changed,
    Inactive,
    Problem,
}

pub(super) type Text = Vec<(Style, String)>;

#[derive(Clone, Copy)]
pub(super) struct Area {
    pub left: usize,
    pub top: usize,
    pub width: usize,
    pub height: usize,
}

impl Area {
    /// Cuts off some rows at the top.
    pub fn take_rows(&mut self, rows: usize) -> Self {
        let taken = Self { height: rows.min(self.height), ..*self };
        (self.top, self.height) = (self.top + taken.height, self.height - taken.height);
        taken
    }

    /// Cuts off some columns at the left, and one more as a gap.
    pub fn take_columns(&mut self, columns: usize) -> Self {
        let taken = Self { width: columns.min(self.width), ..*self };
        let gone = (taken.width + 1).min(self.width);
        (self.left, self.width) = (self.left + gone, self.width - gone);
        taken
    }
}

/// The second cell of a wide character.
const COVERED: char = '\0';

#[derive(Default)]
pub(super) struct Canvas {
    rows: Vec<Vec<(Style, char)>>,
    /// The column and the row.
    pub cursor: (usize, usize),
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self { rows: vec![vec![(Style::Plain, ' '); width]; height], cursor: (0, 0) }
    }

    /// What does not fit is left out.
    pub fn fill(&mut self, area: Area, lines: impl IntoIterator<Item = Text>) {
        for (row, line) in self.rows[area.top..][..area.height].iter_mut().zip(lines) {
            let mut cells = Vec::new();
            for (style, c) in line.iter().flat_map(|(style, text)| text.chars().map(|c| (*style, c))) {
                match (c, c.width()) {
                    _ if cells.len() >= area.width => break,
                    ('\t', _) => cells.resize((cells.len() + 1).next_multiple_of(4), (style, ' ')),
                    (_, Some(0)) => {}
                    (_, Some(1)) => cells.push((style, c)),
                    (_, Some(2)) if cells.len() + 1 < area.width => cells.extend([(style, c), (style, COVERED)]),
                    _ => cells.push((style, '?')),
                }
            }
            cells.truncate(area.width);
            row[area.left..][..cells.len()].copy_from_slice(&cells);
        }
    }

    /// A title across the top row, and lines under it.
    pub fn pane(&mut self, mut area: Area, title: &str, lines: impl IntoIterator<Item = Text>) {
        let width = area.width;
        self.fill(area.take_rows(1), [vec![(Style::Title, format!(" {title:<width$}"))]]);
        self.fill(area, lines);
    }

    /// Writes the rows that differ from what the terminal shows.
    pub fn show(&self, shown: &Self, out: &mut impl Write) -> io::Result<()> {
        queue!(out, cursor::Hide)?;
        for (number, row) in self.rows.iter().enumerate().filter(|(number, row)| shown.rows.get(*number) != Some(row)) {
            queue!(out, cursor::MoveTo(0, number as u16))?;
            for cells in row.chunk_by(|a, b| a.0 == b.0) {
                // Each has an attribute too, for terminals without colour.
                let (attribute, colour) = match cells[0].0 {
                    Style::Plain => (Attribute::Reset, None),
                    Style::Title => (Attribute::Reverse, None),
                    Style::Current => (Attribute::Bold, Some(Color::DarkGreen)),
                    Style::Changed => (Attribute::Underlined, Some(Color::DarkYellow)),
                    Style::Inactive => (Attribute::Dim, None),
                    Style::Problem => (Attribute::Bold, Some(Color::DarkRed)),
                };
                colour.map_or(Ok(()), |colour| queue!(out, SetForegroundColor(colour)))?;
                let text: String = cells.iter().map(|(_, c)| *c).filter(|&c| c != COVERED).collect();
                queue!(out, SetAttribute(attribute), Print(text), SetAttribute(Attribute::Reset))?;
            }
        }
        queue!(out, cursor::MoveTo(self.cursor.0 as u16, self.cursor.1 as u16), cursor::Show)?;
        out.flush()
    }
}
