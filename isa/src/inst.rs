//! An instruction, as every reader of the table sees it.

use std::{fmt, ptr};

use crate::bits::Words;
use crate::constant::{self, Reading};
use crate::form::{self, Accepts, Form, Slot, Width};
use crate::syntax::Syntax;
use crate::table::{Flag, Flags};
use crate::target::Feature;
use crate::{Access, Encoding, Extension, Family, Half, Modifier, Operand, OperandType, Reg, RegFile, Role, Target};
use crate::{Value, source};

/// A kind of instruction, as in LLVM's TSFlags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    Salu,
    Valu,
    Trans,
    Dot,
    Mfma,
    Wmma,
    Swmmac,
    Load,
    Store,
    Atomic,
    Branch,
    Call,
    /// An MFMA or WMMA that runs on the matrix cores' dot units.
    Xdl,
    /// An MFMA on f64.
    Dgemm,
    Gws,
    /// LLVM does not model all that it does, and so moves nothing across it.
    SideEffects,
}

impl Class {
    pub(crate) fn holds(self, encoding: Encoding, flags: &Flags) -> bool {
        let flag = match self {
            Self::Salu => return encoding.is_salu(),
            Self::Valu => return encoding.is_valu(),
            Self::Trans => Flag::Trans,
            Self::Dot => Flag::Dot,
            Self::Mfma => Flag::Mfma,
            Self::Wmma => Flag::Wmma,
            Self::Swmmac => Flag::Swmmac,
            Self::Load => Flag::Load,
            Self::Store => Flag::Store,
            Self::Atomic => Flag::Atomic,
            Self::Branch => Flag::Branch,
            Self::Call => Flag::Call,
            Self::Xdl => Flag::Xdl,
            Self::Dgemm => Flag::Dgemm,
            Self::Gws => Flag::Gws,
            Self::SideEffects => Flag::Effects,
        };
        flags.has(flag)
    }
}

/// What counts an instruction while it is in flight. Before gfx12, `Load`, `Sample` and `Bvh` are vmcnt, `Store` is
/// vscnt (vmcnt before gfx10), and `Ds` and `Km` are lgkmcnt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Counter {
    Load,
    Store,
    Sample,
    Bvh,
    Ds,
    Km,
    Exp,
    Async,
    Tensor,
}

/// What the text said that the bytes do not, so that an assembled line is printed as it was meant.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spelling {
    pub from_text: bool,
    /// A bit for each operand that was wrapped in `lit()`. The second half of a pair has the high byte.
    pub lit: u16,
    pub lit64: u16,
    /// The width of an image's address, where the encoding leaves it open.
    pub address_dwords: u8,
    pub echo: Option<Echo>,
}

/// A part of the text that its field does not give back, such as a negative branch offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Echo {
    Value(Modifier, i32),
    /// With the operand's place.
    Reg(u8, Reg),
    Abs(u8),
    /// An operand that waits for a symbol, with its `Spelling::mark`, or 0 for a branch's target.
    Symbol(u16),
}

impl Spelling {
    /// The bit of `lit` and `lit64` for an operand.
    pub fn mark(form: &Form, place: u8) -> u16 {
        1 << (place & 7 | u8::from(form.is_second_half()) << 3)
    }
}

/// One instruction of one target. `Display` gives LLVM's text.
#[derive(Clone)]
pub struct Inst {
    target: Target,
    form: &'static Form,
    /// The Y half, in a pair.
    second: Option<&'static Form>,
    words: Words,
    literal_words: u8,
    banks: u8,
    spelling: Spelling,
}

impl Inst {
    pub(crate) fn new(
        target: Target,
        form: &'static Form,
        second: Option<&'static Form>,
        words: Words,
        literal_words: u8,
    ) -> Self {
        Self { target, form, second, words, literal_words, banks: 0, spelling: Spelling::default() }
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        4 * usize::from(self.word_count())
    }

