//! Whether two memory accesses may touch the same bytes. They may, unless something proves otherwise.
//!
//! The proofs are those that LLVM's scheduler can use: address spaces, offsets from the same registers, stack slots,
//! alias scopes, type tags, and the pointers of the embedded IR. Like LLVM, they look at one lane at a time.

mod bits;
mod metadata;
mod module;
mod offset;
mod pointer;
mod syntax;

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use wavetank_ir::mir::{Instruction, MemoryOperand, Operand, Properties};
use wavetank_isa::Encoding;

use self::metadata::Tags;
pub(super) use self::module::Module;
use self::module::Values;
use self::pointer::{Pointer, Pointers};
use super::opcode::Traits;

/// A set of the memories below.
type Spaces = u8;

const GLOBAL: Spaces = 1;
const LDS: Spaces = 2;
const PRIVATE: Spaces = 4;
const GDS: Spaces = 8;
const EXPORTS: Spaces = 16;
const FLAT: Spaces = GLOBAL | LDS | PRIVATE;

/// One memory operand of an instruction, or the whole of an instruction that has none.
pub(super) struct Access<'a> {
    writes: bool,
    is_invariant: bool,
    spaces: Spaces,
    encoding: Option<Encoding>,
    by_registers: Option<ByRegisters<'a>>,
    place: Place<'a>,
    /// From the place.
    offset: i128,
    size: Option<i128>,
    tags: Tags,
}

/// The bytes of an instruction, from the sum of its address operands.
#[derive(Clone)]
struct ByRegisters<'a> {
    operands: Vec<(&'a str, Option<&'a str>)>,
    /// What one of the operands is multiplied by.
    scale: i128,
    bytes: [Range<i128>; 2],
}

enum Place<'a> {
    Unknown,
    /// A stack slot or the like. The IR has no pointer to it, unless it stands for an `alloca`.
    Slot {
        name: &'a str,
        is_alloca: bool,
    },
    Pointer(Rc<Pointer<'a>>),
}

/// What one function's accesses are judged by.
pub(super) struct Aliases<'a> {
    metadata: metadata::Nodes<'a>,
    pointers: Pointers<'a>,
    spill_slots: HashSet<String>,
    /// Such as arguments on the stack.
    constant_slots: HashSet<String>,
}

impl<'a> Aliases<'a> {
    pub fn new(module: &'a Module<'a>, function: &str, properties: &Properties) -> Self {
        let slots_with = |field: &str, wanted: &str| {
            let slot = |key: &String| {
                let entry = key.strip_suffix(field)?;
                let list = if entry.starts_with("fixedStack.") { "fixed-stack" } else { "stack" };
                Some(format!("%{list}.{}", properties.get(&format!("{entry}id"))?))
            };
            properties.iter().filter(|(_, value)| *value == wanted).filter_map(|(key, _)| slot(key)).collect()
        };
        let own_nodes = properties.iter().filter(|(key, _)| key.starts_with("machineMetadataNodes."));
        Self {
            metadata: metadata::Nodes::new(module, own_nodes.map(|(_, line)| line.as_str())),
            pointers: Pointers::new(Values::new(module, function)),
            spill_slots: slots_with("type", "spill-slot"),
            constant_slots: slots_with("isImmutable", "true"),
        }
    }

