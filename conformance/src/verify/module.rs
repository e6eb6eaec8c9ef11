//! Verifies the functions of an IR file.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use wavetank_emu::launch::{Launch, Program};
use wavetank_ir::mir::{self, Properties};
use wavetank_ir::oracle::{Compiled, Convention, Defined, Module, Subject};
use wavetank_isa::Generation;
use wavetank_report::Diagnostic;

use super::batch::bisect;
use super::judge::{Judge, budget};
use super::machine::{self, Machine};
use super::stages::Stages;
use super::{Job, Judgement, Options};
use crate::llc::{HSA_TRIPLE, Language, Llc, LlcError};
use crate::parallel;

/// What llc made of some functions.
struct Build {
    /// An error says why it cannot be loaded.
    program: Result<Program, String>,
    /// Of each function's final MIR, unless all are kernels.
    properties: BTreeMap<String, Properties>,
    /// By the line of each function that has a probe.
    reserved_sgprs: BTreeMap<usize, u64>,
    stages: Option<Stages>,
    llc: Llc,
}

/// One verdict for each function that can be entered from outside. An error is the caller's mistake.
pub fn ir(name: &str, text: &str, llc: &Llc, options: &Options) -> Result<Vec<Judgement>, Diagnostic> {
    let job = Job { name, text, llc, options, pass: None };
    let module = Module::read(text, job.llc.target_of_flags(), &attributes_of_flags(llc))
        .map_err(|error| job.at_line(Diagnostic::error(&error), error.line))?;
    let is_wanted = |function: &&Defined| {
        options.wants(&function.name) && !(options.functions.is_empty() && module.is_helper(function))
    };
    let functions: Vec<_> = module.functions().iter().filter(is_wanted).collect();
    job.check_names(functions.iter().map(|function| function.name.as_str()))?;
    let (mut judged, mut by_triple) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for &function in &functions {
        match admit(job, &module, function) {
            Ok(convention) => by_triple.entry(triple_for(job, convention)).or_default().push(function),
            Err(judgement) => judged.push((function.line, *judgement)),
        }
    }
    for (triple, functions_of_triple) in &by_triple {
        let mut llc = llc.clone();
        llc.flags.extend(triple.as_ref().map(|triple| format!("-mtriple={triple}")));
        let build = |part: &[&Defined]| build(job, &llc, &module.only(text, part), part);
        for (part, build) in bisect(functions_of_triple, |function| &function.name, &build) {
            let judge = |function: &&Defined| match &build {
                Ok(build) => judge(job, &module, function, build, budget(functions.len())),
                Err(error) => job.uncompiled(&function.name, error),
            };
            for (function, judgement) in part.iter().zip(parallel::map(part, options.threads, judge)) {
                judged.push((function.line, judgement?));
            }
        }
    }
    judged.sort_by_key(|(line, _)| *line);
    Ok(judged.into_iter().map(|(_, judgement)| judgement).collect())
}

