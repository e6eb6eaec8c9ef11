//! Compiles the paths that waves take most often to AVX-512 or AVX2.
//!
//! **Idea.** When a block has run often, one wave's path from it is recorded (`record`) and becomes a trace: a straight
//! line of code, or a loop, that bets on later waves doing the same. They take the same branches, have a full EXEC where
//! that one did, have their addresses in the same pattern, and compute no NaN. Each bet has a guard, and a guard that
//! fails hands the wave to the interpreter, before an instruction. So findings are only ever made by the interpreter.
//!
//! **One definition.** A vector instruction is compiled from the steps that the interpreter runs. Only the bare
//! expressions of hot operations are written again, as formulas over `Term`s. Any other operation is a call.
//!
//! **Steps.** A trace runs only if a whole trip fits the wave's turn, so turns end where the interpreter's do.

mod builder;
mod burst;
mod frame;
mod guest;
mod ir;
mod liveness;
mod native;
mod record;
mod term;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
mod trace;
mod translate;
mod x86;

use std::fmt;

pub(crate) use guest::Guest;
pub(crate) use ir::{Binary, Fused, Order, Unary, Unit, holds};
pub(crate) use record::{Admits, Compiler, Head, Heat, Progress, Stray, Traces};
pub(crate) use term::{Term, Wide};
pub(crate) use translate::can_pass;

/// How instructions run. Every choice gives the same bits, findings and counts of steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Compiles what runs often, on a host with AVX2 or AVX-512, and interprets the rest.
    #[default]
    Auto,
    Interpret,
    /// Compiles whatever runs at all. It is slow, and meant for testing the compiler.
    Eager,
}

impl Engine {
    pub const ALL: &[Self] = &[Self::Auto, Self::Interpret, Self::Eager];

    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Interpret => "interpret",
            Self::Eager => "eager",
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
