//! From a listing to x86-64 code: constants, then the function.

mod encoder;
mod registers;
mod scalar;
mod vector;

use iced_x86::{Code as X, Register};

use self::encoder::{Encoder, Operand};
use self::registers::{Backing, Registers, address};
use super::frame::Frame;
use super::ir::{Class, Code, Home, Id, Listing, Node, Unit};

const FRAME: Register = Register::R13;
const SCALARS: Register = Register::RBX;
const ROWS: Register = Register::RBP;
/// How many steps are left after the present trip.
const SPARE_STEPS: Register = Register::R14;
/// RAX is only there to align the stack.
const SAVED: [Register; 7] = [Register::RAX, SCALARS, ROWS, Register::R12, FRAME, SPARE_STEPS, Register::R15];

pub(super) struct Assembly {
    pub bytes: Vec<u8>,
    pub entry: usize,
}

/// The host's addresses of a function that takes the frame's `caller` and an operation, and of the operation.
pub(super) struct Callee {
    pub function: usize,
    pub operation: usize,
}

/// A jump to an exit, and the register that the frame's `refused` gets.
struct Stub(usize, u32, Option<Register>);

/// `callee` takes the exit of a call. None if the listing needs more values at once than the frame has room for.
pub(super) fn assemble(listing: &Listing, callee: &dyn Fn(u32) -> Callee) -> Option<Assembly> {
    let order = listing.schedule();
    let nodes = || order.iter().map(|&id| (id, &listing.nodes[id as usize]));
    let mut uses = vec![Vec::new(); listing.nodes.len()];
    nodes().zip(0..).for_each(|((_, node), time)| node.inputs().for_each(|input| uses[input as usize].push(time)));
    let carried = carried(listing, &uses);
    carried.iter().for_each(|&(_, next)| uses[next as usize].push(order.len() as u32));
    uses.iter_mut().for_each(|uses| uses.reverse());

    let (mut pool, mut offsets) = (Vec::new(), rustc_hash::FxHashMap::default());
    for (_, node) in nodes() {
        if let Some(lanes) = constant_lanes(node, listing.unit) {
            offsets.entry(node.code).or_insert_with(|| {
                let offset = pool.len() as i32;
                pool.extend(lanes.flat_map(u32::to_le_bytes));
                offset
            });
        }
    }
    let entry = pool.len();
    let mut registers = Registers::new(Encoder::after(pool), listing, uses);
    enter(&mut registers.out);
    let arrive = |&(arrival, next): &(Id, Id)| {
        let Code::Get(home) = listing.nodes[arrival as usize].code else { unreachable!("only a home is carried") };
        registers.back(arrival, Backing::Home(home));
        registers.input(arrival);
        (next, registers.number(arrival).expect("it has just been loaded"))
    };
    let wanted: Vec<_> = carried.iter().map(arrive).collect();
    registers.unlock();

    let (top, mut stubs) = (registers.out.len, Vec::new());
    let is_vector_arithmetic = |time: u32| {
        let node = &listing.nodes[order[time as usize] as usize];
        node.class == Class::Vector && matches!(node.code, Code::Binary(_) | Code::Fused(_))
    };
    for ((id, node), next) in nodes().zip(1..) {
        registers.begin(id);
        match (node.code, node.class) {
            (Code::Constant(value), Class::Scalar) => registers.back(id, Backing::Scalar(value)),
            (Code::Constant(_) | Code::Ramp(..) | Code::LaneBits, _) => {
                registers.back(id, Backing::Pool(offsets[&node.code]));
            }
            (Code::Get(_), _) if carried.iter().any(|&(arrival, _)| arrival == id) => {}
            (Code::Get(home), _) => registers.back(id, Backing::Home(home)),
            (Code::Load(offset), Class::Vector)
                if registers.is_used_only_at(id, next) && next < order.len() as u32 && is_vector_arithmetic(next) =>
            {
                let base = registers.input(node.operands[0]);
                registers.back(id, Backing::Guest(base, offset as i32));
            }
            (Code::Put(home, _), _) => put(&mut registers, home, node.operands[0]),
            (Code::Guard(order, predicate, exit), _) => {
                let (jump, refused) = scalar::guard(&mut registers, node, order, predicate);
                stubs.push(Stub(jump, exit, Some(refused)));
            }
            (Code::Call(exit), _) => stubs.push(Stub(call(&mut registers.out, &callee(exit)), exit, None)),
            (_, Class::Scalar) => scalar::emit(&mut registers, id, node),
            _ => vector::emit(&mut registers, id, node),
        }
        registers.finish(id);
    }
    if let Some(trip) = listing.trip {
        registers.shuffle(&wanted);
        registers.out.emit(X::Sub_rm64_imm32, &[Operand::Register(SPARE_STEPS), Operand::SignedDword(trip as i32)]);
        registers.out.emit(X::Jae_rel32_64, &[Operand::Target(top)]);
    }
    leave(&mut registers.out, listing.last_exit, stubs);
    (!registers.is_out_of_spills).then(|| Assembly { bytes: registers.out.finish(), entry })
}

