//! Every modifier's name, meaning and notation.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::Modifier;
use crate::text::push_padded;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// The bare name, or `no` and the name.
    Flag,
    Decimal,
    Hex,
    /// One of these names, or its number.
    Named(&'static [&'static str]),
    /// `[1,0,1]`
    List,
    Omod,
    TruthTable,
    Dpp,
    Dpp8,
    BoundCtrl,
    Dim,
    Hint,
    Format,
    Swizzle,
    ScalarOffset,
    /// Decimal while small, like an inline constant.
    Imm,
    Simm16,
    Uimm16,
    /// Left out when zero.
    Optional,
    Label,
    Version,
    GprIndex,
    Hwreg,
    Message,
    Waitcnt,
    Depctr,
    Delay,
    Attribute,
    Parameter,
    ExportTarget,
}

#[derive(Debug)]
pub(crate) struct Keyword {
    pub name: &'static str,
    /// A space, the name, and padding.
    label: &'static str,
    pub modifier: Modifier,
    pub syntax: Syntax,
}

const SELECTS: &[&str] = &["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
const UNUSED: &[&str] = &["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
const SCOPES: &[&str] = &["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];
const FORMATS: &[&str] = &["MATRIX_FMT_FP8", "MATRIX_FMT_BF8", "MATRIX_FMT_FP6", "MATRIX_FMT_BF6", "MATRIX_FMT_FP4"];
const SCALE_ROWS: &[&str] = &["MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"];
const SCALE_FORMATS: &[&str] = &["MATRIX_SCALE_FMT_E8", "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3"];

/// Room for a space and the longest name.
const LABEL_SIZE: usize = 20;

macro_rules! keyword {
    ($name:literal, $modifier:expr, $syntax:expr) => {
        Keyword { name: $name, label: concat!(" ", $name, "                   "), modifier: $modifier, syntax: $syntax }
    };
}

/// What may follow the operands.
static MODIFIERS: &[Keyword] = {
    use Modifier as M;
    use Syntax::*;
    &[
        keyword!("offset", M::Offset, Decimal),
        keyword!("offset0", M::Offset0, Decimal),
        keyword!("offset1", M::Offset1, Decimal),
        keyword!("clamp", M::Clamp, Flag),
        keyword!("mul", M::Omod, Omod),
        keyword!("div", M::Omod, Omod),
        keyword!("op_sel", M::OpSel, List),
        keyword!("op_sel_hi", M::OpSelHi, List),
        keyword!("neg_lo", M::NegLo, List),
        keyword!("neg_hi", M::NegHi, List),
        keyword!("quad_perm", M::DppCtrl, Dpp),
        keyword!("row_shl", M::DppCtrl, Dpp),
        keyword!("row_shr", M::DppCtrl, Dpp),
        keyword!("row_ror", M::DppCtrl, Dpp),
        keyword!("wave_shl", M::DppCtrl, Dpp),
        keyword!("wave_rol", M::DppCtrl, Dpp),
        keyword!("wave_shr", M::DppCtrl, Dpp),
        keyword!("wave_ror", M::DppCtrl, Dpp),
        keyword!("row_mirror", M::DppCtrl, Dpp),
        keyword!("row_half_mirror", M::DppCtrl, Dpp),
        keyword!("row_bcast", M::DppCtrl, Dpp),
        keyword!("row_newbcast", M::DppCtrl, Dpp),
        keyword!("row_share", M::DppCtrl, Dpp),
        keyword!("row_xmask", M::DppCtrl, Dpp),
        keyword!("dpp8", M::Dpp8Lanes, Dpp8),
        keyword!("row_mask", M::RowMask, Hex),
        keyword!("bank_mask", M::BankMask, Hex),
        keyword!("bound_ctrl", M::BoundCtrl, BoundCtrl),
        keyword!("fi", M::FetchInactive, Decimal),
        keyword!("dst_sel", M::DstSel, Named(SELECTS)),
        keyword!("dst_unused", M::DstUnused, Named(UNUSED)),
        keyword!("src0_sel", M::Src0Sel, Named(SELECTS)),
        keyword!("src1_sel", M::Src1Sel, Named(SELECTS)),
        keyword!("byte_sel", M::ByteSel, Decimal),
        keyword!("bitop3", M::Bitop3, TruthTable),
        keyword!("scale_sel", M::ScaleSel, Decimal),
        keyword!("cbsz", M::Cbsz, Decimal),
        keyword!("abid", M::Abid, Decimal),
        keyword!("blgp", M::Blgp, Decimal),
        keyword!("neg", M::Blgp, List),
        keyword!("index_key", M::IndexKey, Decimal),
        keyword!("matrix_a_fmt", M::MatrixAFormat, Named(FORMATS)),
        keyword!("matrix_b_fmt", M::MatrixBFormat, Named(FORMATS)),
        keyword!("matrix_a_scale", M::MatrixAScale, Named(SCALE_ROWS)),
        keyword!("matrix_b_scale", M::MatrixBScale, Named(SCALE_ROWS)),
        keyword!("matrix_a_scale_fmt", M::MatrixAScaleFormat, Named(SCALE_FORMATS)),
        keyword!("matrix_b_scale_fmt", M::MatrixBScaleFormat, Named(SCALE_FORMATS)),
        keyword!("matrix_a_reuse", M::MatrixAReuse, Flag),
        keyword!("matrix_b_reuse", M::MatrixBReuse, Flag),
        keyword!("glc", M::Glc, Flag),
        keyword!("sc0", M::Glc, Flag),
        keyword!("slc", M::Slc, Flag),
        keyword!("nt", M::Slc, Flag),
        keyword!("dlc", M::Dlc, Flag),
        keyword!("scc", M::Scc, Flag),
        keyword!("sc1", M::Scc, Flag),
        keyword!("th", M::TemporalHint, Hint),
        keyword!("scope", M::Scope, Named(SCOPES)),
        keyword!("nv", M::NonVolatile, Flag),
        keyword!("scale_offset", M::ScaleOffset, Flag),
        keyword!("offen", M::Offen, Flag),
        keyword!("idxen", M::Idxen, Flag),
        keyword!("addr64", M::Addr64, Flag),
        keyword!("lds", M::Lds, Flag),
        keyword!("gds", M::Gds, Flag),
        keyword!("tfe", M::Tfe, Flag),
        keyword!("format", M::Format, Format),
        keyword!("dfmt", M::Format, Format),
        keyword!("nfmt", M::Format, Format),
        keyword!("dmask", M::Dmask, Hex),
        keyword!("dim", M::Dim, Dim),
        keyword!("unorm", M::Unorm, Flag),
        keyword!("r128", M::R128, Flag),
        keyword!("a16", M::A16, Flag),
        keyword!("lwe", M::Lwe, Flag),
        keyword!("da", M::Da, Flag),
        keyword!("d16", M::D16, Flag),
        keyword!("high", M::High, Flag),
        keyword!("wait_exp", M::WaitExp, Decimal),
        keyword!("wait_vdst", M::WaitVdst, Decimal),
        keyword!("wait_va_vdst", M::WaitVdst, Decimal),
        keyword!("wait_vm_vsrc", M::WaitVsrc, Decimal),
        keyword!("done", M::Done, Flag),
        keyword!("compr", M::Compressed, Flag),
        keyword!("vm", M::ValidMask, Flag),
        keyword!("row_en", M::RowEnable, Flag),
    ]
};

/// What has no name of its own in the text, by the name that the table and the builders use.
static UNNAMED: &[(&str, Keyword)] = {
    use Modifier as M;
    use Syntax::*;
    &[
        ("swizzle", keyword!("offset", M::Offset, Swizzle)),
        ("scalar_offset", keyword!("offset", M::Offset, ScalarOffset)),
        ("imm", keyword!("the immediate", M::Imm, Imm)),
        ("simm16", keyword!("the immediate", M::Imm, Simm16)),
        ("uimm16", keyword!("the immediate", M::Imm, Uimm16)),
        ("optional", keyword!("the immediate", M::Imm, Optional)),
        ("label", keyword!("a branch offset", M::Imm, Label)),
        ("version", keyword!("a version", M::Imm, Version)),
        ("gpr_idx", keyword!("an index mode", M::Imm, GprIndex)),
        ("hwreg", keyword!("a hardware register", M::Imm, Hwreg)),
        ("sendmsg", keyword!("a message", M::Imm, Message)),
        ("waitcnt", keyword!("a wait count", M::Imm, Waitcnt)),
        ("depctr", keyword!("a wait count", M::Imm, Depctr)),
        ("delay", keyword!("a delay", M::Imm, Delay)),
        ("attr", keyword!("an attribute", M::Attribute, Attribute)),
        ("slot", keyword!("a parameter", M::Parameter, Parameter)),
        ("target", keyword!("an export target", M::ExportTarget, ExportTarget)),
    ]
};

impl Keyword {
    pub fn named(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<FxHashMap<&str, &Keyword>> =
            LazyLock::new(|| MODIFIERS.iter().map(|keyword| (keyword.name, keyword)).collect());
        BY_NAME.get(name).copied()
    }

    #[inline]
    pub fn push_label(&self, out: &mut String) {
        push_padded::<LABEL_SIZE>(out, self.label, 1 + self.name.len());
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        MODIFIERS.iter().map(|keyword| keyword.name)
    }

    /// For the builders, which name only keywords that exist.
    pub fn known(name: &str) -> &'static Self {
        let unnamed = || UNNAMED.iter().find(|(known, _)| *known == name).map(|(_, keyword)| keyword);
        Self::named(name).or_else(unnamed).expect("a keyword")
    }

    /// Whether text that says `other` sets this modifier.
    pub fn is_set_by(&self, other: &Self) -> bool {
        let is_spelled_alike = || {
            std::ptr::eq(self, other)
                || matches!(self.syntax, Syntax::Omod | Syntax::Dpp | Syntax::Format)
                || self.name == other.name
        };
        self.modifier == other.modifier && is_spelled_alike()
    }

    /// The parts of the cache policy may come in any order.
    pub fn is_cache_policy(&self) -> bool {
        use Modifier::*;
        matches!(self.modifier, Glc | Slc | Dlc | Scc | TemporalHint | Scope | NonVolatile | ScaleOffset)
    }
}