/// The function attributes that llc's flags stand for.
fn attributes_of_flags(llc: &Llc) -> BTreeMap<String, String> {
    const SWITCHES: [&str; 5] =
        ["no-nans-fp-math", "no-infs-fp-math", "no-signed-zeros-fp-math", "approx-func-fp-math", "unsafe-fp-math"];
    let is_on = |name: &&str| {
        llc.values_of(&format!("enable-{name}")).last().is_some_and(|value| !["0", "false"].contains(&value))
    };
    let switches = SWITCHES.into_iter().filter(is_on).map(|name| (name, "true"));
    let values = ["denormal-fp-math", "denormal-fp-math-f32", "fp-contract"]
        .into_iter()
        .filter_map(|name| Some((name, llc.values_of(name).last()?)));
    switches.chain(values).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Refuses what is not worth compiling.
fn admit(job: Job<'_>, module: &Module, function: &Defined) -> Result<Convention, Box<Judgement>> {
    let (name, target) = (&function.name, job.llc.target);
    if let Some(error) = module.obstacle(function) {
        return Err(job.unreadable(name, error).into());
    }
    if target.generation() < Generation::Gfx9 {
        return Err(job.unjudged(name, format!("running code for {target} is not modelled")).into());
    }
    if let Some(other) = function.attribute("target-cpu").filter(|cpu| !cpu.is_empty() && *cpu != target.name()) {
        return Err(job
            .unjudged(name, format!("its attribute `target-cpu` asks for {other}, not for {}", target.name()))
            .into());
    }
    function.convention().map_err(|error| job.unreadable(name, &error).into())
}

/// Another triple than the user's, if the function needs one. Only HSA describes a kernel, and it has no shaders.
/// For PAL, llc crashes on an object that has only plain functions.
fn triple_for(job: Job<'_>, convention: Convention) -> Option<String> {
    let triple = job.llc.triple(job.text).unwrap_or(HSA_TRIPLE);
    let system = match (convention, triple.contains("amdhsa")) {
        (Convention::Kernel, false) => "amdhsa",
        (Convention::Plain, _) if triple.contains("amdpal") => "amdhsa",
        (Convention::Kernel | Convention::Plain, _) | (_, false) => return None,
        (_, true) => "amdpal",
    };
    Some(format!("{}-amd-{system}", triple.split('-').next().unwrap_or(triple)))
}

/// A function that takes sixteen SGPRs, to show which are free for arguments. That depends on the release, the target
/// and what a function promises not to use.
fn probe(function: &Defined) -> String {
    let promises: String = function.promises().map(|promise| format!(" \"{promise}\"")).collect();
    format!("\ndefine <16 x i32> @{}(<16 x i32> inreg %a){promises} {{ ret <16 x i32> %a }}", probe_name(function))
}

fn probe_name(function: &Defined) -> String {
    format!("wavetank.probe.{}", function.line)
}

fn build(job: Job<'_>, llc: &Llc, text: &str, functions: &[&Defined]) -> Result<Build, LlcError> {
    let object = llc.run(text, Language::Ir, &["-filetype=obj"])?.bytes;
    let program = Program::read(Path::new(job.name), &object, None)
        .map_err(|error| format!("llc's output cannot be read: {error}"));
    let (mut properties, mut reserved) = (BTreeMap::new(), BTreeMap::new());
    if functions.iter().any(|function| function.convention() != Ok(Convention::Kernel)) {
        let needs_probe =
            |function: &&&Defined| function.convention() == Ok(Convention::Plain) && function.takes_sgprs();
        let probes: BTreeMap<_, _> =
            functions.iter().filter(needs_probe).map(|function| (function.line, probe(function))).collect();
        let dump = llc
            .run(
                &probes.into_values().fold(text.to_owned(), |text, probe| text + &probe),
                Language::Ir,
                &["-stop-after=prologepilog"],
            )?
            .text();
        let read = |function: &mir::Function<'_>| Some((function.name.to_owned(), function.properties().ok()?));
        let file = mir::File::read(&dump);
        properties.extend(file.functions.iter().filter_map(read));
        let probed =
            |function: &&Defined| Some((function.line, reserved_sgprs(file.function(&probe_name(function))?)?));
        reserved.extend(functions.iter().filter_map(probed));
    }
    let stages = job.options.stages.then(|| Stages::dump(llc, text, job.llc.target_of_flags())).transpose()?;
    Ok(Build { program, properties, reserved_sgprs: reserved, stages, llc: llc.clone() })
}

fn judge(
    job: Job<'_>,
    module: &Module,
    function: &Defined,
    build: &Build,
    budget: u64,
) -> Result<Judgement, Diagnostic> {
    let (name, started) = (function.name.as_str(), Instant::now());
    let unjudged = |why: &str| Ok(job.unjudged(name, why));
    let (program, convention) = match (&build.program, function.convention()) {
        (Ok(program), Ok(convention)) => (program, convention),
        (Err(why), _) => return unjudged(why),
        (_, Err(error)) => return Ok(job.unreadable(name, &error)),
    };
    let (kernel, none) = (Launch::new(program, Some(name)).ok(), Properties::new());
    let properties = build.properties.get(name).unwrap_or(&none);
    let mut compiled = compiled(properties, build.reserved_sgprs.get(&function.line).copied());
    compiled.static_lds =
        kernel.as_ref().map_or(compiled.static_lds, |launch| launch.kernel().descriptor.group_segment_size().into());
    let subject = match Subject::of_ir(module, function, &compiled, &job.options.wishes()) {
        Ok(subject) => subject,
        Err(error) => return Ok(job.unreadable(name, &error)),
    };
    let (target, is_shader) = (subject.target(), convention.is_shader());
    let entry = (convention != Convention::Kernel)
        .then(|| machine::find_function(program, name, target, properties, is_shader))
        .flatten();
    let has_stack = ["stackSize", "hasCalls"]
        .iter()
        .any(|key| properties.get(&format!("frameInfo.{key}")).is_some_and(|value| value != "0" && value != "false"));
    let mut machine = match (kernel, &entry) {
        _ if is_shader && has_stack && !machine::is_architected(target) => {
            return unjudged("a shader's scratch, which a graphics driver sets up, is not modelled");
        }
        (_, Some(entry)) if !properties.is_empty() => Machine::of_function(
            Launch::of_function(program, entry),
            &subject,
            is_shader,
            machine::has_flat_scratch(job.llc),
        ),
        (Some(launch), _) if !agrees(&launch, &subject) => {
            return unjudged("the kernel has other arguments or another wave size than its IR implies");
        }
        (Some(launch), _) => Machine::of_kernel(launch, &subject),
        _ => return unjudged("llc leaves the function out of its output"),
    };
    let judge = Judge { job, function: name, subject: &subject, budget };
    let (mut judgement, trial) = judge.judge(&mut machine, "the compiled code")?;
    if let Some(stages) = &build.stages {
        stages.blame(&judge, function, &mut judgement, trial.as_ref())?;
    }
    if let (Some(first), true) = (judgement.record.diagnostics.first_mut(), build.llc != *job.llc) {
        *first =
            first.clone().note(format!("it was compiled for {}", build.llc.triple(job.text).unwrap_or(HSA_TRIPLE)));
    }
    (judgement.record.approximate, judgement.record.time) = (machine.approximate, started.elapsed());
    judgement.opcodes = machine::opcodes(program, name, target);
    Ok(judgement)
}

fn agrees(launch: &Launch<'_>, subject: &Subject) -> bool {
    let kernel = launch.kernel();
    let arguments =
        kernel.metadata.iter().flat_map(|metadata| &metadata.arguments).filter(|argument| !argument.is_hidden());
    let end = arguments.map(|argument| u64::from(argument.offset) + u64::from(argument.size)).max().unwrap_or(0);
    end == subject.argument_bytes() && kernel.descriptor.wave_size() == subject.target().wave_size()
}

/// A bit for each SGPR in names such as `$sgpr4_sgpr5`.
fn sgprs<'a>(names: impl Iterator<Item = &'a str>) -> u64 {
    let numbers =
        names.flat_map(|name| name.split(['$', '_'])).filter_map(|name| name.strip_prefix("sgpr")?.parse().ok());
    numbers.filter_map(|number| 1u64.checked_shl(number)).fold(0, |all, bit| all | bit)
}

/// Those of the first sixteen that a probe does not read.
fn reserved_sgprs(probe: &mir::Function<'_>) -> Option<u64> {
    let blocks = probe.blocks().ok()?;
    let registers = blocks.iter().flat_map(|block| &block.instructions).flat_map(mir::Instruction::registers);
    Some(!sgprs(registers.map(|register| register.name)) & 0xffff)
}

fn compiled(properties: &Properties, reserved_sgprs: Option<u64>) -> Compiled {
    let field = |key: &str| properties.get(&format!("machineFunctionInfo.{key}")).map(String::as_str);
    let number = |key: &str| field(key).and_then(|value| value.parse::<u32>().ok()).unwrap_or(0);
    // Mesa gives a shader a pointer before its arguments.
    let reserved_sgprs = reserved_sgprs.unwrap_or(sgprs(field("argumentInfo.implicitBufferPtr.reg").into_iter()));
    Compiled { static_lds: number("ldsSize").into(), reserved_sgprs, pixel_inputs: number("psInputAddr") }
}
