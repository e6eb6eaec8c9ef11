//! What each operation's results have been compared with.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use wavetank_isa::{Family, Inst, Target};

/// From weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Evidence {
    Manual,
    /// Compiled kernels that use it give the results of an independent reference.
    CompiledCode,
    PublishedModel,
    HardwareDump,
}

impl Evidence {
    const ALL: [Self; 4] = [Self::Manual, Self::CompiledCode, Self::PublishedModel, Self::HardwareDump];

    pub(super) fn of(inst: &Inst) -> Self {
        static TABLE: LazyLock<HashMap<(Family, &str), Evidence>> = LazyLock::new(|| rows().collect());
        TABLE.get(&(inst.target().family(), inst.mnemonic())).copied().unwrap_or(Self::Manual)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Manual => "manual",
            Self::CompiledCode => "compiled code",
            Self::PublishedModel => "published model",
            Self::HardwareDump => "hardware dump",
        }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Weakest first, so that a later row overrides an earlier one.
fn rows() -> impl Iterator<Item = ((Family, &'static str), Evidence)> {
    include_str!("evidence.txt").split("\n[").skip(1).flat_map(|section| {
        let (heading, operations) = section.split_once(']').expect("a heading is closed");
        let (kind, targets) = heading.split_once(": ").expect("a heading names its targets");
        let evidence = Evidence::ALL.into_iter().find(|evidence| evidence.name() == kind).expect("a kind of evidence");
        let families = targets.split(' ').map(|name| name.parse::<Target>().expect("a target").family());
        families.flat_map(move |family| operations.split_whitespace().map(move |name| ((family, name), evidence)))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::testing::compute_targets;

    #[test]
    fn rows_name_real_operations_and_get_stronger() {
        let parts = |inst: Inst| inst.halves().map_or_else(|| vec![inst], Vec::from);
        let samples = compute_targets().flat_map(Inst::samples).flat_map(parts);
        let real: HashSet<_> = samples.map(|inst| (inst.target().family(), inst.mnemonic())).collect();
        let unknown: Vec<_> = rows().filter(|(operation, _)| !real.contains(operation)).collect();
        assert_eq!(unknown, []);
        assert!(rows().map(|(_, evidence)| evidence).is_sorted());
    }
}
