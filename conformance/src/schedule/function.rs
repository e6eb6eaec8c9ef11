//! Judges one function: every scheduler's output for legality, and the last one's for the requests.

use std::collections::HashMap;

use wavetank_report::schedule as picture;
use wavetank_report::{Diagnostic, Verdict};

use super::apply::Rewrite;
use super::explain::{self, Judged};
use super::iglp::Subject;
use super::legality::{Pass, Region};
use super::requests::{Answer, Directive, Requests};
use super::rules::Landmarks;
use super::{Options, finding};

pub(super) struct Judgement {
    pub verdict: Verdict,
    pub diagnostics: Vec<Diagnostic>,
    pub pictures: Vec<picture::Region>,
    pub is_legal: bool,
    /// For each pass, the changes to its output that meet requests.
    pub rewrites: Vec<Vec<Rewrite>>,
    /// Whether some request can be met only by starting from the first pass.
    pub needs_first_pass: bool,
}

/// `passes` has one or two.
pub(super) fn judge<'a>(passes: &[Pass<'a>], options: &Options) -> Judgement {
    let diagnostics: Vec<_> = passes.iter().flat_map(|pass| pass.findings.clone()).collect();
    let mut judgement = Judgement {
        verdict: Verdict::Passed,
        is_legal: diagnostics.is_empty(),
        diagnostics,
        pictures: Vec::new(),
        rewrites: vec![Vec::new(); passes.len()],
        needs_first_pass: false,
    };
    let Some((last, earlier)) = passes.split_last() else { return judgement };
    let sources = earlier.first().map(|first| sources(first, last)).unwrap_or_default();
    for first in earlier.iter().filter(|first| !first.findings.is_empty()) {
        let broken = first.regions.iter().filter(|region| region.graph().edges().any(|edge| region.is_broken(edge)));
        judgement.pictures.extend(broken.map(|region| draw(first, region, options)));
    }
    for (index, region) in last.regions.iter().enumerate() {
        let mut picture = draw(last, region, options);
        if !Directive::all(region).is_empty() {
            let source = sources.get(&index).map(|&source| (&earlier[0], source));
            judgement.judge_requests((last, region), source, options, &mut picture);
        }
        judgement.pictures.push(picture);
    }
    if judgement.diagnostics.iter().any(|diagnostic| diagnostic.kind() == finding("").kind()) {
        judgement.verdict = Verdict::Failed;
    }
    judgement
}

type Stage<'r, 'a> = (&'r Pass<'a>, &'r Region<'a>);

impl Judgement {
    fn judge_requests<'a>(
        &mut self,
        last: Stage<'_, 'a>,
        first: Option<Stage<'_, 'a>>,
        options: &Options,
        picture: &mut picture::Region,
    ) {
        let (pass, region) = last;
        let (source_pass, source) = first.unwrap_or(last);
        let (landmarks, source_landmarks) = (Landmarks::new(region.graph()), Landmarks::new(source.graph()));
        let measured = (!source_pass.before.is_allocated).then_some(&source_landmarks);
        let subject = Subject { region: &landmarks, is_allocated: pass.before.is_allocated, measured };
        let requests = Requests::judge(region, source, subject, options.budget);

        // Registers that are used again forbid orders that were open to the first scheduler.
        let is_stuck =
            |answer: &Answer| matches!(answer, Answer::Impossible(_) | Answer::PossibleAlone | Answer::OutOfBudget);
        let wants_first = options.apply || requests.all.iter().any(|request| is_stuck(&request.answer));
        let early = first.filter(|_| wants_first).map(|_| {
            let subject = Subject { region: &source_landmarks, is_allocated: false, measured };
            Requests::judge(source, source, subject, options.budget)
        });

        let mut better = requests.better.as_ref().map(|order| (last, order));
        for request in &requests.all {
            let judged = Judged { pass, region, request };
            let twin = early.iter().flat_map(|early| &early.all).find(|twin| twin.name == request.name);
            // A request that the first scheduler met was lost to allocation, and the last stage says how.
            let twin = twin.filter(|twin| {
                is_stuck(&request.answer)
                    && !matches!(twin.answer, Answer::Met | Answer::NotJudged | Answer::DoesNotApply(_))
            });
            let decisive = twin.map_or(judged, |request| Judged { pass: source_pass, region: source, request });
            if twin.is_some_and(|twin| matches!(twin.answer, Answer::Possible)) {
                self.needs_first_pass = true;
                better = first.zip(early.as_ref().and_then(|early| early.better.as_ref()));
            }
            if matches!(request.answer, Answer::NotJudged) {
                self.verdict = Verdict::NotJudged;
            }
            self.diagnostics.extend(judged.diagnostic(decisive, source));
            picture.requests.push(judged.picture(&decisive.request.answer));
        }
        picture.better = better.map(|((pass, region), order)| picture::Order {
            stage: pass.stage(),
            instructions: explain::instructions(region, order),
        });
        if options.apply {
            let last_index = self.rewrites.len() - 1;
            self.rewrites[last_index]
                .extend(requests.better.iter().map(|order| Rewrite::new(pass, region, order, source)));
            let early = early.and_then(|early| early.better);
            self.rewrites[0].extend(early.map(|order| Rewrite::new(source_pass, source, &order, source)));
        }
    }
}

/// For the regions of the last pass, by index, the regions of the first that they come from. Blocks are copied, merged
/// and numbered again in between, so a region is known by its directives and its block in the IR.
fn sources<'r, 'a>(first: &'r Pass<'a>, last: &Pass<'a>) -> HashMap<usize, &'r Region<'a>> {
    let by_directives = |pass: &Pass<'a>| {
        let mut all = HashMap::<_, Vec<_>>::new();
        for (index, region) in pass.regions.iter().enumerate() {
            let mut directives = Directive::all(region);
            directives.sort_unstable();
            if !directives.is_empty() {
                all.entry(directives).or_default().push(index);
            }
        }
        all
    };
    let (earlier, mut sources) = (by_directives(first), HashMap::new());
    for (directives, indices) in by_directives(last) {
        let Some(candidates) = earlier.get(&directives) else { continue };
        for (rank, &index) in indices.iter().enumerate() {
            let origin = last.after.origin(last.regions[index].block);
            let candidates = candidates.iter().map(|&candidate| &first.regions[candidate]);
            let same_block: Vec<_> = candidates.clone().filter(|it| first.after.origin(it.block) == origin).collect();
            let source = match same_block[..] {
                _ if candidates.len() == indices.len() => candidates.clone().nth(rank),
                [only] => Some(only),
                _ if candidates.len() == 1 => candidates.clone().next(),
                _ => None,
            };
            sources.extend(source.map(|source| (index, source)));
        }
    }
    sources
}

fn draw(pass: &Pass<'_>, region: &Region<'_>, options: &Options) -> picture::Region {
    picture::Region {
        function: pass.after.name.to_owned(),
        block: region.block.number,
        part: region.part,
        order: picture::Order { stage: pass.stage(), instructions: explain::instructions(region, &region.order) },
        edges: if options.edges { explain::edges(region) } else { Vec::new() },
        requests: Vec::new(),
        better: None,
    }
}
