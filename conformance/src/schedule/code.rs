//! A MIR function as a scheduler sees it: blocks of units, which boundaries divide into regions.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;
use std::rc::Rc;

use wavetank_ir::mir::{self, Instruction, Operand};
use wavetank_report::{Diagnostic, Excerpt, Verdict};

use super::alias::{Access, Aliases, Module};
use super::class::Classes;
use super::opcode::Traits;
use super::registers::{self, Touch};
use super::{Failure, Source};

/// A region's graph takes memory by the square of its size.
const MAX_REGION: usize = 32768;

/// A file of MIR, with its lines at hand.
pub(super) struct Dump<'a> {
    pub source: &'a Source,
    pub file: mir::File<'a>,
    pub lines: Vec<&'a str>,
    module: Module<'a>,
}

pub(super) struct Function<'a> {
    pub dump: &'a Dump<'a>,
    pub name: &'a str,
    pub blocks: Vec<Block<'a>>,
    /// Whether it has no virtual registers.
    pub is_allocated: bool,
    pub aliases: Aliases<'a>,
}

pub(super) struct Block<'a> {
    pub number: u32,
    pub line: usize,
    pub successors: Vec<u32>,
    pub units: Vec<Unit<'a>>,
}

/// What moves as one: an instruction or a bundle.
pub(super) struct Unit<'a> {
    /// For a bundle, its `BUNDLE`.
    pub instruction: Instruction<'a>,
    /// Equal for a unit before and after a scheduler, which changes flags and register classes.
    pub key: String,
    pub classes: Classes,
    /// Those of each member of a bundle.
    pub members: Vec<Classes>,
    pub registers: Vec<Touch<'a>>,
    pub accesses: Vec<Access<'a>>,
    /// No access, and no other such unit, may pass it.
    pub orders_memory: bool,
    pub is_boundary: bool,
}

impl<'a> Dump<'a> {
    pub fn read(source: &'a Source) -> Self {
        let file = mir::File::read(&source.text);
        let module = Module::read(file.module.clone().map_or("", |bytes| &source.text[bytes]));
        Self { source, file, lines: source.text.lines().collect(), module }
    }

    pub fn excerpt(&self, line: usize) -> Excerpt {
        let text = self.lines.get(line.wrapping_sub(1)).copied().unwrap_or_default();
        let code = text.split(" :: ").next().unwrap_or(text);
        Excerpt::on_line(&self.source.name, line, text, code.len() - code.trim_start().len()..code.len())
    }

    fn failure(&self, verdict: Verdict, line: usize, message: impl std::fmt::Display) -> Failure {
        Failure(verdict, Diagnostic::error(message).at(self.excerpt(line)))
    }
}

impl<'a> Function<'a> {
    pub fn read(dump: &'a Dump<'a>, function: &mir::Function<'a>) -> Result<Self, Failure> {
        let unreadable = |error: wavetank_ir::ReadError| dump.failure(Verdict::Invalid, error.line, error.message);
        let aliases = Aliases::new(&dump.module, function.name, &function.properties().map_err(unreadable)?);
        let (mut blocks, mut known) = (Vec::new(), HashMap::new());
        for mir::Block { number, line, successors, instructions } in function.blocks().map_err(unreadable)? {
            let mut units = Vec::<Unit<'a>>::new();
            for instruction in instructions {
                let traits = known.entry(instruction.opcode).or_insert_with_key(|name| Traits::of(name).map(Rc::new));
                let Some(traits) = traits else {
                    let message = format!("the opcode {} is not known", instruction.opcode);
                    return Err(dump.failure(Verdict::NotJudged, instruction.line, message));
                };
                if traits.is_debug {
                    continue;
                }
                let unit = Unit::new(instruction, traits, &aliases);
                match units.last_mut().filter(|_| unit.instruction.in_bundle) {
                    Some(bundle) => bundle.absorb(unit),
                    None => units.push(unit),
                }
            }
            let block = Block { number, line, successors, units };
            if block.regions().any(|region| region.len() > MAX_REGION) {
                let message = format!("a region has more than the limit of {MAX_REGION} instructions");
                return Err(dump.failure(Verdict::NotJudged, line, message));
            }
            blocks.push(block);
        }
        let mut touches = blocks.iter().flat_map(|block| &block.units).flat_map(|unit| &unit.registers);
        let is_allocated = !touches.any(Touch::is_virtual);
        Ok(Self { dump, name: function.name, blocks, is_allocated, aliases })
    }

    pub fn excerpt(&self, unit: &Unit<'_>) -> Excerpt {
        self.dump.excerpt(unit.instruction.line)
    }

    /// What the label of a block says of the IR's block, which stays when blocks are numbered again.
    pub fn origin(&self, block: &Block<'_>) -> &'a str {
        let label = self.dump.lines[block.line - 1].trim().trim_start_matches("bb.");
        label.trim_start_matches(|c: char| c.is_ascii_digit()).split([',', ')', ':']).next().unwrap_or_default()
    }
}

impl Block<'_> {
    /// The runs of units between boundaries, some of them empty.
    pub fn regions(&self) -> impl Iterator<Item = Range<usize>> {
        let mut next = 0;
        self.units.split(|unit| unit.is_boundary).map(move |units| {
            let start = next;
            next += units.len() + 1;
            start..next - 1
        })
    }
}

