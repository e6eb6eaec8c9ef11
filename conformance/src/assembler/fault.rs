//! Follows one input through both tools, and names what went wrong.

use std::collections::HashMap;

use wavetank_isa::{Inst, Target};

use super::tool::{Answer, Input, Listed, bytes_of};

/// The first five need no trust in wavetank: the other tool fails, or disagrees with itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Crash,
    DroppedLiteral,
    UnreadableText,
    UnreadableBytes,
    ChangedByRoundTrip,
    OtherBytes,
    OtherText,
    Refused,
    NotDecoded,
    Accepted,
    Decoded,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Crash => "crashes",
            Self::DroppedLiteral => "drops a literal",
            Self::UnreadableText => "prints text that does not assemble",
            Self::UnreadableBytes => "writes bytes that do not disassemble",
            Self::ChangedByRoundTrip => "changes an instruction in a round trip",
            Self::OtherBytes => "gives other bytes than wavetank",
            Self::OtherText => "reads bytes otherwise than wavetank",
            Self::Refused => "refuses a line that wavetank accepts",
            Self::NotDecoded => "does not decode an instruction",
            Self::Accepted => "accepts a line that wavetank refuses",
            Self::Decoded => "decodes bytes that wavetank does not",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Fault {
    pub kind: Kind,
    /// What the inputs with one cause have in common.
    pub cause: String,
    /// What the tools said, in order.
    pub evidence: Vec<String>,
}

/// The other tool's answers so far. An input without one is not judged.
pub(super) struct Judge<'a> {
    pub target: Target,
    pub answers: &'a HashMap<Input, Answer>,
}

/// What to ask next: the bytes that a line gave, or the text that bytes gave.
pub(super) fn way_back(input: &Input, answer: &Answer) -> Option<Input> {
    let Answer::Listed(lines) = answer else { return None };
    let [Listed { text, bytes }] = &lines[..] else { return None };
    match input {
        Input::Bytes(_) => Some(Input::Text(text.clone())),
        Input::Text(_) => (!bytes.is_empty()).then(|| Input::Bytes(bytes.clone())),
    }
}

fn hex(bytes: &[u8]) -> String {
    Input::Bytes(bytes.to_vec()).line()
}

fn fault<const N: usize>(kind: Kind, cause: impl ToString, evidence: [String; N]) -> Option<Fault> {
    Some(Fault { kind, cause: cause.to_string(), evidence: evidence.into() })
}

