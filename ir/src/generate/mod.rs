//! Writes random LLVM IR that is well defined for every input.
//!
//! A function is a series of steps. Each step is a short idiom of one [`Feature`], which takes its operands from
//! earlier steps or from the input, and guards them as far as its operations need. A result that no later step takes
//! is stored, so nothing is dead.

mod builder;
mod control;
mod float;
mod integer;
mod lanes;
mod memory;
mod operands;
#[cfg(test)]
mod tests;
mod value;
mod vector;

use std::fmt;
use std::str::FromStr;

use arbitrary::Unstructured;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use wavetank_isa::Target;

use self::builder::Builder;

/// The name of the function that is generated.
pub const ENTRY: &str = "test";
/// How many `i64` arguments a plain function takes. It returns one.
pub const ARGUMENTS: usize = 6;
pub const MAX_STEPS: u32 = 256;

/// A family of idioms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Feature {
    Arithmetic,
    OddWidths,
    Bytes,
    Logic,
    KnownBits,
    Carries,
    Compares,
    Division,
    Floats,
    Vectors,
    Branches,
    Loops,
    Scratch,
    Memory,
    Lds,
    Calls,
    Lanes,
    Matrices,
    Scheduling,
    Pressure,
}

/// With the name of each, and how often it is drawn. Those that cost llc most are rare.
const FEATURES: [(Feature, &str, u32); 20] = [
    (Feature::Arithmetic, "arithmetic", 40),
    (Feature::OddWidths, "odd-widths", 12),
    (Feature::Bytes, "bytes", 40),
    (Feature::Logic, "logic", 20),
    (Feature::KnownBits, "known-bits", 40),
    (Feature::Carries, "carries", 24),
    (Feature::Compares, "compares", 28),
    (Feature::Division, "division", 14),
    (Feature::Floats, "floats", 40),
    (Feature::Vectors, "vectors", 20),
    (Feature::Branches, "branches", 10),
    (Feature::Loops, "loops", 10),
    (Feature::Scratch, "scratch", 6),
    (Feature::Memory, "memory", 8),
    (Feature::Lds, "lds", 6),
    (Feature::Calls, "calls", 3),
    (Feature::Lanes, "lanes", 12),
    (Feature::Matrices, "matrices", 3),
    (Feature::Scheduling, "scheduling", 4),
    (Feature::Pressure, "pressure", 1),
];

impl Feature {
    pub fn all() -> impl Iterator<Item = Self> {
        FEATURES.iter().map(|row| row.0)
    }

    fn weight(self) -> u32 {
        FEATURES[self as usize].2
    }

    fn needs_many_registers(self) -> bool {
        matches!(self, Self::Calls | Self::Matrices)
    }

    fn needs_a_kernel(self) -> bool {
        matches!(self, Self::Memory | Self::Lds | Self::Lanes | Self::Matrices | Self::Scheduling | Self::Pressure)
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(FEATURES[*self as usize].1)
    }
}

impl FromStr for Feature {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = FEATURES.iter().find(|row| row.1.eq_ignore_ascii_case(name.trim()));
        found.map(|row| row.0).ok_or_else(|| format!("the features are {}", FEATURES.map(|row| row.1).join(", ")))
    }
}

/// What to generate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recipe {
    /// With a target, the result is `amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out)`, for one
    /// workgroup of 64 in the target's wave size, with 4096 bytes behind each pointer. Without, it is a plain function
    /// of [`ARGUMENTS`] that any back end compiles, and whose result has one right value.
    pub target: Option<Target>,
    /// Leaves out what GlobalISel is known to refuse.
    pub global_isel: bool,
    /// Each function draws a few of these.
    pub features: Vec<Feature>,
    /// The most steps in a function, up to [`MAX_STEPS`].
    pub steps: u32,
}

impl Recipe {
    pub fn new(target: Option<Target>) -> Self {
        Self { target, global_isel: false, features: Feature::all().collect(), steps: 3 }
    }

    /// A module that defines [`ENTRY`]. Any bytes will do, and none at all.
    pub fn generate(&self, choices: Unstructured<'_>) -> String {
        Builder::new(self, choices).module()
    }

    /// The module that a seed and an index stand for, on any host.
    pub fn numbered(&self, seed: u64, index: u64) -> String {
        let mut bytes = vec![0; 1024 + 256 * self.steps.min(MAX_STEPS) as usize];
        stream(seed, index).fill_bytes(&mut bytes);
        self.generate(Unstructured::new(&bytes))
    }
}

/// Random numbers that follow from a seed and an index.
#[doc(hidden)]
pub fn stream(seed: u64, index: u64) -> impl Rng {
    // Mixed first, or neighbouring seeds would give the same kernels under other indices.
    Xoshiro256PlusPlus::seed_from_u64(Xoshiro256PlusPlus::seed_from_u64(seed).next_u64() ^ index)
}
