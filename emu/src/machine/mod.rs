//! The state of a running dispatch, and the scheduler that advances it.

mod barrier;
mod cluster;
mod dispatch;
mod host;
mod mode;
mod preset;
mod schedule;
pub(crate) mod start;
mod wave;
mod worker;

pub(crate) use barrier::{Barrier, BarrierId, BarrierKind, Phase};
pub(crate) use cluster::Cluster;
pub(crate) use dispatch::{Dispatch, PRIVATE_APERTURE, SCRATCH_ARENA, SHARED_APERTURE};
pub(crate) use host::Host;
pub(crate) use mode::{Field, FloatMode, Mode};
pub use preset::State;
pub(crate) use preset::{Capture, Preset};
pub(crate) use schedule::{Options, Summary, execute};
pub(crate) use wave::{ROW_LANES, Row, Sreg, Status, Vreg, Wave, lanes_of};
pub(crate) use worker::Worker;

use crate::Memory;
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
