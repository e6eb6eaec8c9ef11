//! `wavetank sched` on what llc-22 makes, with the emulator as the judge of what a schedule computes.

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "cli/support.rs"]
mod support;

use std::process::Command;

use support::Folder;
use wavetank_conformance::schedule::{self, Dumps, Options, Source, suite};
use wavetank_report::Verdict;

const UNSCHEDULED: &str = "--llc-flags=-enable-misched=0 --llc-flags=-enable-post-misched=0";

/// Four loads, then a comparison and a store for each. It asks for two loads and two stores, twice.
fn alternating() -> String {
    let row = |text: &str| (0..4).map(|n| text.replace('#', &n.to_string()) + "\n").collect::<String>();
    let groups = [(0x20, 2), (0x40, 2)].repeat(2).into_iter();
    let groups = groups
        .map(|(mask, size)| format!("call void @llvm.amdgcn.sched.group.barrier(i32 {mask}, i32 {size}, i32 0)\n"));
    "define amdgpu_kernel void @k(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %work, \
        ptr addrspace(1) noalias %out, i32 %x, i32 %y) {\n\
        %lane = call i32 @llvm.amdgcn.workitem.id.x()\n%group = call i32 @llvm.amdgcn.workgroup.id.x()\n\
        %id = add i32 %lane, %group\n"
        .to_owned()
        + &row(
            "%p# = getelementptr [64 x i32], ptr addrspace(1) %in, i32 #, i32 %id\n%v# = load i32, ptr addrspace(1) %p#",
        )
        + &row("%c# = icmp ult i32 %v#, %y\n%r# = select i1 %c#, i32 %id, i32 %v#")
        + &row(
            "%q# = getelementptr [64 x i32], ptr addrspace(1) %out, i32 #, i32 %id\nstore i32 %r#, ptr addrspace(1) %q#",
        )
        + &groups.collect::<String>()
        + "ret void\n}\n"
}

const Y: u32 = 0x8000_0001;

