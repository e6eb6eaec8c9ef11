//! The AMDGPU instruction set: targets, registers, encodings, assembly text and code objects.

pub mod asm;
mod bits;
mod constant;
mod decode;
pub mod disasm;
mod expr;
#[doc(hidden)]
pub mod flow;
mod form;
mod generate;
mod inst;
pub mod mc;
#[doc(hidden)]
pub mod mir;
pub mod object;
mod operand;
mod parse;
mod print;
#[doc(hidden)]
pub mod properties;
mod reg;
mod source;
mod syntax;
mod table;
mod target;
mod text;

pub use decode::DecodeError;
pub use inst::{Class, Counter, Inst};
pub use operand::{Access, Encoding, Extension, Modifier, Operand, OperandType, Role, Value};
pub use parse::ParseError;
pub use reg::{Half, Reg, RegClass, RegError, RegFile};
pub use target::{Family, Generation, Setting, Target, TargetError, WaveSize};
