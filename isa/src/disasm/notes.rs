//! Metadata, as YAML.

use std::fmt::Write as _;
use std::io;

use object::elf;
use rmpv::Value;

use super::Printer;
use super::plan::Plan;
use crate::asm::metadata::{scalar, to_message_pack};
use crate::object::metadata;

/// The header and the padded name of a metadata note.
const NOTE_OVERHEAD: usize = 20;

impl Printer<'_> {
    pub(super) fn notes(&mut self, plan: &Plan<'_>) -> io::Result<()> {
        let module = &plan.object.module;
        let for_hsa = plan.object.version().is_some();
        let notes = metadata::notes(module).unwrap_or_default();
        let texts: Vec<_> =
            notes.iter().map(|note| metadata::decode(note).map(|root| yaml(&root)).unwrap_or_default()).collect();
        let sections = || module.sections.iter().enumerate().filter(|(_, section)| section.kind == elf::SHT_NOTE);
        let size: usize = notes.iter().map(|note| NOTE_OVERHEAD + note.len().next_multiple_of(4)).sum();
        let exact = size == sections().map(|(_, section)| section.bytes.len()).sum::<usize>()
            && notes
                .iter()
                .zip(&texts)
                .all(|(note, text)| to_message_pack(text, for_hsa).is_ok_and(|again| again == *note));
        if exact {
            let directive = if for_hsa { "amdgpu_metadata" } else { "amdgpu_pal_metadata" };
            return texts
                .iter()
                .try_for_each(|text| writeln!(self.out, "\n\t.{directive}\n---\n{text}...\n\t.end_{directive}"));
        }
        writeln!(self.out, "\n; `.amdgpu_metadata` cannot give exactly these notes. The metadata in them is:")?;
        texts.iter().flat_map(|text| text.lines()).try_for_each(|line| writeln!(self.out, "; {line}"))?;
        for (index, section) in sections() {
            self.section_header(plan, index)?;
            self.bytes(&section.bytes)?;
        }
        Ok(())
    }
}

fn yaml(root: &Value) -> String {
    let mut text = String::new();
    block(root, 0, &mut text);
    text
}

/// Writes lines at `indent`. The first one's indentation has been written.
fn block(value: &Value, indent: usize, out: &mut String) {
    let margin = |index: usize| " ".repeat(if index == 0 { 0 } else { indent });
    match value {
        Value::Map(entries) if !entries.is_empty() => {
            for (index, (key, value)) in entries.iter().enumerate() {
                let gap = if is_inline(value) { " ".to_owned() } else { format!("\n{}", " ".repeat(indent + 2)) };
                let _ = write!(out, "{}{}:{gap}", margin(index), inline(key));
                block(value, indent + 2, out);
            }
        }
        Value::Array(items) if !is_inline(value) => {
            for (index, item) in items.iter().enumerate() {
                let _ = write!(out, "{}- ", margin(index));
                block(item, indent + 2, out);
            }
        }
        _ => _ = writeln!(out, "{}", inline(value)),
    }
}

fn is_inline(value: &Value) -> bool {
    match value {
        Value::Map(entries) => entries.is_empty(),
        Value::Array(items) => items.iter().all(Value::is_number),
        _ => true,
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => string(&String::from_utf8_lossy(text.as_bytes())),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Map(_) => "{}".to_owned(),
        Value::F32(number) => format!("{number:?}"),
        Value::F64(number) => format!("{number:?}"),
        Value::Nil => "!nil ''".to_owned(),
        _ => value.to_string(),
    }
}

fn string(text: &str) -> String {
    let tag = if scalar(text).is_str() { "" } else { "!str " };
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.$-".contains(letter);
    let starts_plainly =
        text.trim_start_matches('.').starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if starts_plainly && text.chars().all(is_plain) && !text.to_ascii_lowercase().starts_with(".end_") {
        return format!("{tag}{text}");
    }
    // To an assembler, `;` and `/` may start comments even here.
    let escaped = text.chars().map(|letter| match letter {
        ' '..='~' if !"\"\\;/".contains(letter) => letter.to_string(),
        '\0'..='\u{ff}' => format!("\\x{:02x}", u32::from(letter)),
        _ => format!("\\U{:08x}", u32::from(letter)),
    });
    format!("{tag}\"{}\"", escaped.collect::<String>())
}