    /// Appends the instruction's bytes: for a decoded one, those that it came from.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.bytes());
    }

    /// Whether assembling the instruction's text gives the same bytes.
    pub fn is_canonical(&self) -> bool {
        Self::parse(self.target, &self.to_string()).is_ok_and(|again| again.bytes().eq(self.bytes()))
    }

    /// The target's spelling, without `_e32` or another such suffix. A pair gives that of its X half.
    pub fn mnemonic(&self) -> &'static str {
        self.form.mnemonic
    }

    /// One name for the operation on all targets and in all encodings: its mnemonic in the newest family that has it.
    /// A pair is `v_dual`, and each of its halves has the plain operation's name.
    pub fn operation(&self) -> &'static str {
        if self.second.is_some() { "v_dual" } else { self.form.operation }
    }

    /// LLVM's name for the operation in MIR, without the suffixes for encoding, true16, addressing mode and return.
    pub fn mir_name(&self) -> String {
        self.form.flags.mir_name(self.form.operation)
    }

    pub fn encoding(&self) -> Encoding {
        self.form.encoding
    }

    pub fn extension(&self) -> Option<Extension> {
        self.form.extension
    }

    pub fn is(&self, class: Class) -> bool {
        [self.form].into_iter().chain(self.second).any(|form| class.holds(form.encoding, &form.flags))
    }

    /// The counters that the instruction raises until it completes.
    pub fn counters(&self) -> impl Iterator<Item = Counter> + use<> {
        self.form.counters.iter().copied()
    }

    /// `None` where the instruction has no such operand or it is `off`, and for a pair: ask its halves.
    pub fn operand(&self, role: Role) -> Option<Operand> {
        self.form.slot(role).filter(|_| self.second.is_none()).and_then(|slot| self.operand_in(slot))
    }

    /// Every operand, implicit ones included.
    pub fn accesses(&self) -> impl Iterator<Item = Access> + use<> {
        let mut accesses = Vec::new();
        self.parts().for_each(|part| part.push_accesses(&mut accesses));
        accesses.into_iter()
    }

    /// 0 where the instruction has no such field.
    pub fn modifier(&self, modifier: Modifier) -> i64 {
        let Some(slot) = self.form.modifier(modifier) else { return 0 };
        let value = slot.value(&self.words);
        if slot.keyword.syntax == Syntax::List {
            value & i64::from(slot.allowed)
        } else {
            value * i64::from(slot.scale)
        }
    }

    /// Whether the instruction has such a field, whatever its value.
    pub fn has_modifier(&self, modifier: Modifier) -> bool {
        self.form.modifier(modifier).is_some()
    }

    /// The X and Y instructions of a VOPD or VOPD3 pair. Each has the pair's size.
    pub fn halves(&self) -> Option<[Self; 2]> {
        Some([self.form, self.second?].map(|form| Self { form, second: None, ..self.clone() }))
    }

    /// The instruction as it runs after `s_set_vgpr_msb imm`, so that its operands are v0 to v1023.
    /// It prints as in LLVM: `v0 /*v256*/`.
    pub fn with_banks(&self, imm: u8) -> Self {
        Self { banks: if self.target.family() == Family::Gfx1250 { imm } else { 0 }, ..self.clone() }
    }
}

