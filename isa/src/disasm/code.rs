//! Instructions.

use std::io;

use super::Printer;
use super::plan::{Plan, Reference};
use crate::asm::unused;
use crate::bits::Words;
use crate::expr::SPECIFIERS;
use crate::flow::Step;
use crate::object::relocation::RelocationKind;
use crate::parse::FixupKind;
use crate::{Inst, Target};

/// The column of the comment that gives an instruction's address and words.
const COMMENT_COLUMN: usize = 64;
/// This many copies of one word in a row become a `.fill`.
const LEAST_FILL: usize = 8;

impl Printer<'_> {
    pub(super) fn code(&mut self, plan: &Plan<'_>, section: usize, mut steps: &[Step]) -> io::Result<()> {
        let end = steps.last().map_or(0, Step::end);
        while let Some(step) = steps.first() {
            let bytes = |step: &Step| plan.bytes(section, step.address..step.end());
            self.labels(plan, section, step.address..step.end())?;
            let plain_until = match plan.references_in(section, step.address..step.end()).next() {
                None if step.size == 4 && step.near_target().is_none() => {
                    plan.next_landmark(section, step.address..end)
                }
                _ => step.end(),
            };
            let copies =
                steps.iter().take_while(|next| next.end() <= plain_until && bytes(next) == bytes(step)).count();
            let (done, rest) = steps.split_at(if copies >= LEAST_FILL { copies } else { 1 });
            match (done.len(), bytes(step).try_into()) {
                (2.., Ok(word)) => {
                    let meaning = step.inst.as_ref().map_or(String::new(), |inst| format!(" {inst}"));
                    self.line(
                        &format!(".fill {copies}, 4, {:#010x}", u32::from_le_bytes(word)),
                        step.address,
                        &[],
                        &meaning,
                    )?;
                }
                _ => self.step(plan, section, step)?,
            }
            done.iter().for_each(|step| self.count(plan.index, step, bytes(step)));
            steps = rest;
        }
        Ok(())
    }

    fn count(&mut self, object: usize, step: &Step, bytes: &[u8]) {
        // Linkers pad between functions with zeros.
        let is_padding = !step.reached && bytes.iter().all(|&byte| byte == 0);
        if step.inst.is_some() {
            self.summary.instructions += 1;
        } else if !is_padding {
            self.summary.unknown_words += 1;
            self.summary.first_unknown.get_or_insert((object, step.address));
        }
    }

    fn step(&mut self, plan: &Plan<'_>, section: usize, step: &Step) -> io::Result<()> {
        let bytes = plan.bytes(section, step.address..step.end());
        let references: Vec<_> = plan.references_in(section, step.address..step.end()).collect();
        let Some(inst) = &step.inst else {
            self.relocations(step.address, &references)?;
            return self.line(&super::data::numbers(bytes), step.address, &[], " not an instruction");
        };
        let (text, remark) = match step.banks.apply(inst) {
            Some(banked) => (banked.to_string(), ""),
            None => (inst.to_string(), " (register banks not known)"),
        };
        let near = step.near_target().and_then(|target| plan.labels_in(section, target..target.checked_add(1)?).next());
        let source = Source { target: inst.target(), text: &text, bytes };
        let mut masks = Words::default();
        let exact = match references[..] {
            [] => source.unused_bits().map(|unused| {
                masks = unused;
                near.and_then(|(_, label)| source.branching_to(&label.name)).unwrap_or(text.clone())
            }),
            [(field, reference)] => {
                source.referring_to((field - step.address) as usize, reference, plan.object.module.linked)
            }
            _ => None,
        };
        if let Some(exact) = exact {
            self.set_unused_bits(unused::mnemonic(&exact), &masks)?;
            return self.line(&exact, step.address, bytes, remark);
        }
        self.relocations(step.address, &references)?;
        let target = near.map_or(String::new(), |(_, label)| format!(" (to {})", label.name));
        self.line(&super::data::numbers(bytes), step.address, &[], &format!(" {text}{target}{remark}"))
    }

    fn set_unused_bits(&mut self, mnemonic: &str, masks: &Words) -> io::Result<()> {
        if self.unused_bits.of(mnemonic) != *masks {
            for (word, &mask) in masks.0.iter().enumerate() {
                if self.unused_bits.set(mnemonic, word, mask) {
                    writeln!(self.out, "\t.set {}{mnemonic}.{word}, {mask:#x}", unused::PREFIX)?;
                }
            }
        }
        Ok(())
    }

    fn line(&mut self, text: &str, address: u64, bytes: &[u8], remark: &str) -> io::Result<()> {
        write!(self.out, "\t{text:COMMENT_COLUMN$} ; {address:06x}:")?;
        bytes.as_chunks().0.iter().try_for_each(|&word| write!(self.out, " {:08x}", u32::from_le_bytes(word)))?;
        writeln!(self.out, "{remark}")
    }
}

