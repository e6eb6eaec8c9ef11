use super::*;
use crate::schedule::rules::{Landmarks, Rule};

/// The result of each instruction has its node's number.
const BODY: &str = "
    %0 = DS_READ_B32_gfx9 %90, 0, 0
    %1 = V_MFMA_F32_4X4X1F32_e64 %0
    %2 = V_FMA_F32_e64 %90
    %3 = V_EXP_F32_e32 %2
    %4 = V_EXP_F32_e32 %90
    %5 = V_EXP_F32_e32 %90
    %6 = V_CVT_F16_F32_e32 %3
    %7 = V_ADD_F32_e32 %6, %3
    %8 = V_MFMA_F32_4X4X1F32_e64 %6
    %9 = V_MFMA_F32_4X4X1F32_e64 %4, %8
    %10 = V_MFMA_F32_4X4X1F32_e64 %9
    %11 = DS_READ_B32_gfx9 %90, 4, 0
    %12 = V_MFMA_F32_4X4X1F32_e64 %11
    %13 = V_PERM_B32_e64 %19
    %14 = V_PERM_B32_e64 %90
    %15 = V_PERM_B32_e64 %90
    DS_WRITE2_B32_gfx9 %90, %13, %14, 8, 9, 0
    DS_WRITE_B32_gfx9 %90, %15, 64, 0 :: (store (s32))
    %18:vreg_64 = GLOBAL_LOAD_DWORDX2 %90, 0, 0
    %19:vreg_64_align2 = GLOBAL_LOAD_DWORDX2 %90, 8, 0
    %20:vreg_96 = GLOBAL_LOAD_DWORDX3 %90, 16, 0";

#[test]
fn each_rule_admits_one_instruction_and_refuses_another() {
    use Rule::*;
    // The members of the group being filled, then of those before it.
    let none: &[&[usize]] = &[&[]];
    let cases: [(Rule, &[&[usize]], usize, usize); 20] = [
        (EnablesInitialMFMA, none, 0, 11),
        (EnablesNthMFMA(1), none, 3, 4),
        (EnablesNthMFMAInChain { depth: 1, seed: 8 }, none, 4, 5),
        (IsExactMFMA { depth: 2, seed: 8 }, none, 10, 9),
        (IsFMA, none, 2, 7),
        (IsCvt, none, 6, 7),
        (IsPipeAdd, none, 7, 2),
        (IsPipeExp, none, 4, 5),
        (OccursAfterExp, none, 8, 1),
        (OccursAtOrAfterNode(11), none, 11, 0),
        (LessThanNSuccs { count: 2, onward: false }, none, 2, 3),
        (LessThanNSuccs { count: 2, onward: true }, none, 4, 2),
        (GreaterThanOrEqualToNSuccs { count: 2, onward: false }, none, 3, 2),
        (GreaterThanOrEqualToNSuccs { count: 2, onward: true }, none, 2, 4),
        (IsSuccOfPrevGroup, &[&[], &[13]], 16, 17),
        (IsSuccOfPrevNthGroup(2), &[&[], &[3], &[2]], 3, 6),
        (IsReachableFromPrevNthGroup(2), &[&[], &[4], &[2]], 6, 4),
        (SharesPredWithPrevNthGroup(1), &[&[], &[16]], 19, 18),
        (IsPermForDSW, &[&[13]], 14, 15),
        (VMEMSize, &[&[18]], 19, 20),
    ];
    with_region(BODY, |region| {
        let landmarks = Landmarks::new(region.graph());
        for (rule, groups, admitted, refused) in cases {
            let admits = |node| rule.admits(node, &landmarks, &|back| groups.get(back).copied());
            assert_eq!((admits(admitted), admits(refused)), (true, false), "{rule:?}");
        }
    });
}
