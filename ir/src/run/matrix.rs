//! MFMA and WMMA. A and B number their columns and rows alike, so a product needs only to pair equal places.

use wavetank_isa::{Family, Generation};

use super::lanes::Wave;
use crate::builder::{Builder, Built};
use crate::code::{Op, Operand};
use crate::eval::{Flags, FloatOp, Pure};
use crate::types::{Leaf, Type};
use crate::value::{Floats, Format, Int, Value};

/// The operands are A, B and C, split into their elements.
#[derive(Clone, Debug)]
pub(crate) struct Matrix {
    layout: Layout,
    /// The rows and columns of one block of the result.
    side: usize,
    blocks: usize,
    /// How many lanes share a row of A, and how many elements each has.
    sharers: usize,
    elements: usize,
    registers: usize,
    factors: [Factor; 2],
    result: Leaf,
    /// Each group of 2^`.0` blocks takes A from its block `.1`.
    broadcast: (usize, usize),
    clamps: bool,
    /// Relative to |C| + Σ|A·B|.
    error: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    Mfma,
    MfmaDouble,
    /// Every sixteen lanes hold all of A and B.
    Rdna3,
    Rdna4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Factor {
    Float(Format),
    Int { width: u32, signed: bool },
    Small { fraction_bits: i32, is_fnuz: bool },
}

impl Factor {
    fn named(name: &str, is_fnuz: bool) -> Option<Self> {
        Some(match name {
            "f16" => Self::Float(Format::Half),
            "bf16" => Self::Float(Format::BFloat),
            "f32" | "xf32" => Self::Float(Format::Single),
            "f64" => Self::Float(Format::Double),
            "i8" | "iu8" => Self::Int { width: 8, signed: true },
            "iu4" => Self::Int { width: 4, signed: true },
            "fp8" => Self::Small { fraction_bits: 3, is_fnuz },
            "bf8" => Self::Small { fraction_bits: 2, is_fnuz },
            _ => return None,
        })
    }

    fn width(self) -> u32 {
        match self {
            Self::Float(format) => format.width(),
            Self::Int { width, .. } => width,
            Self::Small { .. } => 8,
        }
    }

