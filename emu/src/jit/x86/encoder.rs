//! Instructions to bytes, and jumps to labels.

use iced_x86::{Code, Instruction, OpKind, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Register(Register),
    /// At a register and an offset. With RIP, the offset is from the start of the code's pages.
    Memory(Register, i32),
    Byte(u8),
    Dword(u32),
    /// Of a 64-bit operation.
    SignedDword(i32),
    Qword(u64),
    /// The mask of an AVX-512 instruction, which comes last.
    Under(Register),
    Target(usize),
}

pub(super) struct Encoder {
    encoder: iced_x86::Encoder,
    pub len: usize,
    /// Where each jump ends, and where it goes.
    landings: Vec<(usize, usize)>,
}

impl Encoder {
    /// The code comes after `data`.
    pub fn after(data: Vec<u8>) -> Self {
        let (mut encoder, len) = (iced_x86::Encoder::new(64), data.len());
        encoder.set_buffer(data);
        Self { encoder, len, landings: Vec::new() }
    }

    pub fn emit(&mut self, code: Code, operands: &[Operand]) {
        let mut instruction = Instruction::new();
        instruction.set_code(code);
        for (index, &operand) in (0..).zip(operands) {
            let kind = match operand {
                Operand::Register(register) => {
                    instruction.set_op_register(index, register);
                    OpKind::Register
                }
                Operand::Memory(base, offset) => {
                    instruction.set_memory_base(base);
                    instruction.set_memory_displacement64(i64::from(offset) as u64);
                    instruction.set_memory_displ_size(if base == Register::RIP { 8 } else { 1 });
                    OpKind::Memory
                }
                Operand::Byte(value) => {
                    instruction.set_immediate8(value);
                    OpKind::Immediate8
                }
                Operand::Dword(value) => {
                    instruction.set_immediate32(value);
                    OpKind::Immediate32
                }
                Operand::SignedDword(value) => {
                    instruction.set_immediate32to64(value.into());
                    OpKind::Immediate32to64
                }
                Operand::Qword(value) => {
                    instruction.set_immediate64(value);
                    OpKind::Immediate64
                }
                Operand::Target(offset) => {
                    instruction.set_near_branch64(offset as u64);
                    OpKind::NearBranch64
                }
                Operand::Under(mask) => {
                    instruction.set_op_mask(mask);
                    continue;
                }
            };
            instruction.set_op_kind(index, kind);
        }
        let encoded = self.encoder.encode(&instruction, self.len as u64);
        self.len += encoded.unwrap_or_else(|error| unreachable!("{code:?} does not take {operands:?}: {error}"));
    }

    /// A jump with a 32-bit distance, for `land` to finish.
    pub fn jump_ahead(&mut self, code: Code) -> usize {
        self.emit(code, &[Operand::Target(0)]);
        self.len
    }

    pub fn land(&mut self, jump: usize) {
        self.landings.push((jump, self.len));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut bytes = self.encoder.take_buffer();
        for (jump, target) in self.landings {
            bytes[jump - 4..jump].copy_from_slice(&((target - jump) as u32).to_le_bytes());
        }
        bytes
    }
}
