//! Shows the operands of matrix instructions as matrices.

use wavetank_emu::stepping::{Cell, MatrixOperand, Span};
use wavetank_isa::flow::Step;
use wavetank_isa::{Class, Inst, Reg};

use crate::error::{Error, Result, fail};
use crate::expr::Context;
use crate::format::Format;
use crate::value::{Content, Type, Value};

pub(crate) struct Matrices {
    pub address: u64,
    pub inst: Inst,
    pub operands: Vec<MatrixOperand>,
}

/// A matrix, and the indices that go with it if it is sparse.
pub(crate) struct Matrix {
    pub title: String,
    operand: MatrixOperand,
    indices: Option<MatrixOperand>,
}

impl Matrices {
    fn at(cx: &Context<'_, '_>, step: &Step) -> Option<Self> {
        step.inst
            .as_ref()
            .filter(|inst| [Class::Mfma, Class::Wmma, Class::Swmmac].into_iter().any(|class| inst.is(class)))?;
        let inst = cx.known.symbols.inst(step, cx.view().ok().as_ref())?;
        Some(Self { address: step.address, operands: cx.now.matrices(&inst)?, inst })
    }

    /// The matrix instruction that is nearest to the wave's place in its function.
    pub fn nearest(cx: &Context<'_, '_>) -> Result<Self> {
        let (before, after) = around(cx);
        let first = |steps: &mut dyn Iterator<Item = &Step>| {
            steps.enumerate().find_map(|(distance, step)| Some((distance, Self::at(cx, step)?)))
        };
        let found = [first(&mut after.iter()), first(&mut before.iter().rev())].into_iter().flatten();
        let nearest = found.min_by_key(|(distance, _)| *distance).map(|(_, matrices)| matrices);
        nearest.ok_or_else(|| Error("This function has no matrix instruction.".into()))
    }

    pub fn get(&self, cx: &Context<'_, '_>, operand: &MatrixOperand) -> Matrix {
        let indices = self.operands.iter().find(|other| other.name == MatrixOperand::INDICES && operand.name == "A");
        let MatrixOperand { name, register, element, rows, columns, .. } = operand;
        let columns = columns * if indices.is_some() { 2 } else { 1 };
        let (mnemonic, place) = (self.inst.mnemonic(), cx.known.symbols.name_address(self.address));
        let title = format!("{name} of {mnemonic} at {place}: {rows}x{columns} {element} in {register}");
        Matrix { title, operand: operand.clone(), indices: indices.cloned() }
    }
}

/// The function's instructions before the wave's place, and from there on.
fn around<'a>(cx: &Context<'a, '_>) -> (&'a [Step], &'a [Step]) {
    let (pc, function) = (cx.pc(), cx.known.symbols.function_at(cx.pc()));
    function.split_at(function.partition_point(|step| step.address < pc))
}

/// `$A` to `$D`. None for any other name.
pub(crate) fn named(cx: &Context<'_, '_>, name: &str) -> Option<Result<Matrix>> {
    ["A", "B", "C", "D"].contains(&name).then(|| {
        let matrices = Matrices::nearest(cx)?;
        match matrices.operands.iter().find(|operand| operand.name == name) {
            Some(operand) => Ok(matrices.get(cx, operand)),
            None => fail(format!("{name} of `{}' is not in vector registers.", matrices.inst)),
        }
    })
}

