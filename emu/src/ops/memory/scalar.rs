//! Scalar memory: accesses that the wave makes as a whole, and its clocks.

use wavetank_isa::{Family, Modifier, Role, Target};

use super::address::Location;
use super::buffer::{Bits, Descriptor};
use super::port::{Port, Tag};
use super::{Name, Width, after_earlier_stores, host_fence, update};
use crate::finding::Stop;
use crate::lower::{Lowering, Scalar};
use crate::machine::{Machine, Sreg, Wave};
use crate::memory::Hint;
use crate::observer::{AccessKind, Peer};
use crate::ops::{Compile, Lowered, Op};

pub(in crate::ops) fn lower(cx: &Lowering<'_>) -> Lowered {
    let name = Name(cx.name);
    match cx.name {
        // Both clocks count the wave's own instructions, so that a run repeats.
        "s_memtime" | "s_memrealtime" => {
            let destination = cx.scalar_destination(Role::Dst)?;
            Ok(cx.last(Op::wave(move |wave| wave.set_pair(destination, wave.steps))))
        }
        "s_get_waveid_in_workgroup" => {
            let destination = cx.scalar_destination(Role::Dst)?;
            Ok(Op::wave(move |wave| wave[destination] = wave.index as u32))
        }
        _ if name.has_any(&["prefetch", "probe", "discard"]) => Ok(Op::Nothing),
        _ if name.controls_cache() => Ok(host_fence()),
        _ if name.has("load") => load(cx).map(|load| after_earlier_stores(cx, load)),
        _ if name.has("store") => store(cx),
        _ => atomic(cx),
    }
}

enum Base {
    Address(Scalar),
    Buffer(Sreg, Target),
}

struct Addressing {
    base: Base,
    offset: u64,
    scalar_offset: Scalar,
    scale: u64,
    bytes: u64,
}

impl Addressing {
    fn of(cx: &Lowering<'_>, bytes: u32) -> Result<Self, Stop> {
        let name = Name(cx.name);
        let (base, scale) = match name.has("buffer") {
            true => (Base::Buffer(cx.scalars(Role::Base)?, cx.target), 1),
            false if name.has("scratch") => (Base::Address(cx.scalar(Role::Base)?), 64),
            false => (Base::Address(cx.scalar(Role::Base)?), if cx.flag(Modifier::ScaleOffset) { bytes } else { 1 }),
        };
        let (offset, scalar_offset) = (cx.inst.modifier(Modifier::Offset) as u64, cx.scalar(Role::ScalarOffset)?);
        Ok(Self { base, offset, scalar_offset, scale: scale.into(), bytes: bytes.into() })
    }

    /// The address, and how many bytes from there pass the range check. Each part is aligned before they are added.
    #[inline]
    fn locate(&self, wave: &Wave) -> (u64, usize) {
        let unit = self.bytes.min(4);
        let aligned = |part: u64| part & !(unit - 1);
        let scaled = u64::from(self.scalar_offset.read(wave) as u32) * self.scale;
        let offset = aligned(self.offset).wrapping_add(aligned(scaled));
        let (base, in_range) = match self.base {
            Base::Address(base) => (base.read(wave), self.bytes),
            Base::Buffer(first, target) => {
                let Descriptor { base, stride, records, .. } = Descriptor::new(Bits::read(wave, first), target);
                let size = stride.max(1) * records;
                let size = if target.family() == Family::Gfx1250 { aligned(size) } else { size.next_multiple_of(unit) };
                (base, size.saturating_sub(offset).min(self.bytes))
            }
        };
        (aligned(base).wrapping_add(offset), in_range as usize)
    }
}

fn load(cx: &Lowering<'_>) -> Lowered {
    let (width, destination) = (Width::of(cx)?, cx.scalar_destination(Role::Dst)?);
    let (addressing, hint) = (Addressing::of(cx, width.bytes)?, Hint::default());
    Ok(Op::machine(move |machine| {
        let (address, in_range) = addressing.locate(machine.wave);
        if machine.accesses.is_none()
            && in_range == 4 * width.dwords() as usize
            && let Some(bytes) =
                machine.memory.region_at(address, &hint).and_then(|region| region.get(address, in_range))
            && let Some(registers) = machine.wave.scalars_mut().get_mut(usize::from(destination.0)..)
        {
            bytes.read(bytemuck::cast_slice_mut(&mut registers[..in_range / 4]));
            return Ok(());
        }
        load_through_port(machine, (address, in_range), width, destination)
    }))
}

