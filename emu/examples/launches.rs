//! Launches a one-wave kernel again and again, and says how often a second. `cargo xtask bench launches` runs it.

use std::error::Error;
use std::time::Instant;

use wavetank_emu::launch::{Address, Buffer, Launch, Program, Value};

const LAUNCHES: u32 = 20_000;

fn main() -> Result<(), Box<dyn Error>> {
    let program = Program::read("v1023.s".as_ref(), include_bytes!("../../examples/v1023.s"), None)?;
    let mut launch = Launch::new(&program, None)?;
    launch.block = [32, 1, 1];
    launch.buffers.push(Buffer::zeroed("out", 128)?);
    launch.arguments.push(Value::Address(Address { buffer: "out".into(), offset: 0 }));
    let start = Instant::now();
    for _ in 0..LAUNCHES {
        launch.buffers[0].bytes.fill(0);
        if !launch.run()?.is_clean() || launch.buffers[0].bytes[20..24] != 25u32.to_le_bytes() {
            return Err("the kernel went wrong".into());
        }
    }
    println!(
        "launches: {:.0} a second (wall time of {LAUNCHES})\n",
        f64::from(LAUNCHES) / start.elapsed().as_secs_f64()
    );
    Ok(())
}
