//! The flags that describe a launch, for every command that runs one.

use std::num::NonZeroUsize;

use wavetank_conformance::data::{Spec, parse_count};
use wavetank_conformance::{Destination, Setup, three_axes};
use wavetank_emu::launch::Settings;
use wavetank_emu::{Checks, Engine, Simd};
use wavetank_report::Diagnostic;

pub(crate) const SPECS: &str = "\
SPEC is one of:
  buf:FILE        a buffer with a file's bytes, or with the elements of a .npy file
  zeros:BYTES     a buffer of zeros
  @NAME[+BYTES]   an address in a --buffer
  null            a null pointer
  bytes:HEX       bytes in memory order, such as a struct
  TYPE:VALUE,...  as in f32:2.5 or u32:0xff, with i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64
  lds:BYTES       dynamic LDS, for an OpenCL `local` pointer";

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Launch")]
pub(crate) struct LaunchArgs {
    /// The kernel to run, if there are several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Workgroups in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_size)]
    groups: Option<[u32; 3]>,
    /// Work-items in each workgroup
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_size)]
    block: Option<[u32; 3]>,
    /// Workgroups in each cluster [default: the kernel's, or none]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_size)]
    cluster: Option<[u32; 3]>,
    /// Dynamic LDS for each workgroup
    #[arg(long, value_name = "BYTES", value_parser = parse_count::<u32>)]
    lds: Option<u32>,
    /// Dynamic stack for each lane [default: 16KiB, if the kernel uses one]
    #[arg(long, value_name = "BYTES", value_parser = parse_count::<u32>)]
    stack: Option<u32>,
    /// A buffer that @NAME points to
    #[arg(long = "buffer", value_name = "NAME=SPEC", value_parser = parse_pair::<String, Spec>)]
    buffers: Vec<(String, Spec)>,
    /// The next explicit argument
    #[arg(long = "arg", value_name = "SPEC")]
    arguments: Vec<Spec>,
    /// A value at a byte offset among the arguments, in a named argument, or in a buffer. The rest are zero
    #[arg(long, value_name = "OFFSET|ARGNAME|@NAME[+BYTES]=SPEC", value_parser = parse_pair::<Destination, Spec>)]
    set: Vec<(Destination, Spec)>,
}

impl LaunchArgs {
    pub(crate) fn setup(&self) -> Result<Setup, Diagnostic> {
        let (Some(groups), Some(block)) = (self.groups, self.block) else {
            let help = "--groups counts workgroups, and --block the work-items in each";
            return Err(Diagnostic::error("a launch needs both --groups and --block").help(help));
        };
        let mut setup = Setup::default();
        (setup.kernel, setup.groups, setup.block, setup.cluster) = (self.kernel.clone(), groups, block, self.cluster);
        (setup.dynamic_lds, setup.stack) = (self.lds.unwrap_or(0), self.stack);
        (setup.buffers, setup.arguments, setup.set) = (self.buffers.clone(), self.arguments.clone(), self.set.clone());
        Ok(setup)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Execution")]
pub(crate) struct SettingsArgs {
    /// Also looks for what emulation hides, on one thread: waitcnt, hazard, race, uninit, registers, bounds (of LDS)
    #[arg(long, value_name = "all|KIND,...")]
    check: Vec<Checks>,
    /// Host threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The most instructions that one wave may run [default: 2^28]
    #[arg(long, value_name = "N", value_parser = parse_count::<u64>)]
    max_steps: Option<u64>,
    /// Varies the order of waves [default: they take turns in order]
    #[arg(long, value_name = "N", value_parser = parse_count::<u64>)]
    seed: Option<u64>,
    /// The host's vector instructions that lanes run on
    #[arg(long, value_name = "auto|avx512|avx2|neon|portable", value_parser = parse_simd)]
    simd: Option<Simd>,
    /// Compiles hot code, nothing, or all code. The results are the same [default: auto]
    #[arg(long, value_name = "auto|interpret|eager", value_parser = parse_engine)]
    engine: Option<Engine>,
}

impl SettingsArgs {
    /// `settings` with the flags that were given.
    pub(crate) fn over(&self, mut settings: Settings) -> Settings {
        settings.threads = self.threads.or(settings.threads);
        settings.max_steps = self.max_steps.unwrap_or(settings.max_steps);
        settings.seed = self.seed.or(settings.seed);
        settings.simd = self.simd.unwrap_or(settings.simd);
        settings.engine = self.engine.unwrap_or(settings.engine);
        if !self.check.is_empty() {
            settings.checks = self.check.iter().flat_map(|checks| checks.kinds()).collect();
        }
        settings
    }
}

fn parse_simd(name: &str) -> Result<Simd, String> {
    let available = Simd::available();
    let wanted = |simd: &&Simd| name.eq_ignore_ascii_case("auto") || name.eq_ignore_ascii_case(simd.name());
    available.iter().find(wanted).copied().ok_or_else(|| {
        let names: Vec<_> = available.iter().map(|simd| simd.name()).collect();
        format!("this host has {}", names.join(", "))
    })
}

fn parse_engine(name: &str) -> Result<Engine, String> {
    Engine::ALL.iter().find(|engine| name.eq_ignore_ascii_case(engine.name())).copied().ok_or_else(|| {
        let names: Vec<_> = Engine::ALL.iter().map(|engine| engine.name()).collect();
        format!("the engines are {}", names.join(", "))
    })
}

pub(crate) fn parse_size(text: &str) -> Result<[u32; 3], String> {
    three_axes(&text.split(',').map(parse_count).collect::<Result<Vec<_>, _>>()?)
}

pub(crate) fn parse_pair<K, V>(text: &str) -> Result<(K, V), String>
where
    K: std::str::FromStr<Err: ToString>,
    V: std::str::FromStr<Err: ToString>,
{
    let (key, value) = text.split_once('=').filter(|(_, value)| !value.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().parse().map_err(|e: K::Err| e.to_string())?, value.parse().map_err(|e: V::Err| e.to_string())?))
}
