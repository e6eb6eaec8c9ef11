//! Verifies the generic functions of a MIR file: after one pass, or as machine code.

use std::path::Path;
use std::time::Instant;

use wavetank_emu::launch::{Launch, Program};
use wavetank_ir::mir::{File, Function, Register};
use wavetank_ir::oracle::Generic;
use wavetank_isa::Generation;
use wavetank_report::Diagnostic;

use super::batch::{GIVE_UP_QUIETLY, bisect, gave_up};
use super::judge::{Judge, budget};
use super::machine::{self, Machine};
use super::stages::Interpreted;
use super::{Job, Judgement, Options};
use crate::llc::{Language, Llc, LlcError};
use crate::parallel;

enum Form {
    Generic(Generic),
    Machine(Program),
}

struct After {
    form: Result<Form, String>,
    messages: String,
}

/// One verdict for each function. Without a pass, llc compiles them from the legalizer on, as plain functions.
/// An error is the caller's mistake.
pub fn mir(
    name: &str,
    text: &str,
    llc: &Llc,
    pass: Option<&str>,
    options: &Options,
) -> Result<Vec<Judgement>, Diagnostic> {
    let (job, file) = (Job { name, text, llc, options, pass }, File::read(text));
    job.check_names(file.functions.iter().map(|function| function.name))?;
    let before = Generic::read(&file, job.llc.target_of_flags())
        .map_err(|error| job.at_line(Diagnostic::error(&error), error.line))?;
    let (mut judged, mut functions) = (Vec::new(), Vec::new());
    for function in file.functions.iter().filter(|function| options.wants(function.name)) {
        match before.obstacle(function.name) {
            Some(error) => judged.push((function.line, job.unreadable(function.name, &error))),
            None if pass.is_none() && llc.target.generation() < Generation::Gfx9 => {
                judged.push((
                    function.line,
                    job.unjudged(function.name, format!("running code for {} is not modelled", llc.target)),
                ));
            }
            None => functions.push(function),
        }
    }
    let compile = |part: &[&Function<'_>]| compile(job, &only(&file, part));
    for (part, after) in bisect(&functions, |function| function.name, &compile) {
        let judge = |function: &&Function<'_>| match &after {
            Ok(after) => judge(job, function, &before, after, budget(functions.len())),
            Err(error) => job.uncompiled(function.name, error),
        };
        for (function, judgement) in part.iter().zip(parallel::map(part, options.threads, judge)) {
            judged.push((function.line, judgement?));
        }
    }
    judged.sort_by_key(|(line, _)| *line);
    Ok(judged.into_iter().map(|(_, judgement)| judgement).collect())
}

/// Keeps what the functions may call too. Lines keep their numbers.
fn only(file: &File<'_>, wanted: &[&Function<'_>]) -> String {
    let text_of = |function: &Function<'_>| &file.text[function.span.clone()];
    let has_calls =
        wanted.iter().any(|function| ["G_SI_CALL", "SI_TCRETURN"].iter().any(|call| text_of(function).contains(call)));
    let (mut kept, mut from) = (String::new(), 0);
    for function in
        file.functions.iter().filter(|function| !has_calls && wanted.iter().all(|other| other.line != function.line))
    {
        kept += &file.text[from..function.span.start];
        kept.extend(text_of(function).matches('\n'));
        from = function.span.end;
        // Its closing line would be an empty document.
        from += file.text[from..].len()
            - file.text[from..].trim_start().strip_prefix("...").map_or(file.text[from..].len(), str::len);
    }
    kept + &file.text[from..]
}

fn compile(job: Job<'_>, text: &str) -> Result<After, LlcError> {
    let flags = match job.pass {
        Some(pass) => vec![format!("-run-pass={pass}")],
        None => ["-global-isel", "-start-before=legalizer", "-filetype=obj"].map(str::to_owned).to_vec(),
    };
    let output = job.llc.run(
        text,
        Language::Mir,
        &flags.iter().map(String::as_str).chain(GIVE_UP_QUIETLY).collect::<Vec<_>>(),
    )?;
    let form = match job.pass {
        Some(_) => Generic::read(&File::read(&output.text()), job.llc.target_of_flags())
            .map(Form::Generic)
            .map_err(|error| error.to_string()),
        None => Program::read(Path::new(job.name), &output.bytes, None)
            .map(Form::Machine)
            .map_err(|error| error.to_string()),
    };
    Ok(After { form: form.map_err(|why| format!("llc's output cannot be read: {why}")), messages: output.messages })
}

