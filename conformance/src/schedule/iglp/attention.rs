//! Strategy 2, for the second product of attention: the FMAs, exponentials and conversions that make one round's
//! operands are spread between the matrix instructions of earlier rounds.

use super::Subject;
use crate::schedule::class::Classes;
use crate::schedule::code::Unit;
use crate::schedule::graph::Node;
use crate::schedule::pipeline::Group;
use crate::schedule::rules::{Landmarks, Rule, is_addition, is_conversion, is_permute};

/// An exponential with so many successors is the one that rescales the sums, and no part of a round.
const RESCALING_SUCCESSORS: usize = 7;
const RESCALING_READERS: usize = 8;
/// Of exponentials for each matrix instruction, in both kernels that the strategy knows.
const ROUND: usize = 4;

struct Shape {
    /// The exponentials that feed a matrix instruction, and the matrix instructions that they feed.
    exponentials: usize,
    matrices: usize,
    additions: usize,
    /// How many matrix instructions one exponential feeds, and how many exponentials feed one.
    enabled: usize,
    required: usize,
    /// The first matrix instruction of each chain of sums.
    seeds: Vec<Node>,
    converts: bool,
    /// Whether something lies between an exponential and its conversion.
    is_indirect: bool,
    first_read: Option<Node>,
}

fn is_pack(unit: &Unit<'_>) -> bool {
    is_permute(unit) || unit.opcode() == "V_PACK_B32_F16_e64"
}

impl Shape {
    fn measure(region: &Landmarks<'_, '_>) -> Result<Self, &'static str> {
        let graph = region.graph;
        let is = |class| move |&node: &Node| graph.units[node].is(class);
        let transcendentals = graph.nodes(|unit| unit.is(Classes::TRANS));
        let candidates: Vec<_> =
            transcendentals.filter(|&node| graph.out_of[node].len() < RESCALING_SUCCESSORS).collect();
        let first_fed = |from| region.matrices.iter().copied().find(|&matrix| graph.reaches(from, matrix));
        let feeding: Vec<_> = candidates.iter().filter_map(|&from| Some((from, first_fed(from)?))).collect();
        let &(exponential, matrix) = feeding.first().ok_or("no transcendental feeds an MFMA or WMMA")?;

        // LLVM counts a matrix instruction once for each exponential that it is the first to be fed by.
        let mut fed: Vec<_> = feeding.iter().map(|&(_, matrix)| matrix).collect();
        let is_other = |node: &Node| !fed.contains(node) && candidates.iter().any(|&from| graph.reaches(from, *node));
        fed.extend(region.matrices.iter().copied().filter(is_other).collect::<Vec<_>>());
        let mut seeds = Vec::new();
        for &node in &fed {
            if !seeds.contains(&node) && !graph.predecessors(node).any(|earlier| is(Classes::MATRIX)(&earlier)) {
                seeds.push(node);
            }
        }
        let &first_seed = seeds.first().ok_or("every MFMA that a transcendental feeds also follows another MFMA")?;

        let packs: Vec<_> = graph.predecessors(matrix).filter(|&node| is_pack(graph.units[node])).collect();
        let &pack =
            packs.last().ok_or("the first MFMA that a transcendental feeds reads no v_pack_b32_f16 or v_perm_b32")?;
        let after_exponential = |wanted| graph.nodes(wanted).filter(|&node| graph.reaches(exponential, node));
        let conversion = after_exponential(is_conversion as fn(&Unit<'_>) -> bool).next();
        Ok(Self {
            exponentials: feeding.len(),
            matrices: fed.len(),
            additions: graph.nodes(is_addition).count(),
            enabled: graph.successors(pack).filter(is(Classes::MATRIX)).count() * after_exponential(is_pack).count(),
            required: candidates.iter().filter(|&&from| graph.reaches(from, pack)).count() * packs.len(),
            converts: conversion.is_some_and(|from| fed.iter().any(|&node| graph.reaches(from, node))),
            is_indirect: !graph.successors(exponential).any(|node| is_conversion(graph.units[node])),
            first_read: graph.predecessors(first_seed).find(is(Classes::DS_READ)),
            seeds,
        })
    }
}

pub(super) fn groups(subject: Subject<'_, '_>) -> Result<Vec<Group>, String> {
    let shape = Shape::measure(subject.measured.ok_or("LLVM measures the region before register allocation")?)?;
    let is_small = match (shape.exponentials, shape.required, shape.enabled) {
        (32, ROUND, 2) => true,
        (64, ROUND, 4) => false,
        (exponentials, required, enabled) => {
            return Err(format!(
                "it needs 32 transcendentals that feed 2 MFMAs each or 64 that feed 4, with 4 for each MFMA; \
                 here {exponentials} feed {enabled} each, with {required} for each"
            ));
        }
    };
    Ok(Plan { shape, is_small, is_allocated: subject.is_allocated }.groups())
}

struct Plan {
    shape: Shape,
    is_small: bool,
    is_allocated: bool,
}

impl Plan {
    fn places_valu(&self) -> bool {
        self.is_small || !self.is_allocated
    }

