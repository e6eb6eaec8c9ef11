//! Buffer descriptors, in the plain forms on which all generations agree.

use wavetank_isa::{Family, Generation, Target};

use crate::builder::{Builder, Built};
use crate::code::{Op, Operand, Source};
use crate::eval::{IntOp, Undefined};
use crate::intrinsics::Call;
use crate::run::AtomicOp;
use crate::types::{Leaf, Type, space};
use crate::value::{Int, Object, Value};

/// Of a descriptor that is an input.
const RECORDS: u64 = 1 << 24;
const STRIDE: u64 = 2048;

/// Where the fields lie, each as its first bit and its width.
struct Layout {
    base: u32,
    stride: (u32, u32),
    records: (u32, u32),
    /// Swizzling and the like, which are not modelled.
    others: u128,
}

fn layout(target: Target) -> Layout {
    match target.family() {
        Family::Gfx1250 => Layout { base: 57, stride: (108, 14), records: (57, 45), others: 0b11_1111 << 122 },
        _ => Layout { base: 48, stride: (48, 14), records: (64, 32), others: 0b11 << 62 | 1 << 119 | 0b11 << 126 },
    }
}

/// The last dword of an untyped buffer that checks offsets against its size, or indices if it has a stride.
fn last_dword(target: Target, has_stride: bool) -> u64 {
    match target.generation() {
        _ if target.family() == Family::Gfx1250 => 0,
        generation if generation < Generation::Gfx10 => 0x0002_7000,
        _ => 0x0101_6000 | if has_stride { 1 << 28 } else { 3 << 28 },
    }
}

pub(crate) fn descriptor(target: Target, base: u64, has_stride: bool) -> Int {
    let Layout { stride, records, .. } = layout(target);
    let stride = Int::from(if has_stride { STRIDE } else { 0 }) << stride.0;
    Int::from(base) | stride | Int::from(RECORDS) << records.0 | Int::from(last_dword(target, has_stride)) << 96
}

/// The operands are a descriptor, an index, an offset, and an offset that range checks may leave out.
pub(super) fn address(target: Target, bytes: u64, is_indexed: bool, operands: [&Value; 4]) -> Result<Value, Undefined> {
    let [Some(descriptor), Some(index), Some(offset), Some(scalar)] = operands.map(Value::exact) else {
        return Err("a buffer access with an undefined descriptor or offset");
    };
    let (layout, (index, offset, scalar)) = (layout(target), (index.low(), offset.low(), scalar.low()));
    let [stride, records] = [layout.stride, layout.records].map(|(from, width)| descriptor.field(from, width).low());
    let is_typed = target.family() == Family::Gfx1250 || !descriptor.field(108, 7).is_zero();
    let checks_size = target.generation() < Generation::Gfx10
        || target.family() == Family::Gfx1250
        || descriptor.field(124, 2).low() == 3;
    let is_plain = (descriptor & Int::Small(layout.others as i128)).is_zero() && is_typed;
    let end = offset.saturating_add(scalar).saturating_add(bytes);
    let at = |offset: u64| Value::of(descriptor.wrap(layout.base).low().wrapping_add(offset));
    match is_indexed {
        true if is_plain
            && end <= stride
            && index.saturating_mul(stride).saturating_add(stride) <= records.min(1 << 31) =>
        {
            Ok(at(index * stride + offset + scalar))
        }
        false if is_plain && stride == 0 && checks_size && end <= records.min(1 << 31) => Ok(at(offset + scalar)),
        false if is_plain && stride == 0 && checks_size && offset >= records && end < 1 << 32 => {
            Ok(Value::Address(Object::Nowhere, 0))
        }
        _ => Err("a buffer access whose effect depends on the generation"),
    }
}

