//! The oracle against LLVM's own execution of generated functions. `FUNCTIONS=10000` makes the run longer.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Command;

use rand::RngExt;
use wavetank_ir::generate::{ARGUMENTS, ENTRY, Recipe, stream};
use wavetank_ir::oracle::Module;
use wavetank_ir::reduce::{join, joined_name};
use wavetank_isa::Family;

const BATCH: usize = 100;
const CALLS: u64 = 4;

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

/// LLVM 22 compiles these wrongly for x86-64: it returns a NaN operand, and leaves a vector of halves unscaled.
fn is_wrong_in_lli(text: &str) -> bool {
    text.contains("imumnum.") || text.contains("ldexp.v")
}

#[test]
fn the_oracle_agrees_with_lli() {
    let count: usize = std::env::var("FUNCTIONS").map_or(500, |count| count.parse().unwrap());
    let (recipe, mut differences, mut exact) = (Recipe::new(None), Vec::new(), 0);
    let texts = (0..).map(|index| recipe.numbered(0, index)).filter(|text| !is_wrong_in_lli(text));
    for (texts, first) in Vec::from_iter(texts.take(count)).chunks(BATCH).zip((0..).step_by(BATCH)) {
        let results = lli(first, texts);
        assert_eq!(results.len(), texts.len() * CALLS as usize);
        for ((text, results), index) in texts.iter().zip(results.chunks(CALLS as usize)).zip(first..) {
            let module = Module::read(text, Family::Gfx942.target(), &BTreeMap::new()).unwrap();
            differences.extend(results.iter().zip(0..).find_map(|(result, call)| {
                let values = arguments(index, call);
                let bytes = values.map(u64::to_le_bytes);
                let answer = match module.call(ENTRY, &bytes.each_ref().map(|bytes| &bytes[..])) {
                    Ok(allowed) if allowed.admits(&result.to_le_bytes()) => {
                        exact += u64::from(allowed.is_exact());
                        return None;
                    }
                    Ok(allowed) => allowed.to_string(),
                    Err(why) => format!("{why:?}"),
                };
                Some(format!("function {index} of {values:x?}: lli gives {result:#x}, the oracle {answer}\n{text}"))
            }));
        }
    }
    let calls = count as u64 * CALLS;
    println!("the oracle allows one result alone in {exact} of {calls} calls");
    assert!(differences.is_empty(), "{} of {count} differ:\n{}", differences.len(), differences.join("\n"));
    // An oracle that allowed anything would agree too.
    assert!(exact * 100 >= calls * 99);
}
