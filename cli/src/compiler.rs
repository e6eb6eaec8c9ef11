//! The flags that say how to run llc, for every command that judges it.

use std::path::PathBuf;
use std::time::Duration;

use wavetank_conformance::data::parse_count;
use wavetank_conformance::llc::Llc;
use wavetank_isa::Target;
use wavetank_report::Diagnostic;

#[derive(clap::Args)]
#[command(next_help_heading = "Compiler")]
pub(crate) struct CompilerArgs {
    /// The llc to judge
    #[arg(long, value_name = "PATH")]
    pub llc: Option<PathBuf>,
    /// More flags for llc, such as '-O3 -global-isel'
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    llc_flags: Vec<String>,
    /// How long one run of llc may take [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    llc_timeout: Option<u32>,
    /// How much memory one run of llc may map, or 0 for any amount [default: 8GiB]
    #[arg(long, value_name = "BYTES", value_parser = parse_count::<u64>)]
    llc_memory: Option<u64>,
}

impl CompilerArgs {
    /// For a command whose inputs are all small, so that a hang shows sooner.
    pub(crate) fn quick_llc(&self, target: Target, seconds: u64) -> Result<Llc, Diagnostic> {
        let mut llc = self.llc(target)?;
        llc.time_limit = if self.llc_timeout.is_some() { llc.time_limit } else { Duration::from_secs(seconds) };
        Ok(llc)
    }

    pub(crate) fn llc(&self, target: Target) -> Result<Llc, Diagnostic> {
        let missing = || Diagnostic::error("no compiler is given").help("name one, as in `--llc llc-22`");
        let mut llc = Llc::new(self.llc.as_ref().ok_or_else(missing)?, target);
        llc.time_limit = self.llc_timeout.map_or(llc.time_limit, |seconds| Duration::from_secs(seconds.into()));
        llc.memory_limit = self.llc_memory.unwrap_or(llc.memory_limit);
        self.llc_flags.iter().try_fold(llc, |llc, flags| llc.with_flags(flags))
    }
}
