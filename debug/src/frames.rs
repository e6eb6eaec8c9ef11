//! A wave's call stack. Calls are followed as they run, so it needs no unwind tables.

use wavetank_emu::stepping::WaveView;
use wavetank_isa::RegFile;

use crate::symbols::{Scope, Symbols};

#[derive(Clone)]
pub(crate) struct Frame {
    /// The instruction that the wave is at, or the call that this frame waits for.
    pub address: u64,
    pub scope: Scope,
    /// How many calls lie outside it, and how many scopes of its own function.
    pub calls: usize,
    pub level: usize,
    /// Whether it has made a call that has not returned.
    pub is_caller: bool,
    /// s32 and s33.
    pub stack_pointers: [u32; 2],
}

/// Innermost first.
pub(crate) fn frames<'a>(symbols: &'a Symbols<'_>, wave: &'a WaveView<'_>) -> impl Iterator<Item = Frame> {
    let own = (wave.pc(), [32, 33].map(|index| wave.dword(RegFile::Sgpr, index, 0)));
    let callers = wave.calls().iter().rev().map(|call| (call.address, call.stack_pointers));
    std::iter::once(own).chain(callers).enumerate().flat_map(move |(outwards, (address, stack_pointers))| {
        let (scopes, calls) = (symbols.scopes(address), wave.calls().len() - outwards);
        let frame =
            move |level: usize, scope| Frame { address, scope, calls, level, is_caller: outwards > 0, stack_pointers };
        (0..scopes.len()).rev().map(move |level| frame(level, scopes[level].clone()))
    })
}
