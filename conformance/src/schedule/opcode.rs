//! What an opcode means to a scheduler, from the instruction table or the table of pseudo-instructions.

use wavetank_isa::mir::Opcode;
use wavetank_isa::{Class, Encoding, RegFile};

use super::class::Classes;

#[derive(Clone, Debug, Default)]
pub(super) struct Traits {
    pub classes: Classes,
    /// `None` for a pseudo-instruction.
    pub encoding: Option<Encoding>,
    pub loads: bool,
    pub stores: bool,
    pub has_effects: bool,
    /// Whatever its operands.
    pub is_boundary: bool,
    pub is_debug: bool,
    /// Implicit registers.
    pub reads: Vec<RegFile>,
    pub writes: Vec<RegFile>,
}

/// Besides branches, calls and whatever writes EXEC.
#[rustfmt::skip]
const BOUNDARIES: &[&str] = &[
    "*_term", "S_ENDPGM*", "S_CODE_END", "S_SETREG_B32", "S_SETREG_IMM32_B32", "S_SETPRIO*", "S_SET_GPR_IDX_ON",
    "S_SET_GPR_IDX_OFF", "S_SET_GPR_IDX_MODE",
];

impl Traits {
    pub fn of(name: &str) -> Option<Self> {
        Self::of_pseudo(name).or_else(|| Some(Self::of_row(name, Opcode::named(name)?)))
    }

    fn of_pseudo(name: &str) -> Option<Self> {
        let rows = include_str!("pseudos.txt").lines().filter(|line| !line.starts_with('#'));
        let mut rows = rows.filter_map(|line| line.split_once('|'));
        let (words, _) = rows.find(|(_, names)| names.split_whitespace().any(|pattern| fits(pattern, name)))?;
        let has = |word| words.split_whitespace().any(|other| other == word);
        Some(Self {
            classes: (Classes::ALU | Classes::SALU).when(has("salu"))
                | (Classes::ALU | Classes::VALU).when(has("valu")),
            loads: has("load"),
            stores: has("store"),
            has_effects: has("effects"),
            is_boundary: has("boundary"),
            is_debug: has("debug"),
            ..Self::default()
        })
    }

    fn of_row(name: &str, opcode: Opcode) -> Self {
        use Encoding::*;
        let is = |class| opcode.is(class);
        let is_vmem = matches!(opcode.encoding, Flat | Global | Scratch | Buffer | TypedBuffer | Image);
        // The table, like LLVM's flags, has plain writes to LDS among the atomics.
        let is_lds_write = opcode.operation.starts_with("ds_store_");
        // LLVM takes a prefetch to do both, so a mask for reads and one for writes each match it.
        let both = (is(Class::Atomic) && !is_lds_write)
            || is(Class::Gws)
            || (is_vmem && opcode.operation.contains("_prefetch_"));
        let loads = both || is(Class::Load) || opcode.encoding == LdsDirect;
        let stores = both || is_lds_write || is(Class::Store) || opcode.encoding == Export;
        let classes = match opcode.encoding {
            // In LLVM 22, no mask matches these.
            _ if opcode.operation.starts_with("tensor_") || name.starts_with("S_WAITCNT_V") => Classes::NONE,
            _ if ["S_WAITCNT_EXPCNT", "S_WAITCNT_LGKMCNT", "S_WAIT_ASYNCCNT", "S_WAIT_TENSORCNT"].contains(&name) => {
                Classes::NONE
            }
            _ if is_vmem => Classes::VMEM | Classes::VMEM_READ.when(loads) | Classes::VMEM_WRITE.when(stores),
            Ds => Classes::DS | Classes::DS_READ.when(loads) | Classes::DS_WRITE.when(stores),
            _ if loads || stores => Classes::NONE,
            _ if is(Class::Mfma) || is(Class::Wmma) || is(Class::Swmmac) => Classes::ALU | Classes::MATRIX,
            _ if is(Class::Trans) => Classes::ALU | Classes::TRANS,
            _ if is(Class::Valu) => Classes::ALU | Classes::VALU,
            _ => (Classes::ALU | Classes::SALU).when(is(Class::Salu)),
        };
        Self {
            classes,
            encoding: Some(opcode.encoding),
            loads,
            stores,
            has_effects: is(Class::SideEffects),
            is_boundary: is(Class::Branch) || is(Class::Call) || BOUNDARIES.iter().any(|pattern| fits(pattern, name)),
            is_debug: false,
            reads: opcode.reads,
            writes: opcode.writes,
        }
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}