impl<'a> Unit<'a> {
    fn new(instruction: Instruction<'a>, traits: &Traits, aliases: &Aliases<'a>) -> Self {
        const ASM_EFFECTS_LOADS_STORES: i128 = 1 | 8 | 16;
        let registers = registers::touches(&instruction, traits);
        let is_opaque = instruction.opcode == "INLINEASM"
            && !matches!(instruction.operands.get(1), Some(Operand::Immediate(bits)) if bits & ASM_EFFECTS_LOADS_STORES == 0);
        let is_ordered = (traits.loads || traits.stores)
            && instruction.memory.iter().any(|operand| {
                ["volatile", "monotonic", "acquire", "release", "acq_rel", "seq_cst"]
                    .iter()
                    .any(|word| operand.has(word))
            });
        let is_full_barrier =
            instruction.opcode == "SCHED_BARRIER" && instruction.operands.first() == Some(&Operand::Immediate(0));
        let writes_exec = registers.iter().any(|touch| touch.writes && touch.name == "exec");
        Self {
            key: key(&instruction),
            classes: traits.classes,
            members: Vec::new(),
            accesses: aliases.accesses(&instruction, traits),
            orders_memory: traits.has_effects || is_opaque || is_ordered,
            is_boundary: traits.is_boundary || is_full_barrier || writes_exec,
            registers,
            instruction,
        }
    }

    /// The `BUNDLE` already names the registers that its members read from outside, and those that they write.
    fn absorb(&mut self, member: Self) {
        self.classes = if self.members.is_empty() { member.classes } else { self.classes.common(member.classes) };
        self.members.push(member.classes);
        self.key.extend(["\n", &member.key]);
        let is_new = |touch: &Touch<'_>| {
            let same = self.registers.iter().filter(|own| own.name == touch.name && (own.writes || !touch.writes));
            touch.lanes & !same.fold(0, |lanes, own| lanes | own.lanes) != 0
        };
        let more: Vec<_> = member.registers.into_iter().filter(is_new).collect();
        self.registers.extend(more);
        self.registers.sort_by_key(|touch| touch.writes);
        self.accesses.extend(member.accesses);
        self.orders_memory |= member.orders_memory;
        // A bundle that sets a mode also restores it.
        self.is_boundary |= member.is_boundary && !member.instruction.opcode.starts_with("S_SET");
    }

    pub fn opcode(&self) -> &'a str {
        self.instruction.opcode
    }

    pub fn is(&self, classes: Classes) -> bool {
        self.classes.meets(classes)
    }

    pub fn immediate(&self, index: usize) -> i128 {
        if let Some(&Operand::Immediate(value)) = self.instruction.operands.get(index) { value } else { 0 }
    }

    /// Whether it only speaks to the scheduler.
    pub fn is_request(&self) -> bool {
        matches!(self.opcode(), "SCHED_BARRIER" | "SCHED_GROUP_BARRIER" | "IGLP_OPT")
    }

    /// What may not cross it, if it is a `sched_barrier`.
    pub fn forbids(&self) -> Classes {
        Classes::of_mask(self.immediate(0)).forbidden().when(self.opcode() == "SCHED_BARRIER")
    }

    /// Its results, opcode and explicit operands, without flags. A bundle gives those of its members.
    pub fn brief(&self) -> String {
        let members = self.key.lines().skip(self.members.len().min(1));
        members.map(|member| member.split(" |").next().unwrap_or(member)).collect::<Vec<_>>().join("; ")
    }
}

fn key(instruction: &Instruction<'_>) -> String {
    let register = |register: &mir::Register<'_>| match register.subregister {
        Some(part) => format!("{}.{part}", register.name),
        None if register.is_physical() && register.name.matches("gpr").count() > 4 => {
            let mut dwords = register.name.split('_');
            format!("{}_.._{}", dwords.next().unwrap_or_default(), dwords.next_back().unwrap_or_default())
        }
        None => register.name.to_owned(),
    };
    let defs: Vec<_> = instruction.defs.iter().map(register).collect();
    let mut key = if defs.is_empty() { String::new() } else { defs.join(", ") + " = " };
    key += instruction.opcode;
    let mut separator = " ";
    for operand in &instruction.operands {
        // Writing to a string cannot fail.
        let _ = match operand {
            Operand::Register(named) if named.is_implicit => write!(key, " |{}", register(named)),
            Operand::Register(named) => write!(key, "{separator}{}", register(named)),
            Operand::Immediate(value) => write!(key, "{separator}{value}"),
            Operand::Block(number) => write!(key, "{separator}%bb.{number}"),
            // Metadata, which llc may print as an address of its own.
            Operand::Other(text) if text.starts_with(['!', '<']) => Ok(()),
            Operand::Other(text) => write!(key, "{separator}{text}"),
        };
        separator = ", ";
    }
    key
}
