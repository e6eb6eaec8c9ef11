//! The instructions for nodes that give a vector or a mask. A pair of encodings is AVX2's, then AVX-512's.

use iced_x86::Code::*;
use iced_x86::{Code as X, Register};

use super::encoder::Operand;
use super::registers::{Registers, scratch};
use super::scalar::sized;
use crate::jit::ir::{Binary, Class, Code, Fused, Id, Node, Order, Unary, Unit, holds};

pub(super) const LOAD: [X; 2] = [VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu32_zmm_k1z_zmmm512];
pub(super) const STORE: [X; 2] = [VEX_Vmovdqu_ymmm256_ymm, EVEX_Vmovdqu32_zmmm512_k1z_zmm];
const SPREAD: [X; 2] = [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32];

/// The host's number for each predicate.
const FLOAT_PREDICATES: [u8; 16] = [11, 1, 0, 2, 14, 12, 13, 7, 3, 9, 8, 10, 6, 4, 5, 15];
const INTEGER_PREDICATES: [u8; 8] = [3, 1, 0, 2, 6, 4, 5, 7];

#[rustfmt::skip]
fn binary(op: Binary) -> [X; 2] {
    match op {
        Binary::Add => [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
        Binary::Sub => [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
        Binary::Mul => [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
        Binary::And => [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32],
        Binary::Or => [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32],
        Binary::Xor => [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32],
        Binary::Shl => [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
        Binary::Shr => [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
        Binary::Sar => [VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32],
        Binary::MinUnsigned => [VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32],
        Binary::MaxUnsigned => [VEX_Vpmaxud_ymm_ymm_ymmm256, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32],
        Binary::MinSigned => [VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32],
        Binary::MaxSigned => [VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32],
        Binary::MulWide => [VEX_Vpmuludq_ymm_ymm_ymmm256, EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64],
        Binary::MulWideSigned => [VEX_Vpmuldq_ymm_ymm_ymmm256, EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64],
        Binary::AddSingle => [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
        Binary::SubSingle => [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
        Binary::MulSingle => [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
        Binary::DivSingle => [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
        Binary::MinSingle => [VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae],
        Binary::MaxSingle => [VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae],
        Binary::AddDouble => [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
        Binary::MulDouble => [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
        Binary::FirstPairs => [VEX_Vpunpckldq_ymm_ymm_ymmm256, EVEX_Vpunpckldq_zmm_k1z_zmm_zmmm512b32],
        Binary::SecondPairs => [VEX_Vpunpckhdq_ymm_ymm_ymmm256, EVEX_Vpunpckhdq_zmm_k1z_zmm_zmmm512b32],
        Binary::Lows | Binary::Highs => [VEX_Vshufps_ymm_ymm_ymmm256_imm8, EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8],
    }
}

fn shift_by_constant(op: Binary) -> Option<[X; 2]> {
    match op {
        Binary::Shl => Some([VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8]),
        Binary::Shr => Some([VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8]),
        Binary::Sar => Some([VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8]),
        _ => None,
    }
}

#[rustfmt::skip]
fn fused(op: Fused) -> [X; 2] {
    match op {
        Fused::Single => [VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
        Fused::NegatedProduct => [VEX_Vfnmadd231ps_ymm_ymm_ymmm256, EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
        Fused::NegatedAddend => [VEX_Vfmsub231ps_ymm_ymm_ymmm256, EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er],
        Fused::Double => [VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
        Fused::Differences => [INVALID, EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8],
    }
}

/// The XMM register in which a vector starts.
pub(super) fn lowest_quarter(registers: &mut Registers<'_>, id: Id) -> Operand {
    registers.input(id);
    Operand::Register(Register::XMM0 + u32::from(registers.number(id).expect("it has just been loaded")))
}

/// Emits an instruction whose first operand is the node's result.
fn give(registers: &mut Registers<'_>, id: Id, code: X, inputs: &[Operand]) {
    let mut operands = [Operand::Register(registers.output(id)); 4];
    operands[1..=inputs.len()].copy_from_slice(inputs);
    registers.out.emit(code, &operands[..=inputs.len()]);
}

/// Two vectors, of which the second may be in memory.
fn two(registers: &mut Registers<'_>, a: Id, b: Id, commutes: bool) -> [Operand; 2] {
    let (a, b) = if commutes && registers.number(a).is_none() { (b, a) } else { (a, b) };
    [Operand::Register(registers.input(a)), registers.input_or_memory(b)]
}

pub(super) fn emit(registers: &mut Registers<'_>, id: Id, node: &Node) {
    let [a, b, c] = node.operands;
    match node.code {
        Code::Load(offset) | Code::LoadSpread(offset) => {
            let code = registers.pick(if node.code == Code::Load(offset) { LOAD } else { SPREAD });
            let from = Operand::Memory(registers.input(a), offset as i32);
            give(registers, id, code, &[from]);
        }
        Code::Store(offset) => {
            let operands = [Operand::Memory(registers.input(a), offset as i32), Operand::Register(registers.input(b))];
            registers.out.emit(registers.pick(STORE), &operands);
        }
        Code::Unary(op) => unary(registers, id, op, a),
        Code::Binary(op) if node.class == Class::Mask => {
            let code = match op {
                Binary::And => VEX_Kandw_kr_kr_kr,
                Binary::Or => VEX_Korw_kr_kr_kr,
                Binary::Xor => VEX_Kxorw_kr_kr_kr,
                _ => unreachable!("{op:?} is not for masks"),
            };
            let inputs = [a, b].map(|id| Operand::Register(registers.input(id)));
            give(registers, id, code, &inputs);
        }
        Code::Binary(op) => {
            if let (Some(codes), Code::Constant(by)) = (shift_by_constant(op), registers.listing.nodes[b as usize].code)
            {
                let value = Operand::Register(registers.input(a));
                return give(registers, id, registers.pick(codes), &[value, Operand::Byte(by.min(32) as u8)]);
            }
            use Binary::*;
            let [a, b] = two(registers, a, b, matches!(op, Add | Mul | And | Or | Xor | AddSingle | MulSingle));
            let operands = [a, b, Operand::Byte(if op == Lows { 0x88 } else { 0xdd })];
            give(registers, id, registers.pick(binary(op)), &operands[..2 + usize::from(matches!(op, Lows | Highs))]);
        }
        Code::Fused(op) => {
            let [a, b] = two(registers, a, b, true);
            let sum = Operand::Register(registers.output_from(id, c));
            let operands = [sum, a, b, Operand::Byte(0xf0 | 0xcc ^ 0xaa)];
            registers.out.emit(registers.pick(fused(op)), &operands[..3 + usize::from(op == Fused::Differences)]);
        }
        Code::Compare(order, predicate) => compare(registers, id, (order, predicate), [a, b]),
        Code::Select => {
            let (mask, [clear, set]) = (registers.input(a), two(registers, c, b, false));
            let code = registers.pick([VEX_Vblendvps_ymm_ymm_ymmm256_ymm, EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32]);
            let is_vector = registers.listing.unit == Unit::Avx2;
            give(
                registers,
                id,
                code,
                &[clear, set, if is_vector { Operand::Register(mask) } else { Operand::Under(mask) }],
            );
        }
        code => unreachable!("{code:?} gives no vector"),
    }
}

fn compare(registers: &mut Registers<'_>, id: Id, (order, predicate): (Order, u32), [a, b]: [Id; 2]) {
    let [a, b] = two(registers, a, b, false);
    let (code, number) = match (order, registers.listing.unit) {
        (Order::Float, _) => {
            let codes = [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae];
            (registers.pick(codes), FLOAT_PREDICATES[predicate as usize])
        }
        (_, Unit::Avx2) if predicate == holds::EQUAL => {
            return give(registers, id, VEX_Vpcmpeqd_ymm_ymm_ymmm256, &[a, b]);
        }
        (_, Unit::Avx2) => return give(registers, id, VEX_Vpcmpgtd_ymm_ymm_ymmm256, &[a, b]),
        (Order::Signed, _) => (EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8, INTEGER_PREDICATES[predicate as usize]),
        (Order::Unsigned, _) => (EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8, INTEGER_PREDICATES[predicate as usize]),
    };
    give(registers, id, code, &[a, b, Operand::Byte(number)]);
}

fn unary(registers: &mut Registers<'_>, id: Id, op: Unary, input: Id) {
    let codes = match op {
        Unary::Spread => return spread(registers, id, input),
        Unary::Not => {
            let mask = Operand::Register(registers.input(input));
            return give(registers, id, VEX_Knotw_kr_kr, &[mask]);
        }
        Unary::MaskOf => {
            let bits = sized(registers.input(input), true);
            return give(registers, id, VEX_Kmovw_kr_r32, &[bits]);
        }
        Unary::Round(direction) => {
            let codes = [VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae];
            let value = registers.input_or_memory(input);
            return give(registers, id, registers.pick(codes), &[value, Operand::Byte(direction)]);
        }
        Unary::Sqrt => [VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er],
        Unary::FromSigned => [VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er],
        Unary::ToSigned => [VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae],
        _ => unreachable!("{op:?} gives no vector"),
    };
    let value = registers.input_or_memory(input);
    give(registers, id, registers.pick(codes), &[value]);
}

fn spread(registers: &mut Registers<'_>, id: Id, input: Id) {
    let in_memory = registers.memory(input).filter(|_| registers.number(input).is_none());
    let from = match (in_memory, registers.class(input), registers.listing.unit) {
        (Some(memory), ..) => memory,
        (None, Class::Vector, _) => lowest_quarter(registers, input),
        (None, _, Unit::Avx512) => {
            let dword = sized(registers.input(input), true);
            return give(registers, id, EVEX_Vpbroadcastd_zmm_k1z_r32, &[dword]);
        }
        (None, _, Unit::Avx2) => {
            let quarter = Operand::Register(Register::XMM0 + u32::from(scratch(Class::Vector)));
            let dword = sized(registers.input(input), true);
            registers.out.emit(VEX_Vmovd_xmm_rm32, &[quarter, dword]);
            quarter
        }
    };
    give(registers, id, registers.pick(SPREAD), &[from]);
}
