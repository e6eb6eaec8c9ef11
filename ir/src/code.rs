//! The form that LLVM IR and generic MIR both take, to be run.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::ReadError;
use crate::eval::{Denormals, Flags, Pure, Restriction};
use crate::run::{AtomicOp, LaneOp, Matrix, Query};
use crate::types::{Leaf, Type};
use crate::value::Value;

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub globals: Vec<Global>,
}

#[derive(Debug)]
pub(crate) struct Global {
    pub name: String,
    /// An error stops only the runs that reach it.
    pub definition: Result<Definition, ReadError>,
}

#[derive(Debug)]
pub(crate) enum Definition {
    Function(Function),
    Variable(Variable),
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub space: u32,
    pub size: u64,
    pub alignment: u64,
    pub is_constant: bool,
    /// Whether the host can read it after a launch.
    pub is_visible: bool,
    /// In LDS, with a size that the launch gives. All such start at one address.
    pub is_dynamic: bool,
    /// By offset. Other bytes are zero or undefined.
    pub initial: BTreeMap<u64, (Leaf, Value)>,
    pub is_zeroed: bool,
    /// In LDS, if the compiler has chosen one.
    pub address: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub parameters: Vec<Local>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
    pub slots: u32,
    /// The slots of the values that serve as buffer descriptors.
    pub descriptors: Vec<u32>,
    pub denormals: Denormals,
    pub schedule: crate::run::Schedule,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
    pub exit_line: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Phi {
    pub result: Local,
    /// Each with the block that it comes from.
    pub incoming: Vec<(usize, Operand)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Exit {
    Return(Option<Operand>),
    Jump(usize),
    Switch {
        on: Operand,
        cases: Vec<(crate::value::Int, usize)>,
        default: usize,
    },
    #[default]
    Unreachable,
}

impl Exit {
    pub fn branch(on: Operand, taken: usize, otherwise: usize) -> Self {
        Self::Switch { on, cases: vec![(crate::value::Int::ZERO, otherwise)], default: taken }
    }

    pub fn successors(&self) -> Vec<usize> {
        match self {
            Self::Return(_) | Self::Unreachable => Vec::new(),
            Self::Jump(to) => vec![*to],
            Self::Switch { cases, default, .. } => cases.iter().map(|case| case.1).chain([*default]).collect(),
        }
    }
}

/// A value of a function, whose leaves lie in consecutive slots.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Local {
    pub ty: Type,
    pub slot: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Operand {
    pub ty: Type,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Slot(u32),
    /// One for each leaf.
    Constant(Arc<[Value]>),
}

impl From<Local> for Operand {
    fn from(Local { ty, slot }: Local) -> Self {
        Self { ty, source: Source::Slot(slot) }
    }
}

impl Operand {
    pub fn constant(leaf: Leaf, value: Value) -> Self {
        Self { ty: leaf.into(), source: Source::Constant([value].into()) }
    }

    pub fn int(leaf: Leaf, value: i64) -> Self {
        Self::constant(leaf, Value::Exact(crate::value::Int::from(value).wrap(leaf.width())))
    }

    pub fn filled(ty: Type, value: impl Fn(Leaf) -> Value) -> Self {
        Self { source: Source::Constant(ty.leaves().into_iter().map(value).collect()), ty }
    }

    pub fn undefined(ty: Type) -> Self {
        Self::filled(ty, |leaf| Value::any(leaf.width()))
    }

    pub fn values(&self) -> Option<&[Value]> {
        match &self.source {
            Source::Constant(values) => Some(values),
            Source::Slot(_) => None,
        }
    }

    /// The low bits of a constant scalar.
    pub fn immediate(&self) -> Option<u64> {
        Some(self.values()?.first()?.exact()?.low())
    }

    /// The leaves from `first` on, as a value of `ty`. They must exist.
    #[must_use]
    pub fn view(&self, first: u64, ty: Type) -> Self {
        let source = match &self.source {
            Source::Slot(slot) => Source::Slot(slot + first as u32),
            Source::Constant(values) => Source::Constant(values[first as usize..][..ty.count() as usize].into()),
        };
        Self { ty, source }
    }

    /// The same bits, with each element read as `leaf`, which is as wide.
    #[must_use]
    pub fn read_as(&self, leaf: Leaf) -> Self {
        Self { ty: self.ty.with_element(leaf), source: self.source.clone() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub op: Op,
    pub result: Local,
    pub operands: Vec<Operand>,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Op {
    /// On each element. A scalar operand serves all of them.
    Pure(Pure, Flags),
    /// For each leaf of the result, the pieces of operands that make it up, the lowest first.
    Splice(Vec<Vec<Piece>>),
    ExtractElement,
    InsertElement,
    /// A pointer and a number of bytes.
    Offset(Flags),
    CastSpace,
    /// The address of so many bytes, from a descriptor, an index and two offsets.
    InBuffer {
        bytes: u64,
        is_indexed: bool,
    },
    /// A number of bytes.
    Allocate {
        alignment: u64,
    },
    Load(Access),
    /// A pointer and a value.
    Store(Access),
    /// A pointer, a value, and for a compare-and-swap the new value. Gives the old one.
    Atomic {
        op: AtomicOp,
        alignment: u64,
        is_used: bool,
    },
    /// To, from, and a number of bytes.
    CopyBytes {
        may_overlap: bool,
        alignments: [u64; 2],
    },
    /// To, a byte, and a number of bytes.
    SetBytes {
        alignment: u64,
    },
    /// The callee, and its arguments.
    Call,
    /// Undefined behaviour unless the operand is true.
    Assume,
    /// Undefined behaviour if the operand is poison or undefined.
    RequireDefined,
    Trap,
    Sync(Sync),
    Query(Query),
    Lanes(LaneOp),
    Matrix(Matrix),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sync {
    Barrier,
    Signal,
    Wait,
    WaveBarrier,
    /// Of the workgroup or more, and of all address spaces.
    Fence {
        releases: bool,
        acquires: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub operand: u32,
    pub leaf: u32,
    pub leaf_width: u32,
    pub from: u32,
    pub width: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    /// One for each leaf of the value.
    pub parts: Vec<(u64, Leaf)>,
    pub alignment: u64,
    pub padding: Padding,
    /// The memory is never written.
    pub is_invariant: bool,
    /// Inputs are chosen to meet it.
    pub restriction: Option<Arc<Restriction>>,
    /// Tells the loads of a function apart. Later parts have the next numbers.
    pub site: u32,
    /// Pointers that are chosen as inputs lead to this buffer, and those of later parts to the next ones.
    pub buffer: u32,
}

/// What fills the bytes of a scalar beyond its bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Padding {
    /// Unspecified after a store, and zero in an input.
    #[default]
    Natural,
    /// Anything.
    Ignored,
    /// The scalar is extended to whole registers.
    Extended { signed: bool },
}

impl Padding {
    pub fn bytes(self, leaf: Leaf) -> u32 {
        if matches!(self, Self::Extended { .. }) { leaf.bytes().next_multiple_of(4) } else { leaf.bytes() }
    }
}
