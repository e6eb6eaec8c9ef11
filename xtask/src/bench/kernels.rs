//! How many times slower `wavetank run` is than native code that does the same work.
//!
//! `bench/kernels.cl` holds the kernels, and `bench/twin.c` their twins, vectorised across work-items. Both programs
//! get the same command line and use one thread, and the CPU time of the whole process counts.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Bench, milliseconds};
use crate::Result;
use crate::shell::{self, command, measure, project};

const NATIVE_FLAGS: &str = "-O3 -march=native -ffp-contract=off -fno-math-errno -lm";
const DEVICE_FLAGS: &str = "-target amdgcn-amd-amdhsa -nogpulib -w -O2 -ffp-contract=off";

struct Workload {
    kernel: &'static str,
    groups: u32,
    /// As dwords. The kernel writes the first, and reads its sizes from the last.
    buffers: Vec<Vec<u32>>,
    /// Absolute and relative, for f32 results. 0 asks for the same bits.
    tolerance: f32,
}

fn workloads() -> [Workload; 5] {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut random = |count| (0..count).map(|_| rng.random::<f32>().to_bits()).collect::<Vec<_>>();
    let ramp = |from: f32, step: f32, count| (0..count).map(|i| (from + step * i as f32).to_bits()).collect();
    let exact = |kernel, groups, buffers| Workload { kernel, groups, buffers, tolerance: 0.0 };
    let (re, im) = (ramp(-2.0, 2.6 / 1023.0, 1024), ramp(0.0, 1.1 / 128.0, 128));
    let bodies = 12288;
    [
        exact("hash", 256, vec![random(1 << 16), vec![6144]]),
        exact("mandelbrot", 512, vec![vec![0; 1 << 17], re, im, vec![4096]]),
        exact("sgemm", 256, vec![vec![0; 1 << 16], random(1 << 16), random(1 << 16), vec![12288]]),
        exact("stream", 16, vec![random(1 << 18), random(1 << 18), vec![1024, 1 << 14]]),
        Workload {
            kernel: "nbody",
            groups: bodies / 256,
            buffers: vec![vec![0; 4 * bodies as usize], random(4 * bodies), vec![bodies]],
            tolerance: bodies as f32 * 2e-7,
        },
    ]
}

pub(super) fn run(bench: &Bench<'_>) -> Result {
    let twin = bench.scratch.join("twin");
    shell::run(command("clang-22", NATIVE_FLAGS).arg(project("xtask/bench/twin.c")).arg("-o").arg(&twin))?;
    for target in &bench.args.mcpu {
        let mut compile = command("clang-22", &format!("{DEVICE_FLAGS} -mcpu={target} -o {target}.hsaco"));
        shell::run(compile.arg(project("xtask/bench/kernels.cl")).current_dir(bench.scratch))?;
    }
    println!("{:<11} {:<8} {:>9} {:>12} {:>9}", "kernel", "target", "native ms", "wavetank ms", "slowdown");
    let mut logarithms = Vec::new();
    for workload in workloads() {
        for target in &bench.args.mcpu {
            let code = format!("{target}.hsaco");
            let (native, expected) = workload.time(bench, &twin, &code)?;
            let (emulated, result) = workload.time(bench, &bench.wavetank, &code)?;
            if !workload.agree(&result, &expected) {
                return Err(format!("{} on {target} does not give its twin's result", workload.kernel).into());
            }
            let (native, emulated) = (milliseconds(native), milliseconds(emulated));
            println!("{:<11} {target:<8} {native:9.1} {emulated:12.1} {:9.1}", workload.kernel, emulated / native);
            logarithms.push((emulated / native).ln());
        }
    }
    println!("geometric mean slowdown: {:.1}\n", (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp());
    Ok(())
}

impl Workload {
    /// Also gives the first buffer as the run left it.
    fn time(&self, bench: &Bench<'_>, program: &Path, code: &str) -> Result<(Duration, Vec<u32>)> {
        let Self { kernel, groups, .. } = self;
        let mut run = command(program, &format!("run {code} --kernel {kernel} --groups {groups} --block 256"));
        run.args(["--threads", "1", "--simd", &bench.args.simd, "--save", "0=result"]).current_dir(bench.scratch);
        for (index, buffer) in self.buffers.iter().enumerate() {
            fs::write(bench.scratch.join(index.to_string()), bytemuck::cast_slice(buffer))?;
            run.args(["--arg", &format!("buf:{index}")]);
        }
        // The note that a run used an approximate instruction would break up the table.
        run.stderr(Stdio::null());
        let time = bench.fastest(|| Ok(measure(&mut run)?.cpu))?;
        let path = bench.scratch.join("result");
        let result = fs::read(&path)?.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect();
        fs::remove_file(path)?;
        Ok((time, result))
    }

    fn agree(&self, result: &[u32], expected: &[u32]) -> bool {
        let close = |a: f32, b: f32| (a - b).abs() < self.tolerance * (1.0 + b.abs());
        result.len() == expected.len()
            && result.iter().zip(expected).all(|(&a, &b)| a == b || close(f32::from_bits(a), f32::from_bits(b)))
    }
}