    pub fn accesses(&self, instruction: &Instruction<'a>, traits: &Traits) -> Vec<Access<'a>> {
        if !traits.loads && !traits.stores {
            return Vec::new();
        }
        let copies_with_lds = instruction.opcode.contains("_LDS");
        let reach = match traits.encoding {
            Some(Encoding::Ds | Encoding::LdsDirect) => LDS | GDS,
            Some(Encoding::Export) => EXPORTS,
            _ if copies_with_lds => FLAT,
            Some(Encoding::Global | Encoding::Image) => GLOBAL,
            Some(Encoding::Scratch) => PRIVATE,
            Some(Encoding::Buffer | Encoding::TypedBuffer | Encoding::Smem) => GLOBAL | PRIVATE,
            _ => FLAT,
        };
        let by_registers = if copies_with_lds { None } else { ByRegisters::of(instruction, traits) };
        let unknown = || Access {
            writes: traits.stores,
            is_invariant: false,
            spaces: reach,
            encoding: traits.encoding.filter(|_| !copies_with_lds),
            by_registers: by_registers.clone(),
            place: Place::Unknown,
            offset: 0,
            size: None,
            tags: Tags::default(),
        };
        if instruction.memory.is_empty() {
            return vec![unknown()];
        }
        let names_store = instruction.memory.iter().any(|operand| operand.has("store"));
        let described = instruction.memory.iter().filter_map(|operand| {
            let writes = traits.stores && (operand.has("store") || !names_store);
            let (text, offset) = split_offset(operand.place().unwrap_or_default());
            let is_invariant = !writes && operand.has("invariant");
            let is_constant =
                ["constant-pool", "got", "jump-table"].contains(&text) || self.constant_slots.contains(text);
            if !writes && (is_constant || (is_invariant && operand.has("dereferenceable"))) {
                return None;
            }
            let place = self.place(text);
            let named = match (operand.field("addrspace"), &place) {
                (Some("1" | "4" | "6" | "7" | "8" | "9"), _) => GLOBAL,
                (Some("2"), _) => GDS,
                (Some("3"), _) => LDS,
                (Some("5"), _) => PRIVATE,
                (_, Place::Pointer(pointer)) if pointer.is_from_host => GLOBAL,
                _ => FLAT,
            };
            let spaces = if named & reach == 0 { reach } else { named & reach };
            let (size, tags) = (size(operand), self.metadata.tags(operand));
            Some(Access { writes, is_invariant, spaces, place, offset, size, tags, ..unknown() })
        });
        described.collect()
    }

    fn place(&self, text: &'a str) -> Place<'a> {
        if let Some(slot) = text.strip_prefix("%stack.") {
            let name = &text[.."%stack.".len() + slot.find('.').unwrap_or(slot.len())];
            Place::Slot { name, is_alloca: !self.spill_slots.contains(name) }
        } else if text == "stack" || ["%fixed-stack.", "custom ", "call-entry "].iter().any(|s| text.starts_with(s)) {
            Place::Slot { name: text, is_alloca: false }
        } else {
            self.pointers.named_in_mir(text).map_or(Place::Unknown, Place::Pointer)
        }
    }

    /// Whether their order matters.
    pub fn conflict(&self, a: &Access<'a>, b: &Access<'a>) -> bool {
        let is_image_and_buffer = |a: &Access<'_>, b: &Access<'_>| {
            use Encoding::*;
            a.encoding == Some(Image) && matches!(b.encoding, Some(Buffer | TypedBuffer | Smem))
        };
        let are_apart = !(a.writes || b.writes)
            || a.is_invariant
            || b.is_invariant
            || a.spaces & b.spaces == 0
            || is_image_and_buffer(a, b)
            || is_image_and_buffer(b, a)
            || a.by_registers.as_ref().zip(b.by_registers.as_ref()).is_some_and(|(a, b)| a.is_apart_from(b))
            || a.tags.rule_out(&b.tags)
            || self.are_places_apart(a, b);
        !are_apart
    }

    fn are_places_apart(&self, a: &Access<'a>, b: &Access<'a>) -> bool {
        let bytes = |access: &Access<'_>| access.size.map(|size| access.offset..access.offset + size);
        match (&a.place, &b.place) {
            (Place::Pointer(p), Place::Pointer(q)) => self.pointers.are_apart(p, bytes(a), q, bytes(b)),
            (Place::Slot { name, .. }, Place::Slot { name: other, .. }) => {
                name != other || bytes(a).zip(bytes(b)).is_some_and(|(a, b)| !overlap(&a, &b))
            }
            (Place::Slot { name, is_alloca }, Place::Pointer(pointer))
            | (Place::Pointer(pointer), Place::Slot { name, is_alloca }) => {
                self.spill_slots.contains(*name) || pointer.is_identified(!is_alloca)
            }
            _ => false,
        }
    }
}

impl<'a> ByRegisters<'a> {
    /// If the same registers hold other values at another instruction, a write lies between the two and orders them.
    fn of(instruction: &Instruction<'a>, traits: &Traits) -> Option<Self> {
        const SCALE_OFFSET: i128 = 1 << 11;
        let opcode = instruction.opcode;
        let first = instruction.operands.iter().position(|operand| matches!(operand, Operand::Immediate(_)))?;
        let name = |operand: &Operand<'a>| match *operand {
            Operand::Register(ref register) => Some((register.name, register.subregister)),
            Operand::Other(text) => Some((text, None)),
            _ => None,
        };
        let mut operands: Vec<_> = instruction.operands[..first].iter().filter_map(name).collect();
        let number = |index| match instruction.operands.get(first + index) {
            Some(&Operand::Immediate(number)) => i32::try_from(number).ok().map(i128::from),
            _ => None,
        };
        let mut drop_data =
            |index| (!traits.stores || index < operands.len()).then(|| traits.stores.then(|| operands.remove(index)));
        let (mut offset, mut scale) = (number(0)?, 1);
        let size = if let [only] = &instruction.memory[..] { size(only) } else { None };
        match traits.encoding? {
            Encoding::Ds if opcode.starts_with("DS_READ2") || opcode.starts_with("DS_WRITE2") => {
                let size = if opcode.contains("_B64") { 8 } else { 4 };
                let stride = if opcode.contains("ST64") { 64 * size } else { size };
                let bytes = [offset, number(1)?].map(|index| index * stride..index * stride + size);
                return Some(Self { operands: vec![*operands.first()?], scale, bytes });
            }
            Encoding::Ds if opcode.starts_with("DS_WRXCHG2") || opcode.contains("ADDTID") => return None,
            Encoding::Ds => operands = vec![*operands.first()?],
            encoding @ (Encoding::Flat | Encoding::Global | Encoding::Scratch) => {
                drop_data(usize::from(encoding != Encoding::Scratch))?;
                operands.sort_unstable();
                scale = if number(1)? & SCALE_OFFSET == 0 { 1 } else { size? };
            }
            Encoding::Buffer | Encoding::TypedBuffer => {
                drop_data(0)?;
                let registers_with_soffset = if opcode.contains("_OFFSET") { 2 } else { 3 };
                if operands.len() < registers_with_soffset {
                    offset += number(1)?;
                }
            }
            _ => return None,
        }
        let bytes = offset..offset + size?;
        Some(Self { operands, scale, bytes: [bytes.clone(), bytes] })
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        self.bytes.iter().all(|a| other.bytes.iter().all(|b| !overlap(a, b)))
            && (self.scale, &self.operands) == (other.scale, &other.operands)
    }
}

fn overlap(a: &Range<i128>, b: &Range<i128>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Splits `%ir.p + 16`.
fn split_offset(place: &str) -> (&str, i128) {
    let split = |mark, sign| {
        let (name, offset) = place.rsplit_once(mark)?;
        Some((name, sign * i128::from(offset.trim().parse::<u64>().ok()?)))
    };
    split(" + ", 1).or(split(" - ", -1)).unwrap_or((place.trim_end(), 0))
}

/// In bytes, of a type such as `s32`, `p3` or `<3 x s16>`.
fn size(operand: &MemoryOperand<'_>) -> Option<i128> {
    let ty = operand.ty()?.trim_matches(['<', '>']);
    let (count, element) = ty.split_once(" x ").unwrap_or(("1", ty));
    let bits = match element.strip_prefix('p') {
        Some(space) => syntax::pointer_bits(space.parse().ok()?),
        None => element.trim_start_matches(char::is_alphabetic).parse().ok()?,
    };
    Some((u64::from(count.parse::<u32>().ok()?) * u64::from(bits)).div_ceil(8).into())
}
