//! Kernel descriptors.

use std::io;

use object::elf;

use super::Printer;
use super::plan::Plan;
use crate::asm::kernel::{self, Directive, Meaning};
use crate::expr::extra_sgprs;
use crate::object::KernelDescriptor;
use crate::object::descriptor::ENTRY_OFFSET;
use crate::object::descriptor::fields::SGPR_BLOCKS;
use crate::object::module::Symbol;
use crate::object::relocation::RelocationKind;
use crate::{Generation, Target};

/// The directives that come nearest to a descriptor. The SGPRs at the top are left reserved, as they are by default.
fn values(descriptor: &KernelDescriptor, target: Target) -> Vec<(&'static Directive, i64)> {
    let value = |directive: &'static Directive| {
        let value = match directive.meaning {
            Meaning::Bits(field, _) => descriptor.get(field),
            Meaning::UserSgprCount => descriptor.user_sgpr_count(),
            Meaning::NextFreeVgpr => descriptor.vgpr_count(),
            Meaning::NextFreeSgpr => return Some((directive, free_sgprs(descriptor, target))),
            Meaning::AccumOffset => descriptor.accum_offset()?,
            Meaning::NamedBarriers => descriptor.named_barrier_count(),
            Meaning::ReserveVcc | Meaning::ReserveFlatScratch | Meaning::ReserveXnackMask => return None,
        };
        Some((directive, value.into()))
    };
    kernel::directives(target).filter_map(value).collect()
}

fn free_sgprs(descriptor: &KernelDescriptor, target: Target) -> i64 {
    let addressable = kernel::addressable_sgprs(target);
    if target.generation() >= Generation::Gfx10 {
        return addressable;
    }
    let allocated = 8 * (i64::from(descriptor.get(SGPR_BLOCKS)) + 1);
    (allocated - extra_sgprs(target, [true, true, kernel::may_use_xnack(target)])).min(addressable)
}

impl<'a> Plan<'a> {
    /// If `.amdhsa_kernel` gives exactly the 64 bytes at `address` and their symbol: the kernel's name, and that symbol
    /// with its own.
    pub(super) fn as_directives(&self, section: usize, address: u64) -> Option<(&str, &'a Symbol, &str)> {
        let (kernel, target) = (self.kernel_at(address)?, self.object.target());
        let (code, name) = self.code_symbol(kernel).filter(|(code, _)| code.address == kernel.entry_address)?;
        let labels: Vec<_> = self.labels_in(section, address..address + 64).take(2).collect();
        let references: Vec<_> = self.references_in(section, address..address + 64).take(2).collect();
        let ([(_, label)], [(field, entry)]) = (&labels[..], &references[..]) else { return None };
        let symbol = label.symbol.filter(|symbol| symbol.address == address && symbol.size == 64)?;
        let named_alike = label.name.trim_matches('"').strip_suffix(".kd") == Some(name.trim_matches('"'));
        let ordinary =
            code.visibility != elf::STV_DEFAULT && symbol.binding == code.binding && symbol.binding != elf::STB_LOCAL;
        let enters = (*field, entry.kind) == (address + ENTRY_OFFSET as u64, RelocationKind::Rel64)
            && (self.object.module.linked || self.bytes(section, *field..field + 8) == [0; 8]);

        let (built, complaints) = kernel::build(target, &values(&kernel.descriptor, target));
        let mut wanted = *kernel.descriptor.bytes();
        wanted[ENTRY_OFFSET..][..8].fill(0);
        (named_alike && ordinary && enters && complaints.is_empty() && *built.bytes() == wanted).then_some((
            name,
            symbol,
            &*label.name,
        ))
    }
}

impl Printer<'_> {
    /// Writes the descriptor at `address`, if there is one. Says whether its bytes are done with, or are still to be
    /// written as numbers under the comment that this has left.
    pub(super) fn descriptor(&mut self, plan: &Plan<'_>, section: usize, address: u64) -> io::Result<bool> {
        let Some(kernel) = plan.kernel_at(address) else { return Ok(false) };
        let exact = plan.as_directives(section, address);
        match exact {
            Some((name, ..)) => writeln!(self.out, "\n\t.amdhsa_kernel {name}")?,
            None => writeln!(self.out, "\n; `.amdhsa_kernel` cannot give exactly this descriptor. Its fields are:")?,
        }
        let comment = if exact.is_some() { "" } else { ";" };
        for (directive, value) in values(&kernel.descriptor, plan.object.target()) {
            writeln!(self.out, "{comment}\t\t.amdhsa_{} {value}", directive.name)?;
        }
        let Some((_, symbol, name)) = exact else { return Ok(false) };
        writeln!(self.out, "\t.end_amdhsa_kernel")?;
        self.attributes(&Symbol { kind: elf::STT_NOTYPE, size: 0, ..symbol.clone() }, name, true)?;
        Ok(true)
    }
}
