//! One line of a MIR function's body.

use super::leading_number;
use crate::ReadError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction<'a> {
    /// Counts from 1.
    pub line: usize,
    /// Without its indentation, its comment, and the `{` of a bundle.
    pub text: &'a str,
    pub in_bundle: bool,
    /// The registers before the `=`.
    pub defs: Vec<Register<'a>>,
    /// Such as `nsw` and `frame-setup`.
    pub flags: Vec<&'a str>,
    pub opcode: &'a str,
    /// Implicit ones too. Debug locations and other annotations are left out.
    pub operands: Vec<Operand<'a>>,
    pub memory: Vec<MemoryOperand<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand<'a> {
    Register(Register<'a>),
    Immediate(i128),
    Block(u32),
    /// As written: `i32 7`, `intpred(eq)`, `@global + 4`, `%stack.0`, `&"text"`.
    Other(&'a str),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Register<'a> {
    /// With its sigil: `%12` or `$vgpr0_vgpr1`.
    pub name: &'a str,
    /// The `sub0` of `%12.sub0`.
    pub subregister: Option<&'a str>,
    /// The class or the bank, after the colon.
    pub class: Option<&'a str>,
    /// A generic register's type, such as `<2 x s16>`.
    pub ty: Option<&'a str>,
    pub is_def: bool,
    pub is_implicit: bool,
    pub is_undef: bool,
    pub is_dead: bool,
}

/// What stands in one pair of brackets after `::`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryOperand<'a>(pub &'a str);

const ANNOTATIONS: [&str; 7] = [
    "debug-location",
    "debug-instr-number",
    "pcsections",
    "mmra",
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
];

impl<'a> Instruction<'a> {
    pub(super) fn read(line: usize, text: &'a str, in_bundle: bool) -> Result<Self, ReadError> {
        let (main, memory) = split_outside(text, "::").unwrap_or((text, ""));
        let (defs, mut rest) = split_outside(main, "=").unwrap_or(("", main));
        let def = |text| match Register::read(text) {
            Some(register) => Ok(Register { is_def: true, ..register }),
            None => Err(ReadError::new(line, format!("`{text}` is not a register"))),
        };
        let defs = list(defs).map(def).collect::<Result<_, _>>()?;
        let mut flags = Vec::new();
        let opcode = loop {
            let word;
            (word, rest) = first_word(rest);
            match word.chars().next() {
                Some('A'..='Z') => break word,
                Some('a'..='z') => flags.push(word),
                _ => return Err(ReadError::new(line, "expected an opcode")),
            }
        };
        let operands =
            list(rest).filter(|text| !ANNOTATIONS.contains(&first_word(text).0)).map(Operand::read).collect();
        let inner =
            |text: &'a str| MemoryOperand(text.strip_prefix('(').and_then(|t| t.strip_suffix(')')).unwrap_or(text));
        Ok(Self { line, text, in_bundle, defs, flags, opcode, operands, memory: list(memory).map(inner).collect() })
    }

    /// Every register that it names, those before the `=` first.
    pub fn registers(&self) -> impl Iterator<Item = &Register<'a>> {
        self.defs.iter().chain(self.operands.iter().filter_map(|operand| match operand {
            Operand::Register(register) => Some(register),
            _ => None,
        }))
    }
}

impl<'a> Operand<'a> {
    fn read(text: &'a str) -> Self {
        // Inline assembly's flags are numbers with a comment.
        let number = text.split("/*").next().unwrap_or(text).trim().parse().ok().map(Self::Immediate);
        let block = || text.strip_prefix("%bb.").and_then(leading_number).map(Self::Block);
        number.or_else(block).or_else(|| Register::read(text).map(Self::Register)).unwrap_or(Self::Other(text))
    }
}

impl<'a> Register<'a> {
    fn read(mut text: &'a str) -> Option<Self> {
        const OTHERS: [&str; 7] =
            ["%stack.", "%fixed-stack.", "%ir.", "%ir-block.", "%const.", "%jump-table.", "%subreg."];
        let mut register = Self::default();
        while !text.starts_with(['%', '$']) {
            let flag;
            (flag, text) = first_word(text);
            match flag {
                "implicit" => register.is_implicit = true,
                "implicit-def" => (register.is_implicit, register.is_def) = (true, true),
                "def" => register.is_def = true,
                "undef" => register.is_undef = true,
                "dead" => register.is_dead = true,
                "killed" | "renamable" | "early-clobber" | "internal" | "debug-use" => {}
                _ => return None,
            }
        }
        if OTHERS.iter().any(|prefix| text.starts_with(prefix)) {
            return None;
        }
        let (name, brackets) = text.split_once('(').unwrap_or((text, ""));
        register.ty =
            brackets.split('(').map(|ty| ty.trim_end_matches([')', ' '])).find(|ty| !ty.starts_with("tied-def"));
        register.ty = register.ty.filter(|ty| !ty.is_empty());
        let mut parts = name.splitn(2, ':').map(str::trim);
        let (name, class) = (parts.next()?, parts.next());
        let mut parts = name.splitn(2, '.');
        Some(Self { name: parts.next()?, subregister: parts.next(), class, ..register })
    }

    pub fn is_physical(&self) -> bool {
        self.name.starts_with('$')
    }
}

impl<'a> MemoryOperand<'a> {
    /// Whether a word such as `load`, `volatile`, `invariant` or `seq_cst` comes before the type.
    pub fn has(&self, word: &str) -> bool {
        self.0.split(" (").next().unwrap_or_default().split_whitespace().any(|other| other == word)
    }

    /// The type in memory, such as `s32` or `<3 x s16>`, unless its size is unknown.
    pub fn ty(&self) -> Option<&'a str> {
        let (_, rest) = self.main().split_once(" (")?;
        Some(rest.split_once(')')?.0)
    }

    /// What follows `from`, `into` or `on`, as in `%ir.p + 16`.
    pub fn place(&self) -> Option<&'a str> {
        [" from ", " into ", " on "].into_iter().find_map(|word| Some(split_outside(self.main(), word)?.1))
    }

    /// The value of a field such as `align`, `addrspace` or `!alias.scope`.
    pub fn field(&self, name: &str) -> Option<&'a str> {
        list(self.0).skip(1).map(first_word).find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    fn main(&self) -> &'a str {
        list(self.0).next().unwrap_or_default()
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