    /// The nth matrix instruction, from 0, when the chains take turns.
    fn link(&self, number: usize) -> (usize, Node) {
        (number / self.shape.seeds.len(), self.shape.seeds[number % self.shape.seeds.len()])
    }

    fn enables(&self, round: usize) -> Rule {
        let number = round * self.shape.enabled;
        let (depth, seed) = self.link(number);
        if self.is_allocated { Rule::EnablesNthMFMA(number + 1) } else { Rule::EnablesNthMFMAInChain { depth, seed } }
    }

    fn fmas(&self, size: usize, round: usize) -> Option<Group> {
        self.places_valu().then(|| Group::new(Classes::VALU, size, &[Rule::IsFMA, self.enables(round)]))
    }

    fn exponentials(&self, size: usize, round: usize) -> Option<Group> {
        let few_readers = Rule::LessThanNSuccs { count: RESCALING_READERS, onward: self.shape.is_indirect };
        Some(Group::new(Classes::TRANS, size, &[self.enables(round), Rule::IsPipeExp, few_readers]))
    }

    /// Of the exponential so many groups before.
    fn conversion(&self, back: usize) -> Option<Group> {
        let source =
            if self.shape.is_indirect { Rule::IsReachableFromPrevNthGroup } else { Rule::IsSuccOfPrevNthGroup };
        (self.shape.converts && self.places_valu()).then(|| Group::new(Classes::VALU, 1, &[Rule::IsCvt, source(back)]))
    }

    fn reads(&self) -> Option<Group> {
        let first = self.shape.first_read.filter(|_| !self.is_small && !self.is_allocated)?;
        Some(Group::new(Classes::DS_READ, 2, &[Rule::OccursAtOrAfterNode(first)]))
    }

    fn groups(&self) -> Vec<Group> {
        let shape = &self.shape;
        // How many groups each exponential brings, and each matrix instruction.
        let (stride, matrix_stride) = (2 + usize::from(self.places_valu()), 1 + usize::from(self.is_small));

        let mut groups = vec![self.fmas(ROUND, 0), self.fmas(ROUND, 1), self.reads(), self.exponentials(ROUND, 0)];
        for index in 0..ROUND {
            groups.extend([self.conversion(1 + stride * index), self.fmas(1, 2), self.exponentials(1, 1)]);
        }
        let many_readers = Rule::GreaterThanOrEqualToNSuccs { count: RESCALING_READERS, onward: shape.is_indirect };
        groups.push(Some(Group::new(Classes::TRANS, 1, &[Rule::IsPipeExp, many_readers])));

        let per_matrix = ROUND / shape.enabled;
        let steps =
            ((shape.exponentials - 2 * ROUND) / per_matrix).min(shape.matrices.saturating_sub(2 * shape.enabled));
        let matrix_groups_in_a_round = matrix_stride * shape.enabled;
        for step in 0..steps {
            let (depth, seed) = self.link(step);
            let which = if self.is_allocated { Rule::OccursAfterExp } else { Rule::IsExactMFMA { depth, seed } };
            let additions = Group::new(Classes::VALU, (shape.additions / shape.matrices).max(1), &[Rule::IsPipeAdd]);
            groups.push(Some(Group::new(Classes::MATRIX, 1, &[which])));
            groups.extend([self.is_small.then_some(additions), self.reads().filter(|_| step % 4 == 0)]);
            for number in step * per_matrix..(step + 1) * per_matrix {
                let reads = self.reads().map_or(0, |_| (step / 4 + 1).min(matrix_groups_in_a_round / 4));
                let matrices = (matrix_stride * (step + 1)).min(matrix_groups_in_a_round);
                let back = stride * (ROUND - 1) + 1 + reads + matrices + usize::from(number < ROUND);
                let round = number / ROUND;
                groups.extend([self.conversion(back), self.fmas(1, round + 3), self.exponentials(1, round + 2)]);
            }
        }
        groups.push(Some(Group::new(Classes::MATRIX, 2 * shape.enabled, &[Rule::OccursAfterExp])));
        groups.into_iter().flatten().collect()
    }
}
