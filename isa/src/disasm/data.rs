//! Constants, variables and pointers.

use std::io;
use std::ops::Range;

use super::Printer;
use super::plan::{Plan, Reference};
use crate::object::relocation::RelocationKind;

const BYTES_PER_LINE: usize = 32;

/// One directive that stores `bytes`.
pub(super) fn numbers(bytes: &[u8]) -> String {
    let (directive, numbers): (_, Vec<_>) = match bytes.as_chunks() {
        (words, []) => (".long", words.iter().map(|&word| format!("{:#010x}", u32::from_le_bytes(word))).collect()),
        _ => (".byte", bytes.iter().map(|byte| format!("{byte:#04x}")).collect()),
    };
    format!("{directive} {}", numbers.join(", "))
}

impl Printer<'_> {
    pub(super) fn data(&mut self, plan: &Plan<'_>, section: usize, mut addresses: Range<u64>) -> io::Result<()> {
        while !addresses.is_empty() {
            let start = addresses.start;
            if addresses.end - start >= 64 && self.descriptor(plan, section, start)? {
                addresses.start += 64;
                continue;
            }
            self.labels(plan, section, start..start + 1)?;
            addresses.start = plan.next_landmark(section, addresses.clone());
            if plan.object.module.sections[section].zeros != 0 {
                writeln!(self.out, "\t.zero {}", addresses.start - start)?;
                continue;
            }
            let mut bytes = plan.bytes(section, start..addresses.start);
            match plan.references_in(section, start..start + 1).next() {
                Some((_, pointer)) if is_pointer(pointer) && bytes.starts_with(&[0; 8]) => {
                    writeln!(self.out, "\t.quad {}", pointer.expression(""))?;
                    bytes = &bytes[8..];
                }
                other => self.relocations(start, other.as_slice())?,
            }
            self.bytes(bytes)?;
        }
        Ok(())
    }

    pub(super) fn bytes(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
            let length = if zeros == bytes.len() || zeros >= BYTES_PER_LINE {
                let length = if zeros == bytes.len() { zeros } else { zeros & !3 };
                writeln!(self.out, "\t.zero {length}")?;
                length
            } else {
                let length = if bytes.len() < 4 { bytes.len() } else { bytes.len().min(BYTES_PER_LINE) & !3 };
                writeln!(self.out, "\t{}", numbers(&bytes[..length]))?;
                length
            };
            bytes = &bytes[length..];
        }
        Ok(())
    }

    /// For fields that are about to be written as numbers, from the address `here` on.
    pub(super) fn relocations(&mut self, here: u64, references: &[(u64, &Reference)]) -> io::Result<()> {
        references.iter().try_for_each(|(field, reference)| {
            writeln!(
                self.out,
                "\t.reloc .+{}, R_AMDGPU_{}, {}",
                field - here,
                reference.kind.name(),
                reference.expression("")
            )
        })
    }
}

fn is_pointer(reference: &Reference) -> bool {
    reference.kind == RelocationKind::Abs64 && !reference.name.is_empty()
}
