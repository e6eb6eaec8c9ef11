//! The time of a 1024 x 1024 x 1024 product of f16 matrices on each target's matrix instruction.

use std::fs;
use std::process::Stdio;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::Bench;
use crate::Result;
use crate::shell::{command, measure};

const N: usize = 1024;

pub(super) fn run(bench: &Bench<'_>) -> Result {
    let mut rng = SmallRng::seed_from_u64(1);
    // Any sign and fraction, from 1/16 up to 1.
    let mut matrix = || (0..N * N).map(|_| (rng.random::<u16>() & 0x8fff) + 0x2c00).collect::<Vec<_>>();
    let (a, b) = (matrix(), matrix());
    fs::write(bench.scratch.join("a"), bytemuck::cast_slice(&a))?;
    fs::write(bench.scratch.join("b"), bytemuck::cast_slice(&b))?;
    for target in &bench.args.mcpu {
        let (code, lanes) = (bench.compile("gemm", *target)?, target.wave_size().lanes());
        let mut run = command(&bench.wavetank, &format!("run {code} --groups {} --block {lanes}", (N / 64).pow(2)));
        run.args(["--arg", &format!("zeros:{}", 4 * N * N), "--arg", "buf:a", "--arg", "buf:b", "--save", "0=c"]);
        run.args(["--threads", "1", "--simd", &bench.args.simd]).current_dir(bench.scratch).stderr(Stdio::null());
        let time = bench.fastest(|| Ok(measure(&mut run)?.cpu))?;
        let c = fs::read(bench.scratch.join("c"))?;
        for (index, &bytes) in c.as_chunks().0.iter().enumerate().step_by(251) {
            let products = a[index / N * N..][..N].iter().zip(&b[index % N * N..]).map(|(&a, &b)| value(a) * value(b));
            if (products.sum::<f64>() - f64::from(f32::from_le_bytes(bytes))).abs() > 1e-2 {
                return Err(format!("element {index} of the product on {target} is wrong").into());
            }
        }
        println!("f16 GEMM of {N} x {N} x {N} on {target}: {:.2} s (CPU time, one thread)", time.as_secs_f64());
    }
    println!();
    Ok(())
}

/// Of a normal f16.
fn value(bits: u16) -> f64 {
    f32::from_bits(u32::from(bits >> 15) << 31 | ((u32::from(bits & 0x7fff) << 13) + ((127 - 15) << 23))).into()
}
