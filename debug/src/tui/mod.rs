//! The terminal view: code, waves, EXEC and registers above the prompt.

mod canvas;
mod editor;
mod panes;
mod registers;

use std::collections::VecDeque;
use std::io::{self, BufWriter, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use crossterm::{cursor, execute, terminal};
use unicode_width::UnicodeWidthStr;

use self::canvas::{Area, Canvas, Style};
use self::editor::Editor;
use self::registers::Registers;
use crate::prompt::PROMPT;
use crate::{Console, Reply, Stream};

const CTRL_C: KeyEvent = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);
const MAX_LOG_LINES: usize = 10_000;
const KEYS: &str = "F2 code  F3 numbers  F5 cont  F6 back  F7 rsi  F8 si  F9 rn  F10 next  F11 step";
/// From this width on, source and instructions stand side by side.
const WIDE: usize = 140;

pub fn is_available() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Runs until the user quits. `earlier` is what the console has said so far.
pub fn run(console: Console<'_>, earlier: &[Reply]) -> io::Result<()> {
    let _screen = Screen::enter()?;
    let events = listen(console.debugger.interrupt());
    let (log, editor, registers, shown) = Default::default();
    let mut view = View { console, log, fresh: 0, scroll: 0, editor, registers, prefers_instructions: false, shown };
    earlier.iter().for_each(|reply| view.log_reply(reply));
    view.fresh = 0;
    while !view.console.has_quit() {
        view.draw(PROMPT)?;
        // What has been pasted is taken in before the next drawing.
        let Ok(first) = events.recv() else { break };
        for event in [first].into_iter().chain(events.try_iter()) {
            match event? {
                Event::Key(key) if key.kind != KeyEventKind::Release => view.press(key)?,
                Event::Resize(..) => view.shown = Canvas::default(),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Gives the terminal back, however the view ends.
struct Screen;

impl Screen {
    fn enter() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self;
        execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::DisableLineWrap).map(|()| screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // If the terminal has gone, there is nothing to put right.
        let _ = execute!(io::stdout(), terminal::EnableLineWrap, terminal::LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

/// Keys are read on a thread of their own, so that Ctrl-C is seen while the kernel runs.
fn listen(interrupt: Arc<AtomicBool>) -> mpsc::Receiver<io::Result<Event>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        loop {
            let event = event::read();
            let has_failed = event.is_err();
            if has_failed || matches!(event, Ok(Event::Key(key)) if key == CTRL_C) {
                interrupt.store(true, Ordering::Relaxed);
            }
            if sender.send(event).is_err() || has_failed {
                return;
            }
        }
    });
    receiver
}

struct View<'a> {
    console: Console<'a>,
    log: VecDeque<(Style, String)>,
    /// How many lines of the log the last command wrote. The log grows to show them.
    fresh: usize,
    /// How many rows of the log are scrolled out at the bottom.
    scroll: usize,
    editor: Editor,
    registers: Registers,
    prefers_instructions: bool,
    shown: Canvas,
}

impl View<'_> {
    fn press(&mut self, key: KeyEvent) -> io::Result<()> {
        let (is_shifted, is_control) =
            (key.modifiers.contains(KeyModifiers::SHIFT), key.modifiers.contains(KeyModifiers::CONTROL));
        let (lanes, focus) = (self.console.debugger.stepper.lanes(), &mut self.console.debugger.focus);
        match key.code {
            KeyCode::Enter => return self.editor_line(),
            KeyCode::Char('j') if is_control => return self.editor_line(),
            KeyCode::Char('d') if is_control && self.editor.before.is_empty() && self.editor.after.is_empty() => {
                return self.execute("quit");
            }
            KeyCode::Char('l') if is_control => self.shown = Canvas::default(),
            KeyCode::F(2) => self.prefers_instructions = !self.prefers_instructions,
            KeyCode::F(3) => self.registers.next_notation(),
            KeyCode::F(number @ 5..=11) => {
                let commands =
                    ["continue", "reverse-continue", "reverse-stepi", "stepi", "reverse-next", "next", "step"];
                return self.execute(commands[usize::from(number) - 5]);
            }
            KeyCode::Left if is_shifted => focus.lane = (focus.lane + lanes - 1) % lanes,
            KeyCode::Right if is_shifted => focus.lane = (focus.lane + 1) % lanes,
            KeyCode::Up if is_shifted => self.registers.scroll = self.registers.scroll.saturating_sub(1),
            KeyCode::Down if is_shifted => self.registers.scroll += 1,
            KeyCode::PageUp => self.scroll += 4,
            KeyCode::PageDown => self.scroll = self.scroll.saturating_sub(4),
            KeyCode::Esc => (self.fresh, self.scroll) = (0, 0),
            KeyCode::Tab => {
                let (start, words) = self.console.complete(&self.editor.before);
                if !self.editor.complete(start, &words) && words.len() > 1 {
                    self.log.push_back((Style::Inactive, words[..words.len().min(100)].join("  ")));
                }
            }
            _ => self.editor.press(key),
        }
        Ok(())
    }

    fn editor_line(&mut self) -> io::Result<()> {
        let line = self.editor.take();
        self.execute(&line)
    }

    fn execute(&mut self, line: &str) -> io::Result<()> {
        if !self.console.has_quit() {
            self.log.push_back((Style::Inactive, format!("{PROMPT}{line}")));
            self.console.debugger.interrupt.store(false, Ordering::Relaxed);
            self.draw("Running. Ctrl-C stops it. ")?;
            let reply = self.console.execute_typed(line);
            self.log_reply(&reply);
        }
        Ok(())
    }

    fn log_reply(&mut self, reply: &Reply) {
        let style = |stream| if stream == Stream::Error { Style::Problem } else { Style::Plain };
        self.log.extend(reply.lines.iter().map(|(stream, line)| (style(*stream), line.clone())));
        self.log.drain(..self.log.len().saturating_sub(MAX_LOG_LINES));
        (self.fresh, self.scroll) = (reply.lines.len().min(self.log.len()), 0);
    }

    fn draw(&mut self, prompt: &str) -> io::Result<()> {
        let (width, height) =
            terminal::size().map(|(width, height)| (usize::from(width).max(1), usize::from(height).max(2)))?;
        let (mut canvas, mut area) = (Canvas::new(width, height), Area { left: 0, top: 0, width, height });
        let needed: usize =
            self.log.iter().rev().take(self.fresh.min(height)).map(|(_, line)| wrapped(line, width).len()).sum();
        let log_rows = (needed + 2).max(height / 4 + 1).min(height);
        let mut upper = area.take_rows(height - log_rows);
        let debugger = &self.console.debugger;
        let mut code = upper.take_rows(upper.height.saturating_sub(2) * 9 / 20 + 1);
        let mut listings = code.take_columns(width.saturating_sub(if width >= WIDE { 36 } else { 24 }));
        panes::waves(debugger, &mut canvas, code);
        match panes::source_line(debugger) {
            Some(line) if width >= WIDE => {
                panes::source(debugger, &line, &mut canvas, listings.take_columns(listings.width / 2));
                panes::instructions(debugger, &mut canvas, listings);
            }
            Some(line) if !self.prefers_instructions => panes::source(debugger, &line, &mut canvas, listings),
            _ => panes::instructions(debugger, &mut canvas, listings),
        }
        panes::status(debugger, &mut canvas, upper.take_rows(2));
        self.registers.update(debugger);
        self.registers.draw(debugger, &mut canvas, upper);
        self.draw_log(&mut canvas, area.take_rows(log_rows - 1));
        self.draw_prompt(prompt, &mut canvas, area);
        canvas.show(&self.shown, &mut BufWriter::with_capacity(1 << 16, io::stdout()))?;
        self.shown = canvas;
        Ok(())
    }

    fn draw_log(&mut self, canvas: &mut Canvas, area: Area) {
        let room = area.height.saturating_sub(1);
        let rows = self
            .log
            .iter()
            .rev()
            .flat_map(|(style, line)| wrapped(line, area.width).into_iter().rev().map(|row| vec![(*style, row)]));
        let mut rows: Vec<_> = rows.take(self.scroll + room).collect();
        self.scroll = self.scroll.min(rows.len().saturating_sub(room));
        canvas.pane(area, KEYS, rows.drain(self.scroll..).rev());
    }

    /// A line that is too long slides out at the left.
    fn draw_prompt(&self, prompt: &str, canvas: &mut Canvas, area: Area) {
        let left = format!("{prompt}{}", self.editor.before);
        let tails = left.char_indices().rev().map(|(at, _)| &left[at..]);
        let left = tails.take_while(|tail| tail.width() < area.width).last().unwrap_or_default();
        canvas.cursor = (left.width(), area.top);
        canvas.fill(area, [vec![(Style::Plain, format!("{left}{}", self.editor.after))]]);
    }
}

fn wrapped(line: &str, width: usize) -> Vec<String> {
    let characters: Vec<_> = line.replace('\t', "  ").chars().collect();
    if characters.is_empty() { vec![String::new()] } else { characters.chunks(width).map(String::from_iter).collect() }
}
