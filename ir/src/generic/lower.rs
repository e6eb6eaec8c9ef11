//! Turns a MIR function into blocks that can run.
//!
//! Each lane follows the structured control flow by itself. So `SI_IF` and its kin are plain branches, and a lane
//! mask is what it says of that lane.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use wavetank_isa::Target;

use super::registers::{parse_type, type_of_class};
use crate::builder::{Builder, Built};
use crate::code::{Exit, Function, Global, Local, Op, Operand, Padding, Phi};
use crate::eval::{Denormals, Flags};
use crate::inputs::SINKS;
use crate::mir::{self, Instruction, Properties};
use crate::run::Location;
use crate::types::{Leaf, Type, space};
use crate::value::{Object, Value};

pub(super) struct Lowering<'a> {
    pub code: Builder,
    pub globals: &'a [Global],
    pub virtuals: FxHashMap<&'a str, Local>,
    pub used: FxHashSet<&'a str>,
    /// By id.
    pub stack: BTreeMap<&'a str, Operand>,
    /// The live-in registers that hold pointers, by the number of their buffer.
    pub pointers: Vec<Location>,
    blocks: FxHashMap<u32, usize>,
    sunk_bytes: u64,
}

pub(super) fn lower(
    function: &mir::Function<'_>,
    properties: &Properties,
    globals: &[Global],
    target: Target,
    denormals: Denormals,
) -> Built<(Function, Vec<Location>)> {
    let blocks = function.blocks()?;
    let mut code = Builder::new(target);
    (code.line, code.function.denormals) = (function.line as u32, denormals);
    let (virtuals, used, numbers) = Default::default();
    let mut lowering = Lowering {
        code,
        globals,
        virtuals,
        used,
        stack: BTreeMap::new(),
        pointers: Vec::new(),
        blocks: numbers,
        sunk_bytes: 0,
    };
    lowering.declare(&blocks, properties)?;
    // A block may end in two branches, and so become two. A phi knows both as the one that it names.
    let mut parts = vec![Vec::new(); lowering.code.function.blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        let first = lowering.code.function.blocks.len();
        lowering.block(block, index + 1, index + 1 == blocks.len())?;
        parts[index + 1].extend(first..lowering.code.function.blocks.len());
    }
    for phi in lowering.code.function.blocks.iter_mut().flat_map(|block| &mut block.phis) {
        let more = phi.incoming.iter().flat_map(|(from, value)| parts[*from].iter().map(|part| (*part, value.clone())));
        phi.incoming.extend(more.collect::<Vec<_>>());
    }
    Ok((lowering.code.finish(), lowering.pointers))
}

impl<'a> Lowering<'a> {
    /// Block 0 allocates the stack objects.
    fn declare(&mut self, blocks: &[mir::Block<'a>], properties: &'a Properties) -> Built<()> {
        let entries = |list: &'static str| {
            (0..).map_while(move |index| Some((properties.get(&format!("{list}.{index}.id"))?, index)))
        };
        let field = |list, index, key| properties.get(&format!("{list}.{index}.{key}")).map(String::as_str);
        let classes: FxHashMap<_, _> = entries("registers")
            .filter_map(|(id, index)| Some((id.as_str(), field("registers", index, "class")?)))
            .collect();
        let instructions = || blocks.iter().flat_map(|block| &block.instructions);
        let registers = || instructions().flat_map(Instruction::registers).filter(|register| !register.is_physical());
        let typed = registers().filter_map(|register| Some((register.name, parse_type(register.ty?)?)));
        let class_of =
            |register: &mir::Register<'a>| register.class.or_else(|| classes.get(&register.name[1..]).copied());
        let classed = registers().filter_map(|register| Some((register.name, type_of_class(class_of(register)?)?)));
        for (name, ty) in typed.chain(classed) {
            if !self.virtuals.contains_key(name) {
                self.virtuals.insert(name, self.code.local(ty)?);
            }
        }
        self.used.extend(registers().filter(|register| !register.is_def).map(|register| register.name));
        for (id, index) in entries("stack") {
            let number = |key| field("stack", index, key).and_then(|number| number.parse::<u32>().ok());
            let (size, alignment) =
                (Operand::int(Leaf::I64, number("size").unwrap_or(0).into()), number("alignment").unwrap_or(1).into());
            self.stack
                .insert(id, self.code.each(Op::Allocate { alignment }, Leaf::Pointer(space::PRIVATE), vec![size])?);
        }
        for block in blocks {
            self.blocks.insert(block.number, self.code.new_block()?);
        }
        self.code.exit(if blocks.is_empty() { Exit::Return(None) } else { Exit::Jump(1) });
        Ok(())
    }

