//! One page that needs no other file and runs no script.

use std::collections::HashMap;
use std::io::{self, Write};

use quick_xml::escape::escape;

use super::{Edge, LEGEND, REQUEST_LEGEND, Region};
use crate::{Record, Verdict, printable};

/// In pixels.
const ROW: usize = 18;
const MARGIN_FOR_EDGES: usize = 220;
const CHARACTER: usize = 8;

fn text(words: &str) -> String {
    escape(printable(words)).into_owned()
}

pub fn write_html(mut out: impl Write, title: &str, records: &[Record], regions: &[Region]) -> io::Result<()> {
    let (title, style) = (text(title), include_str!("style.css"));
    writeln!(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>Schedule of {title}</title>")?;
    writeln!(out, "<style>\n{style}</style>\n<h1>Schedule of {title}: {}</h1>", Verdict::of(records).name())?;
    for diagnostic in records.iter().flat_map(|record| &record.diagnostics) {
        writeln!(out, "<pre class=\"finding\">{}</pre>", escape(diagnostic.to_string()))?;
    }
    writeln!(out, "<p>{LEGEND}, {REQUEST_LEGEND}.</p>")?;
    writeln!(
        out,
        "<p>A solid edge carries a value, a dashed one only an order, and a red one is broken. Point at an \
        instruction to see what it depends on, and at an edge to see why.</p>"
    )?;
    for region in regions {
        write_region(&mut out, region)?;
    }
    writeln!(out, "</html>")
}

fn write_region(out: &mut impl Write, region: &Region) -> io::Result<()> {
    writeln!(out, "<h2>{} {}, {}</h2>", text(&region.function), region.label(), region.order.stage)?;
    if region.requests.is_empty() {
        writeln!(out, "<pre>{}</pre>", region.order.letters())?;
    }
    for request in &region.requests {
        let [asked, got] = request.rows(&region.order);
        writeln!(out, "<h3>{}: {}</h3>", text(&request.name), request.outcome)?;
        writeln!(out, "<pre>asked {asked}\ngot   {got}</pre>\n<p class=\"groups\">")?;
        for group in &request.groups {
            let class = if group.got.len() < group.asked { "short" } else { "full" };
            writeln!(
                out,
                "<span class=\"{class}\" title=\"{}\">{}</span>",
                text(&group.rules.join(", ")),
                text(&group.tally())
            )?;
        }
        writeln!(out, "</p>")?;
    }
    let is_notable = !region.requests.is_empty() || region.edges.iter().any(|edge| edge.is_broken);
    let (open, count) = (if is_notable { " open" } else { "" }, region.order.instructions.len());
    writeln!(out, "<details{open}><summary>{count} instructions and their dependences</summary>")?;
    write_drawing(out, region)?;
    writeln!(out, "</details>")?;
    if let Some(better) = &region.better {
        writeln!(out, "<details><summary>An order that meets the request, {}</summary>", better.stage)?;
        writeln!(out, "<pre>could {}\n", better.letters())?;
        for instruction in &better.instructions {
            writeln!(out, "{:1} {}", instruction.letters, text(&instruction.text))?;
        }
        writeln!(out, "</pre></details>")?;
    }
    Ok(())
}

fn write_drawing(out: &mut impl Write, region: &Region) -> io::Result<()> {
    let instructions = &region.order.instructions;
    let (mut edges, mut groups) = (HashMap::<_, Vec<&Edge>>::new(), HashMap::<_, Vec<_>>::new());
    region.edges.iter().for_each(|edge| edges.entry(edge.to).or_default().push(edge));
    for group in region.requests.iter().flat_map(|request| &request.groups) {
        group.got.iter().for_each(|&member| groups.entry(member).or_default().push(format!("#{}", group.number)));
    }
    let longest = instructions.iter().map(|instruction| instruction.text.len()).max().unwrap_or(0);
    let (width, height) = (MARGIN_FOR_EDGES + CHARACTER * (longest + 16), ROW * instructions.len());
    writeln!(out, "<div class=\"drawing\"><svg width=\"{width}\" height=\"{height}\">")?;
    for (index, instruction) in instructions.iter().enumerate() {
        let (left, top, letter) = (MARGIN_FOR_EDGES, ROW * index, instruction.letters.chars().next().unwrap_or(' '));
        write!(out, "<g><rect x=\"{left}\" y=\"{top}\" width=\"{}\" height=\"{ROW}\"/>", width - left)?;
        for edge in edges.get(&index).into_iter().flatten() {
            let [from, to] = [edge.from, edge.to].map(|row| ROW * row + ROW / 2);
            let bend = left - (12 + 2 * from.abs_diff(to).isqrt() * 3).min(left);
            let class = if edge.is_broken {
                "broken"
            } else if edge.carries_data {
                "data"
            } else {
                "order"
            };
            write!(out, "<path class=\"{class}\" d=\"M{left} {from}C{bend} {from} {bend} {to} {left} {to}\">")?;
            write!(out, "<title>{}</title></path>", text(&edge.reason))?;
        }
        let membership = groups.get(&index).map(|numbers| numbers.join(" ")).unwrap_or_default();
        write!(out, "<text x=\"{}\" y=\"{}\">", left + 4, top + ROW - 5)?;
        writeln!(
            out,
            "<tspan class=\"{letter}\">{letter} {membership:<9}</tspan> {}</text></g>",
            text(&instruction.text)
        )?;
    }
    writeln!(out, "</svg></div>")
}
