//! The hazards of each family. A source is a section of one of AMD's guides, or a function of LLVM's
//! `GCNHazardRecognizer`. Where the two differ, the row has the smaller number that shipped code relies on.

use wavetank_isa::Family::{self, *};

use super::rule::Clock::{self, SgprWrites, Transcendentals, Valus, Work};
use super::rule::Gap::{self, ByPasses, Coexecution, Either, Fixed};
use super::rule::When::*;
use super::rule::{Rule, near, shared};
use super::terms::*;

const GFX9: &[Family] = &[Gfx900, Gfx906, Gfx908, Gfx90a, Gfx942, Gfx950];
const BEFORE_CDNA3: &[Family] = &[Gfx900, Gfx906, Gfx908, Gfx90a];
const CDNA1: &[Family] = &[Gfx908];
const CDNA2: &[Family] = &[Gfx90a];
const CDNA3: &[Family] = &[Gfx942];
const CDNA4: &[Family] = &[Gfx950];
const CDNA2_TO_4: &[Family] = &[Gfx90a, Gfx942, Gfx950];
const CDNA3_AND_4: &[Family] = &[Gfx942, Gfx950];
const CDNA5: &[Family] = &[Gfx1250];
const RDNA1: &[Family] = &[Gfx1010];
const GFX11: &[Family] = &[Gfx1100, Gfx1151];
const RDNA3_AND_4: &[Family] = &[Gfx1100, Gfx1151, Gfx1201];
const GFX12: &[Family] = &[Gfx1201, Gfx1250];
const GFX11_UP: &[Family] = &[Gfx1100, Gfx1151, Gfx1201, Gfx1250];

const fn states(count: u8) -> Gap {
    Fixed(Clock::WaitStates, count)
}

/// LLVM looks no further back for the start of a clause.
const CLAUSE: Gap = states(5);
/// For a hazard that time does not end. The clocks stop counting there.
const UNTIL_CURED: Gap = states(u8::MAX);

