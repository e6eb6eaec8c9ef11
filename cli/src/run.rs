//! `wavetank run`: one launch, described by flags or by a case file.

mod view;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use wavetank_conformance::{Case, Prepared, Setup, is_case, read_program};
use wavetank_emu::launch::{Program, Run, Settings};
use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Diagnostics, Record, Severity, Verdict};

use self::view::View;
use crate::files::{self, Draft};
use crate::findings::FindingsArgs;
use crate::launch::{LaunchArgs, SPECS, SettingsArgs, parse_pair};
use crate::outcome::{Outcome, Refusal};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = SPECS)]
pub(crate) struct Args {
    /// Shows each instruction and what it changed
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    findings: FindingsArgs,
    #[command(flatten)]
    kernel: Kernel,
}

/// The arguments that `debug` shares.
#[derive(clap::Args)]
pub(crate) struct Kernel {
    /// A code object, assembly text, an offload bundle, a host binary that holds bundles, or a CASE.toml
    pub code: PathBuf,
    /// The target, where the file has several or names none
    #[arg(long, value_name = "TARGET")]
    pub mcpu: Option<Target>,
    /// Writes a buffer, or the buffer of an argument (from 0), after the run: raw bytes, or .npy by extension
    #[arg(long, value_name = "INDEX|NAME[:TYPE]=FILE", value_parser = parse_pair::<View, PathBuf>)]
    save: Vec<(View, PathBuf)>,
    /// Shows a buffer after the run. The types b8, b16, b32 and b64 are hexadecimal
    #[arg(long, value_name = "INDEX|NAME[:TYPE[:START..END]]")]
    print: Vec<View>,
    #[command(flatten)]
    pub launch: LaunchArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl Kernel {
    /// The case that `code` names, and its targets: at least one, and if `needs_one` no more.
    pub(crate) fn case(&self, needs_one: bool) -> Result<(Case, Vec<Target>), Refusal> {
        if self.launch != LaunchArgs::default() {
            return Err(Diagnostic::error("a case file describes its own launch, so it takes no launch flags").into());
        }
        let case = Case::read(&self.code)?;
        let targets = case.targets(self.mcpu.as_slice());
        if targets.is_empty() || (targets.len() > 1 && needs_one) {
            let names: Vec<_> = case.targets(&[]).iter().map(Target::to_string).collect();
            let error = Diagnostic::error(format!("{} is for {}", self.code.display(), names.join(", ")));
            return Err(error.help("choose one of them with --mcpu").into());
        }
        Ok((case, targets))
    }

    /// Makes the launch, and refuses outputs that would fail after it. `inputs` are never written to.
    pub(crate) fn prepare<'a>(
        &self,
        program: &'a Program,
        setup: &Setup,
        settings: Settings,
        inputs: &[PathBuf],
    ) -> Result<Prepared<'a>, Refusal> {
        let mut prepared = setup.prepare(program)?;
        prepared.launch.settings = self.settings.over(settings);
        self.print.iter().chain(self.save.iter().map(|(view, _)| view)).try_for_each(|view| view.check(&prepared))?;
        let outputs: Vec<_> = self.save.iter().map(|(_, path)| path.as_path()).collect();
        let (included, warnings) =
            program.assembly().map(|text| (text.included(), text.warnings())).unwrap_or_default();
        warnings.iter().for_each(|warning| output::report(&Diagnostic::of_assembly(Severity::Warning, warning)));
        files::check_outputs(&outputs, &[inputs, included].concat())?;
        Ok(prepared)
    }

    /// Puts the buffers of a clean run in the record, prints them if there is an `out`, and saves them.
    pub(crate) fn deliver(
        &self,
        prepared: &Prepared<'_>,
        run: &Run,
        record: &mut Record,
        out: Option<&mut impl Write>,
    ) -> Result<(), Refusal> {
        if !run.is_clean() {
            return Ok(());
        }
        record.buffers = self.print.iter().map(|view| view.values(prepared)).collect::<Result<_, _>>()?;
        if let Some(out) = out {
            record.buffers.iter().try_for_each(|values| view::print(out, values))?;
            out.flush()?;
        }
        if record.verdict == Verdict::Passed {
            let drafts =
                self.save.iter().map(|(view, path)| view.save(prepared, path)).collect::<Result<Vec<_>, _>>()?;
            drafts.into_iter().try_for_each(Draft::commit)?;
        }
        Ok(())
    }
}

