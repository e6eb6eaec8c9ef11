//! Finds the definitions of types, values and metadata in the IR that a MIR file embeds.

use std::cell::Cell;
use std::collections::HashMap;

use super::syntax::{self, Operation, Typed, list, split_outside};

/// How far types, and chains of values, are followed.
pub(super) const MAX_DEPTH: u32 = 24;
/// How many definitions one question may look at, since a value can be reached along very many paths.
const STEPS_PER_QUESTION: u32 = 4000;

#[derive(Default)]
pub(in crate::schedule) struct Module<'a> {
    /// Named types, global variables and metadata nodes, each with its sigil.
    pub(super) definitions: HashMap<&'a str, &'a str>,
    /// The lines of each, from its `define`.
    functions: HashMap<&'a str, Vec<&'a str>>,
}

/// One function's values, each named with its sigil.
pub(super) struct Values<'a> {
    pub module: &'a Module<'a>,
    pub is_kernel: bool,
    /// Each with its type and attributes.
    pub arguments: HashMap<&'a str, &'a str>,
    /// Each with the label of its block.
    instructions: HashMap<&'a str, (&'a str, &'a str)>,
    /// Every instruction, without its result.
    pub body: Vec<&'a str>,
    steps_left: Cell<u32>,
}

/// In bytes.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub size: u64,
    align: u64,
}

impl<'a> Module<'a> {
    pub fn read(text: &'a str) -> Self {
        let (mut module, mut open) = (Self::default(), None);
        for line in text.lines().map(str::trim) {
            if line.starts_with("define ") {
                let name = split_outside(line, " @").and_then(|(_, rest)| split_outside(rest, "("));
                open = name.map(|(name, _)| name.trim_matches('"'));
            }
            match open {
                Some(_) if line == "}" => open = None,
                Some(name) => module.functions.entry(name).or_default().push(line),
                None => module.definitions.extend(split_outside(line, " = ")),
            }
        }
        module
    }

    pub(super) fn layout(&self, ty: &'a str, steps: &Values<'_>, depth: u32) -> Option<Layout> {
        steps.step(depth)?;
        let aligned = |bits: u64| {
            let size = bits.div_ceil(8).checked_next_power_of_two()?;
            Some(Layout { size, align: size })
        };
        match self.shape(ty)? {
            Shape::Scalar(bits) if ty.starts_with('i') && bits > 64 => {
                Some(Layout { size: bits.div_ceil(64) * 8, align: 8 })
            }
            Shape::Scalar(bits) => aligned(bits),
            Shape::Vector(count, element) => match self.shape(element)? {
                Shape::Scalar(bits) => aligned(count.checked_mul(bits)?),
                _ => None,
            },
            Shape::Array(count, element) => {
                let Layout { size, align } = self.layout(element, steps, depth + 1)?;
                Some(Layout { size: count.checked_mul(size)?, align })
            }
            Shape::Struct { fields, is_packed } => {
                let (end, align) = self.lay_out(&fields, is_packed, steps, depth)?.1;
                Some(Layout { size: end.checked_next_multiple_of(align)?, align })
            }
        }
    }

    /// Where the last field starts, then where it ends and the greatest alignment.
    pub(super) fn lay_out(
        &self,
        fields: &[&'a str],
        is_packed: bool,
        steps: &Values<'_>,
        depth: u32,
    ) -> Option<(u64, (u64, u64))> {
        fields.iter().try_fold((0, (0u64, 1)), |(_, (end, most)), field| {
            let layout = self.layout(field, steps, depth + 1)?;
            let align = if is_packed { 1 } else { layout.align };
            let start = end.checked_next_multiple_of(align)?;
            Some((start, (start.checked_add(layout.size)?, align.max(most))))
        })
    }

    pub(super) fn shape(&self, ty: &'a str) -> Option<Shape<'a>> {
        let ty = if ty.starts_with('%') { self.definitions.get(ty)?.strip_prefix("type ")? } else { ty };
        let inside = |open, close| ty.strip_prefix(open)?.strip_suffix(close);
        let repeated = |text: &'a str| text.split_once(" x ").and_then(|(count, ty)| Some((count.parse().ok()?, ty)));
        if let Some(fields) = inside("<{", "}>").or(inside("{", "}")) {
            Some(Shape::Struct { fields: list(fields), is_packed: ty.starts_with('<') })
        } else if let Some(text) = inside("[", "]") {
            repeated(text).map(|(count, element)| Shape::Array(count, element))
        } else if let Some(text) = inside("<", ">") {
            repeated(text).map(|(count, element)| Shape::Vector(count, element))
        } else {
            let bits = match Typed::read(ty) {
                Typed { ty: "ptr", address_space, .. } => syntax::pointer_bits(address_space),
                Typed { ty: "half" | "bfloat", .. } => 16,
                Typed { ty: "float", .. } => 32,
                Typed { ty: "double", .. } => 64,
                _ => ty.strip_prefix('i')?.parse().ok()?,
            };
            Some(Shape::Scalar(bits.into()))
        }
    }
}

pub(super) enum Shape<'a> {
    /// Of so many bits.
    Scalar(u64),
    Vector(u64, &'a str),
    Array(u64, &'a str),
    Struct {
        fields: Vec<&'a str>,
        is_packed: bool,
    },
}

impl<'a> Values<'a> {
    pub fn new(module: &'a Module<'a>, function: &str) -> Self {
        let (head, lines) = module.functions.get(function).and_then(|lines| lines.split_first()).unwrap_or((&"", &[]));
        let parameters = split_outside(head, " @").and_then(|(_, rest)| syntax::call(rest)).unwrap_or_default().1;
        let arguments = parameters.into_iter().map(|text| (Typed::read(text).bare_value(), text)).collect();
        let (mut instructions, mut body, mut block) = (HashMap::new(), Vec::new(), "");
        for line in lines {
            let line = split_outside(line, ";").map_or(*line, |(code, _)| code).trim_end();
            if let Some(label) = line.strip_suffix(':') {
                block = label;
            } else if let Some((name, text)) = split_outside(line, " = ") {
                instructions.insert(name, (text, block));
                body.push(text);
            } else {
                body.push(line);
            }
        }
        let is_kernel = head.contains(" amdgpu_kernel ");
        Self { module, is_kernel, arguments, instructions, body, steps_left: Cell::new(0) }
    }

    pub fn start_question(&self) {
        self.steps_left.set(STEPS_PER_QUESTION);
    }

    /// `None` once a question has gone too deep or too far.
    pub fn step(&self, depth: u32) -> Option<()> {
        self.steps_left.set(self.steps_left.get().checked_sub(1)?);
        (depth < MAX_DEPTH).then_some(())
    }

    /// The same name, as a part of the module's text.
    pub fn find(&self, name: &str) -> Option<&'a str> {
        let result = self.instructions.get_key_value(name).map(|(name, _)| *name);
        result.or(self.arguments.get_key_value(name).map(|(name, _)| *name))
    }

    /// Its text, and the label of its block.
    pub fn instruction(&self, value: &str) -> Option<(&'a str, &'a str)> {
        self.instructions.get(value).copied()
    }

    /// What defines a value, unless it is an argument, a global or a plain constant.
    pub fn operation(&self, value: &'a str, depth: u32) -> Option<Operation<'a>> {
        self.step(depth)?;
        let is_expression = value.ends_with(')') && value.starts_with(char::is_alphabetic);
        Some(Operation::read(if is_expression { value } else { self.instruction(value)?.0 }))
    }
}