/// An instruction's text, which is trusted only after it has been assembled again.
struct Source<'a> {
    target: Target,
    text: &'a str,
    bytes: &'a [u8],
}

impl Source<'_> {
    fn assemble(&self, text: &str) -> Option<(Vec<u8>, Option<FixupKind>)> {
        let (inst, fixup) = Inst::parse_with(self.target, text, &mut ()).ok()?;
        Some((inst.bytes().collect(), fixup.map(|fixup| fixup.kind)))
    }

    /// The bits to flip in what the text assembles to, if that is all it takes to get the bytes.
    fn unused_bits(&self) -> Option<Words> {
        let inst = Inst::parse(self.target, self.text).ok().filter(|inst| inst.size() == self.bytes.len())?;
        let flips: Vec<_> = inst.bytes().zip(self.bytes).map(|(ours, theirs)| ours ^ theirs).collect();
        let masks = Words::read(&flips);
        (masks == Words::default() || unused::flipped(&inst, &masks).is_some()).then_some(masks)
    }

    /// The text with `expression` for whichever number is held in the `size` bytes at `offset`.
    fn with_expression(&self, expression: &str, offset: usize, size: usize) -> Option<String> {
        let mut blanked = self.bytes.to_vec();
        blanked.get_mut(offset..offset + size)?.fill(0);
        let expected = match (offset, size) {
            (0, 2) => FixupKind::Branch,
            (_, 4) if offset + size == self.bytes.len() => FixupKind::Literal32,
            (_, 8) if offset + size == self.bytes.len() => FixupKind::Literal64,
            _ => return None,
        };
        let starts_number = |rest: &str| {
            rest.starts_with(|first: char| first.is_ascii_digit() || first == '-') || rest.starts_with("lit")
        };
        let starts = self.text.match_indices(' ').map(|(at, _)| at + 1).filter(|&at| starts_number(&self.text[at..]));
        let mut candidates = starts.map(|start| {
            let end = self.text[start..].find([',', ' ']).map_or(self.text.len(), |length| start + length);
            format!("{}{expression}{}", &self.text[..start], &self.text[end..])
        });
        candidates
            .find(|text| self.assemble(text).is_some_and(|(bytes, fixup)| bytes == blanked && fixup == Some(expected)))
    }

    fn branching_to(&self, label: &str) -> Option<String> {
        self.with_expression(label, 0, 2)
    }

    /// Before linking, a relocated field must be zero, as the assembler leaves it.
    fn referring_to(&self, offset: usize, reference: &Reference, linked: bool) -> Option<String> {
        let field = self.bytes.get(offset..offset + reference.kind.size())?;
        let is_resolved = linked && reference.kind.is_pc_relative();
        if reference.name.is_empty() || !is_resolved && field.iter().any(|&byte| byte != 0) {
            return None;
        }
        if reference.kind == RelocationKind::Rel16 {
            return self.with_expression(&reference.expression(""), offset, 2);
        }
        let (specifier, _) = SPECIFIERS.iter().find(|row| row.1 == reference.kind)?;
        // gfx1250 puts `@gotpcrel`, of 32 bits, in a literal of 64.
        let rest_is_zero = self.bytes[offset + field.len()..].iter().all(|&byte| byte == 0);
        let size = if rest_is_zero { self.bytes.len() - offset } else { field.len() };
        self.with_expression(&reference.expression(&format!("@{specifier}")), offset, size)
    }
}
