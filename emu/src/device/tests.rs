#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::*;
use crate::Kind;
use crate::launch::{Address, Value};

/// Each lane adds one to a counter in the image, and stores the source's dword plus the old count.
const COUNTING: &str = "
.text
.globl count
.p2align 8
.type count,@function
count:
  s_load_dwordx4 s[4:7], s[0:1], 0
  s_getpc_b64 s[2:3]
  s_add_u32 s2, s2, counter@rel32@lo + 4
  s_addc_u32 s3, s3, counter@rel32@hi + 12
  v_lshlrev_b32 v0, 2, v0
  v_mov_b32 v1, 0
  v_mov_b32 v2, 1
  s_waitcnt 0
  global_atomic_add v2, v1, v2, s[2:3] sc0
  global_load_dword v3, v0, s[4:5]
  s_waitcnt 0
  v_add_u32 v3, v3, v2
store:
  global_store_dword v0, v3, s[6:7]
  s_endpgm
.size count, . - count
.data
.p2align 2
counter: .long 100
.size counter, 4
.rodata
.p2align 6
.amdhsa_kernel count
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 16
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
";

/// Interrupts a launch when it has been asked so many times.
struct Patience(AtomicUsize);

impl Client for Patience {
    fn print(&self, _: Stream, _: &[u8]) {}

    fn is_interrupted(&self) -> bool {
        self.0.fetch_sub(1, SeqCst) == 0
    }
}

fn patience(rounds: usize) -> Arc<Patience> {
    Arc::new(Patience(rounds.into()))
}

fn load(device: &mut Device, text: &str) -> (Module, Function) {
    let module = device.load(Program::read("k.s".as_ref(), text.as_bytes(), "gfx942".parse().ok()).unwrap()).unwrap();
    let function = module.function(None).unwrap();
    (module, function)
}

fn run_between(device: &mut Device, function: &Function, source: u64, destination: u64) -> Run {
    let mut call = function.call();
    call.set_raw_arguments([source, destination].map(u64::to_le_bytes).concat()).unwrap();
    device.launch(&call, patience(1000)).unwrap()
}

fn dword(device: &Device, address: u64) -> u32 {
    let mut bytes = [0; 4];
    device.read(address, &mut bytes).unwrap();
    u32::from_le_bytes(bytes)
}

/// A call from one slice to another, which outlive it.
fn lending<'a>(function: &'a Function, views: [&'a [AtomicU32]; 2], writable: bool) -> Call<'a> {
    let mut call = function.call();
    for (name, view) in ["x", "y"].into_iter().zip(views) {
        let start = view.as_ptr().expose_provenance();
        // SAFETY: the cells are shared ones, and are borrowed for as long as the call.
        call.loans.push(unsafe { Loan::new(name.into(), start..start + size_of_val(view), writable) });
        call.launch.arguments.push(Value::Address(Address { buffer: name.into(), offset: 0 }));
    }
    call
}

#[test]
fn memory_and_variables_last_between_launches() {
    let mut device = Device::default();
    let ((first, counts), (second, _)) = (load(&mut device, COUNTING), load(&mut device, COUNTING));
    let sum = device.allocate("sum", 4).unwrap();
    (0..3).for_each(|_| assert!(run_between(&mut device, &counts, sum, sum).is_clean()));
    assert_eq!(dword(&device, sum), 100 + 101 + 102);
    let counter = |module: &Module| dword(&device, module.variable("counter").unwrap().start);
    assert_eq!((counter(&first), counter(&second)), (103, 100));
}

#[test]
fn a_store_to_freed_memory_is_named_and_placed() {
    let mut device = Device::default();
    let (_, function) = load(&mut device, COUNTING);
    let [source, gone] = ["source", "result"].map(|name| device.allocate(name, 4).unwrap());
    device.free(gone);
    device.allocate("a later one", 4).unwrap();
    let finding = &run_between(&mut device, &function, source, gone).findings[0];
    assert!(finding.kind == Kind::Bounds && finding.message.contains("the freed result"), "{finding:?}");
    assert!(function.call().launch.name_address(finding.place.address).starts_with("count+"));
}

#[test]
fn views_that_overlap_alias_and_neighbours_do_not() {
    let (mut device, cells) = (Device::default(), [1, 2, 3, 4].map(AtomicU32::new));
    let (_, function) = load(&mut device, COUNTING);
    let mut call = lending(&function, [&cells[..2], &cells[1..3]], true);
    call.launch.block = [2, 1, 1];
    let (buffers, arguments, _) = detach(&call).unwrap();
    assert_eq!((buffers.len(), buffers[0].bytes.len()), (1, 12));
    assert_eq!(arguments[1], Value::Address(Address { buffer: "x".into(), offset: 4 }));
    assert!(device.launch(&call, patience(1000)).unwrap().is_clean());
    assert_eq!(cells.each_ref().map(|cell| cell.load(SeqCst)), [1, 101, 103, 4]);

    let mut call = lending(&function, [&cells[..2], &cells[2..]], true);
    call.launch.block = [3, 1, 1];
    let message = &device.launch(&call, patience(1000)).unwrap().findings[0].message;
    assert!(message.ends_with("4 bytes past the end of buffer `x`, which has 8"), "{message}");
}

#[test]
fn a_read_only_loan_is_not_written() {
    let (mut device, cells) = (Device::default(), [1, 2].map(AtomicU32::new));
    let (_, function) = load(&mut device, COUNTING);
    let run = device.launch(&lending(&function, [&cells[..1], &cells[1..]], false), patience(1000)).unwrap();
    assert!(run.findings[0].message.ends_with("which is read-only") && cells[1].load(SeqCst) == 2, "{run:?}");
}

#[test]
fn a_client_stops_an_endless_kernel_and_the_device_goes_on() {
    let mut device = Device::default();
    let (_, endless) = load(&mut device, &COUNTING.replace("s_endpgm", "s_add_u32 s0, s0, 1\ns_branch store"));
    let cell = device.allocate("cell", 4).unwrap();
    let before = device.memory.region_count();
    assert_eq!(run_between(&mut device, &endless, cell, cell).findings[0].message, "the launch was interrupted");
    assert_eq!(device.memory.region_count(), before);
}

#[test]
fn addresses_never_run_out_or_meet() {
    let mut device = Device::default();
    let kept: Vec<_> = (0..3000).map(|_| device.allocate("kept", 1000).unwrap()).collect();
    kept.iter().step_by(4).for_each(|&address| device.free(address));
    // These go round the range several times.
    for _ in 0..3000 {
        let address = device.place("large", 1 << 36, 1 << 16).unwrap();
        let before = device.memory.region_from(address + (1 << 36)).map_or(0, Region::end);
        assert!(before < address && address.is_multiple_of(1 << 16) && Device::ADDRESSES.contains(&address));
    }
    assert!(device.allocate("too much", u64::MAX).is_err());
}
