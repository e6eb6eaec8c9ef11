//! Generic MIR, as GlobalISel has it until instructions are selected.

mod lower;
mod opcodes;
mod registers;

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::SeedableRng;
use wavetank_isa::Target;

use self::registers::physical;
use crate::ReadError;
use crate::builder::{Builder, Built};
use crate::code::{Definition, Exit, Function, Global, Op, Operand, Padding, Program, Variable};
use crate::eval::{Denormals, Flush, IntOp};
use crate::inputs::{Hints, Names};
use crate::mir::{self, Properties};
use crate::run::{DYNAMIC_STACK, Location, Machine, Query, STACK_START, Setting, Source, Space};
use crate::search::Discard;
use crate::subject::{Subject, Wishes};
use crate::text::Module;
use crate::trial::{Region, Shape, Trial, find};
use crate::types::{Leaf, Type, aligned, space};
use crate::value::{Object, Value};

/// A legalizer may turn one operation into thousands.
const WORK_FACTOR: u64 = 2000;

/// The functions of a MIR file.
pub struct Generic {
    program: Arc<Program>,
    target: Target,
    functions: BTreeMap<String, Lowered>,
}

struct Lowered {
    global: usize,
    line: usize,
    properties: Properties,
    pointers: Vec<Location>,
}

impl Generic {
    pub fn read(file: &mir::File<'_>, target: Target) -> Result<Self, ReadError> {
        let span = file.module.clone().unwrap_or(0..0);
        let line = file.text[..span.start].lines().count() as u32 + 1;
        let module = Module::read_from(&file.text[span], line, target, &BTreeMap::new(), false)?;
        let signatures: BTreeMap<_, _> = module
            .functions()
            .iter()
            .filter_map(|function| Some((function.global, function.signature.clone().ok()?)))
            .collect();
        let mut globals = Arc::into_inner(module.program).unwrap_or_default().globals;
        let mut numbers: BTreeMap<_, _> =
            globals.iter().zip(0..).map(|(global, number)| (global.name.clone(), number)).collect();
        let mut functions = BTreeMap::new();
        for function in &file.functions {
            let (name, line) = (function.name.to_owned(), function.line);
            let global = *numbers.entry(name.clone()).or_insert_with(|| {
                globals.push(Global { name: name.clone(), definition: Err(ReadError::new(line, "")) });
                globals.len() - 1
            });
            let mut lowered = Lowered { global, line, properties: Properties::new(), pointers: Vec::new() };
            let signature = signatures.get(&global);
            globals[global].definition = function.properties().and_then(|properties| {
                if properties.get("machineFunctionInfo.highBitsOf32BitAddress").is_some_and(|bits| bits != "0") {
                    return Err(ReadError::new(line, "`highBitsOf32BitAddress` is not modelled"));
                }
                let denormals = denormals(&properties)
                    .or(signature.map(|signature| signature.attributes.denormals()))
                    .unwrap_or_default();
                let target = signature.map_or(target, |signature| signature.target);
                let result = lower::lower(function, &properties, &globals, target, denormals);
                lowered.properties = properties;
                let body;
                (body, lowered.pointers) = result?;
                Ok(Definition::Function(body))
            });
            functions.insert(name, lowered);
        }
        Ok(Self { program: Arc::new(Program { globals }), target, functions })
    }

    /// The keys of a function other than its body.
    pub fn properties(&self, name: &str) -> Option<&Properties> {
        self.functions.get(name).map(|function| &function.properties)
    }

    fn function(&self, name: &str) -> Result<(&Lowered, &Function), ReadError> {
        let missing = || ReadError::new(0, format!("there is no function `{name}`"));
        let lowered = self.functions.get(name).ok_or_else(missing)?;
        match &self.program.globals[lowered.global].definition {
            Ok(Definition::Function(function)) => Ok((lowered, function)),
            other => Err(other.as_ref().err().cloned().unwrap_or_else(missing)),
        }
    }

    /// Why the function cannot be run, if that shows without running it.
    pub fn obstacle(&self, name: &str) -> Option<ReadError> {
        self.function(name).err()
    }

