//! Finds a variable from its DWARF location.
//!
//! clang ends each location with `DW_OP_lit5, DW_OP_swap, DW_OP_xderef`, which is right for a variable in scratch. LLVM
//! keeps that ending when it moves the variable to a register or finds it constant, where by the standard it would load
//! from the value. So the ending counts here only after what is an address: the frame base or a symbol.

use addr2line::gimli::{self, Operation};
use wavetank_emu::stepping::{Location, Space, Span};
use wavetank_isa::{Family, Generation, Reg, RegFile};

use super::dwarf::{Slice, Unit, loaded};
use super::types::window;
use crate::expr::Context;
use crate::frames::Frame;
use crate::value::{Content, OPTIMIZED_OUT, Type, Window};

const NOT_UNDERSTOOD: &str = "its DWARF location is not understood";
const NOT_SAVED: &str = "in a register that a call may have reused";
const NO_LDS_ADDRESS: &str = "the compiler does not give its address in LDS";
/// Of a variable that is put together from pieces.
const MAX_BYTES: u64 = 1 << 16;

#[derive(Clone, Debug)]
pub(super) enum Step {
    Constant(u64),
    Symbol(u64),
    /// The variable is the register.
    Register(u16),
    RegisterPlus(u16, i64),
    FramePlus(i64),
    Load(u8),
    /// clang's ending.
    InSpace(Window),
    Unary(fn(u64) -> u64),
    Binary(fn(u64, u64) -> u64),
    Pick(u8),
    Swap,
    Drop,
    /// Keeps so many bits, as a signed number or not.
    Convert(u32, bool),
    IsValue,
    Bytes(Vec<u8>),
    Piece(u64),
    Unknown(&'static str),
}

pub(super) fn compile<'a>(unit: Unit<'a>, expression: gimli::Expression<Slice<'a>>) -> Vec<Step> {
    let (mut operations, mut steps) = (expression.operations(unit.encoding()), Vec::new());
    loop {
        match (operations.next(), &steps[..]) {
            (Ok(None), _) => return steps,
            (Ok(Some(Operation::Deref { space: true, .. })), &[.., Step::Constant(space), Step::Swap]) => {
                steps.splice(steps.len() - 2.., [Step::InSpace(window(space))]);
            }
            (Ok(Some(Operation::PlusConstant { value })), _) => {
                steps.extend([Step::Constant(value), Step::Binary(u64::wrapping_add)]);
            }
            (Ok(Some(operation)), _) => steps.push(step(unit, operation).unwrap_or(Step::Unknown(NOT_UNDERSTOOD))),
            (Err(_), _) => return vec![Step::Unknown(NOT_UNDERSTOOD)],
        }
    }
}

fn step<'a>(unit: Unit<'a>, operation: Operation<Slice<'a>>) -> Option<Step> {
    use Operation as Op;
    Some(match operation {
        Op::UnsignedConstant { value } => Step::Constant(value),
        Op::SignedConstant { value } => Step::Constant(value as u64),
        Op::Address { address } => Step::Symbol(loaded(address)),
        Op::AddressIndex { index } => Step::Symbol(loaded(unit.address(index).ok()?)),
        Op::Register { register } => Step::Register(register.0),
        Op::RegisterOffset { register, offset, .. } => Step::RegisterPlus(register.0, offset),
        Op::FrameOffset { offset } => Step::FramePlus(offset),
        Op::Deref { space: false, size, .. } => Step::Load(size),
        Op::Pick { index } => Step::Pick(index),
        Op::Swap => Step::Swap,
        Op::Drop => Step::Drop,
        Op::Neg => Step::Unary(u64::wrapping_neg),
        Op::Not => Step::Unary(|x| !x),
        Op::Plus => Step::Binary(u64::wrapping_add),
        Op::Minus => Step::Binary(u64::wrapping_sub),
        Op::Mul => Step::Binary(u64::wrapping_mul),
        Op::Div => Step::Binary(|a, b| (a as i64).checked_div(b as i64).unwrap_or(0) as u64),
        Op::Mod => Step::Binary(|a, b| a.checked_rem(b).unwrap_or(0)),
        Op::And => Step::Binary(|a, b| a & b),
        Op::Or => Step::Binary(|a, b| a | b),
        Op::Xor => Step::Binary(|a, b| a ^ b),
        Op::Shl => Step::Binary(|a, b| a.unbounded_shl(b.min(64) as u32)),
        Op::Shr => Step::Binary(|a, b| a.unbounded_shr(b.min(64) as u32)),
        Op::Eq => Step::Binary(|a, b| (a == b).into()),
        Op::Ne => Step::Binary(|a, b| (a != b).into()),
        Op::Convert { base_type } if base_type.0 != 0 => {
            let ty = unit.entry(base_type).ok()?;
            let bytes = ty.attr(gimli::DW_AT_byte_size)?.udata_value().filter(|bytes| (1..=8).contains(bytes))?;
            let is_signed =
                ty.attr_value(gimli::DW_AT_encoding) == Some(gimli::AttributeValue::Encoding(gimli::DW_ATE_signed));
            Step::Convert(8 * bytes as u32, is_signed)
        }
        Op::StackValue => Step::IsValue,
        Op::ImplicitValue { data } => Step::Bytes(data.to_vec()),
        Op::Piece { size_in_bits, bit_offset: None } if size_in_bits.is_multiple_of(8) => Step::Piece(size_in_bits / 8),
        Op::EntryValue { .. } | Op::ImplicitPointer { .. } => Step::Unknown(OPTIMIZED_OUT),
        _ => return None,
    })
}

