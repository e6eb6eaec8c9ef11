//! How many times slower `wavetank run` is than native code that does the same work.
//!
//! `bench/kernels.cl` holds the kernels, and `bench/twin.c` their twins, vectorised across work-items. Both programs
//! get the same command line and use one thread, and the CPU time of the whole process counts.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Bench, milliseconds};
use crate::Result;
use crate::shell::{self, Cost, command, measure, project};

const NATIVE_FLAGS: &str = "-O3 -march=native -ffp-contract=off -fno-math-errno -lm";

struct Workload {
    kernel: &'static str,
    groups: u32,
    /// As dwords. The kernel writes the first, and reads its sizes from the last.
    buffers: Vec<Vec<u32>>,
    /// Absolute and relative, for f32 results. 0 asks for the same bits.
    tolerance: f32,
}

/// Each takes `length` times as long as in the benchmark of slowdowns.
fn workloads(length: u32) -> [Workload; 5] {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut random = |count| (0..count).map(|_| rng.random::<f32>().to_bits()).collect::<Vec<_>>();
    let ramp = |from: f32, step: f32, count| (0..count).map(|i| (from + step * i as f32).to_bits()).collect();
    let exact = |kernel, groups, buffers| Workload { kernel, groups, buffers, tolerance: 0.0 };
    let (re, im) = (ramp(-2.0, 2.6 / 1023.0, 1024), ramp(0.0, 1.1 / 128.0, 128));
    let bodies = 12288 * length.isqrt();
    [
        exact("hash", 256, vec![random(1 << 16), vec![6144 * length]]),
        exact("mandelbrot", 512, vec![vec![0; 1 << 17], re, im, vec![4096 * length]]),
        exact("sgemm", 256, vec![vec![0; 1 << 16], random(1 << 16), random(1 << 16), vec![12288 * length]]),
        exact("stream", 16, vec![random(1 << 18), random(1 << 18), vec![1024 * length, 1 << 14]]),
        Workload {
            kernel: "nbody",
            groups: bodies / 256,
            buffers: vec![vec![0; 4 * bodies as usize], random(4 * bodies), vec![bodies]],
            tolerance: bodies as f32 * 2e-7,
        },
    ]
}

/// `flags` go to `wavetank run`.
pub(super) fn slowdown(bench: &Bench<'_>, flags: &str, repeats: u32) -> Result {
    let twin = bench.scratch.join("twin");
    shell::run(command("clang-22", NATIVE_FLAGS).arg(project("xtask/bench/twin.c")).arg("-o").arg(&twin))?;
    let mean = compare(bench, 1, ["native ms", "wavetank ms", "slowdown"], |workload, code| {
        let (native, expected) = workload.time(bench, &twin, code, bench.args.repeats)?;
        let (emulated, result) =
            workload.time(bench, &bench.wavetank, &format!("{code} --threads 1 {flags}"), repeats)?;
        if !workload.agree(&result, &expected) {
            return Err(format!("{} in {code} does not give its twin's result", workload.kernel).into());
        }
        Ok([native.cpu, emulated.cpu])
    })?;
    println!("geometric mean slowdown with {flags}: {mean:.2}\n");
    Ok(())
}

/// By wall time, so it needs two cores that have nothing else to do. Start-up is serial, so the length matters.
pub(super) fn threads(bench: &Bench<'_>, length: u32) -> Result {
    let mean = compare(bench, length, ["two, ms", "one, ms", "gain"], |workload, code| {
        let time =
            |threads| workload.time(bench, &bench.wavetank, &format!("{code} --threads {threads}"), bench.args.repeats);
        let ((two, result), (one, expected)) = (time(2)?, time(1)?);
        if result != expected {
            return Err(format!("{} in {code} gives another result on two threads", workload.kernel).into());
        }
        Ok([two.wall, one.wall])
    })?;
    println!("geometric mean gain of a second thread, at {length} times the length: {mean:.2}\n");
    Ok(())
}

/// With a breakpoint that is never hit.
pub(super) fn debugger(bench: &Bench<'_>) -> Result {
    let mean = compare(bench, 1, ["run, ms", "continue, ms", "ratio"], |workload, code| {
        let mut run =
            workload.command(bench, &bench.wavetank, &format!("run {code} --threads 1 --engine interpret"))?;
        let mut debug = workload.command(bench, &bench.wavetank, &format!("debug {code} --batch"))?;
        debug.args(["-ex", "break s_endpgm if 0", "-ex", "continue"]).stdout(Stdio::null());
        Ok([bench.fastest(|| Ok(measure(&mut run)?.cpu))?, bench.fastest(|| Ok(measure(&mut debug)?.cpu))?])
    })?;
    println!("geometric mean of `continue` over an interpreted run: {mean:.2}\n");
    Ok(())
}

/// Prints two times for each kernel and target, and gives the geometric mean of the second over the first.
fn compare(
    bench: &Bench<'_>,
    length: u32,
    [first, second, ratio]: [&str; 3],
    times: impl Fn(&Workload, &str) -> Result<[Duration; 2]>,
) -> Result<f64> {
    let codes = bench.args.mcpu.iter().map(|&target| bench.compile("kernels", target)).collect::<Result<Vec<_>>>()?;
    println!("{:<11} {:<8} {first:>9} {second:>12} {ratio:>9}", "kernel", "target");
    let mut logarithms = Vec::new();
    for workload in workloads(length) {
        for (target, code) in bench.args.mcpu.iter().zip(&codes) {
            let [first, second] = times(&workload, code)?.map(milliseconds);
            println!("{:<11} {target:<8} {first:9.1} {second:12.1} {:9.2}", workload.kernel, second / first);
            logarithms.push((second / first).ln());
        }
    }
    Ok((logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

impl Workload {
    /// `words` are a subcommand, the code and any flags.
    fn command(&self, bench: &Bench<'_>, program: &Path, words: &str) -> Result<Command> {
        let Self { kernel, groups, .. } = self;
        let mut run = command(program, &format!("{words} --kernel {kernel} --groups {groups} --block 256"));
        run.args(["--simd", &bench.args.simd]).current_dir(bench.scratch);
        for (index, buffer) in self.buffers.iter().enumerate() {
            fs::write(bench.scratch.join(index.to_string()), bytemuck::cast_slice(buffer))?;
            run.args(["--arg", &format!("buf:{index}")]);
        }
        // The note that a run used an approximate instruction would break up the table.
        run.stderr(Stdio::null());
        Ok(run)
    }

    /// The least times of some runs, and the first buffer as they left it. `code` may be followed by flags.
    fn time(&self, bench: &Bench<'_>, program: &Path, code: &str, repeats: u32) -> Result<(Cost, Vec<u32>)> {
        let mut run = self.command(bench, program, &format!("run {code} --save 0=result"))?;
        let time = (1..repeats).try_fold(measure(&mut run)?, |least, _| {
            measure(&mut run).map(|cost| Cost {
                cpu: least.cpu.min(cost.cpu),
                wall: least.wall.min(cost.wall),
                ..least
            })
        })?;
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
