//! The order in which work-items that took different ways go on, so that they meet again as early as they can.

use crate::code::Block;

/// The blocks in an order in which each loop is contiguous, and followed by a step for those who go round again.
#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    /// For each block, its own step.
    first: Vec<usize>,
    /// For each loop's header, the step after the loop.
    again: Vec<usize>,
    /// For each step, its block, and whether it only waits there for the rest of the loop.
    steps: Vec<(usize, bool)>,
    /// For each block, how many loops hold it.
    depth: Vec<usize>,
}

impl Schedule {
    pub fn of(blocks: &[Block]) -> Self {
        let successors: Vec<_> = blocks.iter().map(|block| block.exit.successors()).collect();
        let order = reverse_postorder(&successors);
        let (mut rank, mut predecessors) = (vec![0; blocks.len()], vec![Vec::new(); blocks.len()]);
        for (index, &block) in order.iter().enumerate() {
            rank[block] = index;
            successors[block].iter().for_each(|&next| predecessors[next].push(block));
        }
        // A key is the ranks of the headers around a block, outermost first, and then its own.
        let (mut headers, mut keys) = (vec![Vec::new(); blocks.len()], Vec::new());
        for &header in &order {
            let mut body: Vec<_> =
                predecessors[header].iter().copied().filter(|&from| rank[from] >= rank[header]).collect();
            let is_loop = !body.is_empty();
            let own = [&headers[header][..], &[rank[header] as u32]].concat();
            keys.extend(is_loop.then(|| ([&own[..], &[u32::MAX]].concat(), (header, true))));
            keys.push((own, (header, false)));
            body.extend(is_loop.then_some(header));
            while let Some(block) = body.pop() {
                if rank[block] >= rank[header] && headers[block].last() != Some(&(rank[header] as u32)) {
                    headers[block].push(rank[header] as u32);
                    body.extend(predecessors[block].iter().filter(|_| block != header));
                }
            }
        }
        keys.sort();
        let steps: Vec<_> = keys.into_iter().map(|(_, step)| step).collect();
        let (mut first, mut again) = (vec![0; blocks.len()], vec![usize::MAX; blocks.len()]);
        for (index, &(block, waits)) in steps.iter().enumerate() {
            *if waits { &mut again[block] } else { &mut first[block] } = index;
        }
        Self { first, again, steps, depth: headers.iter().map(Vec::len).collect() }
    }

    /// Where work-items wait after an edge.
    pub(super) fn step(&self, from: usize, to: usize) -> usize {
        if self.first[to] <= self.first[from] && self.again[to] != usize::MAX { self.again[to] } else { self.first[to] }
    }

    pub(super) fn block(&self, step: usize) -> usize {
        self.steps[step].0
    }

    pub(super) fn leaves_loop(&self, from: usize, to: usize) -> bool {
        self.depth[to] < self.depth[from]
    }
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut seen, mut order, mut path) = (vec![false; successors.len()], Vec::new(), vec![(0, 0)]);
    seen[0] = true;
    while let Some((block, visited)) = path.pop() {
        let Some(&next) = successors[block].get(visited) else {
            order.push(block);
            continue;
        };
        path.push((block, visited + 1));
        if !std::mem::replace(&mut seen[next], true) {
            path.push((next, 0));
        }
    }
    order.reverse();
    order
}