    /// None for what units treat in ways of their own: NaNs, infinities and denormals.
    fn number(self, bits: &Int) -> Option<f64> {
        match self {
            Self::Float(format) => Some(format.decode(bits.low())).filter(|x| x.is_finite() && !format.is_denormal(*x)),
            Self::Int { width, signed } => Some(bits.extended(width, signed).low() as i64 as f64),
            Self::Small { fraction_bits, is_fnuz } => {
                let (byte, one) = (bits.low() as i32, 1 << fraction_bits);
                let (exponent, bias) = ((byte & 127) >> fraction_bits, (64 >> fraction_bits) - 1 + i32::from(is_fnuz));
                let is_special =
                    if is_fnuz { byte == 128 } else { byte & 127 >= if fraction_bits == 3 { 127 } else { 124 } };
                let magnitude = libm::scalbn(
                    (byte % one + if exponent == 0 { 0 } else { one }).into(),
                    exponent.max(1) - bias - fraction_bits,
                );
                (!is_special).then_some(if byte >= 128 { -magnitude } else { magnitude })
            }
        }
    }
}

impl Matrix {
    /// `name` follows `llvm.amdgcn.`, as in `mfma.f32.32x32x8f16`.
    pub fn lower(code: &mut Builder, name: &str, ty: &Type, arguments: &[Operand]) -> Built {
        let unknown = code.unmodelled(format!("this form of `llvm.amdgcn.{name}`"));
        let words: Vec<_> = name.split('.').collect();
        let Some((mut matrix, depth)) = Self::named(&words, code.target) else { return Err(unknown) };
        let is_modifier = |operand: &Operand| matches!(operand.ty, Type::Leaf(Leaf::Int(1 | 16)));
        let data: Vec<_> = (0..arguments.len()).filter(|&index| !is_modifier(&arguments[index])).take(3).collect();
        let &[a, b, c] = &data[..] else { return Err(unknown) };
        let option = |index: Option<usize>| {
            index.and_then(|index| arguments.get(index)).and_then(Operand::immediate).unwrap_or(0)
        };
        let before = |index: usize| option(index.checked_sub(1).filter(|&at| is_modifier(&arguments[at])));
        for (factor, operand) in matrix.factors.iter_mut().zip([a, b]) {
            match factor {
                Factor::Int { signed, .. } if words[0] == "wmma" => *signed = before(operand) != 0,
                _ if before(operand) != 0 => return Err(unknown),
                _ => {}
            }
        }
        let split = |code: &mut Builder, operand: &Operand, leaf: Leaf| {
            let length = (operand.ty.width() / u64::from(leaf.width())).max(1) as u32;
            code.splice(Type::Vector(length, leaf), std::slice::from_ref(operand))
        };
        let [first, second] = matrix.factors.map(|factor| Leaf::Int(factor.width()));
        let (left, right) = (split(code, &arguments[a], first)?, split(code, &arguments[b], second)?);
        let mut sum = split(code, &arguments[c], matrix.result)?;
        let whole = sum.clone();
        // On gfx11 a 16-bit result takes one half of each register.
        let half = (matrix.layout == Layout::Rdna3 && matrix.result.width() == 16).then(|| option(Some(c + 1)) & 1);
        if let Some(half) = half {
            let mask: Vec<_> = (0..sum.ty.count() / 2).map(|index| Some(2 * index + half)).collect();
            sum = code.shuffle(Type::Vector(mask.len().max(1) as u32, matrix.result), &[sum], &mask, Value::Poison)?;
        }
        for (bit, op) in [(2, FloatOp::Abs), (1, FloatOp::Neg)] {
            if before(c) & bit != 0 {
                sum = code.pure(Pure::Float(op), Flags::empty(), sum.ty.clone(), &[sum])?;
            }
        }
        let lanes = code.target.wave_size().lanes();
        (matrix.elements, matrix.registers) = (left.ty.count() as usize, sum.ty.count() as usize);
        (matrix.sharers, matrix.blocks) = (depth / matrix.elements, matrix.registers * lanes / matrix.side.pow(2));
        matrix.clamps = words[0] == "wmma"
            && matches!(matrix.result, Leaf::Int(_))
            && [c + 1, c + 3].contains(&(arguments.len() - 1))
            && option(Some(arguments.len() - 1)) != 0;
        if words[0] == "mfma" {
            matrix.broadcast = (option(Some(c + 1)).min(8) as usize, option(Some(c + 2)) as usize);
        }
        let (group, chosen) = matrix.broadcast;
        let fits = (1..=lanes).contains(&(matrix.sharers * matrix.blocks * matrix.side))
            && left.ty.count() == right.ty.count();
        if !fits || 1 << group > matrix.blocks || chosen >> group != 0 || words[0] == "mfma" && option(Some(c + 3)) != 0
        {
            return Err(unknown);
        }
        let mut product = code.emit(Op::Matrix(matrix), sum.ty.clone(), vec![left, right, sum])?;
        if let Some(half) = half {
            let rest = if words.contains(&"tied") { whole.clone() } else { Operand::undefined(whole.ty.clone()) };
            let place = |index: u64| Some(if index % 2 == half { index / 2 } else { product.ty.count() + index });
            let mask: Vec<_> = (0..whole.ty.count()).map(place).collect();
            product = code.shuffle(whole.ty, &[product, rest], &mask, Value::Poison)?;
        }
        code.splice(ty.clone(), &[product])
    }

    /// With the number of products in each sum.
    fn named(words: &[&str], target: wavetank_isa::Target) -> Option<(Self, usize)> {
        let &[kind, result, shape, ref rest @ ..] = words else { return None };
        let mut sizes = shape.splitn(3, 'x');
        let (rows, columns, tail) = (sizes.next()?, sizes.next()?, sizes.next()?);
        let (depth, attached) = tail.split_at(tail.find(|c: char| !c.is_ascii_digit()).unwrap_or(tail.len()));
        let first = if attached.is_empty() { *rest.first()? } else { attached };
        let second = if first.ends_with("p8") || first == "bf8" { *rest.get(1)? } else { first };
        let is_fnuz = target.family() == Family::Gfx942;
        let result = match result {
            "i32" => Leaf::I32,
            _ => Factor::named(result, false)
                .and_then(|factor| if let Factor::Float(format) = factor { Some(Leaf::Float(format)) } else { None })?,
        };
        let layout = match kind {
            "mfma" if result.width() == 64 => Layout::MfmaDouble,
            "mfma" => Layout::Mfma,
            _ if target.generation() == Generation::Gfx11 => Layout::Rdna3,
            _ => Layout::Rdna4,
        };
        let error = match result {
            Leaf::Float(Format::Single) if first == "xf32" => libm::scalbn(1.0, -8),
            Leaf::Float(format) => 32.0 * format.epsilon(),
            _ => 0.0,
        };
        let side = rows.parse().ok().filter(|side| rows == columns && [4, 16, 32].contains(side))?;
        let factors = [Factor::named(first, is_fnuz)?, Factor::named(second, is_fnuz)?];
        let matrix = Self {
            layout,
            side,
            blocks: 0,
            sharers: 0,
            elements: 0,
            registers: 0,
            factors,
            result,
            broadcast: (0, 0),
            clamps: false,
            error,
        };
        Some((matrix, depth.parse().ok().filter(|&depth| depth <= 128)?))
    }

