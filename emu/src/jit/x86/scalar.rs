//! The instructions for nodes that give a scalar.

use iced_x86::{Code as X, Register};

use super::encoder::Operand;
use super::registers::{Backing, Registers};
use super::vector::lowest_quarter;
use crate::jit::ir::{Binary, Class, Code, Home, Id, Node, Order, Unary, Unit, holds};

/// A general register, or its low dword.
pub(super) fn sized(register: Register, is_narrow: bool) -> Operand {
    Operand::Register(if is_narrow { Register::EAX + (register as u32 - Register::RAX as u32) } else { register })
}

pub(super) fn immediate(registers: &Registers<'_>, id: Id, is_narrow: bool) -> Option<Operand> {
    match registers.backing(id) {
        Backing::Scalar(value) if is_narrow => Some(Operand::Dword(value as u32)),
        Backing::Scalar(value) => i32::try_from(value as i64).ok().map(Operand::SignedDword),
        _ => None,
    }
}

/// Of an instruction's forms for a register and for a constant, each in 64 and 32 bits, the one for this operand.
fn second(registers: &mut Registers<'_>, node: &Node, forms: [[X; 2]; 2]) -> (X, Operand) {
    let (id, width) = (node.operands[1], usize::from(node.is_narrow));
    match immediate(registers, id, node.is_narrow) {
        Some(constant) => (forms[1][width], constant),
        None => {
            let is_whole = node.is_narrow || !matches!(registers.backing(id), Backing::Home(Home::Dword(_)));
            let stays = is_whole && registers.number(id).is_none() && !registers.is_live(id);
            let memory = registers.memory(id).filter(|_| stays);
            (forms[0][width], memory.unwrap_or_else(|| sized(registers.input(id), node.is_narrow)))
        }
    }
}

/// Sets the flags, and gives the first operand.
fn compare(registers: &mut Registers<'_>, node: &Node) -> Register {
    let first = registers.input(node.operands[0]);
    let forms = [[X::Cmp_r64_rm64, X::Cmp_r32_rm32], [X::Cmp_rm64_imm32, X::Cmp_rm32_imm32]];
    let (code, second) = second(registers, node, forms);
    registers.out.emit(code, &[sized(first, node.is_narrow), second]);
    first
}

/// The instructions that jump, and that set a byte, if a comparison held.
fn condition(order: Order, predicate: u32) -> (X, X) {
    const LESS_OR_EQUAL: u32 = holds::LESS | holds::EQUAL;
    match (predicate, order == Order::Signed) {
        (holds::EQUAL, _) => (X::Je_rel32_64, X::Sete_rm8),
        (holds::UNEQUAL, _) => (X::Jne_rel32_64, X::Setne_rm8),
        (holds::LESS, true) => (X::Jl_rel32_64, X::Setl_rm8),
        (holds::LESS, false) => (X::Jb_rel32_64, X::Setb_rm8),
        (LESS_OR_EQUAL, true) => (X::Jle_rel32_64, X::Setle_rm8),
        (LESS_OR_EQUAL, false) => (X::Jbe_rel32_64, X::Setbe_rm8),
        (holds::GREATER, true) => (X::Jg_rel32_64, X::Setg_rm8),
        (holds::GREATER, false) => (X::Ja_rel32_64, X::Seta_rm8),
        (_, true) => (X::Jge_rel32_64, X::Setge_rm8),
        (_, false) => (X::Jae_rel32_64, X::Setae_rm8),
    }
}

/// Gives the jump that is taken if the guard fails, and the register of its first operand.
pub(super) fn guard(registers: &mut Registers<'_>, node: &Node, order: Order, predicate: u32) -> (usize, Register) {
    let first = compare(registers, node);
    (registers.out.jump_ahead(condition(order, predicate ^ holds::ORDERED).0), first)
}

