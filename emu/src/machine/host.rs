//! The program that launched a kernel, which may serve the kernel's requests or stop it.

use crate::Memory;
use crate::finding::Stop;

pub(crate) trait Host: std::fmt::Debug + Send + Sync {
    /// Called between turns, from any thread. Tells whether it changed memory that a wave may be waiting for.
    fn attend(&self, memory: &Memory<'_>) -> Result<bool, Stop>;

    /// Called when every wave polls. Gives the program a moment, and tells whether it may have changed memory.
    fn wait(&self) -> bool;
}
