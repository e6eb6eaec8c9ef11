//! The judge and the solver against the definition, tried in every way.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use wavetank_report::schedule::Outcome;

use super::requests::asking;
use super::*;

const KINDS: [(&str, u32); 4] = [("v", 0x3), ("s", 0x5), ("M", 0x9), ("R", 0x180)];

/// Whether the groups can be given members from `unused`, none of which `must_precede` one that is `used`.
fn can_fill(
    classes: &[u32],
    groups: &[(u32, usize, u32)],
    used: u32,
    must_precede: &dyn Fn(usize, usize) -> bool,
) -> bool {
    let Some((&(mask, size, _), rest)) = groups.split_first() else { return true };
    let nodes = |set: u32| (0..classes.len()).filter(move |node| set >> node & 1 != 0);
    let remaining = nodes(!used).filter(|&node| classes[node] & mask != 0).fold(0u32, |set, node| set | 1 << node);
    let count = remaining.count_ones().min(size as u32);
    let mut choices = (0..=remaining).filter(|set| set & !remaining == 0 && set.count_ones() == count);
    choices.any(|set| {
        nodes(set).all(|new| nodes(used).all(|old| !must_precede(new, old)))
            && can_fill(classes, rest, used | set, must_precede)
    })
}

#[test]
fn every_answer_is_that_of_an_exhaustive_search() {
    let (mut seen, mut ran_out) = (Vec::new(), 0);
    for seed in 0..3000 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let (mut words, mut classes, mut ancestors) = (String::new(), Vec::new(), Vec::<u32>::new());
        for node in 0..rng.random_range(4..10) {
            let (letter, class) = KINDS[rng.random_range(0..KINDS.len())];
            let sources: Vec<usize> = (0..node).filter(|_| rng.random_ratio(1, 4)).collect();
            words += &format!("{letter}{} ", sources.iter().map(usize::to_string).collect::<Vec<_>>().join(","));
            ancestors.push(sources.iter().fold(0, |set, &source| set | ancestors[source] | 1 << source));
            classes.push(class);
        }
        let group =
            |rng: &mut SmallRng| ([1, 2, 4, 6, 8, 0x100, 0x102][rng.random_range(0..7)], rng.random_range(0..3), 0);
        let groups: Vec<_> = (0..rng.random_range(2..7)).map(|_| group(&mut rng)).collect();
        let expected = match () {
            () if can_fill(&classes, &groups, 0, &|a, b| a < b) => Outcome::Met,
            () if can_fill(&classes, &groups, 0, &|a, b| ancestors[b] >> a & 1 != 0) => Outcome::Possible,
            () => Outcome::Impossible,
        };
        let body = asking(&words, &groups);
        let report = judge("", &body, &body);
        assert_eq!(report.regions[0].requests[0].outcome, expected, "{words} {groups:?}");
        assert!(expected != Outcome::Impossible || report.messages().contains("then `"), "{words} {groups:?}");
        if expected == Outcome::Possible {
            let applied = Source { name: "applied".into(), text: report.applied.unwrap().unwrap().text };
            let again = crate::schedule::judge("", &Dumps::pair(mir("", &body), applied), &Options::default());
            assert_eq!((again.messages(), again.regions[0].requests[0].outcome), (String::new(), Outcome::Met));
        }
        let greedy = Options { budget: 0, ..Options::default() };
        let greedy = crate::schedule::judge("", &Dumps::pair(mir("", &body), mir("", &body)), &greedy);
        match greedy.regions[0].requests[0].outcome {
            Outcome::Undecided | Outcome::NotJudged => {
                ran_out += usize::from(greedy.messages().contains("budget ran out"))
            }
            outcome => assert_eq!(outcome, expected),
        }
        seen.push(expected);
    }
    assert!(ran_out > 0);
    for outcome in [Outcome::Met, Outcome::Possible, Outcome::Impossible] {
        assert!(seen.iter().filter(|&&other| other == outcome).count() > 200, "{outcome}");
    }
}
