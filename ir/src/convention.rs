//! Calling conventions: where a function's arguments arrive and its results leave, by LLVM's AMDGPUUsage and
//! AMDGPUCallingConv.td. They become a function that loads the arguments, calls, and stores the results.

use crate::builder::{Builder, Built, elements};
use crate::code::{Access, Op, Operand, Padding};
use crate::inputs::Names;
use crate::run::{LaneOp, Location, STACK_START, Space};
use crate::text::{Attributes, Parameter, Signature};
use crate::types::{Leaf, Type, aligned, space};
use crate::value::{Format, Object, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    Kernel,
    /// C's and its likes.
    Plain,
    /// `amdgpu_gfx`.
    Graphics,
    Shader,
    PixelShader,
}

impl Convention {
    /// An error is the name of another.
    pub(crate) fn of(signature: &Signature) -> Result<Self, &str> {
        let of_word = |word: &'_ str| match word {
            "amdgpu_kernel" | "spir_kernel" | "cc91" => Some(Some(Self::Kernel)),
            "amdgpu_gfx" => Some(Some(Self::Graphics)),
            "amdgpu_ps" => Some(Some(Self::PixelShader)),
            "amdgpu_cs" | "amdgpu_vs" | "amdgpu_gs" | "amdgpu_hs" | "amdgpu_es" | "amdgpu_ls" => {
                Some(Some(Self::Shader))
            }
            "ccc" | "fastcc" | "coldcc" => None,
            _ => (word.starts_with("amdgpu_") || word.starts_with("cc") || word.ends_with("cc")).then_some(None),
        };
        let named = signature.result_attributes.words.iter().find_map(|word| Some(of_word(word)?.ok_or(word.as_str())));
        named.unwrap_or(Ok(Self::Plain))
    }

    pub fn is_shader(self) -> bool {
        matches!(self, Self::Shader | Self::PixelShader)
    }
}

/// What the compiler decided about a function's entry.
#[derive(Clone, Debug, Default)]
pub struct Compiled {
    pub static_lds: u64,
    /// A bit for each SGPR that holds something other than an argument.
    pub reserved_sgprs: u64,
    /// A bit for each of a pixel shader's first 16 inputs that has registers.
    pub pixel_inputs: u32,
}

/// Four bytes of a register or of the stack.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Word(Space, u64);

impl Word {
    fn pointer(self, byte: u64) -> Operand {
        let (Self(space, index), at) = (self, (4 * self.1 + byte) as i64);
        match space {
            Space::Sgpr(_) => Operand::constant(Leaf::Pointer(space::GLOBAL), Value::Address(Object::Sgprs, at)),
            Space::Vgpr(_) => Operand::constant(Leaf::Pointer(space::GLOBAL), Value::Address(Object::Vgprs, at)),
            _ => Operand::int(Leaf::Pointer(space::PRIVATE), (4 * index + byte) as i64),
        }
    }
}

/// The words that are still free, the next one last.
struct Free {
    sgprs: Vec<u64>,
    vgprs: Vec<u64>,
    stack: Option<u64>,
}

impl Free {
    fn take(&mut self, is_scalar: bool) -> Option<Word> {
        if is_scalar {
            return self.sgprs.pop().map(|index| Word(Space::Sgpr(0), index));
        }
        let mut on_stack =
            || self.stack.as_mut().map(|next| Word(Space::Private(0), std::mem::replace(next, *next + 1)));
        self.vgprs.pop().map(|index| Word(Space::Vgpr(0), index)).or_else(&mut on_stack)
    }

    /// For each element of a scalar or a vector, its words and the first byte in them.
    fn place(&mut self, ty: &Type, is_scalar: bool) -> Option<Vec<(Vec<Word>, u64)>> {
        let (width, mut places) = (ty.element()?.width(), Vec::<(Vec<Word>, u64)>::new());
        for index in 0..ty.count() {
            places.push(match places.last() {
                Some((pair, _)) if width == 16 && index % 2 == 1 => (pair.clone(), 2),
                _ => ((0..width.div_ceil(32)).map(|_| self.take(is_scalar)).collect::<Option<_>>()?, 0),
            });
        }
        Some(places)
    }
}

fn is_contiguous(words: &[Word]) -> bool {
    words.windows(2).all(|pair| pair[1] == Word(pair[0].0, pair[0].1 + 1))
}

