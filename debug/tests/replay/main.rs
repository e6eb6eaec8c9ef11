//! Going back gives the very state that there was, and going forwards gives what a run gives.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use quickcheck::{Gen, QuickCheck};
use wavetank_debug::{Console, Debugger, Subject};
use wavetank_emu::Engine;
use wavetank_emu::launch::{Address, Buffer, Launch, Program, Value};
use wavetank_emu::stepping::{Halt, Instruction, Limits, Loaded, Location, Probe, Space, Stepper, WaveId};
use wavetank_isa::RegFile;

const EXCHANGE: &str = include_str!("exchange.s");

/// Each workgroup but the last polls until the next one has set its flag.
const CHAIN: &str = "
.text\n.globl chain\n.p2align 8\nchain:
  s_load_dwordx2 s[4:5], s[0:1], 0
  s_lshl_b32 s6, s2, 2
  v_mov_b32 v1, s6
  s_movk_i32 s7, 9000
busy:
  s_sub_u32 s7, s7, 1
  s_cbranch_scc0 busy
  s_cmp_eq_u32 s2, 2
  s_cbranch_scc1 done
poll:
  global_load_dword v2, v1, s[4:5] offset:4 sc1
  v_cmp_eq_u32 vcc, 0, v2
  s_cbranch_vccnz poll
done:
  v_mov_b32 v2, 1
  global_store_dword v1, v2, s[4:5]
  s_endpgm
.rodata\n.p2align 6\n.amdhsa_kernel chain
  .amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_kernarg_size 8
  .amdhsa_next_free_sgpr 8\n.amdhsa_next_free_vgpr 4\n.amdhsa_accum_offset 4
.end_amdhsa_kernel";

/// Loops whose accesses are complete at the end of each trip, or at times, or never. The last one leaves its buffer.
const LOOPS: &str = "
.text\n.globl loops\n.p2align 8\nloops:
  s_load_dwordx2 s[4:5], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  s_movk_i32 s7, 300
  WAIT_SCALAR
  global_store_dword v1, v0, s[4:5]
settled:
  s_load_dword s8, s[4:5], 4
  WAIT_SCALAR
  v_add3_u32 v2, s8, v2, v0
  s_sub_u32 s7, s7, 1
  s_cbranch_scc0 settled
  s_movk_i32 s7, 90
overlapped:
  global_load_dword v3, v1, s[4:5]
  global_load_dword v4, v1, s[4:5] offset:4
  WAIT_FOR_ALL_BUT_ONE
  s_bitcmp1_b32 s7, 2
  s_cbranch_scc1 skipped
  WAIT_FOR_ALL
  v_add3_u32 v2, v2, v3, v4
skipped:
  global_store_dword v1, v2, s[4:5]
  s_sub_u32 s7, s7, 1
  s_cbranch_scc0 overlapped
  s_mov_b32 s7, 0
astray:
  s_load_dword s8, s[4:5], s7
  WAIT_SCALAR
  s_add_u32 s7, s7, 16
  s_branch astray
.rodata\n.p2align 6\n.amdhsa_kernel loops
  .amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_kernarg_size 8
  .amdhsa_next_free_sgpr 16\n.amdhsa_next_free_vgpr 8\nACCUMULATORS
.end_amdhsa_kernel";

fn program(text: &str, target: &str) -> Program {
    Program::read("kernel.s".as_ref(), text.as_bytes(), Some(target.parse().unwrap())).unwrap()
}

fn launch(program: &Program, groups: u32, seed: Option<u64>) -> Launch<'_> {
    let mut launch = Launch::new(program, None).unwrap();
    (launch.groups, launch.block, launch.settings.seed) = ([groups, 1, 1], [256, 1, 1], seed);
    launch.buffers.push(Buffer::zeroed("out", 8192).unwrap());
    launch.arguments.push(Value::Address(Address { buffer: "out".into(), offset: 0 }));
    launch
}

