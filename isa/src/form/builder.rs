//! What the builders of all encodings share.

use arrayvec::ArrayVec;

use super::{Accepts, Arg, Form, ModifierSlot, Slot};
use crate::bits::{Field, Pattern, Words, bit, bits};
use crate::constant::Reading;
use crate::syntax::Syntax;
use crate::table::{Flag, Format, Layout, Row, Spec};
use crate::target::Feature;
use crate::text::Padded;
use crate::{Counter, Encoding, Family, Generation, RegFile, Role, Target, WaveSize, source};

#[derive(Clone)]
pub(super) struct Builder<'a> {
    pub target: Target,
    pub generation: Generation,
    pub row: &'a Row,
    pub form: Form,
}

/// Where an encoding keeps its cache policy before gfx12.
pub(super) struct CacheBits {
    pub glc: u8,
    pub slc: u8,
    pub dlc: u8,
    pub scc: u8,
}

fn counter(name: &str) -> Counter {
    match name {
        "load" => Counter::Load,
        "store" => Counter::Store,
        "sample" => Counter::Sample,
        "bvh" => Counter::Bvh,
        "ds" => Counter::Ds,
        "km" => Counter::Km,
        "exp" => Counter::Exp,
        "async" => Counter::Async,
        "tensor" => Counter::Tensor,
        _ => panic!("unknown counter {name}"),
    }
}

impl<'a> Builder<'a> {
    pub fn new(target: Target, row: &'a Row, mnemonic: &'static str, place: (Format, u16), encoding: Encoding) -> Self {
        let layout = Layout::of(place.0, target).expect("an encoding that the family has");
        let form = Form {
            operation: row.operation,
            mnemonic,
            suffix: "",
            flags: row.flags,
            format: layout.format,
            encoding,
            extension: None,
            words: layout.words,
            pattern: Pattern::default(),
            has_undefined_values: false,
            head: Padded::default(),
            blank: Words::default(),
            slots: Vec::new(),
            args: ArrayVec::new(),
            modifiers: Vec::new(),
            required_modifier: None,
            may_omit_vcc: false,
            reads: row.reads.clone(),
            writes: row.writes.clone(),
            counters: row.flags.value("wait").into_iter().flat_map(|list| list.split(',')).map(counter).collect(),
        };
        let mut builder = Self { target, generation: target.generation(), row, form };
        builder.require_opcode(layout, place.1, 0);
        builder
    }

    /// Requires the marks of `layout`, `at` bits into the instruction.
    pub fn require_opcode(&mut self, layout: Layout, opcode: u16, at: u8) {
        let (prefix, width) = layout.prefix;
        self.require(bits(at + 32 - width, width), prefix);
        self.require(layout.opcode.moved(at), opcode);
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.row.flags.has(flag)
    }

    pub fn is_gfx1250(&self) -> bool {
        self.target.family() == Family::Gfx1250
    }

    pub fn is_gfx942_or_950(&self) -> bool {
        matches!(self.target.family(), Family::Gfx942 | Family::Gfx950)
    }

    /// Makes a field's value part of what identifies the form.
    pub fn require(&mut self, field: Field, value: impl Into<u32> + Copy) {
        self.form.pattern.set(field, value.into());
        self.fill(field, value);
    }

    /// Sets what LLVM puts in a field that hardware does not read.
    pub fn fill(&mut self, field: Field, value: impl Into<u32>) {
        self.form.blank.set(field, value.into());
    }

    /// Adds an operand that the text does not show, and gives its place.
    pub fn hidden(&mut self, slot: Slot) -> u8 {
        self.form.slots.push(slot);
        self.form.slots.len() as u8 - 1
    }

    pub fn operand(&mut self, slot: Slot) {
        let place = self.hidden(slot);
        self.form.args.push(Arg::Operand(place));
    }

    pub fn off(&mut self) {
        self.form.args.push(Arg::Off);
    }

    pub fn modifier(&mut self, name: &str, field: Field) -> &mut ModifierSlot {
        self.form.modifiers.push_mut(ModifierSlot::new(name, field))
    }

    pub fn modifier_if(&mut self, present: bool, name: &str, field: Field) {
        if present {
            self.modifier(name, field);
        }
    }

    /// Adds a modifier that is written among the operands.
    pub fn immediate(&mut self, name: &str, field: Field) -> &mut ModifierSlot {
        self.form.args.push(Arg::Immediate(self.form.modifiers.len() as u8));
        let slot = self.modifier(name, field);
        slot.positional = true;
        slot
    }