    /// Whether the function asks for an id or a pointer that hardware supplies in registers.
    pub fn uses_launch(&self, name: &str) -> bool {
        let is_supplied = |operand: &Operand| {
            operand
                .values()
                .is_some_and(|values| matches!(values, [Value::Address(Object::Kernarg | Object::Packet, _)]))
        };
        let mut instructions = self
            .function(name)
            .into_iter()
            .flat_map(|(_, function)| &function.blocks)
            .flat_map(|block| &block.instructions);
        instructions
            .any(|instruction| matches!(instruction.op, Op::Query(_)) || instruction.operands.iter().any(is_supplied))
    }

    /// Its live-in registers are its inputs, apart from those that `supplied` says hardware fills.
    pub fn subject(&self, name: &str, supplied: Option<&Properties>, wishes: &Wishes) -> Result<Subject, ReadError> {
        let (lowered, function) = self.function(name)?;
        let (mut hints, mut names) = (Hints::default(), Names::default());
        hints.add(function);
        for (&register, buffer) in lowered.pointers.iter().zip(0..) {
            names.add_buffer(&Names::default().of(register, false), buffer);
        }
        let mut setting = Setting {
            target: self.target,
            static_lds: 0,
            has_dynamic_lds: false,
            private_end: STACK_START,
            explicit_arguments: lowered
                .properties
                .get("machineFunctionInfo.explicitKernArgSize")
                .and_then(|size| size.parse::<u16>().ok())
                .unwrap_or(0)
                .into(),
            has_fixed_hidden_arguments: true,
            buffer_bytes: wishes.buffer_bytes,
            dereferenceable: 0,
            has_strides: hints.uses_strides,
        };
        for global in &self.program.globals {
            if let Ok(Definition::Variable(variable @ Variable { space: space::LOCAL, .. })) = &global.definition {
                setting.static_lds = aligned(setting.static_lds.saturating_add(variable.size).min(1 << 20), 16);
                setting.has_dynamic_lds |= variable.is_dynamic;
            }
        }
        let shape = Shape { groups: wishes.groups.unwrap_or([1; 3]), block: wishes.block.unwrap_or([64, 1, 1]) };
        let entry = self.entry(name, supplied)?;
        Subject {
            program: self.program.clone(),
            entry,
            setting,
            names,
            hints,
            shape,
            may_shrink: wishes.block.is_none(),
        }
        .checked(lowered.line)
    }

    /// Fills the registers that hardware would, and calls the function.
    fn entry(&self, name: &str, supplied: Option<&Properties>) -> Built<Function> {
        let (lowered, function) = self.function(name)?;
        let mut code = Builder::new(self.target);
        code.function.denormals = function.denormals;
        code.store_at(
            Operand::int(Leaf::I32, DYNAMIC_STACK as i64),
            Value::Address(Object::Sgprs, 4 * 32),
            Padding::Natural,
        )?;
        if let Some(properties) = supplied {
            supply(&mut code, properties)?;
        }
        let callee =
            Operand::constant(Leaf::Pointer(space::FLAT), Value::Address(Object::Global(lowered.global as u32), 0));
        code.emit(Op::Call, Type::Void, vec![callee])?;
        code.exit(Exit::Return(None));
        Ok(code.finish())
    }

    /// Readies a function to run on the trials of another form of it.
    pub fn runner<'a>(
        &'a self,
        name: &str,
        supplied: Option<&Properties>,
        subject: &'a Subject,
    ) -> Result<Runner<'a>, ReadError> {
        Ok(Runner { program: &self.program, entry: self.entry(name, supplied)?, subject })
    }
}

fn denormals(properties: &Properties) -> Option<Denormals> {
    let mode = |formats: &str, side: &str| {
        properties.get(&format!("machineFunctionInfo.mode.{formats}-{side}-denormals")).map(|kept| kept == "false")
    };
    let flush = |formats| match (mode(formats, "input"), mode(formats, "output")) {
        (Some(true), Some(true)) => Flush::KeepingSign,
        (Some(true), _) | (_, Some(true)) => Flush::Perhaps,
        _ => Flush::Never,
    };
    let is_given = properties.keys().any(|key| key.starts_with("machineFunctionInfo."));
    is_given.then(|| Denormals { single: flush("fp32"), others: flush("fp64-fp16") })
}

