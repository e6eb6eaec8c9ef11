//! Finds the row of the table behind one of LLVM's opcodes, such as `DS_READ_B128_gfx9`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::table::{self, Flag, Flags, Row, Spec};
use crate::{Class, Encoding, RegFile};

/// The words that LLVM adds to a row's name, for the encoding, the address, the register file and so on.
#[rustfmt::skip]
const VARIANTS: &[&str] = &[
    "e32", "e64", "dpp", "dpp8", "sdwa", "t16", "fake16", "nosdst", "inreg", "16bank", "PSEUDO", "DPP", "TIED",
    "w32", "w64", "twoaddr", "threeaddr", "mac", "vgprcd", "agpr", "f4", "f6", "f8",
    "OFFSET", "OFFEN", "IDXEN", "BOTHEN", "ADDR64", "VBUFFER", "SADDR", "SVS", "ST", "IMM", "SGPR", "OPT", "M0",
    "RTN", "TFE", "LDS", "D2", "ROW", "DONE", "exact", "ec", "nsa", "sa", "a16", "nortn", "NORTN", "si", "vi",
    "term", "soft", "return", "pseudo", "pad", "s", "nop",
];

/// What the table says of an opcode on every target that has it.
#[derive(Clone, Debug)]
pub struct Opcode {
    pub operation: &'static str,
    pub encoding: Encoding,
    /// Implicit registers.
    pub reads: Vec<RegFile>,
    pub writes: Vec<RegFile>,
    flags: Flags,
}

/// The rows of each name, oldest first. The halves of pairs repeat other rows.
static ROWS: LazyLock<FxHashMap<String, Vec<Row>>> = LazyLock::new(|| {
    let mut rows = FxHashMap::<_, Vec<_>>::default();
    for row in table::rows().map(Row::parse).filter(|row| !row.encoding.starts_with("vopd")) {
        rows.entry(row.flags.mir_name(row.operation)).or_default().push(row);
    }
    rows
});

impl Opcode {
    /// `None` for a pseudo-instruction, and for a name that LLVM 22 does not have.
    pub fn named(name: &str) -> Option<Self> {
        let (mut stem, mut copies_to_lds, mut is_short) = (name, false, false);
        let rows = loop {
            if let Some(rows) = ROWS.get(stem) {
                break rows;
            }
            let word;
            (stem, word) = stem.rsplit_once('_').filter(|(_, word)| is_variant(word))?;
            copies_to_lds |= word == "LDS";
            is_short |= word == "e32";
        };
        let row = rows.iter().rfind(|row| row.flags.has(Flag::Lds) == copies_to_lds).or(rows.last())?;
        let encoding = encoding(row.encoding);
        let exec = (!encoding.is_salu() && encoding != Encoding::Smem && !row.flags.has(Flag::IgnoresExec))
            .then_some(RegFile::Exec);
        let vcc = |specs: &[Spec]| (is_short && specs.iter().any(|spec| spec.word == "mask")).then_some(RegFile::Vcc);
        let reads = row.reads.iter().copied().chain(exec).chain(vcc(&row.sources)).collect();
        let writes = row.writes.iter().copied().chain(vcc(&row.results)).collect();
        Some(Self { operation: row.operation, encoding, reads, writes, flags: row.flags })
    }

    pub fn is(&self, class: Class) -> bool {
        class.holds(self.encoding, &self.flags)
    }
}

/// An image's opcode also counts its registers, as in `V4`.
fn is_variant(word: &str) -> bool {
    let numbered =
        |prefix| word.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    VARIANTS.contains(&word) || numbered("gfx") || numbered("V")
}

fn encoding(column: &str) -> Encoding {
    match column {
        "sop1" => Encoding::Sop1,
        "sop2" => Encoding::Sop2,
        "sopc" => Encoding::Sopc,
        "sopk" => Encoding::Sopk,
        "sopp" => Encoding::Sopp,
        "smem" => Encoding::Smem,
        "vop1" => Encoding::Vop1,
        "vop2" => Encoding::Vop2,
        "vopc" => Encoding::Vopc,
        "vop3" => Encoding::Vop3,
        "vop3p" | "vop3px" => Encoding::Vop3p,
        "vintrp" => Encoding::Vintrp,
        "vinterp" => Encoding::Vinterp,
        "ldsdir" => Encoding::LdsDirect,
        "export" => Encoding::Export,
        "ds" => Encoding::Ds,
        "flat" => Encoding::Flat,
        "global" => Encoding::Global,
        "scratch" => Encoding::Scratch,
        "buffer" => Encoding::Buffer,
        "tbuffer" => Encoding::TypedBuffer,
        _ => Encoding::Image,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opcodes_lead_to_their_rows() {
        let cases = [
            ("DS_READ_B128_gfx9", "ds_load_b128", Encoding::Ds),
            ("V_MFMA_F32_32X32X8F16_mac_vgprcd_e64", "v_mfma_f32_32x32x8_f16", Encoding::Vop3p),
            ("GLOBAL_ATOMIC_ADD_SADDR_RTN", "global_atomic_add_u32", Encoding::Global),
            ("S_LOAD_DWORDX8_IMM_ec", "s_load_b256", Encoding::Smem),
            ("IMAGE_SAMPLE_D_V4_V9_nsa_gfx10", "image_sample_d", Encoding::Image),
        ];
        for (name, operation, encoding) in cases {
            let opcode = Opcode::named(name).unwrap();
            assert_eq!((opcode.operation, opcode.encoding), (operation, encoding));
        }
    }

    #[test]
    fn a_load_to_lds_has_its_own_row() {
        let [plain, to_lds] = ["BUFFER_LOAD_DWORD_OFFEN", "BUFFER_LOAD_DWORD_LDS_OFFEN"].map(Opcode::named);
        let facts = |opcode: Opcode| (opcode.is(Class::Store), opcode.reads);
        assert_eq!(plain.map(facts), Some((false, vec![RegFile::Exec])));
        assert_eq!(to_lds.map(facts), Some((true, vec![RegFile::M0, RegFile::Exec])));
    }

    #[test]
    fn only_a_short_form_has_its_mask_in_vcc() {
        let [short, long] = ["V_ADDC_U32_e32", "V_ADDC_U32_e64"].map(|name| Opcode::named(name).unwrap());
        assert_eq!((short.reads, short.writes), (vec![RegFile::Exec, RegFile::Vcc], vec![RegFile::Vcc]));
        assert_eq!((long.reads, long.writes), (vec![RegFile::Exec], vec![]));
    }

    #[test]
    fn an_unknown_ending_is_not_taken_for_a_variant() {
        assert!(["V_ADD_F32_WIDE_e32", "COPY", "", "_"].into_iter().all(|name| Opcode::named(name).is_none()));
    }
}
