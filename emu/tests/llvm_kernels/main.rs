//! Compiles kernels with clang, runs them, and compares their buffers with references computed here.

use std::path::Path;
use std::process::Command;

use bytemuck::Pod;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use wavetank_emu::Kind;
use wavetank_emu::launch::{Address, Buffer, Launch, Program, SourceLine, Value};

const TARGETS: [&str; 2] = ["gfx942", "gfx1250"];
/// Unoptimised and relocatable, with the oldest hidden arguments, and as shipped.
const BUILDS: [&str; 3] = ["-O0 -c", "-O2 -mcode-object-version=4", "-O2"];

fn compile(source: &str, target: &str, flags: &str) -> Program {
    let path = Path::new("tests/llvm_kernels/kernels").join(source);
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("kernel");
    let language = if source.ends_with(".cl") { "-cl-std=CL2.0 -ffp-contract=off" } else { "" };
    let flags = format!("-target amdgcn-amd-amdhsa -nogpulib -w -mcpu={target} {language} {flags}");
    let status = Command::new("clang-22").args(flags.split_whitespace()).arg(&path).arg("-o").arg(&object).status();
    assert!(status.expect("clang-22 is installed").success(), "clang-22 {flags} {source}");
    Program::read(&path, &std::fs::read(object).unwrap(), None).unwrap()
}

enum Arg {
    Value(Vec<u8>),
    /// What it holds before the run, and after.
    Buffer(Vec<u8>, Vec<u8>),
}

fn value<T: Pod>(value: T) -> Arg {
    Arg::Value(bytemuck::bytes_of(&value).to_vec())
}

fn changes<T: Pod>(before: &[T], after: &[T]) -> Arg {
    Arg::Buffer(bytemuck::cast_slice(before).to_vec(), bytemuck::cast_slice(after).to_vec())
}

fn input<T: Pod>(values: &[T]) -> Arg {
    changes(values, values)
}

fn output<T: Pod>(values: &[T]) -> Arg {
    Arg::Buffer(vec![0xcd; size_of_val(values)], bytemuck::cast_slice(values).to_vec())
}

fn random(count: usize) -> Vec<u32> {
    SmallRng::seed_from_u64(count as u64).random_iter().take(count).collect()
}

fn launch<'a>(program: &'a Program, [groups, block]: [[u32; 3]; 2], args: &[Arg]) -> Launch<'a> {
    let mut launch = Launch::new(program, None).unwrap();
    (launch.groups, launch.block) = (groups, block);
    for (index, arg) in args.iter().enumerate() {
        launch.arguments.push(match arg {
            Arg::Value(bytes) => Value::Bytes(bytes.clone()),
            Arg::Buffer(before, _) => {
                launch.buffers.push(Buffer::new(index.to_string(), before.clone()));
                Value::Address(Address { buffer: index.to_string(), offset: 0 })
            }
        });
    }
    launch
}

fn check_build(source: &str, target: &str, flags: &str, shape: [[u32; 3]; 2], args: &[Arg]) {
    let program = compile(source, target, flags);
    let mut launch = launch(&program, shape, args);
    assert_eq!(launch.run().unwrap().findings, [], "{target} {flags}");
    for (index, arg) in args.iter().enumerate() {
        if let Arg::Buffer(_, expected) = arg {
            let bytes = &launch.buffers[launch.find_buffer(&index.to_string()).unwrap()].bytes;
            let first_wrong = bytes.iter().zip(expected).position(|(got, expected)| got != expected);
            assert_eq!(first_wrong, None, "a byte of argument {index}, for {target} {flags}");
        }
    }
}

fn check(source: &str, shape: [[u32; 3]; 2], args: &[Arg]) {
    for target in TARGETS {
        BUILDS.iter().for_each(|flags| check_build(source, target, flags, shape, args));
    }
}

fn linear(groups: u32, block: u32) -> [[u32; 3]; 2] {
    [[groups, 1, 1], [block, 1, 1]]
}

#[test]
fn saxpy() {
    let floats: Vec<_> = random(2000).into_iter().map(|bits| bits as i32 as f32 / 1e9).collect();
    let (x, y) = floats.split_at(1000);
    let sums: Vec<_> = x.iter().zip(y).map(|(x, y)| 1.7f32.mul_add(*x, *y)).collect();
    check("saxpy.cl", linear(4, 256), &[value(1.7f32), input(x), changes(y, &sums), value(1000u32)]);
}

#[test]
fn histogram() {
    let bytes: Vec<_> = random(5000).into_iter().map(|bits| (bits & bits >> 8) as u8).collect();
    let mut counts = [0u32; 256];
    bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    check("histogram.cl", linear(4, 192), &[input(&bytes), value(5000u32), changes(&[0; 256], &counts)]);
}

