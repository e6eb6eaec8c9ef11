//! The AMDGPU instruction set: targets, registers, encodings, assembly text and code objects.

mod expr;
mod inst;
pub mod object;
mod operand;
mod reg;
mod target;

pub use inst::{Class, Counter, DecodeError, Inst, ParseError};
pub use operand::{Access, Encoding, Extension, Modifier, Operand, OperandType, Role, Value};
pub use reg::{Half, Reg, RegClass, RegError, RegFile};
pub use target::{Family, Generation, Setting, Target, TargetError, WaveSize};
