//! What follows a mnemonic, read without yet knowing the form.

use arrayvec::ArrayVec;

use super::mnemonic::{self, Mnemonic};
use super::{Cursor, Result, Span, register};
use crate::expr::Immediate;
use crate::form::{Arg, Modifiers};
use crate::syntax::{self, Keyword, Syntax};
use crate::table::Flag;
use crate::{Encoding, Generation, Modifier, Reg};

const MOST_OPERANDS: usize = 8;
const MOST_MODIFIERS: usize = 16;
const LONGEST_LIST: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Item {
    Reg(Reg),
    Number(Immediate),
    Off,
    /// The registers of `Operands::list`, as an image's addresses.
    Addresses,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Wrapper {
    #[default]
    None,
    Lit,
    Lit64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Written {
    pub item: Item,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    pub wrapper: Wrapper,
    pub span: Span,
}

impl Written {
    pub fn plain(item: Item, span: Span) -> Self {
        Self { item, neg: false, abs: false, sext: false, wrapper: Wrapper::None, span }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct WrittenModifier {
    pub keyword: &'static Keyword,
    pub value: i64,
    pub span: Span,
}

#[derive(Default)]
pub(super) struct Operands {
    pub items: ArrayVec<Written, MOST_OPERANDS>,
    pub list: Vec<(Reg, Span)>,
    pub modifiers: ArrayVec<WrittenModifier, MOST_MODIFIERS>,
    pub given: Modifiers,
    /// From the mnemonic to the last modifier.
    pub span: Span,
}

impl Operands {
    /// Reads up to the end of the line or to `::`. Commas are optional, as in LLVM.
    pub fn read(&mut self, cursor: &mut Cursor<'_>, mnemonic: &Mnemonic) -> Result<()> {
        while !cursor.is_at_end() && !cursor.rest().starts_with(b"::") {
            let mut reader = OperandReader { cursor, mnemonic, operands: self };
            reader.operand_or_modifier()?;
            cursor.eat(b',');
        }
        self.span = cursor.since(mnemonic.span.start);
        Ok(())
    }

    pub fn modifier(&self, modifier: Modifier) -> Option<&WrittenModifier> {
        self.given.contains(modifier).then_some(())?;
        self.modifiers.iter().find(|written| written.keyword.modifier == modifier)
    }
}

struct OperandReader<'r, 'a> {
    cursor: &'r mut Cursor<'a>,
    mnemonic: &'r Mnemonic,
    operands: &'r mut Operands,
}

impl OperandReader<'_, '_> {
    fn operand_or_modifier(&mut self) -> Result<()> {
        let start = self.cursor.here();
        if let Some(value) = self.special()? {
            return self.push(Written::plain(Item::Number(Immediate::Int(value)), self.cursor.since(start)));
        }
        if let Some(reg) = register::ordinary(self.cursor) {
            return self.push(Written::plain(Item::Reg(reg), self.cursor.since(start)));
        }
        let (written, lower) = (self.cursor.peek_name(), self.mnemonic.is_upper_case);
        let lower = lower.then(|| mnemonic::lower_case(written));
        let name = lower.as_deref().unwrap_or(written);
        if !self.is_modifier_that_looks_like_a_register(name)
            && let Some(reg) = register::register(self.cursor, name)?
        {
            return self.push(Written::plain(Item::Reg(reg), self.cursor.since(start)));
        }
        if !name.is_empty() && self.modifier(name)? {
            return Ok(());
        }
        let mut operand = Written::plain(Item::Off, Span::default());
        if name == "off" {
            self.cursor.name();
        } else {
            self.signed(&mut operand)?;
        }
        self.push(Written { span: self.cursor.since(start), ..operand })
    }

    /// The immediate that the mnemonic expects here, if it is in its own notation.
    fn special(&mut self) -> Result<Option<i64>> {
        let form = self.mnemonic.first();
        match form.args.get(self.operands.items.len()) {
            Some(&Arg::Immediate(place)) => {
                syntax::parse_special(self.cursor, form.modifiers[usize::from(place)].keyword.syntax)
            }
            _ => Ok(None),
        }
    }

    #[inline]
    fn push(&mut self, operand: Written) -> Result<()> {
        if !self.operands.modifiers.is_empty() {
            self.check_early_modifiers()?;
        }
        self.operands.items.try_push(operand).map_err(|_| operand.span.error("no instruction has so many operands"))
    }

    fn check_early_modifiers(&self) -> Result<()> {
        // A typed buffer's format may stand before its last operand.
        if let Some(modifier) = self.operands.modifiers.iter().find(|written| written.keyword.syntax != Syntax::Format)
        {
            return Err(modifier.span.error("modifiers go after all the operands"));
        }
        if let Some(format) = self.operands.modifiers.first()
            && (self.cursor.text[format.span.range()].contains('[') || self.is_old_format_keyword(format))
        {
            return Err(format.span.error("this format goes after all the operands"));
        }
        Ok(())
    }

    fn is_old_format_keyword(&self, format: &WrittenModifier) -> bool {
        format.keyword.name == "format" && self.cursor.target.generation() < Generation::Gfx10
    }

    fn is_modifier_that_looks_like_a_register(&self, name: &str) -> bool {
        let (encoding, items) = (self.mnemonic.first().encoding, &self.operands.items);
        let follows_descriptor =
            || matches!(items.last(), Some(Written { item: Item::Reg(reg), .. }) if reg.dwords() == 4);
        match encoding {
            Encoding::Image => name == "scc" || (name == "a16" && items.len() > 2),
            Encoding::Flat | Encoding::Global | Encoding::Scratch => name == "scc",
            Encoding::Smem => name == "scc" && items.len() > 1,
            Encoding::Buffer | Encoding::TypedBuffer => name == "scc" && !follows_descriptor(),
            _ => false,
        }
    }

    /// Reads a modifier, unless `name` is an operand. A symbol may be called `done`, or `high`.
    fn modifier(&mut self, name: &str) -> Result<bool> {
        let start = self.cursor.here();
        let has_value = self.cursor.peek_after(name.len()) == Some(b':');
        let negated =
            || name.strip_prefix("no").and_then(Keyword::named).filter(|keyword| keyword.syntax == Syntax::Flag);
        let (keyword, is_on) = match (Keyword::named(name), has_value) {
            (Some(keyword), true) => (keyword, true),
            (None, true) if !self.cursor.rest()[name.len()..].trim_ascii_start().starts_with(b"::") => {
                return Err(self.cursor.ahead().error("unknown modifier").suggest(name, Keyword::names()));
            }
            _ if self.mnemonic.choices().all(|choice| self.operands.items.len() < choice.required_args.into()) => {
                return Ok(false);
            }
            (Some(keyword), _) if !self.cursor.is_at_call() => (keyword, true),
            _ => match negated() {
                Some(keyword) => (keyword, false),
                None => return Ok(false),
            },
        };
        self.cursor.move_to(start + name.len());
        let value = match keyword.syntax {
            Syntax::Flag if has_value => {
                return Err(self.cursor.since(start).error(format!("`{name}` takes no value")));
            }
            Syntax::Flag => is_on.into(),
            _ if self.mnemonic.first().has(Flag::Swizzle) && name == "offset" => syntax::parse_swizzle(self.cursor)?,
            _ => syntax::parse_modifier(self.cursor, keyword)?,
        };
        let span = self.cursor.since(start);
        if self.operands.modifier(keyword.modifier).is_some() {
            return Err(span.error("this repeats an earlier modifier").fix(""));
        }
        if let Some(last) = self.operands.modifiers.last()
            && keyword.is_cache_policy()
            && last.keyword.is_cache_policy()
            && self.cursor.text.as_bytes()[last.span.end..start].trim_ascii() == b","
        {
            let between = Span { start: last.span.end, end: start };
            return Err(between.error("the parts of a cache policy take no comma between them").fix(" "));
        }
        self.operands.given.insert(keyword.modifier);
        let pushed = self.operands.modifiers.try_push(WrittenModifier { keyword, value, span });
        pushed.map(|()| true).map_err(|_| span.error("no instruction has so many modifiers"))
    }

    /// An operand with its `sext`, or its `neg` and `abs`. As in LLVM, `lit` counts for nothing in `sext` or between bars.
    fn signed(&mut self, operand: &mut Written) -> Result<()> {
        if self.cursor.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            operand.item = Item::Number(self.cursor.immediate(false)?.0);
            return Ok(());
        }
        if self.cursor.eat_call("sext") {
            operand.sext = true;
            self.value(operand, false)?;
            operand.wrapper = Wrapper::None;
            return self.cursor.expect(b')');
        }
        if self.cursor.rest().starts_with(b"--") && self.mnemonic.first().is_valu() {
            return Err(self.cursor.ahead().error("two minus signs are ambiguous; write `neg(-1)` or `1`"));
        }
        let neg_call = self.cursor.eat_call("neg");
        operand.neg = neg_call || self.eat_negation();
        let abs_call = self.cursor.eat_call("abs");
        let bars = !abs_call && self.cursor.eat(b'|');
        operand.abs = abs_call || bars;
        // Read as an expression, it would make a symbol of the register's name.
        if (neg_call || operand.abs) && self.eat_negation() {
            return Err(self.cursor.ahead().error("a register takes one minus, outside `abs`, as in `-|v1|`"));
        }
        self.value(operand, bars)?;
        if bars {
            operand.wrapper = Wrapper::None;
        }
        let closers = [(bars, b'|'), (abs_call, b')'), (neg_call, b')')];
        closers.into_iter().filter(|closer| closer.0).try_for_each(|closer| self.cursor.expect(closer.1))
    }

    /// A minus is the `neg` modifier before a register or `abs`, and part of the number elsewhere.
    fn eat_negation(&mut self) -> bool {
        let start = self.cursor.here();
        if !self.cursor.eat(b'-') {
            return false;
        }
        let name = self.cursor.peek_name();
        let is_modifier = matches!(self.cursor.peek(), Some(b'|' | b'['))
            || name == "abs"
            || register::starts_register(&self.normalised(name), self.cursor.peek_after(name.len()));
        if !is_modifier {
            self.cursor.move_to(start);
        }
        is_modifier
    }

    fn normalised(&self, name: &str) -> mnemonic::Name {
        if self.mnemonic.is_upper_case {
            mnemonic::lower_case(name)
        } else {
            mnemonic::Name::from(name).unwrap_or_default()
        }
    }

    fn register(&mut self) -> Result<Option<Reg>> {
        if let Some(reg) = register::ordinary(self.cursor) {
            return Ok(Some(reg));
        }
        let name = self.normalised(self.cursor.peek_name());
        register::register(self.cursor, &name)
    }

    fn value(&mut self, operand: &mut Written, in_bars: bool) -> Result<()> {
        if self.cursor.peek() == Some(b'[') {
            operand.item = self.list()?;
        } else if let Some(reg) = self.register()? {
            operand.item = Item::Reg(reg);
        } else if let Some(wrapper) = self.eat_wrapper() {
            let (number, span) = self.cursor.immediate(false)?;
            if number == Immediate::Deferred {
                return Err(span.error("`lit` takes a number"));
            }
            (operand.item, operand.wrapper) = (Item::Number(number), wrapper);
            self.cursor.expect(b')')?;
        } else {
            operand.item = Item::Number(self.cursor.immediate(in_bars)?.0);
        }
        Ok(())
    }

    fn eat_wrapper(&mut self) -> Option<Wrapper> {
        let wrappers = [("lit", Wrapper::Lit), ("lit64", Wrapper::Lit64)];
        wrappers.into_iter().find(|(name, _)| self.cursor.eat_call(name)).map(|(_, wrapper)| wrapper)
    }

    /// An image's addresses may themselves be lists.
    fn registers(&mut self, is_outer: bool) -> Result<Vec<(Reg, Span)>> {
        let mut list = Vec::new();
        self.cursor.expect(b'[')?;
        while list.is_empty() || (list.len() < LONGEST_LIST && self.cursor.eat(b',')) {
            let start = self.cursor.here();
            let reg = if is_outer && self.cursor.peek() == Some(b'[') {
                let inner = self.registers(false)?;
                register::joined(self.cursor.target, &inner, self.cursor.since(start))?
            } else {
                self.register()?.ok_or_else(|| self.cursor.ahead().error("expected a register"))?
            };
            list.push((reg, self.cursor.since(start)));
        }
        self.cursor.expect(b']')?;
        Ok(list)
    }

    fn list(&mut self) -> Result<Item> {
        let is_address = self.mnemonic.first().encoding == Encoding::Image && self.operands.items.len() == 1;
        let start = self.cursor.here();
        let list = self.registers(is_address)?;
        match list[..] {
            [(reg, _)] if is_address => Ok(Item::Reg(reg)),
            [(reg, _), ..]
                if is_address && reg.file().is_vector() && self.cursor.target.generation() >= Generation::Gfx10 =>
            {
                self.operands.list = list;
                Ok(Item::Addresses)
            }
            _ => register::joined(self.cursor.target, &list, self.cursor.since(start)).map(Item::Reg),
        }
    }
}