fn supply(code: &mut Builder, properties: &Properties) -> Built<()> {
    let mut registers = BTreeMap::<&str, Operand>::new();
    let pointer = |object| Operand::constant(Leaf::Pointer(space::CONSTANT), Value::Address(object, 0));
    let mut ask = |query, leaf: Leaf| code.emit(Op::Query(query), leaf, Vec::new());
    let (items, groups) = (
        [0, 1, 2].map(|axis| ask(Query::ItemId(axis), Leaf::I32)),
        [0, 1, 2].map(|axis| ask(Query::GroupId(axis), Leaf::I32)),
    );
    let pointers = [
        Ok(pointer(Object::Kernarg)),
        Ok(pointer(Object::Packet)),
        ask(Query::HiddenArguments, Leaf::Pointer(space::CONSTANT)),
    ];
    let keys = [
        "workItemIDX",
        "workItemIDY",
        "workItemIDZ",
        "workGroupIDX",
        "workGroupIDY",
        "workGroupIDZ",
        "kernargSegmentPtr",
        "dispatchPtr",
        "implicitArgPtr",
    ];
    let listed =
        keys.into_iter().zip(items.into_iter().chain(groups.clone()).chain(pointers)).filter_map(|(key, value)| {
            let field = |field| properties.get(&format!("machineFunctionInfo.argumentInfo.{key}.{field}"));
            Some((
                field("reg")?.as_str(),
                field("mask").and_then(|mask| mask.parse::<u32>().ok()).map_or(0, u32::trailing_zeros),
                value,
            ))
        });
    // From gfx12 on, workgroups have their ids in trap registers.
    let architected = [("$ttmp9", 0), ("$ttmp7", 0), ("$ttmp7", 16)]
        .into_iter()
        .zip(groups)
        .map(|((name, shift), value)| (name, shift, value));
    for (name, shift, value) in listed.chain(architected) {
        let mut value = value?;
        if shift > 0 {
            value = code.int(IntOp::ShiftLeft, &[&value, &Operand::int(Leaf::I32, shift.into())])?;
        }
        let merged = match registers.get(name) {
            Some(other) => code.int(IntOp::Or, &[other, &value])?,
            None => value,
        };
        registers.insert(name, merged);
    }
    for (name, value) in registers {
        let Some((file, offset, _)) = physical(name) else { continue };
        code.store_at(value, Value::Address(file, offset as i64), Padding::Natural)?;
    }
    Ok(())
}

/// Runs MIR as a machine would: one value where the opcodes allow several.
pub struct Runner<'a> {
    program: &'a Program,
    entry: Function,
    subject: &'a Subject,
}

impl Runner<'_> {
    /// Gives `trial.start` as the function leaves it.
    pub fn run(&self, trial: &Trial, seed: u64, work: &mut u64) -> Result<Vec<Region>, Discard> {
        let source = Source::Given(&trial.start, SeedableRng::seed_from_u64(seed));
        let mut machine = Machine::new(
            self.program,
            &self.subject.setting,
            trial.shape,
            source,
            trial.work.saturating_mul(WORK_FACTOR).min(1 << 28),
        );
        let ending = machine.run(&self.entry);
        *work += machine.work;
        ending?;
        let mut end = trial.start.clone();
        for run in machine.memory.written() {
            let space = match run.location.space {
                Space::Variable(index) => {
                    let name = self.program.globals.get(index as usize).map(|global| &global.name);
                    Space::Variable(
                        self.subject
                            .program
                            .globals
                            .iter()
                            .position(|global| Some(&global.name) == name)
                            .map_or(u32::MAX, |index| index as u32),
                    )
                }
                space => space,
            };
            let bits = run.record.part(run.location.offset, run.bytes).bits(8 * run.bytes).known;
            for index in 0..run.bytes {
                match find(&end, Location { space, ..run.location }.plus(index)) {
                    Some((region, at)) => end[region].bytes[at] = bits.byte(index),
                    None if space == Space::Global => {
                        return Err(Discard::Undefined {
                            line: run.record.line as usize,
                            why: "a store to memory that it should not touch",
                        });
                    }
                    None => {}
                }
            }
        }
        Ok(end)
    }
}