#[inline(never)]
fn load_through_port(
    machine: &mut Machine<'_>,
    (address, in_range): (u64, usize),
    width: Width,
    destination: Sreg,
) -> Result<(), Stop> {
    let (mut values, tag) = ([0; 16], Tag::of_wave(Peer::Operand(Role::Dst), 0));
    Port::open(machine, |port| {
        if in_range > 0 {
            port.read_widened(address, &mut bytemuck::cast_slice_mut(&mut values)[..in_range], tag);
        }
        skip_rest(port, AccessKind::Load, (address, in_range), width, tag);
    })?;
    values[0] = width.extend(values[0]);
    (0..width.dwords()).zip(values).for_each(|(dword, value)| machine.wave[destination + dword] = value);
    Ok(())
}

/// The compiled form of a load of whole dwords.
pub(super) fn formula(cx: &Lowering<'_>) -> Option<Compile<'static>> {
    let (width, destination) = (Width::of(cx).ok()?, cx.scalar_destination(Role::Dst).ok()?);
    let Addressing { base, offset, scalar_offset, scale, .. } = Addressing::of(cx, width.bytes).ok()?;
    let Base::Address(base) = base else { return None };
    Some(Box::new(move |guest| {
        guest.prepare_guards();
        let [scale, offset, aligned] = [scale, offset & !3, !3].map(|value| guest.builder.scalar(value));
        let address = (guest.scalar(base) & aligned) + ((guest.scalar(scalar_offset).low() * scale) & aligned) + offset;
        let slot = guest.new_slot(width.bytes, false);
        let host = guest.in_global(address, slot);
        for dword in (0..width.dwords()).step_by(2) {
            let dwords = (width.dwords() - dword).min(2);
            guest.set_scalar(destination + dword, dwords, guest.load_scalar(host, 4 * dword, dwords));
        }
        Some(())
    }))
}

fn store(cx: &Lowering<'_>) -> Lowered {
    let (width, source) = (Width::of(cx)?, cx.scalars(Role::Data0)?);
    let (addressing, tag) = (Addressing::of(cx, width.bytes)?, Tag::of_wave(Peer::Operand(Role::Data0), 0));
    Ok(Op::machine(move |machine| {
        let ((address, in_range), data) = (addressing.locate(machine.wave), Bits::read(machine.wave, source));
        Port::open(machine, |port| {
            if in_range > 0 {
                port.write(Location::global(address), &data.0.to_le_bytes()[..in_range], tag);
            }
            skip_rest(port, AccessKind::Store { changed: false }, (address, in_range), width, tag);
        })
    }))
}

#[inline]
fn skip_rest(port: &mut Port<'_, '_>, kind: AccessKind, (address, done): (u64, usize), width: Width, tag: Tag) {
    if done < width.bytes as usize {
        port.skip(
            kind,
            Location::global(address.wrapping_add(done as u64)),
            width.bytes as usize - done,
            tag.after(done),
        );
    }
}

fn atomic(cx: &Lowering<'_>) -> Lowered {
    let (bytes, change, data) = (update::width(cx), update::change(cx, false)?, cx.scalars(Role::Data0)?);
    let destination = cx.has(Role::Dst).then(|| cx.scalar_destination(Role::Dst)).transpose()?;
    let (addressing, tag) = (Addressing::of(cx, bytes)?, Tag::of_wave(Peer::Computed, 0));
    Ok(Op::machine(move |machine| {
        let ((address, in_range), data) = (addressing.locate(machine.wave), Bits::read(machine.wave, data));
        let operands = [0, 8 * bytes].map(|low| data.get(low + 8 * bytes - 1, low));
        let (location, len, mut old) = (Location::global(address), bytes as usize, 0);
        Port::open(machine, |port| match in_range == len {
            true => old = port.update(location, len, tag, &|old| change(old, operands)),
            false => port.skip(AccessKind::Atomic { changed: false }, location, len, tag),
        })?;
        if let Some(first) = destination {
            (0..bytes / 4).for_each(|dword| machine.wave[first + dword] = (old >> (32 * dword)) as u32);
        }
        Ok(())
    }))
}
