use std::collections::BTreeSet;

use super::*;
use crate::oracle::is_well_defined;
use crate::reduce::operations;

fn recipe(target: &str, feature: Feature) -> Recipe {
    Recipe { features: vec![feature], ..Recipe::new(Some(target.parse().unwrap())) }
}

#[test]
fn each_feature_is_in_its_row() {
    assert!(Feature::all().enumerate().all(|(row, feature)| feature as usize == row));
}

#[test]
fn every_feature_is_well_defined() {
    for (feature, target) in Feature::all().flat_map(|feature| ["gfx950", "gfx1100", "gfx1250"].map(|on| (feature, on)))
    {
        for index in 0..if feature == Feature::Pressure { 2 } else { 15 } {
            let text = recipe(target, feature).numbered(1, index);
            assert!(is_well_defined(&text, target.parse().unwrap(), index), "{feature} on {target}:\n{text}");
        }
    }
}

#[test]
fn a_feature_gives_what_its_name_says() {
    use Feature::*;
    for (feature, operation) in [
        (Carries, "uadd.with.overflow"),
        (Division, "srem"),
        (Floats, "fma"),
        (Vectors, "shufflevector"),
        (Branches, "switch"),
        (Loops, "phi"),
        (Scratch, "alloca"),
        (Memory, "atomicrmw"),
        (Lds, "amdgcn.s.barrier"),
        (Calls, "call"),
        (Lanes, "amdgcn.update.dpp"),
        (Matrices, "amdgcn.mfma"),
        (Scheduling, "amdgcn.sched.group.barrier"),
    ] {
        let found: BTreeSet<_> =
            (0..40).flat_map(|index| operations(&recipe("gfx942", feature).numbered(0, index))).collect();
        assert!(found.contains(operation), "{feature}: {found:?}");
    }
}

#[test]
fn choices_that_run_out_or_never_vary_still_give_a_kernel() {
    let target = "gfx942".parse().unwrap();
    for (feature, bytes) in
        Feature::all().flat_map(|feature| [&[][..], &[0; 999], &[255; 999]].map(|bytes| (feature, bytes)))
    {
        let text = recipe("gfx942", feature).generate(Unstructured::new(bytes));
        assert!(is_well_defined(&text, target, 0), "{feature}:\n{text}");
    }
}

#[test]
fn seeds_and_indices_give_different_kernels() {
    let recipe = Recipe::new(None);
    let kernels: BTreeSet<_> = (0..100).map(|number| recipe.numbered(number / 10, number % 10)).collect();
    assert!(kernels.len() > 95 && kernels.contains(&recipe.numbered(3, 4)));
}
