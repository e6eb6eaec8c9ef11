//! The rules by which the groups of `iglp_opt` admit instructions. Each has the name that LLVM gives it.

use super::class::Classes;
use super::code::Unit;
use super::graph::{Graph, Node};

const VMEM_BITS_IN_A_GROUP: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    /// One of the first four matrix instructions depends on it.
    EnablesInitialMFMA,
    /// The nth matrix instruction after the first transcendental, from 1, depends on it.
    EnablesNthMFMA(usize),
    /// The matrix instruction that is `depth` links down the chain from `seed` depends on it.
    EnablesNthMFMAInChain {
        depth: usize,
        seed: Node,
    },
    IsExactMFMA {
        depth: usize,
        seed: Node,
    },
    IsFMA,
    IsCvt,
    IsPipeAdd,
    /// Some matrix instruction depends on it.
    IsPipeExp,
    OccursAfterExp,
    OccursAtOrAfterNode(Node),
    /// It has fewer readers than this, and with `onward`, so has each of its successors.
    LessThanNSuccs {
        count: usize,
        onward: bool,
    },
    GreaterThanOrEqualToNSuccs {
        count: usize,
        onward: bool,
    },
    IsSuccOfPrevGroup,
    /// It reads the result of a member of the group so many before.
    IsSuccOfPrevNthGroup(usize),
    IsReachableFromPrevNthGroup(usize),
    /// It depends on a `v_perm_b32` that a member of the group so many before depends on directly.
    SharesPredWithPrevNthGroup(usize),
    /// It is a `v_perm_b32` for the same LDS write as the group's first.
    IsPermForDSW,
    /// With it, the group loads no more than 128 bits.
    VMEMSize,
}

/// The members of the group so many before the one being filled, whose own are at 0.
pub(super) type Members<'m> = &'m dyn Fn(usize) -> Option<&'m [Node]>;

/// A region, with the landmarks that rules refer to.
pub(super) struct Landmarks<'g, 'a> {
    pub graph: &'g Graph<'a>,
    pub matrices: Vec<Node>,
    first_transcendental: Option<Node>,
}

impl Rule {
    /// Whether its answer depends on what groups hold.
    pub fn looks_at_groups(self) -> bool {
        use Rule::*;
        matches!(
            self,
            IsSuccOfPrevGroup
                | IsSuccOfPrevNthGroup(_)
                | IsReachableFromPrevNthGroup(_)
                | SharesPredWithPrevNthGroup(_)
                | IsPermForDSW
                | VMEMSize
        )
    }

    pub fn name(self) -> String {
        format!("{self:?}").chars().take_while(char::is_ascii_alphabetic).collect()
    }

    pub fn admits(self, node: Node, region: &Landmarks<'_, '_>, members: Members<'_>) -> bool {
        let (graph, matrices) = (region.graph, &region.matrices);
        let unit = graph.units[node];
        let enables = |&matrix: &Node| graph.reaches(node, matrix);
        // An empty group rules nothing out.
        let follows = |distance, is_it: &dyn Fn(Node) -> bool| {
            members(distance).is_some_and(|group| group.is_empty() || group.iter().any(|&member| is_it(member)))
        };
        let own = || members(0).unwrap_or_default();
        match self {
            Self::EnablesInitialMFMA => matrices.iter().take(4).any(enables),
            Self::EnablesNthMFMA(number) => region.first_transcendental.is_some_and(|first| {
                let skipped = matrices.partition_point(|&matrix| matrix < first);
                matrices.get(skipped + number - 1).is_some_and(enables)
            }),
            Self::EnablesNthMFMAInChain { depth, seed } => region.down_chain(seed, depth).as_ref().is_some_and(enables),
            Self::IsExactMFMA { depth, seed } => region.down_chain(seed, depth) == Some(node),
            Self::IsFMA => matches!(unit.opcode(), "V_FMA_F32_e64" | "V_PK_FMA_F32"),
            Self::IsCvt => is_conversion(unit),
            Self::IsPipeAdd => is_addition(unit),
            Self::IsPipeExp => matrices.iter().rev().any(enables),
            Self::OccursAfterExp => region.first_transcendental.is_some_and(|first| node > first),
            Self::OccursAtOrAfterNode(first) => node >= first,
            Self::LessThanNSuccs { count, onward } => !region.fans_out(node, count, onward),
            Self::GreaterThanOrEqualToNSuccs { count, onward } => region.fans_out(node, count, onward),
            Self::IsSuccOfPrevGroup => follows(1, &|member| graph.successors(member).any(|next| next == node)),
            Self::IsSuccOfPrevNthGroup(distance) => {
                follows(distance, &|member| graph.readers(member).any(|next| next == node))
            }
            Self::IsReachableFromPrevNthGroup(distance) => follows(distance, &|member| graph.reaches(member, node)),
            Self::SharesPredWithPrevNthGroup(distance) => follows(distance, &|member| {
                graph
                    .predecessors(member)
                    .any(|earlier| is_permute(graph.units[earlier]) && graph.reaches(earlier, node))
            }),
            Self::IsPermForDSW => {
                let writes = |node| graph.successors(node).filter(|&next| graph.units[next].is(Classes::DS_WRITE));
                let first = own().first().copied().unwrap_or(node);
                is_permute(unit) && writes(node).any(|write| writes(first).any(|other| other == write))
            }
            Self::VMEMSize => {
                let bits: u32 = own().iter().chain([&node]).map(|&load| result_bits(graph.units[load])).sum();
                unit.opcode() != "BUNDLE" && (own().is_empty() || bits <= VMEM_BITS_IN_A_GROUP)
            }
        }
    }
}

impl<'g, 'a> Landmarks<'g, 'a> {
    pub fn new(graph: &'g Graph<'a>) -> Self {
        let first_transcendental = graph.nodes(|unit| unit.is(Classes::TRANS)).next();
        Self { graph, matrices: graph.nodes(|unit| unit.is(Classes::MATRIX)).collect(), first_transcendental }
    }

    /// Where a chain forks, LLVM takes the last reader.
    fn down_chain(&self, seed: Node, depth: usize) -> Option<Node> {
        let is_matrix = |&node: &Node| self.graph.units[node].is(Classes::MATRIX);
        let next =
            |node| self.graph.readers(node).rfind(is_matrix).or_else(|| self.graph.successors(node).find(is_matrix));
        (0..depth).try_fold(seed, |node, _| next(node))
    }

    fn fans_out(&self, node: Node, count: usize, onward: bool) -> bool {
        let has_many = |node| self.graph.readers(node).count() >= count;
        has_many(node) || (onward && self.graph.successors(node).any(has_many))
    }
}

pub(super) fn is_conversion(unit: &Unit<'_>) -> bool {
    matches!(unit.opcode(), "V_CVT_F16_F32_e32" | "V_CVT_I32_F32_e32")
}

pub(super) fn is_addition(unit: &Unit<'_>) -> bool {
    unit.opcode() == "V_ADD_F32_e32"
}

pub(super) fn is_permute(unit: &Unit<'_>) -> bool {
    unit.opcode() == "V_PERM_B32_e64"
}

/// A physical register lists its dwords, and the class of a virtual one has its width in its name.
fn result_bits(load: &Unit<'_>) -> u32 {
    let Some(result) = load.instruction.defs.first() else { return 32 };
    let count_dwords = |name: &str| 32 * name.split('_').count() as u32;
    let of_class = || result.class?.split('_').find_map(|word| word.parse::<u16>().ok()).map(u32::from);
    result.subregister.map(count_dwords).or_else(of_class).unwrap_or_else(|| count_dwords(result.name))
}
