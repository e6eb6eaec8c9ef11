//! Pictures of schedules, with what was asked above what was got: for a terminal, as JSON, and as a web page.

mod html;

use std::fmt;
use std::io::{self, Write};

use serde::{Serialize, Serializer};

pub use self::html::write_html;
use crate::{Record, Verdict, printable};

/// Of the JSON document. Adding a key does not change it.
const JSON_VERSION: u32 = 1;
const WIDTH: usize = 100;
const LEGEND: &str = "v VALU, t transcendental, s SALU, M MFMA/WMMA, L VMEM read, S VMEM write, G other VMEM, \
    R DS read, W DS write, D other DS, | sched_barrier, . no class";
const REQUEST_LEGEND: &str = "a ALU, * several classes, - asked for and not got";

/// A run of instructions that a scheduler orders as one.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize)]
pub struct Region {
    pub function: String,
    pub block: u32,
    /// Counts the block's regions, from 1.
    pub part: usize,
    #[serde(flatten)]
    pub order: Order,
    #[serde(skip)]
    pub edges: Vec<Edge>,
    pub requests: Vec<Request>,
    /// One that meets the requests that could be met.
    pub better: Option<Order>,
}

#[doc(hidden)]
#[derive(Clone, Debug, Serialize)]
pub struct Order {
    pub stage: &'static str,
    pub instructions: Vec<Instruction>,
}

#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Instruction {
    pub text: String,
    /// One for each member of a bundle, and none for a request for groups.
    pub letters: String,
}

/// Between two indices into the region's order.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub reason: String,
    pub carries_data: bool,
    pub is_broken: bool,
}

#[doc(hidden)]
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    pub name: String,
    pub outcome: Outcome,
    pub groups: Vec<Group>,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Met,
    Possible,
    Impossible,
    Undecided,
    NotJudged,
    DoesNotApply,
}

#[doc(hidden)]
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// From 1.
    pub number: usize,
    pub class: String,
    #[serde(skip)]
    pub letter: char,
    pub mask: u16,
    pub rules: Vec<String>,
    pub size: usize,
    /// Its size, or all that remain.
    pub asked: usize,
    /// Rising indices into the region's order.
    pub got: Vec<usize>,
}

impl Serialize for Instruction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Met => "met",
            Self::Possible => "not met, but possible",
            Self::Impossible => "impossible",
            Self::Undecided => "not met, and not known to be possible",
            Self::NotJudged => "not judged",
            Self::DoesNotApply => "does not apply",
        })
    }
}

impl Order {
    fn letters(&self) -> String {
        self.instructions.iter().map(|instruction| &*instruction.letters).collect()
    }
}

impl Region {
    fn label(&self) -> String {
        if self.part == 1 { format!("bb.{}", self.block) } else { format!("bb.{}/{}", self.block, self.part) }
    }
}

impl Group {
    fn tally(&self) -> String {
        let size = if self.asked < self.size { format!(" (size {})", self.size) } else { String::new() };
        format!("{}: {} {}/{}{size}", self.number, self.class, self.got.len(), self.asked)
    }
}

impl Request {
    /// Two rows of one length. A group's letter stands above each member, and above a gap for each that it lacks.
    fn rows(&self, order: &Order) -> [String; 2] {
        let ([mut asked, mut got], mut next) = ([String::new(), String::new()], 0);
        let mut show_up_to = |end: usize, asked: &mut String, got: &mut String| {
            got.extend(order.instructions[next..end].iter().map(|instruction| &*instruction.letters));
            asked.extend(std::iter::repeat_n(' ', got.len().saturating_sub(asked.len())));
            next = end;
        };
        for group in &self.groups {
            for &member in &group.got {
                show_up_to(member, &mut asked, &mut got);
                asked.push(group.letter);
                show_up_to(member + 1, &mut asked, &mut got);
            }
            for _ in group.got.len()..group.asked {
                asked.push(group.letter);
                got.push('-');
            }
        }
        show_up_to(order.instructions.len(), &mut asked, &mut got);
        [asked, got]
    }
}

pub fn write_text(mut out: impl Write, regions: &[Region]) -> io::Result<()> {
    let same_title = |a: &Region, b: &Region| (&a.function, a.order.stage) == (&b.function, b.order.stage);
    for regions in regions.chunk_by(same_title) {
        writeln!(out, "{}, {}", printable(&regions[0].function), regions[0].order.stage)?;
        for region in regions {
            if region.requests.iter().all(|request| request.groups.is_empty()) {
                writeln!(out, "  {:<9} {}", region.label(), region.order.letters())?;
            }
            for request in &region.requests {
                writeln!(out, "  {:<9} {}: {}", region.label(), request.name, request.outcome)?;
                write_request(&mut out, request, &region.order)?;
            }
            if let Some(better) = &region.better {
                write_rows(&mut out, &[("could", &better.letters())])?;
            }
        }
    }
    if !regions.is_empty() {
        let has_requests = regions.iter().any(|region| !region.requests.is_empty());
        let parts = LEGEND.split(", ").chain(REQUEST_LEGEND.split(", ").filter(|_| has_requests));
        write_list(&mut out, "", parts.map(str::to_owned))?;
    }
    Ok(())
}

fn write_request(out: &mut impl Write, request: &Request, order: &Order) -> io::Result<()> {
    if request.groups.is_empty() {
        return Ok(());
    }
    let [asked, got] = request.rows(order);
    write_rows(out, &[("asked", &asked), ("got", &got)])?;
    write_list(out, "    groups  ", request.groups.iter().map(Group::tally))
}

/// Long rows are folded together, so that they stay above each other.
fn write_rows(out: &mut impl Write, rows: &[(&str, &str)]) -> io::Result<()> {
    for start in (0..rows[0].1.len()).step_by(WIDTH) {
        for (label, row) in rows {
            let piece = row[start..row.len().min(start + WIDTH)].trim_end();
            if !piece.is_empty() {
                writeln!(out, "    {label:<7} {piece}")?;
            }
        }
    }
    Ok(())
}

fn write_list(out: &mut impl Write, label: &str, items: impl Iterator<Item = String>) -> io::Result<()> {
    let mut lines = Vec::<String>::new();
    for item in items {
        match lines.last_mut().filter(|line| line.len() + item.len() + 2 <= WIDTH) {
            Some(line) => line.extend([", ", &item]),
            None => lines.push(item),
        }
    }
    writeln!(out, "{label}{}", lines.join(&format!(",\n{}", " ".repeat(label.len()))))
}

/// The document of the other commands, with the regions too.
pub fn write_json(mut out: impl Write, records: &[Record], regions: &[Region]) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        version: u32,
        verdict: Verdict,
        results: &'a [Record],
        regions: &'a [Region],
    }
    let document = Document { version: JSON_VERSION, verdict: Verdict::of(records), results: records, regions };
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)
}