#[test]
fn recursion_gets_a_dynamic_stack() {
    fn walk(depth: u32, seed: u32) -> u32 {
        if depth < 2 {
            return seed.wrapping_add(depth);
        }
        let left = walk(depth - 1, seed.wrapping_mul(3).wrapping_add(1));
        left.rotate_left(3) ^ walk(depth - 2, seed ^ left).wrapping_mul(5)
    }
    let seeds = random(128);
    let results: Vec<_> = seeds.iter().map(|&seed| walk(seed % 10, seed)).collect();
    check("recursion.c", linear(1, 128), &[input(&seeds), output(&results)]);
}

#[test]
fn globals_are_relocated() {
    const TABLES: [[u32; 4]; 3] = [[0, 1, 4, 9], [2, 3, 5, 7], [11, 13, 17, 19]];
    let values = random(128);
    let look_up = |v: usize| TABLES[v % 3][v / 3 % 4] + u32::from(b"wavefront"[v % 9]);
    let items = values.iter().map(|&v| v as usize).enumerate();
    let (mut totals, mut hits) = ([100, 200, 300, 400], [0; 600]);
    for (t, v) in items.clone() {
        totals[t % 4] += look_up(v);
        hits[v % 600] += 1;
    }
    let results: Vec<_> =
        items.map(|(t, v)| look_up(v) + totals[v % 4] + totals[3] + 1000 * hits[(v + t % 2) % 600]).collect();
    check("globals.cl", linear(1, 128), &[input(&values), output(&results)]);
}

#[test]
fn arguments_of_every_size() {
    let (table, scale, e) = ([3i32, -1, 4, -1, 5, -9, 2], 0.3, -7.1);
    let head = [-77i64 as u64, f64::to_bits(scale)];
    let params = [bytemuck::bytes_of(&head), &(-12345i32).to_le_bytes(), bytemuck::bytes_of(&table)].concat();
    let whole: Vec<_> =
        (0..128).map(|i| -(1 << 50) - 3 * i64::from(table[i % 7]) - 12345 * i as i64 - 77 + 60000 * 200 + 7).collect();
    let real: Vec<_> = (0..128).map(|i| scale * f64::from(i) - 1.375 * e).collect();
    let small = [value(-3i8), Arg::Value(params), value(60000u16), value(-(1i64 << 50))];
    let half = value(half::f16::from_f32(-1.375).to_bits());
    let rest = [half, value(0u64), value(e), value(200u8), output(&whole), output(&real)];
    check("struct_args.cl", linear(2, 64), &small.into_iter().chain(rest).collect::<Vec<_>>());
}

#[test]
fn hidden_arguments_agree_with_the_packet() {
    let [groups, block] = [[5, 3, 2], [8, 6, 4]];
    let rows = [0, 1, 2].map(|i| [groups[i], block[i], 0, 0, 3, block[i], groups[i] * block[i], 3, 0xfeed]);
    for target in TARGETS {
        check_build("dispatch_info.cl", target, "-O2", [groups, block], &[output(&rows), value(0xfeedu32)]);
    }
}

#[test]
fn hundreds_of_live_values_use_high_vgprs_and_agprs() {
    for (target, live) in [("gfx1250", 900), ("gfx942", 400)] {
        let before = random(64 * live);
        let mut after = before.clone();
        for (item, n) in (0..64).flat_map(|item| (0..3 * live).map(move |step| (item, step % live))) {
            let v = &mut after[item * live..][..live];
            let (p, q) = (v[(n * 7 + 3) % live], v[(n + live / 3) % live]);
            v[n] = match n % 3 {
                0 => v[n].wrapping_add(p).wrapping_add(q),
                1 => (v[n] ^ p).wrapping_add(q),
                _ if p < q => v[n].wrapping_add(p),
                _ => q,
            };
        }
        let flags =
            format!("-O2 -DLIVE={live} -mllvm -pragma-unroll-threshold=1000000 -mllvm -amdgpu-internalize-symbols");
        check_build("registers.cl", target, &flags, linear(1, 64), &[changes(&before, &after), value(3u32)]);
    }
}

#[test]
fn a_finding_has_its_line_from_dwarf() {
    for flags in ["-O2 -g", "-O2 -gline-tables-only -c"] {
        let program = compile("saxpy.cl", "gfx942", flags);
        let args = [value(1f32), input(&[0f32; 63]), input(&[0f32; 64]), value(64u32)];
        let mut launch = launch(&program, linear(1, 64), &args);
        let finding = &launch.run().unwrap().findings[0];
        assert_eq!((finding.kind, finding.lanes), (Kind::Bounds, Some(1 << 63)));
        let source = &launch.source_at(finding.place.address)[0];
        assert!(matches!(source, SourceLine::Dwarf { file, line: 6, .. } if file.ends_with("saxpy.cl")), "{source:?}");
    }
}
