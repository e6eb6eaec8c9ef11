//! The flags column of the table.

/// A word of the flags column that has no value. `docs/instruction-table.md` says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(crate) enum Flag {
    // Classes.
    Atomic, Branch, Call, Dgemm, Dot, Effects, Gws, Load, Mfma, Store, Swmmac, Trans, Wmma, Xdl,
    // Modifiers of the vector ALU.
    Abid, Bitop3, Blgp, ByteSel, Cbsz, Clamp, DstByteSel, Fi, High, IntClamp, MatrixFormat, MatrixScale, NegHi, NegLo,
    Omod, OpSel, OpSelHi, Reuse, ScaleSel, SdwaNoDstSel, SdwaOmod,
    // Modifiers of memory instructions.
    Cache, Gds, GdsOnly, Lds, MustReturn, Offset, Offset01, Swizzle, Tfe,
    // Images.
    Bvh, CompareSwap, Coordinates, D16, Discards, G16, Gather, Gradients, Lod, Msaa,
    // Rules.
    DppVgprs, IgnoresExec, LaneSelect, Mix, OneScalar, Reversed, SdwaWholeDst, True16, Unaligned, Wave32, Wave64,
    // Spelling.
    LikeE32, Single, Suffixed,
}

#[rustfmt::skip]
const NAMES: &[(&str, Flag)] = {
    use Flag::*;
    &[
        ("atomic", Atomic), ("branch", Branch), ("call", Call), ("dgemm", Dgemm), ("dot", Dot), ("effects", Effects),
        ("gws", Gws), ("load", Load), ("mfma", Mfma), ("store", Store), ("swmmac", Swmmac), ("trans", Trans),
        ("wmma", Wmma), ("xdl", Xdl),
        ("abid", Abid), ("bitop3", Bitop3), ("blgp", Blgp), ("byte_sel", ByteSel), ("cbsz", Cbsz), ("clamp", Clamp),
        ("dst_byte_sel", DstByteSel), ("fi", Fi), ("high", High), ("int_clamp", IntClamp),
        ("matrix_fmt", MatrixFormat), ("matrix_scale", MatrixScale), ("neg_hi", NegHi), ("neg_lo", NegLo),
        ("omod", Omod), ("op_sel", OpSel), ("op_sel_hi", OpSelHi), ("reuse", Reuse), ("scale_sel", ScaleSel),
        ("sdwa_no_dst_sel", SdwaNoDstSel), ("sdwa_omod", SdwaOmod),
        ("cache", Cache), ("gds", Gds), ("gds_only", GdsOnly), ("lds", Lds), ("must_return", MustReturn),
        ("offset", Offset), ("offset01", Offset01), ("swizzle", Swizzle), ("tfe", Tfe),
        ("bvh", Bvh), ("compare_swap", CompareSwap), ("coordinates", Coordinates), ("d16", D16),
        ("discards", Discards), ("g16", G16), ("gather", Gather), ("gradients", Gradients), ("lod", Lod),
        ("msaa", Msaa),
        ("dpp_vgprs", DppVgprs), ("ignores_exec", IgnoresExec), ("lane_select", LaneSelect), ("mix", Mix),
        ("one_scalar", OneScalar), ("reversed", Reversed), ("sdwa_whole_dst", SdwaWholeDst), ("true16", True16),
        ("unaligned", Unaligned), ("wave32", Wave32), ("wave64", Wave64),
        ("like_e32", LikeE32), ("single", Single), ("suffixed", Suffixed),
    ]
};

/// The words that take a value, as in `wait=ds`.
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "dpp0", "dpp1", "extra", "index_key", "mir", "needs", "negates", "sdwa0", "sdwa1", "selects", "tuples", "unused",
    "wait",
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Flags {
    set: u128,
    column: &'static str,
}

impl Flags {
    pub(super) fn parse(column: &'static str) -> Self {
        let bit = |word: &str| match word.split_once('=') {
            Some((key, _)) => KEYS.contains(&key).then_some(0),
            None => NAMES.iter().find(|(name, _)| *name == word).map(|&(_, flag)| 1 << flag as u32),
        };
        let bits = column.split_whitespace().map(|word| bit(word).unwrap_or_else(|| panic!("unknown flag {word}")));
        Self { set: bits.fold(0, |set, bit| set | bit), column }
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.set >> flag as u32 & 1 != 0
    }

    pub fn value(&self, key: &str) -> Option<&'static str> {
        self.column.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn mir_name(&self, operation: &str) -> String {
        self.value("mir").map_or_else(|| operation.to_ascii_uppercase(), str::to_owned)
    }

    pub fn numbers(&self, key: &str) -> impl Iterator<Item = u8> + use<> {
        let list = self.value(key).into_iter().flat_map(|list| list.split(','));
        list.map(|number| number.parse().expect("a number in the table"))
    }

    /// A value such as `110`, whose first digit is bit 0.
    pub fn mask(&self, key: &str) -> Option<u8> {
        self.value(key).map(|digits| digits.bytes().rev().fold(0, |mask, digit| mask << 1 | u8::from(digit == b'1')))
    }
}