/// The values that stay in registers from one trip to the next. They leave room for those within a trip.
fn carried(listing: &Listing, uses: &[Vec<u32>]) -> Vec<(Id, Id)> {
    let mut room = [6, if listing.unit == Unit::Avx512 { 20 } else { 8 }];
    let mut takes_room = |id: Id| {
        let room = &mut room[usize::from(listing.nodes[id as usize].class != Class::Scalar)];
        *room -= 1;
        *room >= 0
    };
    let changes =
        |&(arrival, next): &(Id, Id)| arrival != next && !uses[arrival as usize].is_empty() && takes_room(arrival);
    listing.carried.iter().copied().filter(changes).collect()
}

fn constant_lanes(node: &Node, unit: Unit) -> Option<impl Iterator<Item = u32> + use<>> {
    let code = node.code;
    let is_constant = matches!(code, Code::Constant(_) | Code::Ramp(..) | Code::LaneBits);
    (is_constant && node.class == Class::Vector).then(|| {
        (0..unit.lanes() as u32).map(move |lane| match code {
            Code::Constant(value) => value as u32,
            Code::Ramp(first, step) => first.wrapping_add(step * lane),
            _ => 1 << lane,
        })
    })
}

fn enter(out: &mut Encoder) {
    SAVED.into_iter().for_each(|register| out.emit(X::Push_r64, &[Operand::Register(register)]));
    let arguments = [Register::RDI, Register::RSI, Register::RDX, Register::RCX];
    for (to, from) in [FRAME, SCALARS, ROWS, SPARE_STEPS].into_iter().zip(arguments) {
        out.emit(X::Mov_r64_rm64, &[to, from].map(Operand::Register));
    }
}

fn leave(out: &mut Encoder, last_exit: u32, stubs: Vec<Stub>) {
    let name_exit = |out: &mut Encoder, exit| {
        out.emit(X::Mov_r32_imm32, &[Operand::Register(Register::EAX), Operand::Dword(exit)]);
    };
    name_exit(out, last_exit);
    let common = out.len;
    out.emit(X::Mov_r64_rm64, &[Register::RDX, SPARE_STEPS].map(Operand::Register));
    out.emit(X::VEX_Vzeroupper, &[]);
    for register in SAVED[1..].iter().rev().chain(&[Register::RCX]) {
        out.emit(X::Pop_r64, &[Operand::Register(*register)]);
    }
    out.emit(X::Retnq, &[]);
    for Stub(jump, exit, refused) in stubs {
        out.land(jump);
        if let Some(refused) = refused {
            out.emit(X::Mov_rm64_r64, &[Operand::Memory(FRAME, Frame::REFUSED as i32), Operand::Register(refused)]);
        }
        name_exit(out, exit);
        out.emit(X::Jmp_rel32_64, &[Operand::Target(common)]);
    }
}

/// Gives the jump that is taken if the operation stops the run.
fn call(out: &mut Encoder, callee: &Callee) -> usize {
    let [rax, rdi, rsi, al] = [Register::RAX, Register::RDI, Register::RSI, Register::AL].map(Operand::Register);
    out.emit(X::VEX_Vzeroupper, &[]);
    out.emit(X::Mov_r64_rm64, &[rdi, Operand::Memory(FRAME, Frame::CALLER as i32)]);
    out.emit(X::Mov_r64_imm64, &[rsi, Operand::Qword(callee.operation as u64)]);
    out.emit(X::Mov_r64_imm64, &[rax, Operand::Qword(callee.function as u64)]);
    out.emit(X::Call_rm64, &[rax]);
    out.emit(X::Test_rm8_r8, &[al, al]);
    out.jump_ahead(X::Jne_rel32_64)
}

fn put(registers: &mut Registers<'_>, home: Home, value: Id) {
    if registers.backing(value) == Backing::Home(home) {
        return;
    }
    let is_dword = matches!(home, Home::Dword(_));
    let (code, source) = match (home, scalar::immediate(registers, value, is_dword)) {
        (Home::Part(_), _) => (registers.pick(vector::STORE), Operand::Register(registers.input(value))),
        (_, Some(constant)) => (if is_dword { X::Mov_rm32_imm32 } else { X::Mov_rm64_imm32 }, constant),
        _ => {
            (if is_dword { X::Mov_rm32_r32 } else { X::Mov_rm64_r64 }, scalar::sized(registers.input(value), is_dword))
        }
    };
    registers.clear_home(home);
    registers.out.emit(code, &[address(home), source]);
    if registers.backing(value) == Backing::None {
        registers.back(value, Backing::Home(home));
    }
}
