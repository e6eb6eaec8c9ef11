//! Measures how many launches of one wave a device makes in a second. Run it from the repository's root, with
//! `cargo run --release -p wavetank-emu --example launch_rate`.

use std::sync::Arc;
use std::time::Instant;

use wavetank_emu::device::{Client, Device, Stream};
use wavetank_emu::launch::{Program, Value};

const KERNEL: &str = "examples/v1023.s";
const LAUNCHES: u32 = 2000;
const ROUNDS: usize = 20;

struct Silent;

impl Client for Silent {
    fn print(&self, _: Stream, _: &[u8]) {}
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut device, client) = (Device::default(), Arc::new(Silent));
    let function = device.load(Program::read(KERNEL.as_ref(), &std::fs::read(KERNEL)?, None)?)?.function(None)?;
    let out = device.allocate("out", 128)?;
    let mut rates = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for _ in 0..LAUNCHES {
            let mut call = function.call();
            (call.launch.block, call.launch.arguments) = ([32, 1, 1], vec![Value::Bytes(out.to_le_bytes().into())]);
            assert!(device.launch(&call, client.clone())?.is_clean());
        }
        rates.push(f64::from(LAUNCHES) / start.elapsed().as_secs_f64());
    }
    rates.sort_by(f64::total_cmp);
    println!("launches a second: median {:.0}, best {:.0}, of {ROUNDS} rounds", rates[ROUNDS / 2], rates[ROUNDS - 1]);
    Ok(())
}
