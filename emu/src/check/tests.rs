//! Runs the twin kernels of `tests/checks`.
//!
//! A case is `TARGETS SETTINGS: CODE => KIND: WORDS`, and goes on over indented lines. Statements end with `;`. In the
//! code, `{sound|faulty}` makes two kernels. The sound one must be clean under every seed tried. The faulty one must
//! give findings of that kind alone, of which one has those words. `all` stands for every target. The settings are
//! `waves`, `groups` and `cluster`, as in `groups=2`. `kernel.s` is the frame around the code.

use wavetank_isa::Target;

use crate::launch::{Address, Buffer, Launch, Program, Run, Value};
use crate::{Checks, Finding, Kind};

const ALL: &str = "gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1151 gfx1201 gfx1250";
const SEEDS: [Option<u64>; 4] = [None, Some(1), Some(2), Some(3)];

struct Kernel {
    program: Program,
    lanes: u32,
    settings: String,
}

impl Kernel {
    fn new(target: &str, settings: &str, code: &str) -> Result<Self, String> {
        let directives = match target {
            "gfx908" => "",
            "gfx90a" | "gfx942" | "gfx950" => ".amdhsa_accum_offset 32",
            "gfx1250" => ".amdhsa_wavefront_size32 1\n.amdhsa_named_barrier_count 1",
            _ => ".amdhsa_wavefront_size32 1",
        };
        let target: Target = target.parse().unwrap();
        let text = include_str!("../../tests/checks/kernel.s")
            .replace("CODE", &code.replace(';', "\n"))
            .replace("DIRECTIVES", directives);
        let program = Program::read("kernel.s".as_ref(), text.as_bytes(), Some(target));
        let (lanes, settings) = (target.wave_size().lanes() as u32, settings.to_owned());
        Ok(Self { program: program.map_err(|error| format!("{error:?}"))?, lanes, settings })
    }

    fn run(&self, checks: &str, seed: Option<u64>) -> Run {
        let setting = |name| {
            let value = self.settings.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
            value.map_or(1, |value| value.parse::<u32>().unwrap())
        };
        let mut launch = Launch::new(&self.program, None).unwrap();
        (launch.groups, launch.block) = ([setting("groups"), 1, 1], [setting("waves") * self.lanes, 1, 1]);
        launch.cluster = (setting("cluster") > 1).then(|| [setting("cluster"), 1, 1]);
        launch.buffers.push(Buffer::zeroed("data", 1 << 16).unwrap());
        launch.arguments.push(Value::Address(Address { buffer: "data".into(), offset: 0 }));
        (launch.settings.checks, launch.settings.seed) = (checks.parse().unwrap(), seed);
        launch.run().unwrap()
    }
}

/// The code with the first or the second of each pair of choices.
fn twin(code: &str, faulty: bool) -> String {
    let choose = |(index, part): (usize, &str)| match part.split_once('|').filter(|_| index % 2 == 1) {
        Some((sound, other)) => if faulty { other } else { sound }.to_owned(),
        None => part.to_owned(),
    };
    code.split(['{', '}']).enumerate().map(choose).collect()
}

fn text_of(Finding { kind, message, related, help, place, .. }: &Finding) -> String {
    let related = related.iter().map(|(how, place)| format!("{how} at {}", place.instruction.as_deref().unwrap_or("")));
    let parts = [format!("{kind}: {message}")].into_iter().chain(place.instruction.clone()).chain(related);
    parts.chain(help.clone()).collect::<Vec<_>>().join("; ")
}

fn try_twins(target: &str, settings: &str, code: &str, expected: &str) -> Result<(), String> {
    const CHECKS: &str = "race,uninit,bounds";
    let (kind, words) = expected.split_once(": ").expect("a kind and some words");
    let (sound, faulty) =
        (Kernel::new(target, settings, &twin(code, false))?, Kernel::new(target, settings, &twin(code, true))?);
    if let Some(finding) = SEEDS.iter().flat_map(|&seed| sound.run(CHECKS, seed).findings).next() {
        return Err(format!("the sound twin gave {}", text_of(&finding)));
    }
    let found: Vec<_> = faulty.run(CHECKS, None).findings.iter().map(text_of).collect();
    let is_right = found.iter().all(|text| text.starts_with(kind)) && found.iter().any(|text| text.contains(words));
    if is_right { Ok(()) } else { Err(format!("the faulty twin gave {found:#?}")) }
}

fn run_cases(text: &str) {
    let (text, mut failures, mut count) = (text.replace("\n    ", " "), Vec::new(), 0);
    for case in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (head, rest) = case.split_once(": ").expect("targets come first");
        let (code, expected) = rest.split_once(" => ").expect("the finding comes last");
        for target in head.replace("all", ALL).split(' ').filter(|word| word.starts_with("gfx")) {
            failures.extend(
                try_twins(target, head, code, expected).err().map(|why| format!("{case}\n  on {target}, {why}")),
            );
            count += 1;
        }
    }
    assert!(count > 0 && failures.is_empty(), "{} of {count} failed:\n{}", failures.len(), failures.join("\n\n"));
}

#[test]
fn races() {
    run_cases(include_str!("../../tests/checks/race.txt"));
}

#[test]
fn undefined_values() {
    run_cases(include_str!("../../tests/checks/uninit.txt"));
}

#[test]
fn lds_bounds() {
    run_cases(include_str!("../../tests/checks/bounds.txt"));
}

#[test]
fn one_cause_is_one_report_and_the_run_goes_on() {
    let code = "ds_write_b32 v1, v0 offset:1024; v_mov_b32 v4, v3; store v4; store v4; s_trap 2";
    let kernel = Kernel::new("gfx942", "groups=9 waves=2", &code.replace("; s_trap 2", "")).unwrap();
    let kinds = |run: Run| run.findings.iter().map(|finding| finding.kind).collect::<Vec<_>>();
    assert_eq!(kinds(kernel.run("bounds,uninit", None)), [Kind::Bounds, Kind::Uninit]);
    assert_eq!(kinds(kernel.run("uninit", None)), [Kind::Uninit]);
    assert_eq!(kinds(kernel.run("none", None)), []);
    assert_eq!(kinds(Kernel::new("gfx942", "", code).unwrap().run("bounds", None)), [Kind::Bounds, Kind::Trap]);
}

#[test]
fn findings_beyond_the_limit_are_owned_up_to() {
    for (count, found_more) in [(Checks::MAX_FINDINGS, false), (Checks::MAX_FINDINGS + 1, true)] {
        let code = format!(".rept {count}; ds_write_b32 v1, v0 offset:1024; .endr");
        let run = Kernel::new("gfx942", "", &code).unwrap().run("bounds", None);
        assert_eq!((run.findings.len(), run.found_more), (Checks::MAX_FINDINGS, found_more));
    }
}

#[test]
fn a_race_names_both_waves() {
    let code = "group 2; wave 1; global_store_dword v9, v0, s[4:5]; end; group 1; wave 0; global_load_dword v4, v9, s[4:5]; end";
    let run = Kernel::new("gfx1100", "groups=3 waves=2", code).unwrap().run("race", None);
    let [finding] = &run.findings[..] else { panic!("there is one race") };
    let places = [&finding.place, &finding.related[0].1].map(|place| (place.group[0], place.wave));
    assert_eq!(places, [(2, 1), (1, 0)]);
}
