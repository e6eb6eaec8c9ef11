//! The kinds of instruction and of operand that the rules name.

use wavetank_isa::{Class, Encoding, Extension, Family, Modifier, RegFile, Role};

use super::rule::{Cure, Part, Who, passes};
use crate::check::stream::{Depctr, Facts, hwreg};

pub(super) const WORK: Who = Who("an instruction", |i| i.inst.encoding() != Encoding::Sopp);
pub(super) const ALU: Who = Who("an ALU instruction", |i| (i.is_valu() || i.is(Class::Salu)) && WORK.1(i));
pub(super) const SALU: Who = Who("a scalar instruction", |i| i.is(Class::Salu));
pub(super) const VALU: Who = Who("a VALU instruction", Facts::is_valu);
pub(super) const VECTOR: Who = Who("a vector instruction", Facts::is_vector);
pub(super) const MEMORY: Who = Who("a memory instruction", Facts::is_memory);
pub(super) const VMEM: Who = Who("a vector memory instruction", Facts::is_vmem);
pub(super) const SMEM: Who = Who("a scalar memory instruction", Facts::is_smem);

pub(super) const SETREG: Who = Who("`s_setreg`", |i| i.register_set().is_some());
pub(super) const GET_OR_SETREG: Who =
    Who("a use of a hardware register", |i| i.register_set().or(i.register_got()).is_some());
pub(super) const SET_MODE: Who = Who("a write to MODE", |i| i.register_set() == Some(hwreg::MODE));
pub(super) const GET_MODE: Who = Who("a read of MODE", |i| i.register_got() == Some(hwreg::MODE));
pub(super) const SETVSKIP: Who = Who("`s_setvskip`", |i| i.name == "s_setvskip");
pub(super) const SET_VSKIP_BIT: Who =
    Who("a write to MODE.vskip", |i| i.source_bit(hwreg::MODE, hwreg::VSKIP_BIT).is_some());
pub(super) const SET_TRAPSTS: Who = Who("a write to TRAPSTS", |i| i.register_set() == Some(hwreg::TRAPSTS));
pub(super) const RFE: Who = Who("`s_rfe`", |i| i.name.starts_with("s_rfe"));
pub(super) const SET_BANKS: Who = Who("`s_set_vgpr_msb`", |i| i.name == "s_set_vgpr_msb");
pub(super) const GET_STATUS: Who = Who("a read of the wave's status", |i| {
    use hwreg::{EXCP_FLAG_PRIV, EXCP_FLAG_USER, STATE_PRIV, STATUS};
    matches!(i.register_got(), Some(STATUS | STATE_PRIV | EXCP_FLAG_PRIV | EXCP_FLAG_USER))
});
pub(super) const SETHALT: Who = Who("`s_sethalt`", |i| i.name == "s_sethalt");
pub(super) const SETPRIO: Who = Who("`s_setprio`", |i| i.name == "s_setprio");
pub(super) const GET_HALT: Who =
    Who("a read of the wave's status", |i| matches!(i.register_got(), Some(hwreg::STATUS | hwreg::STATE_PRIV)));
pub(super) const GET_PRIORITY: Who = Who("a read of STATE_PRIV", |i| i.register_got() == Some(hwreg::STATE_PRIV));
pub(super) const DEALLOCATION: Who = Who("the message that frees the VGPRs", |i| {
    const MSG_DEALLOC_VGPRS: u32 = 3;
    i.name == "s_sendmsg" && i.immediate() & 0xff == MSG_DEALLOC_VGPRS
});
pub(super) const ASYNC_ARRIVE: Who =
    Who("an asynchronous barrier arrival", |i| i.name == "ds_atomic_async_barrier_arrive_b64");
pub(super) const SCRATCH_BASE_READ: Who = Who("a read of the scratch base", |i| i.reads(RegFile::FlatScratchBase));
pub(super) const S102_WRITE: Who = Who("a write to s102 or s103", |i| {
    i.uses.iter().any(|used| used.written && used.is_in(RegFile::Sgpr) && matches!(used.reg.index(), 102 | 103))
});

