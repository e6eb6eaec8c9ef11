//! The registers and waves that every front end lists.

use wavetank_emu::stepping::{Stepper, WaveId, WaveState, WaveView};
use wavetank_isa::{Reg, RegFile};

use crate::expr::register_named;

fn file(stepper: &Stepper<'_>, file: RegFile) -> impl Iterator<Item = (String, Reg)> {
    let registers = (0..stepper.register_count(file)).filter_map(move |index| Reg::new(file, index, 1).ok());
    registers.map(|register| (register.to_string(), register))
}

pub(crate) fn special_registers(stepper: &Stepper<'_>) -> Vec<(String, Reg)> {
    let named = |name: &str| Some((name.to_owned(), register_named(name, stepper.target())?.ok()?));
    ["exec", "vcc", "scc", "m0", "mode"].into_iter().filter_map(named).collect()
}

/// The special ones first.
pub(crate) fn scalar_registers(stepper: &Stepper<'_>, with_trap_temporaries: bool) -> Vec<(String, Reg)> {
    let temporaries = file(stepper, RegFile::Ttmp).filter(|_| with_trap_temporaries);
    special_registers(stepper).into_iter().chain(file(stepper, RegFile::Sgpr)).chain(temporaries).collect()
}

/// Those that the descriptor allocates.
pub(crate) fn vector_registers(stepper: &Stepper<'_>) -> Vec<(String, Reg)> {
    file(stepper, RegFile::Vgpr).chain(file(stepper, RegFile::Agpr)).collect()
}

/// At most so many resident waves, and the one that has the focus.
pub(crate) fn listed_waves(stepper: &Stepper<'_>, focus: WaveId, most: usize) -> Vec<WaveId> {
    let earlier = stepper.resident_waves().take_while(|&wave| wave < focus).count();
    let skipped = earlier.saturating_sub(most / 2).min(stepper.resident_waves().count().saturating_sub(most));
    let mut waves: Vec<_> = stepper.resident_waves().skip(skipped).take(most).collect();
    if let Err(index) = waves.binary_search(&focus) {
        waves.insert(index, focus);
    }
    waves
}

pub(crate) fn state_name(view: &WaveView<'_>) -> &'static str {
    match view.state() {
        WaveState::NotStarted => "not started",
        WaveState::Ready => "ready",
        WaveState::AtBarrier => "at barrier",
        WaveState::Ended => "ended",
    }
}