    fn destination(&self, operand: Option<&mir::Operand<'_>>) -> Built<usize> {
        match operand {
            Some(mir::Operand::Block(number)) => {
                self.blocks.get(number).copied().ok_or_else(|| self.code.error(format!("there is no block {number}")))
            }
            _ => Err(self.code.misfit()),
        }
    }

    fn block(&mut self, block: &mir::Block<'a>, index: usize, is_last: bool) -> Built<()> {
        self.code.block = index;
        for instruction in &block.instructions {
            self.code.line = instruction.line as u32;
            let (opcode, operands) = (instruction.opcode, &instruction.operands);
            match opcode {
                "G_PHI" | "PHI" => self.phi(instruction, index)?,
                "G_BR" | "S_BRANCH" => {
                    self.code.exit(Exit::Jump(self.destination(operands.first())?));
                    return Ok(());
                }
                "G_BRCOND" | "SI_IF" | "SI_ELSE" | "SI_LOOP" => self.branch(instruction)?,
                "S_NOP" => self.sink(instruction)?,
                "S_ENDPGM"
                | "SI_RETURN"
                | "SI_RETURN_TO_EPILOG"
                | "S_SETPC_B64"
                | "S_SETPC_B64_return"
                | "SI_TCRETURN"
                | "SI_TCRETURN_GFX" => {
                    if opcode.starts_with("SI_TC") {
                        self.call(instruction)?;
                    }
                    self.sink(instruction)?;
                    self.code.exit(Exit::Return(None));
                    return Ok(());
                }
                _ => {
                    let flags = instruction.flags.iter().filter_map(|word| Flags::named(word)).collect();
                    let results = self.instruction(instruction, flags)?;
                    self.code.require(results.len() >= instruction.defs.len() || results.is_empty())?;
                    instruction
                        .defs
                        .iter()
                        .zip(results)
                        .try_for_each(|(register, value)| self.write(register, value))?;
                }
            }
        }
        self.code.exit(if is_last { Exit::Return(None) } else { Exit::Jump(index + 1) });
        Ok(())
    }

    fn phi(&mut self, instruction: &Instruction<'a>, block: usize) -> Built<()> {
        let local =
            |register: &mir::Register<'_>| self.virtuals.get(register.name).cloned().ok_or_else(|| self.code.misfit());
        let result = local(instruction.defs.first().ok_or_else(|| self.code.misfit())?)?;
        let mut incoming = Vec::new();
        for pair in instruction.operands.chunks(2) {
            let mir::Operand::Register(register) = &pair[0] else { return Err(self.code.misfit()) };
            let value = local(register)?;
            if value.ty.width() != result.ty.width() || value.ty.count() != result.ty.count() {
                return Err(self.code.unmodelled("a phi of values of different types"));
            }
            incoming.push((self.destination(pair.get(1))?, value.into()));
        }
        self.code.function.blocks[block].phis.push(Phi { result, incoming });
        Ok(())
    }

    /// `G_BRCOND` jumps if its condition holds. The others jump if it does not, and leave a mask of those who did.
    fn branch(&mut self, instruction: &Instruction<'a>) -> Built<()> {
        let (operand, to) = (self.operand(instruction, 0)?, self.destination(instruction.operands.get(1))?);
        let (rest, is_plain) = (self.code.new_block()?, instruction.opcode == "G_BRCOND");
        let condition = if is_plain {
            self.code.resize(&operand, Leaf::BOOL, false)?
        } else {
            self.convert(operand, &Leaf::BOOL.into())?
        };
        self.code.require(condition.ty.count() == 1)?;
        if let Some(mask) = instruction.defs.first() {
            let others = self.not(&condition)?;
            self.write(mask, others)?;
        }
        self.code.exit(if is_plain { Exit::branch(condition, to, rest) } else { Exit::branch(condition, rest, to) });
        self.code.block = rest;
        Ok(())
    }

    /// Tests keep a value alive by an implicit use, which makes it an output.
    fn sink(&mut self, instruction: &Instruction<'a>) -> Built<()> {
        for register in instruction.registers().filter(|register| register.is_implicit && !register.is_physical()) {
            let value = self.read(register, None)?;
            let place = Value::Address(Object::Agprs, (SINKS + self.sunk_bytes) as i64);
            self.sunk_bytes += value.ty.width().div_ceil(32) * 4;
            self.code.store_at(value, place, Padding::Ignored)?;
        }
        Ok(())
    }

    /// Arguments and results pass through physical registers.
    pub fn call(&mut self, instruction: &Instruction<'a>) -> Built {
        let callee = self.operand(instruction, 0)?;
        let callee = self.code.splice(Leaf::Pointer(space::FLAT), &[callee])?;
        self.code.emit(Op::Call, Type::Void, vec![callee])
    }
}