/// Those that take M0 before the scalar ALU can forward it. The guides leave out buffer loads to LDS, and shipped
/// kernels issue those at once.
pub(super) const M0_USER: Who = Who("an instruction", |i| {
    let is_named = ["s_sendmsg", "s_ttracedata", "s_movrel"].iter().any(|name| i.name.starts_with(name));
    let is_copy = i.is_copy() && !i.name.starts_with("buffer_load");
    is_named || i.is_gds() || is_copy || i.name.contains("addtid") || i.inst.encoding() == Encoding::Vintrp
});

pub(super) const EXEC_WRITER: Who = Who("a VALU write to EXEC", |i| i.is_valu() && i.writes(RegFile::Exec));
pub(super) const MASK_WRITER: Who =
    Who("a VALU write to VCC or EXEC", |i| i.is_valu() && (i.writes(RegFile::Vcc) || i.writes(RegFile::Exec)));
pub(super) const ZERO_FLAG_READER: Who =
    Who("a VALU read of VCCZ or EXECZ", |i| i.is_valu() && (i.reads(RegFile::Vccz) || i.reads(RegFile::Execz)));
pub(super) const DIV_FMAS: Who = Who("`v_div_fmas`", |i| i.name.starts_with("v_div_fmas"));
pub(super) const FMA_F64: Who = Who("an f64 FMA", |i| matches!(i.name, "v_fma_f64" | "v_fmac_f64"));
pub(super) const DPP: Who =
    Who("a DPP instruction", |i| matches!(i.inst.extension(), Some(Extension::Dpp16 | Extension::Dpp8)));
pub(super) const PERMLANE: Who = Who("a lane permutation", |i| i.name.starts_with("v_permlane"));
pub(super) const LANE_READ: Who = Who("a lane read", |i| matches!(i.name, "v_readlane_b32" | "v_readfirstlane_b32"));
pub(super) const LANE_ACCESS: Who = Who("a lane access", |i| LANE_READ.1(i) || i.name == "v_writelane_b32");
pub(super) const TRANS: Who = Who("a transcendental", |i| i.is(Class::Trans));
pub(super) const NOT_TRANS: Who = Who("a VALU instruction", |i| i.is_valu() && !i.is(Class::Trans));
pub(super) const WAVE64_VALU: Who =
    Who("a VALU instruction", |i| i.is_valu() && i.inst.target().wave_size().lanes() == 64);

/// Those whose result must be moved to its place within the register.
pub(super) const PART_WRITER: Who = Who("an instruction with a destination select", |i| {
    const WHOLE_DWORD: i64 = 6;
    let op_sel = i.inst.modifier(Modifier::OpSel);
    let packs_bytes = i.name.starts_with("v_cvt") && i.operand(Role::Dst).is_some_and(|result| result.read);
    match i.inst.encoding() {
        _ if i.inst.has_modifier(Modifier::DstSel) => i.inst.modifier(Modifier::DstSel) != WHOLE_DWORD,
        Encoding::Vop3 if packs_bytes && i.name.contains("fp4") => i.name.contains("sr_") || op_sel & 0b1100 != 0,
        Encoding::Vop3 if packs_bytes && i.name.contains("sr_") && i.name.contains("8_") => op_sel & 0b1100 != 0,
        Encoding::Vop3 => op_sel & 0b1000 != 0,
        _ => false,
    }
});

/// A store of more than 64 bits reads its data late, unless it is to a buffer with an offset in an SGPR.
pub(super) const WIDE_STORE: Who = Who("a store of more than 64 bits", |i| {
    let is_wide = i.operand(Role::Data0).is_some_and(|data| data.reg.dwords() > 2);
    i.is_vmem() && i.inst.encoding() != Encoding::Image && is_wide && i.operand(Role::ScalarOffset).is_none()
});