/// Every register of every resident wave, all LDS and scratch, and all of global memory.
fn state(now: &Stepper<'_>) -> Vec<u8> {
    let mut bytes = now.time().to_le_bytes().to_vec();
    let mut add = |space, offset| {
        let (start, len) = (Location { space, offset }, bytes.len());
        bytes.resize(len + now.room_at(start).min(8192) as usize, 0);
        assert!(now.read(start, &mut bytes[len..]));
    };
    now.regions()
        .iter()
        .filter(|region| region.end() > region.address())
        .for_each(|region| add(Space::Global, region.address()));
    let mut registers = Vec::new();
    for wave in now.resident_waves() {
        let view = now.wave(wave).unwrap();
        add(Space::Lds(wave / now.waves_per_group()), 0);
        add(Space::Pc(wave), 0);
        for file in
            [RegFile::Sgpr, RegFile::Ttmp, RegFile::Exec, RegFile::Vcc, RegFile::M0, RegFile::Scc, RegFile::Mode]
        {
            add(Space::Registers(wave, file, 0), 0);
        }
        for lane in 0..now.lanes() {
            add(Space::Private(wave, lane), 0);
            registers.extend(
                (0..now.register_count(RegFile::Vgpr))
                    .flat_map(|index| view.dword(RegFile::Vgpr, index, lane).to_le_bytes()),
            );
        }
        registers.extend(
            format!("{:?}", (view.state(), view.steps(), view.calls(), view.pending(), view.barrier())).bytes(),
        );
    }
    [bytes, registers].concat()
}

fn choose(choice: u8) -> (&'static str, Option<u64>) {
    (["gfx942", "gfx1250"][usize::from(choice & 1)], Some(u64::from(choice >> 2)).filter(|_| choice & 2 != 0))
}

fn check(tests: u64, property: fn(u8, Vec<u16>)) {
    QuickCheck::new().rng(Gen::from_size_and_seed(8, 9)).tests(tests).quickcheck(property);
}

/// The states that are compared with come from a run that has never gone back, and has only its first snapshot.
#[test]
fn any_time_can_be_reached_again() {
    check(24, |choice, moves| {
        let (target, seed) = choose(choice);
        let program = program(EXCHANGE, target);
        let [mut straight, mut jumping] = [0, 1].map(|_| launch(&program, 3, seed));
        let [straight, jumping] = [&mut straight, &mut jumping].map(|launch| Loaded::new(launch).unwrap());
        let mut straight =
            Stepper::new(&straight, Limits { interval: Duration::from_secs(3600), ..Limits::default() }).unwrap();
        let compared_bytes = if choice & 4 == 0 { 0 } else { usize::MAX };
        // So little room that snapshots are dropped all the time.
        let mut jumping =
            Stepper::new(&jumping, Limits { interval: Duration::ZERO, stride: 7, bytes: 1 << 19, compared_bytes })
                .unwrap();
        let times: Vec<_> = moves.iter().map(|&time| u64::from(time) % 1500).collect();
        let mut in_order = times.clone();
        in_order.sort_unstable();
        let expected = in_order.iter().map(|&time| {
            straight.seek(time);
            (time, state(&straight))
        });
        let expected: std::collections::HashMap<_, _> = expected.collect();
        assert_eq!(jumping.run(u64::MAX, &mut (), &AtomicBool::new(false)), Halt::Finished);
        for time in times {
            jumping.seek(time);
            assert!(jumping.time() == time && state(&jumping) == expected[&time], "at {time}");
            assert!(jumping.snapshots().1 < 1 << 20, "{:?}", jumping.snapshots());
        }
    });
}

#[test]
fn steps_forward_and_back_restore_every_register_and_byte() {
    check(40, |choice, moves| {
        let (target, seed) = choose(choice);
        let program = program(EXCHANGE, target);
        let subject = Subject {
            launch: launch(&program, 2, seed),
            elements: vec![None],
            suppressions: Default::default(),
            judge: &mut (),
        };
        let session = |debugger: Debugger<'_>| {
            let mut console = Console::new(debugger);
            let mut run = |command: String| {
                let reply = console.execute(&command);
                assert!(!reply.has_failed, "{command}: {reply:?}");
                state(console.stepper())
            };
            // A wave has over 130 instructions, and two barriers in each 20 or so.
            for (wave, lead, count) in moves.iter().map(|&bits| (bits % 8, bits / 8 % 40 + 1, bits / 320 % 90 + 1)) {
                run("start".into());
                run(format!("wave {wave}"));
                let before = run(format!("stepi {lead}"));
                let after = run(format!("stepi {count}"));
                assert!(after != before);
                assert!(run(format!("reverse-stepi {count}")) == before, "wave {wave}: {count} back to {lead}");
                assert!(run(format!("stepi {count}")) == after, "wave {wave}: {count} on again from {lead}");
                assert!(
                    (0..count.min(5))
                        .map(|_| run("reverse-stepi".into()))
                        .last()
                        .is_some_and(|earlier| earlier != after)
                );
                assert!(run(format!("stepi {}", count.min(5))) == after);
            }
        };
        subject.debug(session).unwrap();
    });
}

