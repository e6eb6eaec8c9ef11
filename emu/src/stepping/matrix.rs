//! The operands of a matrix instruction, as matrices.

use wavetank_isa::Reg;

use super::Scalar;

/// Where an element starts in its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub lane: usize,
    /// Counted through the lane's registers.
    pub bit: usize,
}

#[derive(Clone, Debug)]
pub struct MatrixOperand {
    /// `A`, `B`, `C` or `D`, or one of their companions.
    pub name: &'static str,
    pub register: Reg,
    pub element: Scalar,
    pub rows: usize,
    /// A sparse A has only those that it stores.
    pub columns: usize,
    /// Block after block, each row after row.
    pub cells: Vec<Cell>,
}

impl MatrixOperand {
    /// The column that each stored element of a sparse A has in its group of four.
    pub const INDICES: &str = "A's indices";

    pub fn blocks(&self) -> usize {
        self.cells.len() / (self.rows * self.columns)
    }

    pub fn cell(&self, block: usize, row: usize, column: usize) -> Cell {
        self.cells[(block * self.rows + row) * self.columns + column]
    }
}