pub(super) const MFMA: Who = Who("an MFMA", |i| i.is(Class::Mfma));
pub(super) const DGEMM: Who = Who("an f64 MFMA", |i| i.is(Class::Dgemm));
pub(super) const SMALL_DGEMM: Who = Who("an f64 MFMA", |i| i.is(Class::Dgemm) && passes(i) == 4);
pub(super) const TWO_PASS: Who = Who("an MFMA of two passes", |i| i.is(Class::Mfma) && passes(i) == 2);
/// On gfx90a every MFMA but the f64 ones behaves as those on the dot units do later.
pub(super) const XDL: Who = Who("an MFMA", is_xdl);
pub(super) const NOT_XDL: Who = Who("an MFMA", |i| i.is(Class::Mfma) && !is_xdl(i));
pub(super) const SGEMM: Who = Who("an f32 MFMA", |i| i.is(Class::Mfma) && !is_xdl(i) && !i.is(Class::Dgemm));
pub(super) const DOT: Who = Who("a dot product", |i| i.is(Class::Dot));
pub(super) const NOT_MFMA: Who = Who("a VALU instruction", |i| i.is_valu() && !i.is(Class::Mfma));
pub(super) const PLAIN_VALU: Who = Who("a VALU instruction", |i| NOT_MFMA.1(i) && !i.is(Class::Dot));
pub(super) const VALU_OR_MEMORY: Who = Who("an instruction", |i| NOT_MFMA.1(i) || i.is_memory());
pub(super) const AGPR_READ: Who = Who("`v_accvgpr_read`", |i| i.name == "v_accvgpr_read_b32");
pub(super) const AGPR_WRITE: Who = Who("`v_accvgpr_write`", |i| i.name == "v_accvgpr_write_b32");
pub(super) const MATRIX_CORE: Who = Who("a matrix-core instruction", |i| MFMA.1(i) || AGPR_WRITE.1(i));

fn is_xdl(facts: &Facts) -> bool {
    let is_early = facts.inst.target().family() == Family::Gfx90a;
    facts.is(Class::Mfma) && !facts.is(Class::Dgemm) && (is_early || facts.is(Class::Xdl))
}

pub(super) const SCALAR_UNIT: Who = Who("a scalar instruction", |i| i.is(Class::Salu) || i.is_smem());
pub(super) const EXEC_READER: Who = Who("a read of EXEC outside the VALU", |i| !i.is_valu() && i.reads(RegFile::Exec));
pub(super) const LDS: Who = Who("an LDS instruction", Facts::is_ds);
pub(super) const SEGMENT_VMEM: Who =
    Who("a vector memory instruction", |i| i.is_vmem() && i.inst.encoding() != Encoding::Flat);
pub(super) const LONG_IMAGE: Who =
    Who("an image instruction of 16 bytes or more", |i| i.inst.encoding() == Encoding::Image && i.inst.size() >= 16);
pub(super) const ODD_BUFFER: Who = Who("a buffer access with bit 1 or 2 of its offset set", |i| {
    matches!(i.inst.encoding(), Encoding::Buffer | Encoding::TypedBuffer) && i.inst.modifier(Modifier::Offset) & 6 != 0
});
pub(super) const FLOAT_ATOMIC: Who =
    Who("an atomic on floats", |i| i.is_vmem() && i.is(Class::Atomic) && i.inst.mnemonic().contains("atomic_f"));
pub(super) const SET_DENORMALS: Who = Who("`s_denorm_mode`", |i| i.name == "s_denorm_mode");

pub(super) const WMMA: Who = Who("a WMMA", Facts::is_wmma);
pub(super) const XDL_WMMA: Who = Who("a WMMA", |i| i.is_wmma() && i.is(Class::Xdl));
pub(super) const NOT_WMMA: Who = Who("a VALU instruction", |i| i.is_valu() && !i.is_wmma());

pub(super) const READS: Part = Part("reads", |used| used.read && used.role.is_some());
pub(super) const WRITES: Part = Part("writes", |used| used.written);
pub(super) const READS_VECTOR: Part = Part("reads", |used| used.read && used.is_vector());
pub(super) const WRITES_VECTOR: Part = Part("writes", |used| used.written && used.is_vector());
pub(super) const USES_VECTOR: Part = Part("uses", |used| used.is_vector());
pub(super) const READS_VGPR: Part = Part("reads", |used| used.read && used.is_in(RegFile::Vgpr));
/// DPP takes only its first source early. LLVM waits for the others too, and shipped kernels do not.
pub(super) const PERMUTES: Part = Part("reads", |used| used.role == Some(Role::Src0));
/// EXEC counts only where it is named.
pub(super) const READS_SCALAR: Part =
    Part("reads", |used| used.read && !used.is_vector() && (used.role.is_some() || !used.is_in(RegFile::Exec)));
/// A carry-in or the condition of `v_cndmask` takes another way, and needs no wait.
pub(super) const READS_CONSTANT: Part =
    Part("reads", |used| READS_SCALAR.1(used) && used.role.is_some() && !used.is_mask);