impl Judge<'_> {
    pub fn fault(&self, input: &Input) -> Option<Fault> {
        match (input, self.answers.get(input)?) {
            (_, Answer::Failed(how)) => {
                let task = if input.is_bytes() { "disassembling" } else { "assembling" };
                fault(Kind::Crash, format!("{task}, {how}"), [])
            }
            (Input::Text(text), Answer::Refused(message)) => {
                let ours = Inst::parse(self.target, text).ok()?;
                fault(Kind::Refused, message, [format!("wavetank gives {}", hex(&bytes_of(&ours)))])
            }
            (Input::Bytes(bytes), Answer::Refused(_)) => {
                // Hardware ignores unused bits, but a disassembler need not.
                let ours = self.decode(bytes).filter(Inst::is_canonical)?;
                fault(Kind::NotDecoded, encoding(&ours), [format!("wavetank reads `{ours}`")])
            }
            (Input::Text(text), Answer::Listed(lines)) => self.assembled(text, lines.first()?),
            (Input::Bytes(bytes), Answer::Listed(lines)) => match &lines[..] {
                [line] => self.disassembled(bytes, line),
                _ => {
                    let (ours, theirs) = (self.decode(bytes).filter(Inst::is_canonical)?, &lines.first()?.text);
                    let evidence = [format!("it reads `{theirs}` and more"), format!("wavetank reads `{ours}`")];
                    fault(Kind::OtherText, "the length", evidence)
                }
            },
        }
    }

    /// If the bytes are exactly one instruction.
    fn decode(&self, bytes: &[u8]) -> Option<Inst> {
        Inst::decode(self.target, bytes).ok().filter(|inst| inst.size() == bytes.len())
    }

    /// Leaves out unused bits and spelling.
    fn meaning(&self, bytes: &[u8]) -> String {
        self.decode(bytes).map_or_else(|| hex(bytes), |inst| inst.to_string())
    }

    fn assembled(&self, text: &str, Listed { text: echo, bytes }: &Listed) -> Option<Fault> {
        // A name that is no register on this target is a symbol.
        if bytes.is_empty() {
            return None;
        }
        let gives = format!("it gives {}", hex(bytes));
        let ours = Inst::parse(self.target, text);
        if ours.is_err() && lacks_a_literal(echo, bytes) {
            return fault(
                Kind::DroppedLiteral,
                "`lit` where the encoding has no room",
                [format!("{gives} for `{echo}`")],
            );
        }
        let back = self.answers.get(&Input::Bytes(bytes.clone()));
        let reads_back = back.and_then(|back| way_back(&Input::Bytes(Vec::new()), back)).map(|text| text.line());
        let gives = reads_back.map_or(gives.clone(), |text| format!("{gives}, and reads that as `{text}`"));
        match (ours, back) {
            (Err(error), Some(Answer::Refused(_))) => {
                fault(Kind::UnreadableBytes, rule(&error.message), [gives, format!("wavetank says: {error}")])
            }
            (Err(error), _) => fault(Kind::Accepted, rule(&error.message), [gives, format!("wavetank says: {error}")]),
            (Ok(ours), _) if self.meaning(&bytes_of(&ours)) != self.meaning(bytes) => {
                let (our_bytes, our_text) = (hex(&bytes_of(&ours)), self.meaning(&bytes_of(&ours)));
                let cause = difference(&our_text, &self.meaning(bytes));
                fault(Kind::OtherBytes, cause, [gives, format!("wavetank gives {our_bytes}, which is `{our_text}`")])
            }
            (Ok(ours), Some(Answer::Refused(_))) => fault(Kind::UnreadableBytes, encoding(&ours), [gives]),
            (Ok(_), _) => None,
        }
    }

    fn disassembled(&self, bytes: &[u8], Listed { text, .. }: &Listed) -> Option<Fault> {
        let reads = format!("it reads `{text}`");
        let back = self.answers.get(&Input::Text(text.clone()))?;
        let Some(ours) = self.decode(bytes) else {
            let is_sound = matches!(back, Answer::Listed(lines) if lines.iter().all(|line| line.bytes == bytes));
            let cause =
                Inst::parse(self.target, text).map_or_else(|error| rule(&error.message), |inst| encoding(&inst));
            return is_sound.then(|| fault(Kind::Decoded, cause, [reads]))?;
        };
        // Bytes that break a rule, such as that of the constant bus, rightly give text that breaks it too.
        if !ours.is_canonical() {
            return None;
        }
        let we_read = format!("wavetank reads `{ours}`");
        match back {
            Answer::Refused(message) => {
                fault(Kind::UnreadableText, message, [reads, format!("it refuses that: {message}"), we_read])
            }
            Answer::Listed(lines) => {
                let again = &lines.first()?.bytes;
                let cause = difference(&ours.to_string(), text);
                if !again.is_empty() && self.meaning(again) != self.meaning(bytes) {
                    let cause = difference(&ours.to_string(), &self.meaning(again));
                    fault(
                        Kind::ChangedByRoundTrip,
                        cause,
                        [reads, format!("it gives {} for that", hex(again)), we_read],
                    )
                } else {
                    let is_same = Inst::parse(self.target, text).is_ok_and(|parsed| bytes_of(&parsed) == bytes);
                    (!is_same).then(|| fault(Kind::OtherText, cause, [reads, we_read]))?
                }
            }
            Answer::Failed(how) => fault(Kind::UnreadableText, how, [reads, format!("on that text {how}")]),
        }
    }
}

/// Whether the text shows a forced literal that is not among the words after the first.
fn lacks_a_literal(text: &str, bytes: &[u8]) -> bool {
    let after_lit = text.split("lit(0x").skip(1).chain(text.split("lit64(0x").skip(1));
    let mut literals = after_lit.filter_map(|rest| u64::from_str_radix(rest.split_once(')')?.0, 16).ok());
    literals.any(|literal| !bytes.as_chunks().0.iter().skip(1).any(|word| *word == (literal as u32).to_le_bytes()))
}

fn encoding(inst: &Inst) -> String {
    let extension = inst.extension().map(|extension| format!(" with {extension:?}"));
    format!("{:?}{}", inst.encoding(), extension.unwrap_or_default()).to_uppercase().replace("WITH", "with")
}

/// A message without what is particular to one line.
fn rule(message: &str) -> String {
    let general = |word: &str| !word.starts_with("gfx") && !word.contains(|c: char| c == '`' || c.is_ascii_digit());
    message.split(' ').map(|word| if general(word) { word } else { "_" }).collect::<Vec<_>>().join(" ")
}

/// The kind of the first word in which two lines differ.
fn difference(ours: &str, theirs: &str) -> String {
    let word = |text: &str, index| text.split([' ', ',']).filter(|word| !word.is_empty()).nth(index).map(str::to_owned);
    let mut pairs = (0..).map(|index| (index, word(ours, index), word(theirs, index)));
    let first = pairs.find(|(_, ours, theirs)| ours != theirs || ours.is_none());
    match first.and_then(|(index, ours, theirs)| Some((index, ours.or(theirs)?))) {
        None => "the same text".to_owned(),
        Some((0, _)) if theirs.starts_with('[') => "bytes that are no instruction".to_owned(),
        Some((0, _)) => "the mnemonic".to_owned(),
        Some((_, word)) => {
            let word = word.trim_start_matches(['-', '|']);
            match word.split([':', '(', '[']).next().unwrap_or_default() {
                _ if word.starts_with(|first: char| first.is_ascii_digit()) => "a constant".to_owned(),
                name if name.trim_end_matches(|c: char| c.is_ascii_digit() || ".lh|".contains(c)).len() <= 1 => {
                    "a register".to_owned()
                }
                name => format!("`{name}`"),
            }
        }
    }
}