pub(super) fn emit(registers: &mut Registers<'_>, id: Id, node: &Node) {
    let ([a, b, c], width) = (node.operands, usize::from(node.is_narrow));
    match node.code {
        Code::Load(offset) => {
            let from = Operand::Memory(registers.input(a), offset as i32);
            let to = sized(registers.output(id), node.is_narrow);
            registers.out.emit([X::Mov_r64_rm64, X::Mov_r32_rm32][width], &[to, from]);
        }
        Code::Prefetch(offset) => {
            let line = Operand::Memory(registers.input(a), offset as i32);
            registers.out.emit(X::Prefetcht0_m8, &[line]);
        }
        Code::Compare(order, predicate) => {
            compare(registers, node);
            let (to, byte) = (sized(registers.output(id), true), Operand::Register(Register::AL));
            registers.out.emit(condition(order, predicate).1, &[byte]);
            registers.out.emit(X::Movzx_r32_rm8, &[to, byte]);
        }
        Code::Select => {
            let [condition, set] = [a, b].map(|id| Operand::Register(registers.input(id)));
            let to = Operand::Register(registers.output_from(id, c));
            registers.out.emit(X::Test_rm64_r64, &[condition, condition]);
            registers.out.emit(X::Cmovne_r64_rm64, &[to, set]);
        }
        Code::Unary(op) => unary(registers, id, op, a),
        Code::Binary(op @ (Binary::Shl | Binary::Shr | Binary::Sar)) => shift(registers, id, node, op),
        Code::Binary(Binary::Mul) => {
            let factor = sized(registers.input(b), node.is_narrow);
            let to = sized(registers.output_from(id, a), node.is_narrow);
            registers.out.emit([X::Imul_r64_rm64, X::Imul_r32_rm32][width], &[to, factor]);
        }
        Code::Binary(op) => {
            let forms = match op {
                Binary::Add => [[X::Add_r64_rm64, X::Add_r32_rm32], [X::Add_rm64_imm32, X::Add_rm32_imm32]],
                Binary::Sub => [[X::Sub_r64_rm64, X::Sub_r32_rm32], [X::Sub_rm64_imm32, X::Sub_rm32_imm32]],
                Binary::And => [[X::And_r64_rm64, X::And_r32_rm32], [X::And_rm64_imm32, X::And_rm32_imm32]],
                Binary::Or => [[X::Or_r64_rm64, X::Or_r32_rm32], [X::Or_rm64_imm32, X::Or_rm32_imm32]],
                Binary::Xor => [[X::Xor_r64_rm64, X::Xor_r32_rm32], [X::Xor_rm64_imm32, X::Xor_rm32_imm32]],
                _ => unreachable!("{op:?} is for vectors"),
            };
            let swaps =
                op != Binary::Sub && registers.is_live(a) && !registers.is_live(b) && registers.number(b).is_some();
            let node = if swaps { Node { operands: [b, a, c], ..*node } } else { *node };
            let (code, second) = second(registers, &node, forms);
            let to = sized(registers.output_from(id, node.operands[0]), node.is_narrow);
            registers.out.emit(code, &[to, second]);
        }
        code => unreachable!("{code:?} gives no scalar"),
    }
}

fn shift(registers: &mut Registers<'_>, id: Id, node: &Node, op: Binary) {
    let (by_constant, by_register) = match op {
        Binary::Shl if node.is_narrow => (X::Shl_rm32_imm8, X::VEX_Shlx_r32_rm32_r32),
        Binary::Shl => (X::Shl_rm64_imm8, X::VEX_Shlx_r64_rm64_r64),
        Binary::Shr => (X::Shr_rm64_imm8, X::VEX_Shrx_r64_rm64_r64),
        _ => (X::Sar_rm64_imm8, X::VEX_Sarx_r64_rm64_r64),
    };
    let [value, by, _] = node.operands;
    if let Backing::Scalar(by) = registers.backing(by) {
        let to = sized(registers.output_from(id, value), node.is_narrow);
        return registers.out.emit(by_constant, &[to, Operand::Byte(by as u8)]);
    }
    let [value, by] = [value, by].map(|id| registers.input(id));
    let operands = [registers.output(id), value, by].map(|register| sized(register, node.is_narrow));
    registers.out.emit(by_register, &operands);
}

fn unary(registers: &mut Registers<'_>, id: Id, op: Unary, input: Id) {
    let in_memory = registers.memory(input).filter(|_| registers.number(input).is_none());
    let (code, from) = match (op, in_memory) {
        (Unary::Low | Unary::FirstLane, Some(memory)) => (X::Mov_r32_rm32, memory),
        (Unary::Low, None) => (X::Mov_r32_rm32, sized(registers.input(input), true)),
        (Unary::SignExtend, _) => (X::Movsxd_r64_rm32, sized(registers.input(input), true)),
        (Unary::FirstLane, None) => {
            let code = registers.pick([X::VEX_Vmovd_rm32_xmm, X::EVEX_Vmovd_rm32_xmm]);
            (code, lowest_quarter(registers, input))
        }
        (Unary::Bits, _) => {
            debug_assert_eq!(registers.class(input) == Class::Mask, registers.listing.unit == Unit::Avx512);
            let code = registers.pick([X::VEX_Vmovmskps_r32_ymm, X::VEX_Kmovw_r32_kr]);
            (code, Operand::Register(registers.input(input)))
        }
        _ => unreachable!("{op:?} gives no scalar"),
    };
    let to = sized(registers.output(id), op != Unary::SignExtend);
    registers.out.emit(code, &[to, from]);
}
