//! A trace as a straight line of nodes, each of which fits one host register and takes about one host instruction.

use rustc_hash::{FxHashMap, FxHashSet};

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

    pub fn overlaps(self, other: Self) -> bool {
        self.cells().iter().any(|cell| other.cells().contains(cell))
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
    /// For the instruction at this place in the trace.
    Put(Home, u32),
    /// From a host address and an offset: a scalar, or consecutive dwords.
    Load(u32),
    /// The same for one dword, which goes to every lane.
    LoadSpread(u32),
    /// Its second operand, to consecutive dwords.
    Store(u32),
    /// The cache line at a host address and an offset. It never faults.
    Prefetch(u32),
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
    /// For each exit, how many of the trace's instructions must have made their writes.
    pub finished: Vec<u32>,
    /// Homes whose values do not matter at the last exit.
    pub dead: Vec<Home>,
    /// Loads that only a store or a call must wait for.
    pub movable: FxHashSet<Id>,
}

impl Listing {
    /// Which nodes have an effect, or lead to one. A `Put` has none if its home is written again before anyone looks.
    fn needed(&self) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        // For each home that is written later, the instructions whose writes an exit before that looks at.
        let mut seen: FxHashMap<Home, u32> = self.dead.iter().map(|&home| (home, 0)).collect();
        self.carried.iter().for_each(|&(_, next)| needed[next as usize] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            needed[index] |= match node.code {
                Code::Put(home, position) => {
                    let is_seen = home.cells().iter().any(|cell| seen.get(cell).is_none_or(|&end| position < end));
                    // If it is dropped, an exit that falls between this write and an earlier one still sees that.
                    home.cells().into_iter().filter(|_| is_seen).for_each(|cell| _ = seen.insert(cell, 0));
                    is_seen
                }
                Code::Guard(_, _, exit) => {
                    seen.values_mut().for_each(|end| *end = self.finished[exit as usize].max(*end));
                    true
                }
                Code::Call(_) => {
                    seen.clear();
                    true
                }
                Code::Store(_) | Code::Prefetch(_) => true,
                _ => false,
            };
            if needed[index] {
                node.inputs().for_each(|input| needed[input as usize] = true);
            }
        }
        needed
    }

    /// The nodes to emit, in order.
    pub fn schedule(&self) -> Vec<Id> {
        let (mut order, mut waiting, needed) = (Vec::new(), Vec::new(), self.needed());
        for (id, node) in (0..).zip(&self.nodes).filter(|(id, _): &(Id, _)| needed[*id as usize]) {
            let is_fence = matches!(node.code, Code::Store(_) | Code::Call(_));
            let first = order.len();
            order.extend(waiting.extract_if(.., |&mut load| is_fence || node.operands.contains(&load)));
            // A whole load that comes last can be an operand of the node.
            order[first..].sort_by_key(|&load| matches!(self.nodes[load as usize].code, Code::Load(_)));
            if self.movable.contains(&id) { waiting.push(id) } else { order.push(id) }
        }
        order.append(&mut waiting);
        order
    }
}