pub(super) fn without_comment(text: &str) -> &str {
    split_outside(text, ";").map_or(text, |(code, _)| code)
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    let items = std::iter::from_fn(move || {
        let text = rest?;
        let split = split_outside(text, ",");
        rest = split.map(|(_, rest)| rest);
        Some(split.map_or(text, |(item, _)| item).trim())
    });
    items.filter(|item| !item.is_empty())
}

/// Splits at the first `mark` that is outside brackets and quotes.
fn split_outside<'a>(text: &'a str, mark: &str) -> Option<(&'a str, &'a str)> {
    let (mut depth, mut quote) = (0usize, None);
    for (index, byte) in text.bytes().enumerate() {
        match (quote, byte) {
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            _ if depth == 0 && text.as_bytes()[index..].starts_with(mark.as_bytes()) => {
                return Some((&text[..index], &text[index + mark.len()..]));
            }
            (_, b'"' | b'`') => quote = Some(byte),
            (_, b'(' | b'<') => depth += 1,
            (_, b')' | b'>') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instruction_has_its_parts() {
        let text = "undef %3.sub0:vreg_64, %4:_(<2 x s16>) = nsw OP killed $vgpr0(tied-def 0), -7, %bb.2, \
            shufflemask(0, 1), implicit-def dead $scc, debug-location !4 \
            :: (volatile load (<2 x s8>) from %ir.p + 4, align 1, addrspace 3)";
        let inst = Instruction::read(1, text, false).unwrap();
        let [first, second] = &inst.defs[..] else { panic!("{inst:?}") };
        assert_eq!((first.name, first.subregister, first.class), ("%3", Some("sub0"), Some("vreg_64")));
        assert_eq!((first.is_undef, second.ty), (true, Some("<2 x s16>")));
        assert_eq!((&inst.flags[..], inst.opcode), (&["nsw"][..], "OP"));
        let scc = Register { name: "$scc", is_def: true, is_implicit: true, is_dead: true, ..Register::default() };
        let expected = [
            Operand::Register(Register { name: "$vgpr0", ..Register::default() }),
            Operand::Immediate(-7),
            Operand::Block(2),
            Operand::Other("shufflemask(0, 1)"),
            Operand::Register(scc),
        ];
        assert_eq!(inst.operands, expected);
        let memory = inst.memory[0];
        assert!(memory.has("volatile") && memory.has("load") && !memory.has("store"));
        assert_eq!((memory.ty(), memory.place()), (Some("<2 x s8>"), Some("%ir.p + 4")));
        assert_eq!((memory.field("align"), memory.field("addrspace")), (Some("1"), Some("3")));
    }
}
