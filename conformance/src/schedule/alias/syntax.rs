//! Takes apart lines of IR as llc prints them. What is not understood gives no proof, so nothing here fails.

/// Splits at the first `mark` that is outside brackets and quotes.
pub(super) fn split_outside<'a>(text: &'a str, mark: &str) -> Option<(&'a str, &'a str)> {
    let (mut depth, mut in_quotes) = (0usize, false);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            b'"' => in_quotes = !in_quotes,
            _ if in_quotes => {}
            _ if depth == 0 && text.as_bytes()[index..].starts_with(mark.as_bytes()) => {
                return Some((&text[..index], &text[index + mark.len()..]));
            }
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

pub(super) fn list(mut text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    while let Some((item, rest)) = split_outside(text, ",") {
        items.push(item.trim());
        text = rest;
    }
    items.extend(Some(text.trim()).filter(|last| !last.is_empty()));
    items
}

pub(super) fn first_word(text: &str) -> (&str, &str) {
    split_outside(text.trim_start(), " ").unwrap_or((text.trim(), ""))
}

/// Splits `NAME(ARGUMENTS) ...`.
pub(super) fn call(text: &str) -> Option<(&str, Vec<&str>)> {
    let (name, rest) = split_outside(text, "(")?;
    Some((name, list(split_outside(rest, ")")?.0)))
}

pub(super) fn pointer_bits(address_space: u32) -> u32 {
    match address_space {
        2 | 3 | 5 | 6 => 32,
        7 => 160,
        8 => 128,
        9 => 192,
        _ => 64,
    }
}

/// A value with its type, such as `ptr addrspace(3) %p`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Typed<'a> {
    pub ty: &'a str,
    /// Of a pointer.
    pub address_space: u32,
    pub value: &'a str,
}

impl<'a> Typed<'a> {
    pub fn read(text: &'a str) -> Self {
        let (ty, value) = first_word(text);
        match value.strip_prefix("addrspace(").and_then(|rest| rest.split_once(')')) {
            Some((space, value)) => Self { ty, address_space: space.parse().unwrap_or(0), value: value.trim() },
            None => Self { ty, address_space: 0, value: value.trim() },
        }
    }

    /// Of an integer of up to 64 bits.
    pub fn bits(&self) -> Option<u32> {
        self.ty.strip_prefix('i')?.parse().ok().filter(|bits| (1..=64).contains(bits))
    }

    /// Without the attributes that an argument has before its name.
    pub fn bare_value(&self) -> &'a str {
        let mut rest = self.value;
        while !rest.starts_with("getelementptr")
            && !rest.starts_with("addrspacecast")
            && let Some((_, more)) = split_outside(rest, " ")
        {
            rest = more;
        }
        rest
    }
}

/// An instruction or a constant expression.
#[derive(Clone, Debug)]
pub(super) struct Operation<'a> {
    pub name: &'a str,
    flags: Vec<&'a str>,
    /// Without metadata, and a cast's without its `to` part.
    pub operands: Vec<&'a str>,
}

impl<'a> Operation<'a> {
    pub fn read(text: &'a str) -> Self {
        const FLAGS: [&str; 8] = ["inbounds", "nuw", "nsw", "nusw", "disjoint", "exact", "nneg", "volatile"];
        let (mut name, mut rest) = first_word(text);
        if ["tail", "notail", "musttail"].contains(&name) {
            (name, rest) = first_word(rest);
        }
        let mut flags = Vec::new();
        while let (flag, more) = first_word(rest)
            && FLAGS.contains(&flag)
        {
            flags.push(flag);
            rest = more;
        }
        let rest = rest.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(rest);
        let rest = split_outside(rest, " to ").map_or(rest, |(operand, _)| operand);
        Self { name, flags, operands: list(rest).into_iter().filter(|operand| !operand.starts_with('!')).collect() }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }

    pub fn typed(&self, index: usize) -> Option<Typed<'a>> {
        self.operands.get(index).copied().map(Typed::read)
    }

    /// The operands of `add` and its like.
    pub fn pair(&self) -> Option<(&'a str, &'a str)> {
        Some((self.typed(0)?.value, self.operands.get(1)?))
    }

    /// Of a call: the function, and its arguments.
    pub fn callee(&self) -> Option<(&'a str, Vec<&'a str>)> {
        call(split_outside(self.operands.first().filter(|_| self.name == "call")?, " @")?.1)
    }

    /// The values that a `phi` or a `select` chooses among, each with what makes it the choice.
    pub fn choices(&self) -> Option<Vec<(&'a str, &'a str)>> {
        match self.name {
            "select" => Some(vec![(self.typed(1)?.value, "true"), (self.typed(2)?.value, "false")]),
            "phi" => {
                let pairs = [self.typed(0)?.value].into_iter().chain(self.operands[1..].iter().copied());
                let pairs = pairs.map(|pair| split_outside(pair.trim_matches(['[', ']', ' ']), ", "));
                pairs.collect()
            }
            _ => None,
        }
    }
}
