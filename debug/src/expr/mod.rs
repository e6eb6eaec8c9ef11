//! Expressions: C's, with registers, lanes and address spaces.

mod arithmetic;
mod context;
mod eval;
mod parse;
mod registers;

use wavetank_emu::stepping::Scalar;
use wavetank_isa::Reg;

pub(crate) use self::arithmetic::float_of;
pub(crate) use self::context::{Context, Known, NamedBuffer, Printed};
pub(crate) use self::eval::{VARIABLES, view};
pub(crate) use self::parse::parse;
pub(crate) use self::registers::{SPECIAL_REGISTERS, register_named};
use crate::value::{Type, Value, Window};

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Constant(Value),
    /// A variable, a buffer or a symbol.
    Name(String),
    /// `@NAME`: the address of a buffer.
    Buffer(String),
    /// `$NAME`, where that is no register.
    Dollar(String),
    /// In one lane, or else in whichever the expression is evaluated for.
    Register(Reg, Option<Box<Expr>>),
    /// `local#ADDRESS`
    InWindow(Window, Box<Expr>),
    /// `VALUE.TYPE`: the same bits as another type.
    View(Box<Expr>, Scalar),
    Member(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    Cast(Type, Box<Expr>),
    Unary(char, Box<Expr>),
    Binary(&'static str, Box<Expr>, Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    /// Only ever the whole expression.
    Assign(Box<Expr>, Box<Expr>),
}

impl Expr {
    /// The register, if the expression is one, or a lane or a view of one.
    pub fn register(&self) -> Option<Reg> {
        match self {
            Self::Register(register, _) => Some(*register),
            Self::View(inner, _) | Self::Cast(_, inner) | Self::Index(inner, _) => inner.register(),
            _ => None,
        }
    }
}