    /// The constant that always follows the instruction, as in `fmaak`.
    pub fn constant(&mut self, role: Role, spec: &Spec) {
        let code = if spec.dwords == 2 { source::LITERAL64 } else { source::LITERAL };
        self.operand(Slot::fixed(role, spec, code, Accepts::LITERAL));
    }

    /// A lane mask in a field, or VCC if there is no field.
    pub fn mask(&mut self, role: Role, field: Field) {
        let wave64 = self.target.wave_size() == WaveSize::Wave64;
        let mut slot = Slot::source(role, &Spec::parse("mask"), field, Accepts::SCALAR).dwords(1 + u8::from(wave64));
        if !wave64 {
            (slot.reading, slot.written_as) = (Reading::B32, Reading::B32);
        }
        if field.exists() {
            self.operand(slot);
        } else {
            let place = self.hidden(Slot { flip: source::VCC, ..slot });
            self.form.args.push(Arg::Vcc(place));
        }
    }

    /// The bit that moves a memory instruction's data to AGPRs, on targets that have it.
    pub fn agpr_bit(&self, at: u8) -> Field {
        if self.target.has(Feature::UnifiedRegisters) { bit(at) } else { Field::NONE }
    }

    /// A tuple of SGPRs that holds an address or a descriptor.
    pub fn descriptor(&mut self, role: Role, dwords: u8, field: Field, shift: u8) {
        self.operand(Slot { shift, ..Slot::source(role, &Spec::parse("b32"), field, Accepts::SGPR).dwords(dwords) });
    }

    /// The cache policy of a vector memory instruction.
    pub fn cache_policy(&mut self, at: &CacheBits) {
        if self.generation == Generation::Gfx12 {
            self.modifier("th", bits(52, 3));
            self.modifier("scope", bits(50, 2));
            self.modifier_if(self.is_gfx1250(), "nv", bit(7));
            return;
        }
        let [glc, slc, scc] = if self.is_gfx942_or_950() { ["sc0", "nt", "sc1"] } else { ["glc", "slc", "scc"] };
        self.modifier(glc, bit(at.glc));
        self.modifier(slc, bit(at.slc));
        // LLVM's assembler takes these two on some atomics that have no bit for them.
        let is_atomic = self.has(Flag::Atomic);
        let lacks_dlc = is_atomic && self.generation == Generation::Gfx10 && self.form.encoding == Encoding::Buffer;
        let is_float = ["_f16", "_f32", "_f64"].iter().any(|ty| self.row.operation.ends_with(ty));
        let lacks_scc = is_atomic && is_float && self.target.family() == Family::Gfx90a;
        let unless = |lacks, at| if lacks { Field::NONE } else { bit(at) };
        self.modifier_if(self.generation >= Generation::Gfx10, "dlc", unless(lacks_dlc, at.dlc));
        self.modifier_if(self.target.has(Feature::UnifiedRegisters), scc, unless(lacks_scc, at.scc));
    }

    /// One copy, or for an atomic one copy each for not returning and returning, as `glc` or its heir says.
    pub fn by_return(self, glc: u8) -> Vec<(Self, bool)> {
        let can_return = !self.row.results.is_empty();
        if !self.has(Flag::Atomic) {
            return vec![(self, can_return)];
        }
        let variant = |returns: bool| {
            let mut builder = self.clone();
            let vector = self.form.encoding != Encoding::Smem;
            builder.require(bit(if vector && self.generation == Generation::Gfx12 { 52 } else { glc }), returns);
            for counter in builder.form.counters.iter_mut().filter(|counter| returns && **counter == Counter::Store) {
                *counter = Counter::Load;
            }
            (builder, returns)
        };
        let possible = [(false, !self.has(Flag::MustReturn)), (true, can_return)];
        possible.into_iter().filter(|&(_, possible)| possible).map(|(returns, _)| variant(returns)).collect()
    }

    pub fn finish(self) -> Form {
        let mut form = self.form;
        for slot in &form.modifiers {
            form.blank.set(slot.field, slot.default);
        }
        if !(form.is_salu() || form.encoding == Encoding::Smem || form.has(Flag::IgnoresExec)) {
            form.reads.push(RegFile::Exec);
        }
        form.head = Padded::new(&[form.mnemonic, form.suffix]);
        form.has_undefined_values = form.modifiers.iter().any(ModifierSlot::has_undefined_values);
        let is_required = |slot: &ModifierSlot| matches!(slot.keyword.syntax, Syntax::Dpp | Syntax::Dpp8 | Syntax::Dim);
        form.required_modifier = form.modifiers.iter().position(is_required).map(|place| place as u8);
        form
    }
}