fn judge(
    job: Job<'_>,
    function: &Function<'_>,
    before: &Generic,
    after: &After,
    budget: u64,
) -> Result<Judgement, Diagnostic> {
    let (name, started) = (function.name, Instant::now());
    let form = match (&after.form, gave_up(&after.messages, name)) {
        (_, Some(why)) => return job.uncompiled(name, &LlcError::Refused(why)),
        (Err(why), _) => return Ok(job.unjudged(name, why)),
        (Ok(form), None) => form,
    };
    // A test names any register as an input, unless it also asks for what hardware puts there.
    let described = if let Form::Generic(after) = form { after.properties(name) } else { None };
    let supplied = described.filter(|_| before.uses_launch(name));
    let subject = match before.subject(name, supplied, &job.options.wishes()) {
        Ok(subject) => subject,
        Err(error) => return Ok(job.unreadable(name, &error)),
    };
    let judge = Judge { job, function: name, subject: &subject, budget };
    let mut judgement = match form {
        Form::Generic(_) if described.and_then(|all| all.get("failedISel")).is_some_and(|failed| failed == "true") => {
            return job.uncompiled(name, &LlcError::Refused("GlobalISel gives up on the function".to_owned()));
        }
        Form::Generic(_)
            if job.pass == Some("legalizer")
                && described.and_then(|all| all.get("legalized")).is_none_or(|done| done != "true") =>
        {
            job.unjudged(name, "the legalizer did not run on the function")
        }
        Form::Generic(after) => match after.runner(name, supplied, &subject) {
            Ok(runner) => {
                judge
                    .judge(
                        &mut Interpreted { runner, subject: &subject, seed: job.options.seed },
                        &format!("the MIR after `{}`", job.pass.unwrap_or_default()),
                    )?
                    .0
            }
            Err(error) => job.unjudged(name, format!("in llc's MIR, {error}")),
        },
        Form::Machine(program) => {
            let properties = before.properties(name).filter(|_| is_callable(function));
            let Some(entry) = properties
                .and_then(|properties| machine::find_function(program, name, subject.target(), properties, false))
            else {
                let why = "machine code is run only for a function that calls nothing, keeps the calling convention, and ends in SI_RETURN";
                return Ok(job.unjudged(name, why));
            };
            let mut machine = Machine::of_function(
                Launch::of_function(program, &entry),
                &subject,
                false,
                machine::has_flat_scratch(job.llc),
            );
            let mut judgement = judge.judge(&mut machine, "the compiled code")?.0;
            judgement.record.approximate = machine.approximate;
            judgement
        }
    };
    judgement.record.time = started.elapsed();
    Ok(judgement)
}

/// A call gives s0 to s3 and s30 to s33 a meaning, and keeps no result from v40 on.
fn is_callable(function: &Function<'_>) -> bool {
    let blocks = function.blocks().unwrap_or_default();
    let instructions = || blocks.iter().flat_map(|block| &block.instructions);
    let is_taken = |register: &Register<'_>| {
        let numbers =
            |file| register.name.split(['$', '_']).filter_map(move |name| name.strip_prefix(file)?.parse::<u32>().ok());
        numbers("sgpr").any(|number| matches!(number, 0..4 | 30..34) || register.is_def && number >= 30)
            || register.is_def && numbers("vgpr").any(|number| number >= 40)
    };
    let has = |opcode: &str| instructions().any(|instruction| instruction.opcode == opcode);
    has("SI_RETURN")
        && !has("G_SI_CALL")
        && !instructions().flat_map(|instruction| instruction.registers()).any(is_taken)
}
