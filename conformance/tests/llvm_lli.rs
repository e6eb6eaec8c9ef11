//! The oracle against LLVM's own execution of generated functions. `FUNCTIONS=10000` makes the run longer.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Command;

use rand::RngExt;
use wavetank_ir::generate::{ARGUMENTS, ENTRY, Recipe, stream};
use wavetank_ir::oracle;
use wavetank_ir::reduce::{join, joined_name};

const BATCH: u64 = 100;
const CALLS: u64 = 8;

/// Random bits, or a value at an edge of some width, as an integer or as a float.
fn arguments(index: u64, call: u64) -> [u64; ARGUMENTS] {
    let mut random = stream(call, index);
    [(); ARGUMENTS].map(|()| {
        let (bits, width) = (random.random::<u64>(), [8, 16, 32, 64][random.random_range(0..4)]);
        let sign = 1u64 << (width - 1);
        let floats = [0x7c00, 0x3c00, 0x7f80_0000, 0x3f80_0000, 0x7ff0 << 48, 0x3ff0 << 48];
        match random.random_range(0..8) {
            0 => (bits % 5).wrapping_sub(2),
            1 => sign.wrapping_add(bits % 3).wrapping_sub(1),
            2 => bits >> random.random_range(0..64),
            3 => floats[bits as usize % floats.len()] | (bits & sign),
            _ => bits,
        }
    })
}

/// What each call of each function returns.
fn lli(first: u64, texts: &[String]) -> Vec<u64> {
    let mut module = join(texts) + "@format = constant [6 x i8] c\"%llx\\0A\\00\"\ndeclare i32 @printf(ptr, ...)\n";
    module += "define i32 @main() {\n";
    for (place, call) in (0..texts.len()).flat_map(|place| (0..CALLS).map(move |call| (place, call))) {
        let list = arguments(first + place as u64, call).map(|value| format!("i64 {}", value.cast_signed())).join(", ");
        writeln!(module, "  %r{place}.{call} = call i64 @{}({list})", joined_name(place, ENTRY)).unwrap();
        writeln!(module, "  call i32 (ptr, ...) @printf(ptr @format, i64 %r{place}.{call})").unwrap();
    }
    let mut file = tempfile::NamedTempFile::new().unwrap();
    writeln!(file, "{module}  ret i32 0\n}}").unwrap();
    let output = Command::new("lli-22").arg("-O0").arg(file.path()).output().expect("lli-22 is installed");
    assert!(output.status.success(), "from {first}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| u64::from_str_radix(line, 16).unwrap()).collect()
}

#[test]
fn the_oracle_agrees_with_lli() {
    let count: u64 = std::env::var("FUNCTIONS").map_or(500, |count| count.parse().unwrap());
    let (recipe, mut differences) = (Recipe::new(None), Vec::new());
    for first in (0..count).step_by(BATCH as usize) {
        let texts: Vec<_> = (first..count.min(first + BATCH)).map(|index| recipe.numbered(0, index)).collect();
        let results = lli(first, &texts);
        assert_eq!(results.len(), texts.len() * CALLS as usize);
        for ((text, results), index) in texts.iter().zip(results.chunks(CALLS as usize)).zip(first..) {
            differences.extend(results.iter().zip(0..).find_map(|(result, call)| {
                let values = arguments(index, call);
                let bytes = values.map(u64::to_le_bytes);
                let answer = match oracle::call(text, ENTRY, &bytes.each_ref().map(|bytes| &bytes[..])) {
                    Ok(allowed) if allowed.is_exact() && allowed.admits(&result.to_le_bytes()) => return None,
                    Ok(allowed) => allowed.to_string(),
                    Err(why) => format!("{why:?}"),
                };
                Some(format!("function {index} of {values:x?}: lli gives {result:#x}, the oracle {answer}\n{text}"))
            }));
        }
    }
    assert!(differences.is_empty(), "{} of {count} differ:\n{}", differences.len(), differences.join("\n"));
}
