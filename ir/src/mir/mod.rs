//! The syntax of a MIR file. Nothing here knows what an opcode means.

mod instruction;

use std::collections::BTreeMap;
use std::ops::Range;

use saphyr_parser::{Event, Parser};

pub use self::instruction::{Instruction, MemoryOperand, Operand, Register};
use crate::ReadError;

#[derive(Clone, Debug)]
pub struct File<'a> {
    pub text: &'a str,
    /// The embedded LLVM IR, as bytes of `text`.
    pub module: Option<Range<usize>>,
    pub functions: Vec<Function<'a>>,
}

/// One YAML document. Its body is read on demand, so that one function's faults do not hide the others.
#[derive(Clone, Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    /// Of the `---` that starts it, from 1.
    pub line: usize,
    /// The whole document, as bytes of the file.
    pub span: Range<usize>,
    header: Vec<&'a str>,
    /// Each with its number.
    body: Vec<(usize, &'a str)>,
}

#[derive(Clone, Debug)]
pub struct Block<'a> {
    /// The N of `bb.N`.
    pub number: u32,
    pub line: usize,
    pub successors: Vec<u32>,
    pub instructions: Vec<Instruction<'a>>,
}

/// The keys of a function other than its body, by paths such as `machineFunctionInfo.mode.ieee` and `stack.0.size`.
pub type Properties = BTreeMap<String, String>;

impl<'a> File<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut file = Self { text, module: None, functions: Vec::new() };
        let (mut end, mut in_module, mut in_body) = (0, false, false);
        let mut open: Option<Function<'a>> = None;
        for (index, whole) in text.split_inclusive('\n').enumerate() {
            let (start, line) = (end, whole.trim_start_matches('\u{feff}').trim_end());
            end += whole.len();
            if line.starts_with("---") || line == "..." {
                file.close(open.take());
                in_module = line.starts_with("---") && line.ends_with('|');
                if in_module {
                    file.module = Some(end..end);
                } else if line != "..." {
                    open = Some(Function::starting(index + 1, start));
                }
                in_body = false;
                continue;
            }
            if let (true, Some(module)) = (in_module, &mut file.module) {
                // A comment in the margin ends the block of text.
                in_module = !line.starts_with('#');
                module.end = if in_module { end } else { module.end };
                continue;
            }
            if line.starts_with('#') || line.is_empty() {
                continue;
            }
            let function = open.get_or_insert_with(|| Function::starting(index + 1, start));
            function.span.end = end;
            match line.split_once(':').filter(|_| !line.starts_with(char::is_whitespace)) {
                Some(("body", _)) => in_body = true,
                None if in_body => function.body.push((index + 1, line)),
                key => {
                    if let Some(("name", name)) = key {
                        function.name = name.split(" #").next().unwrap_or(name).trim().trim_matches(['\'', '"']);
                    }
                    in_body = false;
                    function.header.push(line);
                }
            }
        }
        file.close(open);
        file
    }

    fn close(&mut self, function: Option<Function<'a>>) {
        self.functions.extend(function.filter(|function| !function.name.is_empty()));
    }

    pub fn function(&self, name: &str) -> Option<&Function<'a>> {
        self.functions.iter().find(|function| function.name == name)
    }
}

impl<'a> Function<'a> {
    fn starting(line: usize, offset: usize) -> Self {
        Self { name: "", line, span: offset..offset, header: Vec::new(), body: Vec::new() }
    }

    pub fn properties(&self) -> Result<Properties, ReadError> {
        const MAX_DEPTH: usize = 32;
        enum Level {
            Map(Option<String>),
            List(usize),
        }
        let (mut properties, mut levels) = (Properties::new(), Vec::new());
        for event in Parser::new_from_str(&self.header.join("\n")) {
            let event = event.map_err(|error| ReadError::new(self.line, format!("bad YAML: {}", error.info())))?.0;
            if levels.len() > MAX_DEPTH {
                return Err(ReadError::new(self.line, format!("YAML nests deeper than the limit of {MAX_DEPTH}")));
            }
            match (event, levels.last_mut()) {
                (Event::MappingStart(..), _) => levels.push(Level::Map(None)),
                (Event::SequenceStart(..), _) => levels.push(Level::List(0)),
                (Event::Scalar(text, ..), Some(Level::Map(key @ None))) => *key = Some(text.into_owned()),
                (event @ (Event::Scalar(..) | Event::MappingEnd | Event::SequenceEnd), _) => {
                    if let Event::Scalar(text, ..) = event {
                        let step = |level: &Level| match level {
                            Level::Map(key) => key.clone().unwrap_or_default(),
                            Level::List(index) => index.to_string(),
                        };
                        properties.insert(levels.iter().map(step).collect::<Vec<_>>().join("."), text.into_owned());
                    } else {
                        levels.pop();
                    }
                    match levels.last_mut() {
                        Some(Level::Map(key)) => *key = None,
                        Some(Level::List(index)) => *index += 1,
                        None => {}
                    }
                }
                _ => {}
            }
        }
        Ok(properties)
    }

    /// In the order of the file. The members of a bundle follow its `BUNDLE`.
    pub fn blocks(&self) -> Result<Vec<Block<'a>>, ReadError> {
        let (mut blocks, mut in_bundle) = (Vec::<Block<'a>>::new(), false);
        for &(line, text) in &self.body {
            let text = instruction::without_comment(text).trim();
            if let Some(label) = text.strip_prefix("bb.") {
                let number = leading_number(label).ok_or_else(|| ReadError::new(line, "a block needs a number"))?;
                blocks.push(Block { number, line, successors: Vec::new(), instructions: Vec::new() });
                continue;
            }
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            let block = blocks.last_mut().ok_or_else(|| ReadError::new(line, "expected a block such as `bb.0:`"))?;
            if let Some(list) = text.strip_prefix("successors:") {
                block.successors.extend(list.split("%bb.").skip(1).filter_map(leading_number));
            } else if text == "}" {
                in_bundle = false;
            } else if !text.starts_with("liveins:") {
                let header = text.strip_suffix('{');
                block.instructions.push(Instruction::read(line, header.unwrap_or(text).trim_end(), in_bundle)?);
                in_bundle |= header.is_some();
            }
        }
        Ok(blocks)
    }
}

fn leading_number(text: &str) -> Option<u32> {
    text[..text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len())].parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "# RUN: llc\r\n--- |\r\n  define void @f() { ret void }\r\n...\r\n---\r\nname: 'f'\r\n\
        stack:\r\n  - { id: 0, size: 36 }\r\nbody: |\r\n  bb.0.entry:\r\n    successors: %bb.1(0x80000000)\r\n\
        \x20   ; CHECK: nothing\r\n    BUNDLE implicit $exec {\r\n      S_NOP 0\r\n    }\r\n  bb.1:\r\n\
        \x20   S_ENDPGM 0\r\n...\r\n";

    #[test]
    fn a_file_is_a_module_and_functions() {
        let file = File::read(TEXT);
        assert_eq!(TEXT[file.module.clone().unwrap()].trim(), "define void @f() { ret void }");
        let function = file.function("f").unwrap();
        assert_eq!(function.properties().unwrap()["stack.0.size"], "36");
        let blocks = function.blocks().unwrap();
        assert_eq!(blocks[0].successors, [1]);
        let all = blocks.iter().flat_map(|block| &block.instructions);
        let seen: Vec<_> = all.map(|inst| (inst.line, inst.opcode, inst.in_bundle)).collect();
        assert_eq!(seen, [(13, "BUNDLE", false), (14, "S_NOP", true), (17, "S_ENDPGM", false)]);
    }
}