fn input() -> Vec<u32> {
    (1..=1024u32).map(|n| n.wrapping_mul(0x9e37_79b9).rotate_left(n)).collect()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn shell(folder: &Folder, command: &str) {
    let output = Command::new("sh").args(["-c", command]).current_dir(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
}

/// What the kernel leaves in its second and third buffer, unless the run finds a fault.
fn results(folder: &Folder, object: &str) -> Option<[Vec<u8>; 2]> {
    std::fs::write(folder.path("in"), bytes(&input())).unwrap();
    let arguments = format!("--arg buf:in --arg buf:in --arg zeros:4096 --arg u32:0xfffffffd --arg u32:{Y}");
    let ended =
        folder.run(&format!("run {object} --groups 1 --block 64 --check all {arguments} --save 1=work --save 2=out"));
    (ended.status == Some(0)).then(|| ["work", "out"].map(|name| folder.read(name)))
}

#[test]
fn groups_are_met_only_if_a_scheduler_runs() {
    let folder = Folder::new().with("k.ll", alternating());
    for target in ["gfx942", "gfx1250"] {
        let command = format!("sched k.ll --llc llc-22 --mcpu {target}");
        assert!(folder.run(&command).succeeds().contains("sync id 0: met"));
        folder
            .run(&format!("{command} {UNSCHEDULED}"))
            .exits(1, &["error[schedule]: unmet request: group 3 (VMEM read)"]);
    }
}

#[test]
fn mir_from_before_either_scheduler_is_judged_like_its_ir() {
    let folder = Folder::new().with("k.ll", alternating());
    let judge = |file: &str| folder.run(&format!("sched {file} --llc llc-22 --mcpu gfx1201")).succeeds();
    let picture = judge("k.ll --keep .");
    for file in
        ["before-machine-scheduler.mir", "before-postmisched.mir", "before-postmisched.mir after-postmisched.mir"]
    {
        assert_eq!(judge(file), picture, "{file}");
    }
}

#[test]
fn an_applied_order_meets_the_request_and_computes_the_same_in_both_wave_sizes() {
    let expected: Vec<_> =
        (0..).zip(&input()[..256]).map(|(n, &value)| if value < Y { n % 64 } else { value }).collect();
    for target in ["gfx942", "gfx1250", "gfx1100", "gfx1100 --llc-flags=-mattr=+wavefrontsize64"] {
        let folder = Folder::new().with("k.ll", alternating());
        let ended = folder.run(&format!("sched k.ll --llc llc-22 --mcpu {target} {UNSCHEDULED} --apply new.mir"));
        let ended = ended.exits(1, &["1 region in a new order"]);
        shell(&folder, ended.stdout.lines().last().unwrap());
        assert_eq!(results(&folder, "new.o").unwrap()[1][..1024], bytes(&expected), "{target}");
        let listing = folder.run("disasm new.o").succeeds();
        let kinds = listing.lines().filter_map(|line| line.trim_start().strip_prefix("global_")).map(|word| &word[..1]);
        assert_eq!(kinds.collect::<String>(), "llssllss", "{target}");
    }
}

#[test]
fn applied_orders_of_generated_kernels_compute_the_same() {
    let mut stages = Vec::new();
    for (seed, target) in (0..32).zip(["gfx942", "gfx1201"].into_iter().cycle()) {
        let folder = Folder::new().with("k.ll", suite::kernel(target.parse().unwrap(), seed));
        let ended = folder.run(&format!("sched k.ll --llc llc-22 --mcpu {target} {UNSCHEDULED} --apply new.mir"));
        if ended.stderr.contains("1 region in a new order") {
            let command = ended.stdout.lines().last().unwrap();
            shell(&folder, &format!("{command} -verify-machineinstrs"));
            shell(&folder, &format!("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu={target} -filetype=obj k.ll -o old.o"));
            assert_eq!(results(&folder, "new.o").unwrap(), results(&folder, "old.o").unwrap(), "{seed}");
            stages.push(command.contains("postmisched"));
        }
    }
    assert!(stages.contains(&true) && stages.contains(&false), "{stages:?}");
}

/// Counts the swaps that are reported, those of them that were run, and those of these that changed a result.
fn try_swaps(seed: u64, target: &str, count: usize) -> [usize; 3] {
    let (mut reported, mut sampled, mut harmful) = (0, 0, 0);
    let kernel = suite::kernel(target.parse().unwrap(), seed);
    let kernel: Vec<_> = kernel.lines().filter(|line| !line.contains(".sched.") && !line.contains(".iglp.")).collect();
    let folder = Folder::new().with("k.ll", kernel.join("\n"));
    folder.run(&format!("sched k.ll --llc llc-22 --mcpu {target} --apply k.mir")).exits(0, &[]);
    let text = String::from_utf8(folder.read("k.mir")).unwrap().replace("killed ", "");
    let run = |text: &str| {
        std::fs::write(folder.path("swapped.mir"), text).unwrap();
        // Reading a register before its write is what some swaps do, and llc verifies the MIR that it reads.
        let unchecked = "sed 's/^tracksRegLiveness: true/tracksRegLiveness: false/' swapped.mir";
        shell(
            &folder,
            &format!("{unchecked} | llc-22 -x=mir -mcpu={target} -start-after=postmisched -filetype=obj -o k.o"),
        );
        results(&folder, "k.o")
    };
    let expected = run(&text);
    assert!(expected.is_some());
    let lines: Vec<_> = text.lines().collect();
    let body = lines.iter().position(|line| line.starts_with("body:")).unwrap();
    let is_movable = |line: &str| {
        let is_other =
            ["bb.", "liveins", "successors", "BUNDLE", "}", "S_ENDPGM", "BRANCH"].iter().any(|it| line.contains(it));
        line.starts_with("    ") && !line.starts_with("     ") && !is_other
    };
    let movable: Vec<_> = (body..lines.len()).filter(|&index| is_movable(lines[index])).collect();
    let mut state = seed;
    for _ in 0..count {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // Most swaps over a long way break something, so short ones are the harder test.
        let distance = [1, 1, 1, 2, 2, 3, 5, 20][(state >> 61) as usize];
        let first = (state >> 33) as usize % (movable.len() - distance);
        let mut swapped = lines.clone();
        swapped.swap(movable[first], movable[first + distance]);
        let swapped = swapped.join("\n") + "\n";
        let [before, after] = [&text, &swapped].map(|text| Source { name: "k.mir".into(), text: text.clone() });
        let verdict = Verdict::of(&schedule::judge("k", &Dumps::pair(before, after), &Options::default()).records);
        if verdict != Verdict::Failed {
            let pair = [first, first + distance].map(|it| lines[movable[it]]);
            assert!(verdict == Verdict::Passed && run(&swapped) == expected, "{target}: {pair:#?}");
            continue;
        }
        reported += 1;
        // This shows that the runs can tell.
        if reported % 10 == 0 {
            sampled += 1;
            harmful += usize::from(run(&swapped) != expected);
        }
    }
    [reported, sampled, harmful]
}

#[test]
fn every_swap_that_changes_a_result_is_reported() {
    let targets = ["gfx942", "gfx1250", "gfx1100", "gfx90a", "gfx1201"];
    let counts = std::thread::scope(|scope| {
        let runs: Vec<_> =
            (0..).zip(targets).map(|(seed, target)| scope.spawn(move || try_swaps(seed, target, 200))).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect::<Vec<_>>()
    });
    let [reported, sampled, harmful] = [0, 1, 2].map(|index| counts.iter().map(|it| it[index]).sum::<usize>());
    println!("{reported} of 1000 reported; {harmful} of {sampled} that were run changed a result");
    assert!(reported < 800 && 2 * harmful > sampled);
}

#[test]
fn the_suite_finds_only_requests_that_llvm_does_not_honour() {
    let ended = Folder::new().run("conform --suite scheduler --llc llc-22 --count 4 --format json");
    assert_eq!(ended.json()["results"].as_array().unwrap().len(), 2 * 4 * suite::STRATEGIES.len());
    let mut errors = ended.stderr.lines().filter(|line| line.starts_with("error"));
    let is_request = |line: &str| line.contains("]: unmet request") || line.contains("]: crossed barrier");
    assert!(errors.all(is_request), "{}", ended.stderr);
}