/// What is known of a number on the stack.
#[derive(Clone, Copy)]
enum Kind {
    Plain,
    Address(Window),
    /// All of a register, as it is.
    Register(Location),
}

type Stack = Vec<(u64, Kind)>;
type Attempt<T> = Result<T, &'static str>;

pub(super) struct Locator<'a, 's> {
    pub cx: &'a Context<'a, 's>,
    pub frame: &'a Frame,
    /// None in a kernel that keeps its frame at the start of scratch.
    pub frame_base: Option<&'a [Step]>,
    pub static_lds: u64,
}

impl Locator<'_, '_> {
    pub fn locate(&self, steps: &[Step], ty: &Type) -> Content {
        let size = ty.bits().div_ceil(8);
        let piece = |steps| self.piece(steps, size).unwrap_or_else(Content::Unavailable);
        let mut pieces = Vec::new();
        for part in steps.split_inclusive(|step| matches!(step, Step::Piece(_))) {
            pieces.push(match part {
                [steps @ .., Step::Piece(len)] => (piece(steps), *len),
                _ => (piece(part), size),
            });
        }
        // A register is no home for more than its own bytes.
        let fits = |(content, len): &(Content, u64)| match content {
            Content::Stored(Location { space: Space::Registers(_, file, _), .. }) => {
                *len <= 4 || !matches!(file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr)
            }
            _ => true,
        };
        pieces.iter_mut().filter(|piece| !fits(piece)).for_each(|piece| piece.0 = Content::Unavailable(NOT_UNDERSTOOD));
        let follows_on = |pair: &[(Content, u64)]| match pair {
            [(Content::Stored(first), len), (Content::Stored(second), _)] => first.after(*len) == *second,
            _ => false,
        };
        let total = pieces.iter().fold(0, |total: u64, (_, len)| total.saturating_add(*len));
        if total >= size && pieces.windows(2).all(follows_on) && !pieces.is_empty() {
            return pieces.swap_remove(0).0;
        } else if total.max(size) > MAX_BYTES
            || pieces.iter().all(|(content, _)| matches!(content, Content::Unavailable(_)))
        {
            return Content::Unavailable(OPTIMIZED_OUT);
        }
        let bytes = pieces.iter().flat_map(|(content, len)| (0..*len).map(|at| self.cx.byte(content, at)));
        Content::Bytes(bytes.chain(std::iter::repeat(None)).take(size as usize).collect())
    }