#[rustfmt::skip]
pub(super) const RULES: &[Rule] = &[
    // Hardware registers and M0.
    near(GFX9, SETREG, GET_OR_SETREG, states(2), "Vega guide 4.5").when(SameHardwareRegister),
    near(GFX9, SETVSKIP, GET_MODE, states(2), "Vega guide 4.5"),
    near(GFX9, SET_VSKIP_BIT, VECTOR, states(2), "Vega guide 4.5"),
    near(GFX9, SET_TRAPSTS, RFE, states(1), "Vega guide 4.5"),
    shared(GFX9, (SALU, WRITES_M0), (M0_USER, READS_M0), states(1), "Vega guide 4.5"),

    // Scalar registers that the VALU writes.
    near(GFX9, MASK_WRITER, ZERO_FLAG_READER, states(5), "Vega guide 4.5"),
    near(GFX9, EXEC_WRITER, DPP, states(5), "Vega guide 4.5"),
    shared(GFX9, (VALU, WRITES_SCALAR), (VMEM, READS_SCALAR), states(5), "Vega guide 4.5"),
    shared(GFX9, (VALU, WRITES_SCALAR), (LANE_ACCESS, LANE_SELECT), states(4), "Vega guide 4.5"),
    shared(GFX9, (VALU, WRITES_SCALAR), (DIV_FMAS, READS_VCC), states(4), "Vega guide 4.5"),
    shared(CDNA3_AND_4, (VALU, WRITES_SCALAR), (VALU, READS_CONSTANT), states(2), "CDNA3 guide 4.5"),
    near(CDNA3_AND_4, EXEC_WRITER, LANE_ACCESS, states(4), "CDNA3 guide 4.5"),
    near(CDNA4, EXEC_WRITER, PERMLANE, states(4), "CDNA4 guide 4.5"),

    // Vector results that are not forwarded.
    shared(GFX9, (VALU, WRITES_VECTOR), (DPP, PERMUTES), states(2), "Vega guide 4.5"),
    shared(CDNA3_AND_4, (VALU, WRITES_VECTOR), (LANE_READ, READS_VECTOR), states(1), "CDNA3 guide 4.5"),
    shared(CDNA3_AND_4, (TRANS, WRITES_VECTOR), (NOT_TRANS, READS_VECTOR), states(1), "CDNA3 guide 4.5"),
    shared(CDNA3_AND_4, (PART_WRITER, WRITES_VECTOR), (VALU, USES_VECTOR), states(1), "CDNA3 guide 4.5"),
    shared(CDNA4, (VALU, WRITES_VECTOR), (PERMLANE, READS_VECTOR), states(2), "CDNA4 guide 4.5"),

    // Sources that are read late, or again.
    shared(BEFORE_CDNA3, (WIDE_STORE, STORES), (VALU, WRITES_VECTOR), states(1), "Vega guide 4.5"),
    shared(CDNA3_AND_4, (WIDE_STORE, STORES), (VALU, WRITES_VECTOR), states(2), "CDNA3 guide 4.5"),
    near(GFX9, SMEM, SMEM, CLAUSE, "CDNA3 guide 8.2").when(Unrepeatable).cured_by(END_OF_SCALAR_CLAUSE),
    near(GFX9, VMEM, VMEM, CLAUSE, "LLVM checkSoftClauseHazards").when(Unrepeatable).cured_by(END_OF_VECTOR_CLAUSE),

    // The matrix core of gfx908.
    near(CDNA1, EXEC_WRITER, MATRIX_CORE, states(4), "CDNA1 guide 7.2"),
    shared(CDNA1, (VALU, WRITES_VECTOR), (MATRIX_CORE, READS_VGPR), states(2), "CDNA1 guide 7.2"),
    shared(CDNA1, (MFMA, WRITES), (MFMA, ADDS), states(2), "CDNA1 guide 7.2").when(Shifted),
    shared(CDNA1, (MFMA, WRITES), (MFMA, MULTIPLIES), states(4), "CDNA1 guide 7.2"),
    shared(CDNA1, (MFMA, WRITES), (AGPR_READ, READS), ByPasses([4, 0, 10, 18]), "CDNA1 guide 7.2"),
    shared(CDNA1, (MFMA, WRITES), (AGPR_WRITE, WRITES), ByPasses([1, 0, 7, 15]), "CDNA1 guide 7.2"),
    shared(CDNA1, (MFMA, ADDS), (AGPR_WRITE, WRITES), ByPasses([0, 0, 5, 13]), "CDNA1 guide 7.2"),
    shared(CDNA1, (AGPR_WRITE, WRITES), (MFMA, ADDS), states(1), "CDNA1 guide 7.2"),
    shared(CDNA1, (AGPR_WRITE, WRITES), (MFMA, MULTIPLIES), states(3), "CDNA1 guide 7.2"),
    shared(CDNA1, (AGPR_WRITE, WRITES), (AGPR_READ, READS), states(3), "CDNA1 guide 7.2"),
    shared(CDNA1, (AGPR_READ, WRITES), (MEMORY, READS), states(2), "LLVM checkMAILdStHazards"),
    shared(CDNA1, (NOT_MFMA, WRITES_VECTOR), (MEMORY, READS), states(2), "LLVM checkMAILdStHazards").when(Upset),

    // Into an MFMA, from gfx90a on.
    near(CDNA2_TO_4, EXEC_WRITER, MFMA, states(4), "CDNA2 guide 7.2"),
    shared(CDNA2_TO_4, (PLAIN_VALU, WRITES_VECTOR), (MFMA, READS_VECTOR), states(2), "CDNA2 guide 7.2"),

    // From one MFMA's result to the next one's accumulator.
    shared(CDNA2, (XDL, WRITES), (XDL, ADDS), ByPasses([2, 0, 8, 16]), "CDNA2 guide 7.2").when(Shifted),
    shared(CDNA2, (XDL, WRITES), (DGEMM, ADDS), ByPasses([3, 0, 9, 17]), "CDNA2 guide 7.2").when(Shifted),
    shared(CDNA3, (XDL, WRITES), (MFMA, ADDS), ByPasses([3, 5, 9, 17]), "CDNA3 guide 7.5").when(Shifted),
    shared(CDNA4, (XDL, WRITES), (XDL, ADDS), ByPasses([4, 6, 10, 18]), "CDNA4 guide 7.6").when(Shifted),
    shared(CDNA4, (XDL, WRITES), (NOT_XDL, ADDS), ByPasses([3, 6, 10, 18]), "CDNA4 guide 7.6").when(Shifted),
    shared(CDNA3_AND_4, (SGEMM, WRITES), (NOT_XDL, ADDS), ByPasses([2, 4, 8, 16]), "CDNA3 guide 7.5").when(Shifted),
    shared(CDNA3_AND_4, (TWO_PASS, WRITES), (MFMA, ADDS), states(2), "CDNA3 guide 7.5").when(Aligned),
    shared(CDNA2_TO_4, (DGEMM, WRITES), (NOT_XDL, ADDS), ByPasses([0, 4, 9, 17]), "CDNA4 guide 7.6").when(Shifted),
    shared(CDNA2_TO_4, (SMALL_DGEMM, WRITES), (DGEMM, ADDS), states(4), "CDNA4 guide 7.6").when(Aligned),

    // From an MFMA's result to anything else.
    shared(CDNA2, (XDL, WRITES), (MFMA, MULTIPLIES), ByPasses([5, 0, 11, 19]), "CDNA2 guide 7.2"),
    shared(CDNA2, (XDL, WRITES), (VALU_OR_MEMORY, USES_VECTOR), ByPasses([5, 0, 11, 19]), "CDNA2 guide 7.2"),
    shared(CDNA3, (XDL, WRITES), (MFMA, MULTIPLIES), ByPasses([5, 7, 11, 19]), "CDNA3 guide 7.5"),
    shared(CDNA3, (XDL, WRITES), (VALU_OR_MEMORY, USES_VECTOR), ByPasses([5, 7, 11, 19]), "CDNA3 guide 7.5"),
    shared(CDNA4, (XDL, WRITES), (MFMA, MULTIPLIES), ByPasses([5, 8, 12, 20]), "CDNA4 guide 7.6"),
    shared(CDNA4, (XDL, WRITES), (VALU_OR_MEMORY, USES_VECTOR), ByPasses([5, 8, 12, 20]), "CDNA4 guide 7.6"),
    shared(CDNA3_AND_4, (SGEMM, WRITES), (MFMA, MULTIPLIES), ByPasses([4, 6, 10, 18]), "CDNA3 guide 7.5"),
    shared(CDNA3_AND_4, (SGEMM, WRITES), (VALU_OR_MEMORY, USES_VECTOR), ByPasses([4, 6, 10, 18]), "CDNA3 guide 7.5"),
    shared(CDNA2_TO_4, (DGEMM, WRITES), (MFMA, MULTIPLIES), ByPasses([0, 6, 11, 19]), "CDNA4 guide 7.6"),
    shared(CDNA2_TO_4, (DGEMM, WRITES), (NOT_MFMA, READS_VECTOR), ByPasses([0, 6, 11, 19]), "CDNA4 guide 7.6"),
    shared(CDNA2_TO_4, (DGEMM, WRITES), (MEMORY, READS_VECTOR), ByPasses([0, 9, 18, 18]), "CDNA4 guide 7.6"),
    shared(CDNA2_TO_4, (DGEMM, WRITES), (VALU_OR_MEMORY, WRITES_VECTOR), ByPasses([0, 6, 11, 11]), "LLVM checkMAIVALUHazards"),
    shared(CDNA2_TO_4, (XDL, ADDS), (VALU_OR_MEMORY, WRITES_VECTOR), ByPasses([1, 3, 7, 15]), "LLVM checkMAIVALUHazards"),
    near(CDNA2_TO_4, DGEMM, FMA_F64, states(2), "LLVM checkMAIVALUHazards"),
    shared(CDNA2, (NOT_MFMA, WRITES_VECTOR), (MEMORY, READS), states(2), "LLVM checkMAIVALUHazards").when(Upset),

    // Dot products forward only to the accumulator of the same operation.
    shared(CDNA2_TO_4, (DOT, WRITES), (VALU_OR_MEMORY, USES_VECTOR), states(3), "CDNA2 guide 7.2").when(OtherOperation),
    shared(CDNA2_TO_4, (DOT, WRITES), (DOT, MULTIPLIES), states(3), "CDNA2 guide 7.2").when(SameOperation),

    // gfx10.1. gfx10.3 has no hazards.
    near(RDNA1, EXEC_WRITER, PERMLANE, Fixed(Valus, 1), "LLVM fixVcmpxPermlaneHazards").cured_by(ANY_VALU),
    shared(RDNA1, (MEMORY, READS_ANY_SCALAR), (SCALAR_UNIT, NAMES_AS_RESULT), Fixed(Valus, 1), "LLVM fixVMEMtoScalarWriteHazards").cured_by(SCALARS_READ),
    shared(RDNA1, (SMEM, READS_ANY_SCALAR), (VALU, WRITES_SCALAR), UNTIL_CURED, "LLVM fixSMEMtoVectorWriteHazards").cured_by(SCALAR_WORK),
    near(RDNA1, EXEC_READER, EXEC_WRITER, UNTIL_CURED, "LLVM fixVcmpxExecWARHazard").cured_by(EXEC_READ),
    near(RDNA1, LDS, SEGMENT_VMEM, UNTIL_CURED, "LLVM fixLdsBranchVmemWARHazard").when(Upset).cured_by(STORES_DONE),
    near(RDNA1, SEGMENT_VMEM, LDS, UNTIL_CURED, "LLVM fixLdsBranchVmemWARHazard").when(Upset).cured_by(STORES_DONE),
    near(RDNA1, LONG_IMAGE, ODD_BUFFER, states(1), "LLVM checkNSAtoVMEMHazard"),
    near(RDNA1, FLOAT_ATOMIC, SET_DENORMALS, states(3), "LLVM checkFPAtomicToDenormModeHazard").cured_by(VALU_OR_WAIT),

    // gfx11 and later.
    near(GFX11_UP, EXEC_WRITER, PERMLANE, Fixed(Valus, 1), "RDNA3 guide 7.2.8").cured_by(ANY_VALU),
    shared(GFX11_UP, (WMMA, WRITES), (WMMA, A_B_OR_INDEX), Fixed(Valus, 1), "RDNA4 guide 7.12.1"),
    shared(&[Gfx1100], (TRANS, WRITES_VECTOR), (VALU, READS_VECTOR), Either([(Valus, 6), (Transcendentals, 2)]), "LLVM fixVALUTransUseHazard").cured_by(VALU_DRAINED),
    shared(GFX11, (WAVE64_VALU, WRITES_VECTOR), (WAVE64_VALU, READS_VECTOR), Fixed(Valus, 8), "LLVM fixVALUPartialForwardingHazard").when(AcrossExecWrite).cured_by(VALU_DRAINED),
    near(RDNA3_AND_4, WORK, DEALLOCATION, Fixed(Work, 1), "LLVM requiresNopBeforeDeallocVGPRs").cured_by(A_NOP),
    near(GFX12, SETHALT, GET_HALT, states(1), "RDNA4 guide 5.7.2"),
    near(GFX12, SETPRIO, GET_PRIORITY, states(1), "RDNA4 guide 5.7.2"),

    // gfx1250 runs other VALU instructions beside a slow one, and does not check them against it.
    shared(CDNA5, (TRANS, WRITES_VECTOR), (NOT_TRANS, READS_VECTOR), Fixed(Valus, 1), "CDNA5 guide 5.7.2"),
    shared(CDNA5, (TRANS, READS_VECTOR), (NOT_TRANS, WRITES_VECTOR), Fixed(Valus, 1), "CDNA5 guide 5.7.2"),
    shared(CDNA5, (XDL_WMMA, WRITES), (NOT_WMMA, USES_VECTOR), Coexecution(0), "CDNA5 guide 7.12.1"),
    shared(CDNA5, (XDL_WMMA, A_B_OR_INDEX), (NOT_WMMA, WRITES_VECTOR), Coexecution(0), "CDNA5 guide 7.12.1"),
    shared(CDNA5, (XDL_WMMA, WRITES), (XDL_WMMA, A_B_OR_INDEX), Coexecution(1), "CDNA5 guide 7.12.1"),
    near(CDNA5, SET_MODE, SET_BANKS, states(1), "CDNA5 guide 5.7.2"),
    near(CDNA5, ALU, GET_STATUS, Fixed(Work, 1), "CDNA5 guide 5.7.2").cured_by(IDLE),
    near(CDNA5, MEMORY, ASYNC_ARRIVE, Fixed(Work, 1), "LLVM fixDsAtomicAsyncBarrierArriveB64").cured_by(SOURCES_READ),
    near(CDNA5, ASYNC_ARRIVE, WORK, Fixed(Work, 1), "LLVM fixDsAtomicAsyncBarrierArriveB64").cured_by(SOURCES_READ),
    near(CDNA5, S102_WRITE, SCRATCH_BASE_READ, Fixed(SgprWrites, 10), "LLVM fixScratchBaseForwardingHazard").cured_by(SGPRS_WRITTEN),
];