pub(super) const WRITES_SCALAR: Part = Part("writes", |used| used.written && !used.is_vector());
pub(super) const READS_ANY_SCALAR: Part = Part("reads", |used| used.read && !used.is_vector());
pub(super) const NAMES_AS_RESULT: Part = Part("writes", |used| used.written && used.role.is_some());
pub(super) const READS_VCC: Part = Part("reads", |used| used.role.is_none() && used.is_in(RegFile::Vcc));
pub(super) const READS_M0: Part = Part("reads", |used| used.read && used.is_in(RegFile::M0));
pub(super) const WRITES_M0: Part = Part("writes", |used| used.written && used.is_in(RegFile::M0));
pub(super) const LANE_SELECT: Part = Part("selects a lane with", |used| used.role == Some(Role::Src1));
pub(super) const STORES: Part = Part("stores", |used| used.role == Some(Role::Data0));
/// The matrix that is added. A sparse one accumulates in its destination.
pub(super) const ADDS: Part =
    Part("accumulates onto", |used| used.read && matches!(used.role, Some(Role::Src2 | Role::Dst)));
pub(super) const MULTIPLIES: Part = Part("multiplies", |used| {
    used.is_vector() && matches!(used.role, Some(Role::Src0 | Role::Src1 | Role::Index | Role::Scale0 | Role::Scale1))
});
pub(super) const A_B_OR_INDEX: Part =
    Part("multiplies", |used| matches!(used.role, Some(Role::Src0 | Role::Src1 | Role::Index)));

pub(super) const VALU_DRAINED: Cure = Cure::WaitOrMemory(Depctr::VA_VDST);
pub(super) const SOURCES_READ: Cure = Cure::Waits(&[Depctr::VM_VSRC]);
pub(super) const SGPRS_WRITTEN: Cure = Cure::Waits(&[Depctr::SA_SDST, Depctr::VA_SDST]);
pub(super) const IDLE: Cure = Cure::Other("`s_wait_idle`", |i| i.drains(Depctr::VA_VDST) && i.drains(Depctr::SA_SDST));
pub(super) const A_NOP: Cure = Cure::Other("`s_nop 0`", |i| i.name == "s_nop");
/// The guides allow `v_nop`, so it passes. LLVM holds that the sequencer drops it, so it is not advised.
pub(super) const ANY_VALU: Cure = Cure::Other("a VALU instruction, such as `v_mov_b32 v0, v0`,", Facts::is_valu);
pub(super) const END_OF_SCALAR_CLAUSE: Cure = Cure::Other("`s_nop 0`, to end the clause,", |i| !i.is_smem());
pub(super) const END_OF_VECTOR_CLAUSE: Cure = Cure::Other("`s_nop 0`, to end the clause,", |i| !i.is_vmem());
pub(super) const SCALARS_READ: Cure = Cure::Other("`s_waitcnt_depctr depctr_vm_vsrc(0)`", |i| {
    i.drains(Depctr::VM_VSRC) || (i.name == "s_waitcnt" && i.immediate() == 0)
});
pub(super) const SCALAR_WORK: Cure = Cure::Other("`s_mov_b32 null, 0`", |i| match i.name {
    "s_waitcnt" => i.immediate() >> 8 & 63 == 0,
    "s_waitcnt_lgkmcnt" => i.immediate() == 0,
    name => i.is(Class::Salu) && WORK.1(i) && !name.starts_with("s_waitcnt") && name != "s_version",
});
pub(super) const EXEC_READ: Cure = Cure::Other("`s_waitcnt_depctr depctr_sa_sdst(0)`", |i| {
    i.drains(Depctr::SA_SDST) || (i.is_valu() && (i.inst.operand(Role::MaskDst).is_some() || i.writes(RegFile::Exec)))
});
/// Any such access ends the hazard of those before it.
pub(super) const STORES_DONE: Cure = Cure::Other("`s_waitcnt_vscnt null, 0`", |i| {
    LDS.1(i) || SEGMENT_VMEM.1(i) || (i.name == "s_waitcnt_vscnt" && i.immediate() == 0)
});
pub(super) const VALU_OR_WAIT: Cure =
    Cure::Other("`s_nop 2`", |i| i.is_valu() || i.name.starts_with("s_waitcnt") || i.name == "s_wait_idle");