/// The waves in the order of their turns, as `--trace` names them, each with its number of instructions.
#[derive(Default)]
struct Turns(Vec<(String, usize)>, Option<WaveId>);

impl Probe<'_> for Turns {
    fn follows(&self, _: WaveId) -> bool {
        true
    }

    fn before(&mut self, now: &Stepper<'_>, wave: WaveId, _: &Instruction) -> bool {
        if self.1.replace(wave) != Some(wave) {
            let (group, wave) = (wave / now.waves_per_group(), wave % now.waves_per_group());
            self.0.push((format!("workgroup {group},0,0, wave {wave}:\n"), 0));
        }
        self.0.last_mut().unwrap().1 += 1;
        false
    }
}

/// A probe that follows every wave makes the run go instruction by instruction.
#[test]
fn whole_blocks_and_compiled_loops_leave_what_single_steps_leave() {
    let spellings = [
        ("gfx942", ["s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)", ".amdhsa_accum_offset 8"]),
        ("gfx1250", ["s_wait_kmcnt 0", "s_wait_loadcnt 1", "s_wait_loadcnt 0", ""]),
    ];
    for (target, spelled) in spellings {
        let words = ["WAIT_SCALAR", "WAIT_FOR_ALL_BUT_ONE", "WAIT_FOR_ALL", "ACCUMULATORS"].into_iter().zip(spelled);
        let program = program(&words.fold(LOOPS.to_owned(), |text, (word, line)| text.replace(word, line)), target);
        for (engine, seed) in [(Engine::Eager, None), (Engine::Eager, Some(5)), (Engine::Interpret, None)] {
            let mut launches = [0, 1].map(|_| launch(&program, 1, seed));
            launches[1].settings.engine = engine;
            let [slow, quick] = launches.each_mut().map(|launch| Loaded::new(launch).unwrap());
            let [mut slow, mut quick] = [&slow, &quick].map(|loaded| Stepper::new(loaded, Limits::default()).unwrap());
            let (mut halt, interrupt) = (Halt::Reached, AtomicBool::new(false));
            while halt == Halt::Reached {
                let time = slow.time() + 331;
                halt = slow.run(time, &mut Turns::default(), &interrupt);
                assert_eq!(quick.run(time, &mut (), &interrupt), halt);
                assert!(state(&slow) == state(&quick), "{target}, {engine}, {seed:?}, at {time}");
            }
            assert!(matches!(halt, Halt::Fault(_)) && slow.time() > 4000, "{halt:?} at {}", slow.time());
        }
    }
}

#[test]
fn waves_take_the_turns_that_they_take_in_a_run() {
    for (text, target) in [(EXCHANGE, "gfx942"), (EXCHANGE, "gfx1250"), (CHAIN, "gfx942")] {
        for seed in [None, Some(1), Some(2)] {
            let program = program(text, target);
            let [mut traced, mut stepped] = [0, 1].map(|_| launch(&program, 3, seed));
            let (mut expected, mut turns) = (Vec::new(), Turns::default());
            let run = traced.trace(&mut |line| {
                match line.find(|c| c != ' ') {
                    Some(0) => expected.push((line.to_owned(), 0)),
                    Some(2) => expected.last_mut().unwrap().1 += 1,
                    _ => {}
                }
                true
            });
            assert!(run.unwrap().is_clean());
            let loaded = Loaded::new(&mut stepped).unwrap();
            let halt =
                Stepper::new(&loaded, Limits::default()).unwrap().run(u64::MAX, &mut turns, &AtomicBool::new(false));
            drop(loaded);
            assert_eq!((halt, turns.0), (Halt::Finished, expected), "{target} with {seed:?}");
            assert_eq!(stepped.buffers, traced.buffers);
        }
    }
}
