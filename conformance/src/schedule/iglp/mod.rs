//! The pipelines that `iglp_opt` stands for, as LLVM 22 builds them.
//!
//! LLVM builds each twice, before and after register allocation. Strategies 1 and 2 measure the region only the first
//! time.

mod attention;
mod single_wave;

use super::class::Classes;
use super::pipeline::Group;
use super::rules::Landmarks;

/// A region, and how far compilation has come.
#[derive(Clone, Copy)]
pub(super) struct Subject<'g, 'a> {
    pub region: &'g Landmarks<'g, 'a>,
    pub is_allocated: bool,
    /// The region before allocation, if that is known.
    pub measured: Option<&'g Landmarks<'g, 'a>>,
}

/// The error says why the strategy does not apply.
pub(super) fn groups(strategy: i128, subject: Subject<'_, '_>) -> Result<Vec<Group>, String> {
    let matrices = subject.region.matrices.len();
    let alternating = |other: Group| {
        let pair = [other, Group::new(Classes::MATRIX, 1, &[])];
        pair.into_iter().cycle().take(2 * 3 * matrices).collect()
    };
    match strategy {
        0 | 2 | 3 if matrices == 0 => Err("the region has no MFMA or WMMA".into()),
        0 => Ok(alternating(Group::new(Classes::DS, 2, &[]))),
        1 => Ok(single_wave::memory_groups(subject)),
        2 => attention::groups(subject),
        3 => Ok(alternating(Group::new(Classes::TRANS, 1, &[]))),
        _ => Err("LLVM 22 has only the strategies 0 to 3".into()),
    }
}

/// A second pipeline, which strategy 1 has where it permutes what it writes to LDS.
pub(super) fn side_groups(strategy: i128, subject: Subject<'_, '_>) -> Option<Vec<Group>> {
    (strategy == 1).then(|| single_wave::valu_groups(subject)).flatten()
}