impl Builder {
    /// `name` follows `llvm.amdgcn.`. None if it is not a buffer intrinsic that is modelled.
    pub fn buffer(&mut self, name: &str, call: &Call<'_>) -> Built<Option<Operand>> {
        let (name, zero) =
            (name.replace(".ptr.", ".").replace(".atomic.buffer.", ".buffer."), Operand::int(Leaf::I32, 0));
        if name == "make.buffer.rsrc" {
            return self.make_descriptor(call).map(Some);
        }
        let Some((kind @ ("raw" | "struct" | "s"), action)) = name.split_once(".buffer.") else { return Ok(None) };
        let atomic = match action.strip_prefix("atomic.") {
            Some("swap") => Some(AtomicOp::Exchange),
            Some("cmpswap") => Some(AtomicOp::CompareAndSwap),
            Some("inc") => Some(AtomicOp::IncrementWrap),
            Some("dec") => Some(AtomicOp::DecrementWrap),
            other => other.and_then(AtomicOp::named),
        };
        let data = match (action, atomic) {
            ("load", _) => 0,
            (_, Some(AtomicOp::CompareAndSwap)) => 2,
            ("store", _) | (_, Some(_)) => 1,
            _ => return Ok(None),
        };
        let (data, rest) = call.arguments.split_at_checked(data).ok_or_else(|| self.misfit())?;
        let (descriptor, place, options) = match (kind, rest) {
            ("struct", [descriptor, index, offset, scalar, options]) => (descriptor, [index, offset, scalar], options),
            ("raw", [descriptor, offset, scalar, options]) => (descriptor, [&zero, offset, scalar], options),
            ("s", [descriptor, offset, options]) => (descriptor, [&zero, offset, &zero], options),
            _ => return Err(self.misfit()),
        };
        let ty = data.first().map_or(call.ty, |value| &value.ty);
        // The bits that ask for swizzling, before gfx12 and from it on.
        let is_swizzled = options
            .immediate()
            .is_none_or(|bits| bits & if self.target.generation() < Generation::Gfx12 { 8 } else { 64 } != 0);
        if is_swizzled || ty.element().is_none() {
            return Ok(None);
        }
        if let Source::Slot(slot) = descriptor.source {
            self.function.descriptors.push(slot);
        }
        let whole = self.splice(Leaf::Int(128), std::slice::from_ref(descriptor))?;
        let op = Op::InBuffer { bytes: ty.width().div_ceil(8), is_indexed: kind == "struct" };
        let pointer =
            self.each(op, Leaf::Pointer(space::GLOBAL), [&whole].into_iter().chain(place).cloned().collect())?;
        // Hardware may drop the low bits of an offset.
        let access = self.access(ty, ty.alignment().min(4))?;
        match (atomic, data) {
            (Some(op), _) => self.atomic(op, [pointer].into_iter().chain(data.iter().rev().cloned()).collect(), true),
            (_, [value]) => self.store(value.clone(), pointer, access),
            _ => self.load(ty, pointer, access),
        }
        .map(Some)
    }

    fn make_descriptor(&mut self, call: &Call<'_>) -> Built {
        let ([base, stride, records, flags], layout) = (call.arguments, layout(self.target)) else {
            return Err(self.misfit());
        };
        let fields =
            [(base, 0, layout.base), (stride, layout.stride.0, 16), (records, layout.records.0, layout.records.1)];
        let flags = (flags, if self.target.family() == Family::Gfx1250 { 124 } else { 96 }, 32);
        let mut whole = Operand::int(Leaf::Int(128), 0);
        for (value, from, width) in fields.into_iter().chain([flags]) {
            let narrow = self.resize(value, Leaf::Int(width), false)?;
            let wide = self.resize(&narrow, Leaf::Int(128), false)?;
            let placed = self.int(IntOp::ShiftLeft, &[&wide, &Operand::int(Leaf::I32, from.into())])?;
            whole = self.int(IntOp::Or, &[&whole, &placed])?;
        }
        if *call.ty != Type::Leaf(Leaf::Pointer(space::BUFFER_RESOURCE)) {
            return Err(self.unmodelled("memory in address space 7"));
        }
        Ok(whole.read_as(Leaf::Pointer(space::BUFFER_RESOURCE)))
    }
}