    fn piece(&self, steps: &[Step], size: u64) -> Attempt<Content> {
        let (mut stack, mut is_value, mut is_in_space) = (Stack::new(), false, false);
        for step in steps {
            match *step {
                Step::Register(number) => return self.register(number).map(|span| Content::Stored(span.start)),
                Step::Bytes(ref bytes) => return Ok(Content::Bytes(bytes.iter().copied().map(Some).collect())),
                Step::IsValue => is_value = true,
                Step::InSpace(window) => {
                    is_in_space = true;
                    if let Some((address, kind @ Kind::Address(Window::Flat))) =
                        stack.last_mut().filter(|_| window == Window::Lds)
                    {
                        // LLVM says 0 for each of them, which is right only for one that is alone.
                        (*address, *kind) =
                            (Some(0).filter(|_| size == self.static_lds).ok_or(NO_LDS_ADDRESS)?, Kind::Address(window));
                    }
                }
                _ => self.compute(step, &mut stack)?,
            }
        }
        Ok(match stack.pop().ok_or(OPTIMIZED_OUT)? {
            (_, Kind::Register(location)) if is_in_space || is_value => Content::Stored(location),
            (address, Kind::Address(window)) if !is_value => Content::Stored(self.cx.location(window, address)),
            (bits, _) if is_in_space || is_value => Content::Bits(bits),
            (_, _) => return Err(NOT_UNDERSTOOD),
        })
    }

    fn compute(&self, step: &Step, stack: &mut Stack) -> Attempt<()> {
        let mut pop = || stack.pop().ok_or(NOT_UNDERSTOOD);
        let result = match *step {
            Step::Constant(value) => (value, Kind::Plain),
            Step::Symbol(address) => (address, Kind::Address(Window::Flat)),
            Step::FramePlus(offset) => match self.frame_base {
                Some(&[Step::Register(number)]) => self.in_frame(number, offset).ok_or(NOT_UNDERSTOOD)?,
                Some(_) => return Err(NOT_UNDERSTOOD),
                None => (offset as u64, Kind::Address(Window::Private)),
            },
            Step::RegisterPlus(number, offset) => {
                let span = self.register(number)?;
                let kind = if offset == 0 { Kind::Register(span.start) } else { Kind::Plain };
                (self.load(span)?.wrapping_add_signed(offset), kind)
            }
            Step::Load(size) => match pop()? {
                (address, Kind::Address(window)) => {
                    (self.load(self.cx.location(window, address).span(size.into()))?, Kind::Plain)
                }
                _ => return Err(NOT_UNDERSTOOD),
            },
            Step::Unary(apply) => (apply(pop()?.0), Kind::Plain),
            Step::Binary(apply) => {
                let ((right, _), (left, kind)) = (pop()?, pop()?);
                (apply(left, right), if let Kind::Address(_) = kind { kind } else { Kind::Plain })
            }
            Step::Convert(bits, true) => (crate::value::sign_extended(pop()?.0, bits) as u64, Kind::Plain),
            Step::Convert(bits, false) => (crate::value::low_bits(pop()?.0, bits), Kind::Plain),
            Step::Drop => return pop().map(drop),
            Step::Pick(index) => *stack.iter().rev().nth(index.into()).ok_or(NOT_UNDERSTOOD)?,
            Step::Swap => stack.remove(stack.len().checked_sub(2).ok_or(NOT_UNDERSTOOD)?),
            Step::Unknown(why) => return Err(why),
            _ => return Err(NOT_UNDERSTOOD),
        };
        stack.push(result);
        Ok(())
    }

    /// An offset from s32 or s33. Where scratch is reached through a buffer, those count the bytes of all lanes.
    fn in_frame(&self, number: u16, offset: i64) -> Option<(u64, Kind)> {
        let target = self.cx.now.target();
        let register =
            Reg::from_dwarf_number(number, target.wave_size()).filter(|register| register.file() == RegFile::Sgpr)?;
        let base = *self.frame.stack_pointers.get(register.index().checked_sub(32)? as usize)?;
        let is_flat =
            matches!(target.family(), Family::Gfx942 | Family::Gfx950) || target.generation() >= Generation::Gfx11;
        let scale = if is_flat { 1 } else { self.cx.now.lanes() as u64 };
        Some(((u64::from(base) / scale).wrapping_add_signed(offset), Kind::Address(Window::Private)))
    }

    fn register(&self, number: u16) -> Attempt<Span> {
        let register = Reg::from_dwarf_number(number, self.cx.now.target().wave_size()).ok_or(NOT_UNDERSTOOD)?;
        if self.frame.is_caller { Err(NOT_SAVED) } else { Ok(Span::of_register(self.cx.wave, register, self.cx.lane)) }
    }

    fn load(&self, span: Span) -> Attempt<u64> {
        let mut bytes = [0; 8];
        let exists = self.cx.now.read(span.start, &mut bytes[..span.len.min(8) as usize]);
        if exists { Ok(u64::from_le_bytes(bytes)) } else { Err(NOT_UNDERSTOOD) }
    }
}
