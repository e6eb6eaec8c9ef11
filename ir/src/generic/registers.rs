//! MIR's registers: virtual ones are values, and physical ones are places that are loaded and stored.

use super::lower::Lowering;
use crate::builder::{Built, bit_count};
use crate::code::{Access, Operand, Padding};
use crate::eval::{Flags, IntOp, Pure};
use crate::mir::Register;
use crate::run::{LaneOp, Location, PRIVATE_APERTURE, SHARED_APERTURE, Space};
use crate::types::{Leaf, MAX_WIDTH, Type, space};
use crate::value::{Format, Object, Value};

/// Such as `s32`, `p1` or `<2 x s16>`. Newer LLVM writes `i32` and `f32`.
pub(super) fn parse_type(text: &str) -> Option<Type> {
    let scalar = |text: &str| {
        let (kind, number) = text.trim().split_at_checked(text.trim().find(|c: char| c.is_ascii_digit())?)?;
        match (kind, number.parse().ok()?) {
            ("p", space) => Some(Leaf::Pointer(space)),
            ("bf", 16) => Some(Leaf::Float(Format::BFloat)),
            ("s" | "i" | "f", width @ 1..=MAX_WIDTH) => Some(Leaf::Int(width)),
            _ => None,
        }
    };
    let Some(inner) = text.trim().strip_prefix('<') else { return scalar(text).map(Type::Leaf) };
    let (length, element) = inner.strip_suffix('>')?.split_once('x')?;
    Some(Type::Vector(length.trim().parse().ok().filter(|length| (1..=MAX_WIDTH).contains(length))?, scalar(element)?))
}

/// By a name such as `sreg_64_xexec`.
pub(super) fn type_of_class(class: &str) -> Option<Type> {
    class
        .split('_')
        .find_map(|word| word.parse().ok().filter(|width| (1..=1024).contains(width)))
        .map(|width| Leaf::Int(width).into())
}

/// The file, the first byte and the width of a physical register.
pub(super) fn physical(name: &str) -> Option<(Object, u64, u32)> {
    let names: Vec<_> = name.strip_prefix('$')?.split('_').collect();
    let numbered =
        |prefix: &str| names[0].strip_prefix(prefix)?.parse::<u16>().ok().map(u64::from).filter(|&index| index < 1024);
    let special = match names[..] {
        ["vcc"] => Some((106, 2)),
        ["vcc", half] => Some((106 + u64::from(half == "hi"), 1)),
        ["m0"] => Some((124, 1)),
        ["scc"] => Some((253, 1)),
        ["sp", "reg"] => Some((32, 1)),
        ["fp", "reg"] => Some((33, 1)),
        _ => numbered("ttmp").map(|index| (108 + index, names.len())),
    };
    if let Some((index, count)) = special {
        return Some((Object::Sgprs, 4 * index, 32 * count as u32));
    }
    let files = [("sgpr", Object::Sgprs), ("vgpr", Object::Vgprs), ("agpr", Object::Agprs)];
    let (file, index) = files.into_iter().find_map(|(prefix, file)| Some((file, numbered(prefix)?)))?;
    Some(match names[names.len() - 1] {
        "lo16" => (file, 4 * index, 16),
        "hi16" => (file, 4 * index + 2, 16),
        _ => (file, 4 * index, 32 * names.len().min(64) as u32),
    })
}

impl Lowering<'_> {
    /// A physical register is read as `wanted`, if that is given.
    pub fn read(&mut self, register: &Register<'_>, wanted: Option<&Type>) -> Built {
        if let Some(subregister) = register.subregister {
            return Err(self.code.unmodelled(format!("the subregister `{subregister}`")));
        }
        let unknown = self.code.unmodelled(format!("the register `{}`", register.name));
        if !register.is_physical() {
            return self.virtuals.get(register.name).map(|local| local.clone().into()).ok_or(unknown);
        }
        let lanes = Leaf::Int(if register.name == "$exec" { 64 } else { 32 });
        let constant = |value: u64| Ok(Operand::int(Leaf::I64, value as i64));
        let (file, offset, width) = match register.name {
            "$exec" | "$exec_lo" => {
                let mask = self.code.lanes(
                    LaneOp::Ballot,
                    &Leaf::Int(self.code.target.wave_size().lanes() as u32).into(),
                    &[Operand::int(Leaf::BOOL, 1)],
                )?;
                return self.code.resize(&mask, lanes, false);
            }
            "$src_shared_base" => return constant(SHARED_APERTURE),
            "$src_private_base" | "$src_flat_scratch_base" => return constant(PRIVATE_APERTURE),
            "$src_flat_scratch_base_lo" => return Ok(Operand::int(Leaf::I32, 0)),
            "$src_flat_scratch_base_hi" => return Ok(Operand::int(Leaf::I32, (PRIVATE_APERTURE >> 32) as i64)),
            "$private_rsrc_reg" => return Ok(Operand::undefined(Leaf::Int(128).into())),
            name => physical(name).ok_or(unknown)?,
        };
        let ty = wanted
            .filter(|ty| (2..=u64::from(width)).contains(&ty.width()))
            .cloned()
            .unwrap_or(Leaf::Int(width).into());
        let mut access = Access { padding: Padding::Ignored, ..self.code.access(&ty, 1)? };
        if matches!(ty.element(), Some(Leaf::Pointer(_))) {
            let space = if file == Object::Sgprs { Space::Sgpr(0) } else { Space::Vgpr(0) };
            access.buffer = self.pointers.len() as u32;
            self.pointers.extend(
                (0..ty.count()).map(|index| Location { space, offset: offset + index * ty.width() / 8 / ty.count() }),
            );
        }
        self.code.load(
            &ty,
            Operand::constant(Leaf::Pointer(space::GLOBAL), Value::Address(file, offset as i64)),
            access,
        )
    }

    pub fn write(&mut self, register: &Register<'_>, value: Operand) -> Built<()> {
        let unknown = self.code.unmodelled(format!("a write to `{}`", register.name));
        if let Some(local) = self.virtuals.get(register.name).filter(|_| register.subregister.is_none()).cloned() {
            let value = self.convert(value, &local.ty)?;
            return self.code.assign(&local, value);
        }
        let (file, offset, width) = physical(register.name).ok_or(unknown)?;
        let value = if (2..=u64::from(width)).contains(&value.ty.width()) {
            value
        } else {
            self.convert(value, &Leaf::Int(width).into())?
        };
        self.code.store_at(value, Value::Address(file, offset as i64), Padding::Ignored).map(drop)
    }

    /// As a copy between registers of two sizes does. A lane sees only its own bit of a lane mask.
    pub fn convert(&mut self, value: Operand, ty: &Type) -> Built {
        let (from, to) = (bit_count(&value.ty), ty.width());
        if from == to {
            return Ok(value);
        }
        self.code.require((1..=MAX_WIDTH.into()).contains(&from.max(to)) && from.min(to) > 0)?;
        let whole = self.code.splice(Leaf::Int(from as u32), &[value])?;
        let op = match (from, to) {
            (32 | 64, 1) => return self.code.lanes(LaneOp::OwnBit { must_be_uniform: false }, ty, &[whole]),
            (1, _) => IntOp::Resize { signed: true },
            _ => IntOp::AnyExtend,
        };
        self.code.pure(Pure::Int(op), Flags::empty(), Leaf::Int(to as u32), &[whole])
    }
}
