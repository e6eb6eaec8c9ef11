//! Why a line does not fit a form. Most forms that are tried do not fit, so this is plain data until it must be a message.

use super::mnemonic::Mnemonic;
use super::{Cursor, ParseError, Span};
use crate::form::{Accepts, Form, ModifierSlot, Slot, Width};
use crate::syntax::{Keyword, Syntax};
use crate::table::{Flag, Table};
use crate::{Encoding, Generation, Half, Modifier, OperandType, Reg, Target, source};

#[derive(Clone, Copy, Debug)]
pub(super) enum Problem {
    TooFewOperands,
    TooManyOperands,
    Kind(&'static Slot),
    NotOff,
    NotInteger,
    NotList,
    AddressCount,
    Width(Reg, u32),
    DependentWidth { width: Width, reg: Option<Reg>, wanted: u32 },
    Half(Reg),
    HalfConflict,
    NotLow128,
    PastField(Reg),
    SameParity,
    MixedFiles,
    NoSourceModifier,
    NoLiteral,
    NoForcedLiteral,
    NoLiteral64,
    SecondLiteral,
    IntegerRange(u32),
    FloatRange,
    FloatForInteger,
    NoModifier(&'static Keyword),
    NoField(&'static Keyword),
    Missing(&'static Keyword),
    Forbidden(&'static Keyword),
    Order(&'static Keyword, &'static Keyword),
    Range(&'static ModifierSlot),
    Entry(&'static ModifierSlot),
}

/// How far binding came, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Keywords,
    Operands,
    Pattern,
    Modifiers,
    Widths,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Mismatch {
    form: &'static Form,
    /// The half of a pair, the stage, the place within it, and whether the operand was at least of the right kind.
    progress: (bool, Stage, u8, bool),
    span: Span,
    problem: Problem,
}

impl Mismatch {
    pub fn new(form: &'static Form, stage: Stage, position: usize, span: Span, problem: Problem) -> Self {
        let is_near = !matches!(
            problem,
            Problem::Kind(_) | Problem::NotOff | Problem::NotInteger | Problem::NotList | Problem::AddressCount
        );
        Self { form, progress: (false, stage, position as u8, is_near), span, problem }
    }

    pub fn in_second_half(mut self) -> Self {
        self.progress.0 = true;
        self
    }

    /// Between equals, a long encoding has the more general complaint.
    pub fn keep_if_closer(self, closest: &mut Option<Self>) {
        let is_general = self.form.extension.is_none()
            && self.form.encoding == Encoding::Vop3
            && !matches!(self.problem, Problem::Half(_));
        if closest.is_none_or(|other| self.progress > other.progress || (self.progress == other.progress && is_general))
        {
            *closest = Some(self);
        }
    }

    #[cold]
    pub fn explain(closest: Option<Self>, cursor: &Cursor<'_>, mnemonic: &Mnemonic) -> Box<ParseError> {
        let Some(closest) = closest else { return mnemonic.span.error("this instruction has no form here") };
        let error = closest.span.error(closest.message(cursor.target));
        match closest.fix() {
            Some(fix) => error.fix(fix),
            None => error,
        }
    }

    fn message(&self, target: Target) -> String {
        let (form, name) = (self.form, self.form.mnemonic);
        let operands = |count| format!("`{name}` takes {count} operand{}", if count == 1 { "" } else { "s" });
        match self.problem {
            Problem::TooFewOperands => format!("too few operands: {}", operands(form.args.len())),
            Problem::TooManyOperands => {
                format!("this is neither a modifier nor an operand: {}", operands(form.args.len()))
            }
            Problem::Kind(slot) => format!("this operand must be {}", kinds(target, slot)),
            Problem::NotOff => "this operand must be `off`".into(),
            Problem::NotInteger => "this operand must be a constant integer".into(),
            Problem::NotList => "the address must be a list of VGPRs, such as `[v1, v2]`".into(),
            Problem::AddressCount => format!("`{name}` cannot take this many addresses on {target}"),
            Problem::Width(reg, wanted) => format!("{} here, but {reg} is {}", registers(wanted), reg.dwords()),
            Problem::DependentWidth { width, wanted, .. } => dependent_width(width, wanted),
            Problem::Half(reg) if reg.half().is_none() => {
                "the 16-bit operands must all name halves, or none of them".into()
            }
            Problem::Half(_) if target.generation() >= Generation::Gfx11 && !target.true16() => {
                "register halves need true16: add `+real-true16` to the features".into()
            }
            Problem::Half(_) => "this operand must be a whole register".into(),
            Problem::HalfConflict => "`op_sel` contradicts an operand's `.l` or `.h`".into(),
            Problem::NotLow128 => {
                "a 16-bit operand of this encoding reaches only v0 to v127; `_e64` reaches all".into()
            }
            Problem::PastField(reg) => format!("this operand's field has seven bits, which cannot name {reg}"),
            Problem::NoForcedLiteral => format!("`lit` asks for a literal, and this operand takes none on {target}"),
            Problem::NoField(keyword) => format!("`{name}` has no bit for `{}` on {target}", keyword.name),
            Problem::SameParity => "one destination of a pair must be even and the other odd".into(),
            Problem::MixedFiles => "the result and the data must be all VGPRs or all AGPRs".into(),
            Problem::NoSourceModifier => "this operand cannot take that `neg`, `abs` or `sext`".into(),
            Problem::NoLiteral => {
                format!("this number is not an inline constant, and the operand takes no literal on {target}")
            }
            Problem::NoLiteral64 => "only the 32-bit encodings of gfx1250 take a 64-bit literal".into(),
            Problem::SecondLiteral => "an instruction has room for only one literal, and this is a second".into(),
            Problem::IntegerRange(bits) => format!("this number does not fit in {bits} bits"),
            Problem::FloatRange => "this number is too large or too small for the operand's type".into(),
            Problem::FloatForInteger => "a 64-bit integer operand takes no float but the inline constants".into(),
            Problem::NoModifier(keyword) => no_modifier(target, form, keyword),
            Problem::Missing(keyword) => missing(form, keyword),
            Problem::Forbidden(keyword) if form.has(Flag::Atomic) => {
                format!("this `{}` makes the atomic return a value, but it has no destination", keyword.name)
            }
            Problem::Forbidden(keyword) => format!("these operands do not go with `{}`", keyword.name),
            Problem::Order(first, second) => format!("`{}` must come before `{}`", first.name, second.name),
            Problem::Range(slot) if slot.keyword.syntax == Syntax::Hint => {
                "scalar memory has only the first four hints".into()
            }
            Problem::Range(slot) => self.span.out_of_range(slot.keyword.name, &(slot.min..=slot.max)).message,
            Problem::Entry(slot) => format!("`{}` has an entry that this instruction cannot encode", slot.keyword.name),
        }
    }

    fn fix(&self) -> Option<String> {
        let resized = |reg: Reg, dwords| Reg::new(reg.file(), reg.index(), dwords).ok();
        let reg = match self.problem {
            Problem::Width(reg, wanted) if reg.file().is_vector() => resized(reg, wanted),
            Problem::Width(reg, wanted) => resized(reg.aligned_down(source::scalar_alignment(wanted)), wanted),
            Problem::DependentWidth { width: Width::BufferAddress, wanted: 0, .. } => return Some("off".into()),
            Problem::DependentWidth { reg, wanted, .. } => resized(reg?, wanted),
            Problem::NoModifier(keyword) => return self.respelled(keyword),
            Problem::NoField(_) | Problem::Forbidden(_) => return Some(String::new()),
            Problem::Kind(slot) if slot.ty == OperandType::Mask && !slot.field.exists() => {
                return Some(vcc(slot).into());
            }
            Problem::Half(reg) if reg.half().is_none() => reg.with_half(Half::Low).ok(),
            Problem::Half(reg) if reg.half() == Some(Half::Low) => resized(reg, 1),
            _ => None,
        };
        reg.map(|reg| reg.to_string())
    }

    /// This target's name for a flag that it spells another way.
    fn respelled(&self, keyword: &Keyword) -> Option<String> {
        let other = self.form.modifier(keyword.modifier).filter(|_| keyword.syntax == Syntax::Flag)?;
        Some(other.keyword.name.into())
    }
}

fn vcc(mask: &Slot) -> &'static str {
    if mask.width == Width::Fixed(1) { "vcc_lo" } else { "vcc" }
}

fn registers(count: u32) -> String {
    if count == 1 { "one register is needed".into() } else { format!("{count} registers are needed") }
}

fn dependent_width(width: Width, wanted: u32) -> String {
    let (what, by) = match width {
        Width::BufferAddress if wanted == 0 => return "an address needs `offen`, `idxen` or `addr64`".into(),
        Width::ImageAddressPart { .. } => {
            return "this list does not match the address that `dim` and `a16` call for".into();
        }
        Width::BufferAddress => ("address", "`offen`, `idxen` and `addr64`"),
        Width::ImageAddress => ("address", "`dim` and `a16`"),
        Width::Texels | Width::ReturnedTexels => ("data", "`dmask`, `d16` and `tfe`"),
        Width::Matrix { .. } => ("matrix", "its number format"),
        Width::WithStatus(_) | Width::Fixed(_) | Width::Enabled(_) => ("data", "the operation and `tfe`"),
    };
    format!("{} for this {what}, going by {by}", registers(wanted))
}

fn kinds(target: Target, slot: &Slot) -> String {
    let accepts = slot.accepts;
    if slot.ty == OperandType::Mask && !slot.field.exists() {
        return format!("{} in this encoding", vcc(slot));
    }
    let has_null = target.generation() >= Generation::Gfx10;
    let refused = [(Accepts::M0, "m0"), (Accepts::EXEC, "exec"), (Accepts::NULL, "null")];
    let refused = refused.iter().filter(|(kind, _)| !accepts.contains(*kind) && (has_null || *kind != Accepts::NULL));
    let scalar = match refused.map(|(_, name)| *name).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => "a scalar register".to_owned(),
        names => format!("a scalar register (not {names})"),
    };
    let constant = if accepts.contains(Accepts::LITERAL) { "a number" } else { "an inline constant" };
    let kinds = [
        (accepts.contains(Accepts::VGPR), "a VGPR"),
        (accepts.contains(Accepts::AGPR), "an AGPR"),
        (accepts.contains(Accepts::SGPR), &scalar),
        (accepts & Accepts::SCALAR == Accepts::M0, "m0"),
        (accepts & Accepts::SCALAR == Accepts::NULL, "null"),
        (accepts.intersects(Accepts::INLINE | Accepts::LITERAL), constant),
    ];
    kinds.into_iter().filter(|kind| kind.0).map(|kind| kind.1).collect::<Vec<_>>().join(" or ")
}

fn no_modifier(target: Target, form: &Form, keyword: &Keyword) -> String {
    let (name, modifier) = (form.mnemonic, keyword.name);
    if let Some(other) = form.modifier(keyword.modifier).filter(|other| !other.positional) {
        return format!("`{modifier}` is spelled `{}` here", other.keyword.name);
    }
    let takes_it = |form: &Form| form.modifiers.iter().any(|slot| !slot.positional && slot.keyword.is_set_by(keyword));
    if Table::of(target).named(name).any(takes_it) {
        format!("`{modifier}` does not go with this encoding or these other operands of `{name}`")
    } else {
        format!("`{name}` has no `{modifier}` on {target}")
    }
}

fn missing(form: &Form, keyword: &Keyword) -> String {
    match keyword.modifier {
        Modifier::TemporalHint => "an atomic that returns a value needs `th:TH_ATOMIC_RETURN`".into(),
        Modifier::Glc => format!("an atomic that returns a value needs `{}`", keyword.name),
        Modifier::DppCtrl => "DPP needs a lane pattern, such as `quad_perm:[0,1,2,3]` or `row_shl:1`".into(),
        _ => format!("`{}` needs `{}` here", form.mnemonic, keyword.name),
    }
}