    pub(super) fn work(&self) -> u64 {
        (self.blocks * self.side * self.side * (8 + self.sharers * self.elements / 8)) as u64
    }

    /// The block and the row of a result.
    fn place(&self, register: usize, lane: usize, lanes: usize) -> (usize, usize) {
        match (self.layout, self.side) {
            (Layout::Mfma, 32) => (register / 16, register / 4 % 4 * 8 + lane / 32 * 4 + register % 4),
            (Layout::Mfma, 16) => (register / 4, lane / 16 * 4 + register % 4),
            (Layout::Mfma, _) => (lane / 4, register),
            (Layout::MfmaDouble, 4) => (lane / 4 % 4, lane / 16),
            (Layout::MfmaDouble | Layout::Rdna3, _) => (0, register * lanes / 16 + lane / 16),
            (Layout::Rdna4, _) => (0, lane / 16 % 2 * 8 + lane / 32 * 4 + register),
        }
    }

    /// By register, and then by lane. None is any value.
    pub(super) fn multiply(&self, wave: &Wave<'_>, is_nominal: bool) -> Vec<Option<Value>> {
        // A row of A or a column of B, for each block.
        let lines = |operand: usize| -> Vec<Option<Vec<f64>>> {
            let element = |lane: usize, leaf: usize| {
                let value = wave.get(operand, leaf, lane)?;
                let mut copies = (lane..wave.size).step_by(16).filter(|_| self.layout == Layout::Rdna3);
                copies
                    .all(|copy| wave.get(operand, leaf, copy) == Some(value))
                    .then(|| self.factors[operand].number(value.exact()?))?
            };
            let count = self.side * self.blocks;
            let line = |line: usize| {
                (0..self.sharers * self.elements)
                    .map(|k| element(line + k / self.elements * count, k % self.elements))
                    .collect()
            };
            (0..count).map(line).collect()
        };
        let (rows, columns) = (lines(0), lines(1));
        let result = |register: usize, lane: usize| {
            let (block, row) = self.place(register, lane, wave.size);
            let of_a = (block >> self.broadcast.0 << self.broadcast.0) + self.broadcast.1;
            let (row, column) = (
                rows.get(of_a * self.side + row)?.as_ref()?,
                columns.get(block * self.side + lane % self.side)?.as_ref()?,
            );
            let (sum, size) =
                row.iter().zip(column).fold((0.0, 0.0), |(sum, size), (a, b)| (sum + a * b, size + (a * b).abs()));
            let is_whole = row.iter().chain(column).all(|x| x.fract() == 0.0);
            self.add(wave.get(2, register, lane)?, sum, size, is_whole, is_nominal)
        };
        (0..self.registers)
            .flat_map(|register| (0..wave.size).map(move |lane| (register, lane)))
            .map(|(register, lane)| result(register, lane))
            .collect()
    }

    /// `size` is the sum of the products' magnitudes.
    fn add(&self, c: &Value, sum: f64, size: f64, is_whole: bool, is_nominal: bool) -> Option<Value> {
        let Leaf::Float(format) = self.result else {
            let c = c.exact()?.signed(32);
            // Where a partial sum is clamped depends on the target.
            let may_clamp = self.clamps && !(c.abs() + Int::from(size as i64)).fits(32, true);
            return (!may_clamp).then(|| Value::Exact((c + Int::from(sum as i64)).wrap(32)));
        };
        let c = Some(c.floats(format)).filter(|c| !c.may_be_nan())?;
        let ((least, most), size) = (c.numbers?, size + c.largest_magnitude());
        let plain = Floats::of(format, format.nearest(least + sum)).with(format.nearest(most + sum));
        // Small whole numbers add up exactly in every adder but that of gfx11.
        let is_exact = is_whole
            && least == most
            && least.fract() == 0.0
            && size * format.epsilon() < 0.25
            && self.error < 1e-4
            && self.layout != Layout::Rdna3;
        match plain {
            _ if is_nominal => Some(plain),
            _ if size > format.greatest() / 2.0 => None,
            _ if is_exact => Some(plain.with_either_zero()),
            _ => Some(plain.widened(|_| self.error * size + 128.0 * format.least_normal())),
        }
        .map(Value::from)
    }
}
