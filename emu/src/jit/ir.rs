//! A trace as a straight line of nodes, each of which fits one host register and takes about one host instruction.

use crate::machine::Sreg;

/// A node's place in its trace, and the value that it gives.
pub(super) type Id = u32;
pub(super) const NONE: Id = Id::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Class {
    /// 64 bits.
    Scalar,
    /// A dword for each lane of a part: as much of a wave as a host register holds.
    Vector,
    /// A bit for each lane of a part. AVX2 has none, and uses vectors of all ones or all zeros.
    Mask,
}

/// Where a value lives between traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Home {
    Dword(Sreg),
    Pair(Sreg),
    /// A part of a vector register, by its byte offset in the wave's file.
    Part(u32),
    /// 64 bits of the `Frame`, by their byte offset.
    Frame(u32),
}

impl Home {
    /// The one or two smallest homes that it is made of.
    pub fn cells(self) -> [Self; 2] {
        match self {
            Self::Pair(first) => [Self::Dword(first), Self::Dword(first + 1)],
            _ => [self; 2],
        }
    }
}

/// How a comparison reads its operands. A scalar that is signed has 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    Unsigned,
    Signed,
    Float,
}

/// The orderings for which a comparison holds, as `ops::vector::predicate` numbers them.
pub(crate) mod holds {
    pub const LESS: u32 = 1;
    pub const EQUAL: u32 = 2;
    pub const GREATER: u32 = 4;
    pub const UNEQUAL: u32 = LESS | GREATER;
    pub const ORDERED: u32 = LESS | EQUAL | GREATER;
    pub const UNORDERED: u32 = 8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    /// A vector's count may be 32 or more, which shifts every bit out. A scalar's is below 64.
    Shl,
    Shr,
    Sar,
    // The rest are for vectors alone.
    MinUnsigned,
    MaxUnsigned,
    MinSigned,
    MaxSigned,
    /// The 64-bit products of the even dwords.
    MulWide,
    MulWideSigned,
    AddSingle,
    SubSingle,
    MulSingle,
    DivSingle,
    /// The second operand, if the two are equal.
    MinSingle,
    MaxSingle,
    AddDouble,
    MulDouble,
    /// Joins low and high dwords into the 64-bit values of half of the lanes. `Lows` and `Highs` take them apart.
    FirstPairs,
    SecondPairs,
    Lows,
    Highs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    /// Of a mask.
    Not,
    /// The low dword of a scalar, with zeros or its sign above.
    Low,
    SignExtend,
    /// The low dword of a scalar, or the first lane of a vector, in every lane.
    Spread,
    FirstLane,
    /// From a mask to a scalar, and back.
    Bits,
    MaskOf,
    Sqrt,
    FromSigned,
    /// Toward zero. What does not fit gives `i32::MIN`.
    ToSigned,
    /// To a whole number: to the nearest, down, up or toward zero.
    Round(u8),
}

/// `a × b + c`, rounded once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fused {
    Single,
    /// `c - a × b`.
    NegatedProduct,
    /// `a × b - c`.
    NegatedAddend,
    Double,
    /// `a ^ b | c` on bits, which only AVX-512 has.
    Differences,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Code {
    /// A scalar, or a dword in every lane.
    Constant(u64),
    /// `first + step × lane`.
    Ramp(u32, u32),
    /// `1 << lane`.
    LaneBits,
    Get(Home),
    Put(Home),
    /// From a host address and an offset: a scalar, or consecutive dwords.
    Load(u32),
    /// The same for one dword, which goes to every lane.
    LoadSpread(u32),
    /// Its second operand, to consecutive dwords.
    Store(u32),
    Unary(Unary),
    Binary(Binary),
    Fused(Fused),
    Compare(Order, u32),
    /// Its second operand where the first is set, and else its third.
    Select,
    /// Leaves by this exit unless the comparison of two scalars holds. The `Frame` then has the first.
    Guard(Order, u32, u32),
    /// Has the interpreter run the operation that this exit stands before, and leaves by it if that stops the run.
    /// Only constants live across it.
    Call(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub code: Code,
    pub class: Class,
    /// A scalar operation on the low dwords, whose result has zeros above.
    pub is_narrow: bool,
    pub operands: [Id; 3],
}

impl Node {
    pub fn inputs(&self) -> impl Iterator<Item = Id> + use<> {
        self.operands.into_iter().filter(|&id| id != NONE)
    }
}

/// The host's vector unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Avx2,
    Avx512,
}

impl Unit {
    pub fn lanes(self) -> usize {
        if self == Self::Avx512 { 16 } else { 8 }
    }
}

/// What the back end compiles.
pub(super) struct Listing {
    pub unit: Unit,
    pub nodes: Vec<Node>,
    /// Each `Get` whose home has a new value when the trace starts again, and that value.
    pub carried: Vec<(Id, Id)>,
    /// The steps of one trip, if the trace is a loop.
    pub trip: Option<u32>,
    /// Taken after the last node, or in a loop when the steps are used up.
    pub last_exit: u32,
}

impl Listing {
    /// Which nodes have an effect, or lead to one. A `Put` has none if its home is written again before anyone looks.
    pub fn needed(&self) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        let mut overwritten = rustc_hash::FxHashSet::default();
        self.carried.iter().for_each(|&(_, next)| needed[next as usize] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            needed[index] |= match node.code {
                Code::Put(home) => home.cells().map(|cell| overwritten.insert(cell)).contains(&true),
                Code::Guard(..) | Code::Call(_) => {
                    overwritten.clear();
                    true
                }
                Code::Store(_) => true,
                _ => false,
            };
            if needed[index] {
                node.inputs().for_each(|input| needed[input as usize] = true);
            }
        }
        needed
    }
}
