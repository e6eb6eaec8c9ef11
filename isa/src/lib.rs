//! The AMDGPU instruction set: targets, registers, encodings, assembly text and code objects.

mod inst;
mod reg;
mod target;

pub use inst::{Encoding, Extension, Modifier, Operand, OperandType, Role, Value};
pub use reg::{Half, Reg, RegClass, RegError, RegFile};
pub use target::{Family, Generation, Target, TargetError, WaveSize};