pub(crate) fn run(args: &Args) -> Outcome {
    let mut out = output::stdout();
    let records = if is_case(&args.kernel.code) { run_case(args, &mut out) } else { run_flags(args, &mut out) };
    let records = records.unwrap_or_else(|Refusal(why)| {
        let record = Record::invalid(args.kernel.code.display(), Diagnostics(why));
        record.diagnostics.iter().for_each(output::report);
        vec![record]
    });
    args.findings.write(out, &records)?;
    Ok(Verdict::of(&records).into())
}

fn run_flags(args: &Args, out: &mut output::Buffered) -> Result<Vec<Record>, Refusal> {
    let program = read_program(&args.kernel.code, args.kernel.mcpu)?;
    let setup = args.kernel.launch.setup()?;
    let inputs: Vec<_> = setup.files().chain([args.kernel.code.as_path()]).map(Path::to_owned).collect();
    let (prepared, run, suppressed) = execute(args, &program, &setup, Settings::default(), &inputs, out)?;
    let record = Record::of_run(args.kernel.code.display(), &prepared.launch, &run);
    Ok(vec![conclude(args, &prepared, &run, record, suppressed, out)?])
}

fn run_case(args: &Args, out: &mut output::Buffered) -> Result<Vec<Record>, Refusal> {
    let (case, targets) = args.kernel.case(!args.kernel.save.is_empty())?;
    let run_on = |target| {
        let (program, settings) = (case.program(target)?, case.settings(Settings::default()));
        let (prepared, run, suppressed) = execute(args, &program, case.setup(), settings, &case.files(target), out)?;
        let record = conclude(args, &prepared, &run, case.judge(&prepared, &run)?, suppressed, out)?;
        if args.findings.is_text() {
            output::verdict(out, &record)?;
        }
        Ok(record)
    };
    targets.into_iter().map(run_on).collect()
}

/// Also tells how many findings were suppressed.
fn execute<'a>(
    args: &Args,
    program: &'a Program,
    setup: &Setup,
    settings: Settings,
    inputs: &[PathBuf],
    out: &mut output::Buffered,
) -> Result<(Prepared<'a>, Run, usize), Refusal> {
    let reviewed = args.findings.suppressions()?;
    let inputs = [inputs, args.findings.suppress.as_slice()].concat();
    let mut prepared = args.kernel.prepare(program, setup, settings, &inputs)?;
    let run = match (args.trace, args.findings.is_text()) {
        (false, _) => prepared.launch.run(),
        (true, true) => {
            prepared.launch.trace(&mut |text| out.write_all(text.as_bytes()).is_ok() && !out.get_ref().is_closed())
        }
        (true, false) => prepared.launch.trace(&mut |text| io::stderr().write_all(text.as_bytes()).is_ok()),
    };
    out.flush()?;
    let mut run = run.map_err(Diagnostic::from)?;
    let suppressed = reviewed.apply_to_run(&prepared.launch, &mut run);
    Ok((prepared, run, suppressed))
}

/// Reports what was found, then prints and saves the buffers.
fn conclude(
    args: &Args,
    prepared: &Prepared<'_>,
    run: &Run,
    mut record: Record,
    suppressed: usize,
    out: &mut impl Write,
) -> Result<Record, Refusal> {
    record.suppressed = suppressed;
    record.diagnostics.iter().for_each(output::report);
    if let Some(caveat) = record.caveat() {
        output::report(&Diagnostic::new(Severity::Note, caveat));
    }
    args.kernel.deliver(prepared, run, &mut record, args.findings.is_text().then_some(out))?;
    Ok(record)
}