impl Inst {
    pub(crate) fn form(&self) -> &'static Form {
        self.form
    }

    pub(crate) fn words(&self) -> &Words {
        &self.words
    }

    pub(crate) fn word_count(&self) -> u8 {
        self.form.words + self.literal_words
    }

    pub(crate) fn bytes(&self) -> impl Iterator<Item = u8> {
        self.words.0[..self.word_count().into()].iter().flat_map(|word| word.to_le_bytes())
    }

    pub(crate) fn set_literal_words(&mut self, count: u8) {
        self.literal_words = count;
    }

    /// Whether each operand is printed as its field has it.
    pub(crate) fn prints_plainly(&self) -> bool {
        self.banks == 0 && self.spelling.echo.is_none()
    }

    pub(crate) fn spelling(&self) -> Spelling {
        self.spelling
    }

    pub(crate) fn spelled(self, spelling: Spelling) -> Self {
        Self { spelling, ..self }
    }

    /// The instruction itself, or the halves of a pair.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Self> {
        [self.form].into_iter().chain(self.second).map(|form| Self { form, second: None, ..self.clone() })
    }

    /// How many registers a slot has here.
    #[inline]
    pub(crate) fn dwords(&self, slot: &Slot) -> u32 {
        if let Width::Fixed(dwords) = slot.width { dwords.into() } else { self.dependent_dwords(slot) }
    }

    fn dependent_dwords(&self, slot: &Slot) -> u32 {
        let flag = |modifier| self.modifier(modifier) as u32;
        match slot.width {
            Width::Fixed(dwords) => dwords.into(),
            Width::WithStatus(dwords) => u32::from(dwords) + flag(Modifier::Tfe),
            Width::BufferAddress => (flag(Modifier::Offen) + flag(Modifier::Idxen)).max(2 * flag(Modifier::Addr64)),
            Width::Texels => self.texel_dwords() + flag(Modifier::Tfe),
            Width::ReturnedTexels => self.texel_dwords().div_ceil(1 + u32::from(self.form.has(Flag::CompareSwap))),
            Width::ImageAddress if self.spelling.address_dwords != 0 => self.spelling.address_dwords.into(),
            Width::ImageAddress => Some(form::address_dwords(self)).filter(|&dwords| dwords <= 12).unwrap_or(16),
            Width::ImageAddressPart { index, takes_rest } => {
                let rest = form::address_dwords(self).saturating_sub(index.into());
                if takes_rest { rest } else { rest.min(1) }
            }
            // Numbers of 8, 8, 6, 6 and 4 bits.
            Width::Matrix { format, dwords } => {
                [8, 8, 6, 6, 4].get(self.words.get(format) as usize).unwrap_or(&8) * u32::from(dwords) / 8
            }
            Width::Enabled(field) => self.words.is_set(field).into(),
        }
    }

    fn texel_dwords(&self) -> u32 {
        let texels = if self.form.has(Flag::Gather) { 4 } else { self.modifier(Modifier::Dmask).count_ones().max(1) };
        let packs = self.modifier(Modifier::D16) != 0 && self.target.has(Feature::PackedD16);
        texels.div_ceil(1 + u32::from(packs))
    }

    /// What a slot names, before register banks. `None` if it is absent, or names nothing that exists.
    pub(crate) fn value(&self, slot: &Slot, dwords: u32) -> Option<Value> {
        let literal = |word: u8| self.words.0.get(usize::from(self.form.words + word)).copied();
        match slot.code(&self.words) {
            _ if dwords == 0 => None,
            code @ source::FIRST_VECTOR.. => {
                self.vector(slot, (code - source::FIRST_VECTOR).into(), dwords).map(Value::Reg)
            }
            source::LITERAL => literal(0).map(Value::Literal),
            source::LITERAL64 if self.target.family() == Family::Gfx1250 => {
                Some(Value::Literal64(u64::from(literal(1)?) << 32 | u64::from(literal(0)?)))
            }
            code if constant::is_inline(self.target, code) => Some(Value::Inline(code as u8)),
            code => source::scalar_reg(self.target, code, dwords).map(Value::Reg),
        }
    }

    fn vector(&self, slot: &Slot, number: u32, dwords: u32) -> Option<Reg> {
        if slot.half.exists() {
            let reg = Reg::new(RegFile::Vgpr, if slot.low128 { number & 127 } else { number }, 1).ok()?;
            return reg.with_half(if self.words.is_set(slot.half) { Half::High } else { Half::Low }).ok();
        }
        let only_agpr = slot.accepts & Accepts::VECTOR == Accepts::AGPR;
        let file = if only_agpr || self.words.is_set(slot.agpr) { RegFile::Agpr } else { RegFile::Vgpr };
        Reg::new(file, number, dwords).ok().filter(|_| number + dwords <= self.target.addressable_vgprs())
    }

    /// The register that a slot names once its bank is added.
    pub(crate) fn banked(&self, slot: &Slot, reg: Reg) -> Reg {
        match slot.bank {
            Some(bank) if reg.file() == RegFile::Vgpr => reg.moved_up(256 * u16::from(self.banks >> (2 * bank) & 3)),
            _ => reg,
        }
    }

    pub(crate) fn operand_in(&self, slot: &Slot) -> Option<Operand> {
        let value = match self.value(slot, self.dwords(slot))? {
            Value::Reg(reg) => Value::Reg(self.banked(slot, reg)),
            constant => constant,
        };
        let [neg, abs, sext] = [slot.neg, slot.abs, slot.sext].map(|field| self.words.is_set(field));
        // A mixed-precision source is f32 unless op_sel_hi says otherwise.
        let is_single = self.form.has(Flag::Mix)
            && slot.role != Role::Dst
            && slot.bank.is_some_and(|source| self.modifier(Modifier::OpSelHi) >> source & 1 == 0);
        let (ty, reading) = if is_single { (OperandType::F32, Reading::B32) } else { (slot.ty, slot.reading) };
        Some(Operand { value, ty, neg, abs, sext, reading })
    }

    fn push_accesses(&self, accesses: &mut Vec<Access>) {
        let keeps_rest = self.modifier(Modifier::DstUnused) == 2 && self.modifier(Modifier::DstSel) != 6;
        accesses.extend(self.form.slots.iter().filter_map(|slot| {
            let read = slot.read || (keeps_rest && slot.role == Role::Dst);
            Some(Access { role: Some(slot.role), operand: self.operand_in(slot)?, read, written: slot.written })
        }));
        let (reads, writes) = (&self.form.reads, &self.form.writes);
        for &file in reads.iter().chain(writes.iter().filter(|file| !reads.contains(file))) {
            let operand = Operand::implicit(file, self.target.wave_size());
            accesses.push(Access { role: None, operand, read: reads.contains(&file), written: writes.contains(&file) });
        }
    }
}

/// Instructions are equal if they have the same form, bytes and banks, however they were spelled.
impl PartialEq for Inst {
    fn eq(&self, other: &Self) -> bool {
        let key = |inst: &Self| (inst.target, ptr::from_ref(inst.form), inst.second.map(ptr::from_ref), inst.banks);
        key(self) == key(other) && self.bytes().eq(other.bytes())
    }
}

impl Eq for Inst {}

impl fmt::Debug for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{self}` on {} {:08x?}", self.target, &self.words.0[..self.word_count().into()])
    }
}
