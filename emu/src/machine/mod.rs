//! The state of a running dispatch, and the scheduler that advances it.

mod barrier;
mod cluster;
mod crew;
mod dispatch;
mod host;
mod impasse;
mod lockstep;
mod mode;
mod polling;
mod preset;
pub(crate) mod rounds;
pub(crate) mod runner;
mod schedule;
pub(crate) mod start;
mod wave;
mod worker;

pub(crate) use barrier::{Barrier, BarrierId, BarrierKind, Phase};
pub(crate) use cluster::Cluster;
pub(crate) use dispatch::{Dispatch, PRIVATE_APERTURE, SCRATCH_ARENA, SHARED_APERTURE};
pub(crate) use host::Host;
pub(crate) use mode::{Field, FloatMode, Mode};
pub(crate) use polling::Look;
pub use preset::State;
pub(crate) use preset::{Capture, Preset};
pub(crate) use schedule::{Options, Summary, execute};
pub(crate) use wave::{ROW_LANES, Row, Sreg, Status, Vreg, Wave, lanes_of};
pub(crate) use worker::{Turn, Worker};

use crate::Memory;
use crate::lower::Program;
use crate::observer::Access;

/// All that an instruction can reach.
pub(crate) struct Machine<'a> {
    pub wave: &'a mut Wave,
    pub cluster: &'a mut Cluster,
    pub memory: &'a Memory<'a>,
    pub dispatch: &'a Dispatch,
    /// Present only when an observer watches.
    pub accesses: Option<Vec<Access>>,
    /// Set by a barrier signal, for an observer.
    pub signalled: Option<Phase>,
    /// Set by whatever another wave might notice: a store, an atomic that changes its value, a barrier signal.
    /// The scheduler takes a loop that sets it for work, and one that does not, and changes no register, for waiting.
    pub had_effect: bool,
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub fn new(wave: &'a mut Wave, cluster: &'a mut Cluster, program: &Program<'a>) -> Self {
        let (memory, dispatch) = (program.memory, program.dispatch);
        Self { wave, cluster, memory, dispatch, accesses: None, signalled: None, had_effect: false }
    }
}