/// The matrix that some registers are: the next or the last instruction's to use just them, unless something writes
/// them in between. If `insists`, that is no obstacle.
pub(crate) fn in_registers(cx: &Context<'_, '_>, register: Reg, insists: bool) -> Option<Matrix> {
    let view = cx.view().ok();
    let writes_it = |step: &Step| {
        let mut accesses = cx.known.symbols.inst(step, view.as_ref()).into_iter().flat_map(|inst| inst.accesses());
        accesses.any(|access| access.written && access.operand.reg().is_some_and(|own| own.overlaps(register)))
    };
    let search = |steps: &mut dyn Iterator<Item = &Step>, order: [&str; 4]| {
        for (distance, step) in steps.enumerate() {
            let matrices = Matrices::at(cx, step);
            let operands =
                matrices.iter().flat_map(|matrices| &matrices.operands).filter(|operand| operand.register == register);
            let rank = |operand: &&MatrixOperand| order.iter().position(|name| *name == operand.name);
            if let Some(operand) = operands
                .filter(|operand| insists || rank(operand).is_some())
                .min_by_key(|operand| rank(operand).unwrap_or(4))
            {
                return Some((distance, matrices.as_ref()?.get(cx, operand)));
            } else if !insists && writes_it(step) {
                break;
            }
        }
        None
    };
    let (before, after) = around(cx);
    let ahead = search(&mut after.iter(), ["A", "B", "C", if insists { "D" } else { "C" }]);
    let found = [ahead, search(&mut before.iter().rev(), ["D", "A", "B", "C"])];
    found.into_iter().flatten().min_by_key(|(distance, _)| *distance).map(|(_, matrix)| matrix)
}

fn stored(cx: &Context<'_, '_>, operand: &MatrixOperand, Cell { lane, bit }: Cell) -> Value {
    let start = Span::of_register(cx.wave, operand.register, lane).start;
    Value::new(Type::Void, Content::Stored(start)).part(Type::Scalar(operand.element), bit as i64)
}

/// Rows count on through the blocks.
pub(crate) fn element(cx: &Context<'_, '_>, matrix: &Matrix, row: i64, column: i64) -> Result<Value> {
    let Matrix { operand, indices, title } = matrix;
    let (rows, columns) = (operand.rows * operand.blocks(), matrix.columns());
    let (Some(row), Some(column)) = (within(row, rows), within(column, columns)) else {
        return fail(format!("There is no element [{row}][{column}] in {title}."));
    };
    let at = |operand: &MatrixOperand, column| {
        stored(cx, operand, operand.cell(row / operand.rows, row % operand.rows, column))
    };
    let Some(indices) = indices else { return Ok(at(operand, column)) };
    for kept in [0, 1].map(|which| column / 4 * 2 + which) {
        if cx.bits(&at(indices, kept))? as usize == column % 4 {
            return Ok(at(operand, kept));
        }
    }
    Ok(Value::of_bits(Type::Scalar(operand.element), 0))
}

fn within(index: i64, count: usize) -> Option<usize> {
    usize::try_from(index).ok().filter(|&index| index < count)
}

impl Matrix {
    fn columns(&self) -> usize {
        self.operand.columns * if self.indices.is_some() { 2 } else { 1 }
    }

    /// The title, the numbers of the columns, and the rows.
    pub fn lines(&self, cx: &Context<'_, '_>, format: Format) -> Result<Vec<String>> {
        let (rows, blocks, columns) = (self.operand.rows, self.operand.blocks(), self.columns());
        let cell =
            |index: usize| format.show(cx, &element(cx, self, (index / columns) as i64, (index % columns) as i64)?, 1);
        let cells = (0..blocks * rows * columns).map(cell).collect::<Result<Vec<_>>>()?;
        let numbers: Vec<_> = (0..columns).map(|column| column.to_string()).collect();
        let width = cells.iter().chain(&numbers).map(String::len).max().unwrap_or(0);
        let line = |label: String, cells: &[String]| {
            cells.iter().fold(format!("{label:>5}"), |line, cell| format!("{line} {cell:>width$}"))
        };
        let mut lines = vec![self.title.clone(), line(String::new(), &numbers)];
        for (row, cells) in cells.chunks(columns).enumerate() {
            if blocks > 1 && row % rows == 0 {
                lines.push(format!("block {}:", row / rows));
            }
            lines.push(line(format!("[{row}]"), cells));
        }
        Ok(lines)
    }
}