pub(crate) struct Entrance<'a> {
    pub code: Builder,
    pub names: &'a mut Names,
    /// Bytes of a kernel's explicit arguments, or the end of a function's on the stack.
    pub end: u64,
    /// How many pointers there have been into global memory, LDS and scratch.
    pub pointers: [u32; 3],
    /// The parameters that serve as buffer descriptors.
    pub descriptors: Vec<usize>,
}

impl Entrance<'_> {
    pub fn enter(
        &mut self,
        signature: &Signature,
        convention: Convention,
        callee: u32,
        compiled: &Compiled,
    ) -> Built<()> {
        let mut operands =
            vec![Operand::constant(Leaf::Pointer(space::FLAT), Value::Address(Object::Global(callee), 0))];
        let down = |range: std::ops::Range<u64>| range.rev().collect::<Vec<_>>();
        let (stack, is_free) = (Some(STACK_START / 4), |index: &u64| compiled.reserved_sgprs >> index & 1 == 0);
        let mut free = match convention {
            Convention::Plain => Free { sgprs: (0..30).rev().filter(is_free).collect(), vgprs: down(0..31), stack },
            Convention::Graphics => Free { sgprs: down(4..30), vgprs: down(0..32), stack },
            _ => Free { sgprs: down(0..44), vgprs: down(0..136), stack: None },
        };
        let mut pixel_inputs = (convention == Convention::PixelShader)
            .then(|| pixel_inputs(signature, compiled, &mut free))
            .into_iter()
            .flatten();
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let is_plain = parameter.name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_'));
            let name = if is_plain { format!("%{}", parameter.name) } else { format!("%{index}") };
            self.code.check_size(&parameter.ty)?;
            let is_descriptor = parameter.ty.width() == 128 && self.descriptors.contains(&index);
            let read_as =
                if is_descriptor { Leaf::Pointer(space::BUFFER_RESOURCE).into() } else { parameter.ty.clone() };
            if convention == Convention::Kernel {
                let value = self.kernel_argument(name, parameter, &read_as)?;
                operands.push(self.code.splice(parameter.ty.clone(), &[value])?);
                continue;
            }
            if parameter.attributes.by_value.is_some() {
                return Err(self.code.unmodelled("entering a function with a `byval` argument"));
            }
            let mut parts = Vec::new();
            for (offset, ty) in read_as.parts() {
                let is_skipped = !parameter.attributes.is_in_register && pixel_inputs.next() == Some(false);
                let name = if offset == 0 { name.clone() } else { format!("{name}.at{offset}") };
                parts.push(if is_skipped {
                    Operand::undefined(ty)
                } else {
                    self.argument(name, &ty, &parameter.attributes, &mut free)?
                });
            }
            operands.push(self.code.splice(parameter.ty.clone(), &parts)?);
        }
        self.end = free.stack.map_or(self.end, |next| 4 * next);
        let result = self.code.emit(Op::Call, signature.result.clone(), operands)?;
        let vgprs = down(0..if convention == Convention::Plain { 32 } else { 136 });
        self.leave(
            &result,
            &signature.result_attributes,
            convention,
            &mut Free { sgprs: down(0..44), vgprs, stack: None },
        )
    }

    fn access(&mut self, name: &str, ty: &Type, attributes: &Attributes) -> Built<Access> {
        let mut access = Access { restriction: attributes.restrictions.first().cloned(), ..self.code.access(ty, 1)? };
        if let Some(Leaf::Pointer(space)) = ty.element() {
            let class =
                [space::LOCAL, space::PRIVATE].iter().position(|&other| other == space).map_or(0, |class| class + 1);
            access.buffer = self.pointers[class];
            self.pointers[class] += ty.count() as u32;
            if class == 0 {
                self.names.add_buffer(name, access.buffer);
            }
        }
        Ok(access)
    }

    fn kernel_argument(&mut self, name: String, Parameter { ty, attributes, .. }: &Parameter, read_as: &Type) -> Built {
        let stored = attributes.by_reference.as_ref().unwrap_or(ty);
        let alignment =
            attributes.alignment.filter(|_| attributes.by_reference.is_some()).unwrap_or(stored.alignment());
        let offset = aligned(self.end, alignment);
        self.end = offset.saturating_add(stored.size());
        if self.end > 1 << 20 {
            return Err(self.code.error("a kernel's arguments may have 1 MiB"));
        }
        let pointer = Operand::constant(Leaf::Pointer(space::CONSTANT), Value::Address(Object::Kernarg, offset as i64));
        self.names.add(name.clone(), Location { space: Space::Kernarg, offset }, stored.size());
        if attributes.by_reference.is_some() {
            return Ok(Operand { ty: ty.clone(), ..pointer });
        }
        let access = self.access(&name, read_as, attributes)?;
        self.code.load(read_as, pointer, access)
    }

    fn argument(&mut self, name: String, ty: &Type, attributes: &Attributes, free: &mut Free) -> Built {
        let places = free
            .place(ty, attributes.is_in_register)
            .ok_or_else(|| self.code.unmodelled("an argument for which no register is left"))?;
        let (leaf, Word(space, first)) = (self.code.element(ty)?, places[0].0[0]);
        let mut words: Vec<_> = places.iter().flat_map(|place| place.0.clone()).collect();
        words.dedup();
        if is_contiguous(&words) {
            self.names.add(name.clone(), Location { space, offset: 4 * first }, 4 * words.len() as u64);
        }
        let mut values = Vec::new();
        for (words, byte) in places {
            let padding = match attributes.extension {
                Some(signed) if ty.count() == 1 && leaf.width() % 32 != 0 => Padding::Extended { signed },
                _ if words[0].0.is_register() => Padding::Ignored,
                _ => Padding::Natural,
            };
            values.push(if is_contiguous(&words) {
                let access = Access { padding, ..self.access(&name, &leaf.into(), attributes)? };
                self.code.load(&leaf.into(), words[0].pointer(byte), access)?
            } else {
                let mut load = |word: &Word| {
                    self.code
                        .access(&Leaf::I32.into(), 1)
                        .and_then(|access| self.code.load(&Leaf::I32.into(), word.pointer(0), access))
                };
                let parts: Vec<_> = words.iter().map(&mut load).collect::<Built<_>>()?;
                self.code.splice(leaf, &parts)?
            });
        }
        self.code.splice(ty.clone(), &values)
    }

    fn leave(
        &mut self,
        result: &Operand,
        attributes: &Attributes,
        convention: Convention,
        free: &mut Free,
    ) -> Built<()> {
        let mut first = 0;
        for (_, ty) in result.ty.parts() {
            let mut part = result.view(first, ty.clone());
            first += ty.count();
            // A shader returns what is not a short float in SGPRs.
            let is_float = matches!(ty.element(), Some(Leaf::Float(Format::Half | Format::Single)))
                || ty == Leaf::Float(Format::BFloat).into();
            let is_scalar = convention.is_shader() && !is_float;
            let places = free
                .place(&ty, is_scalar)
                .ok_or_else(|| self.code.unmodelled("a result that is too large for registers"))?;
            if is_scalar {
                part = self.code.lanes(LaneOp::ReadAny, &ty, &[part])?;
            }
            for (element, (words, byte)) in elements(&part).into_iter().zip(places) {
                let extension = attributes.extension.filter(|_| ty.count() == 1 && ty.width() < 32);
                let padding = extension.map_or(Padding::Ignored, |signed| Padding::Extended { signed });
                let access = Access { padding, ..self.code.access(&element.ty, 1)? };
                self.code.store(element, words[0].pointer(byte), access)?;
            }
        }
        Ok(())
    }
}

/// For each input in turn, whether it has registers. If a shader uses none, the first two VGPRs stand for one.
fn pixel_inputs(signature: &Signature, compiled: &Compiled, free: &mut Free) -> impl Iterator<Item = bool> + use<> {
    let asked = signature.attributes.get("InitialPSInputAddr").and_then(|mask| mask.parse::<u32>().ok()).unwrap_or(0);
    let first = signature.parameters.iter().find(|parameter| !parameter.attributes.is_in_register);
    let mut present = compiled.pixel_inputs;
    if present & !asked & 1 == 1 && first.is_none_or(|first| !first.is_used) {
        present &= !1;
        free.vgprs.truncate(free.vgprs.len() - 2);
    }
    (0..16).map(move |index| present >> index & 1 == 1)
}
