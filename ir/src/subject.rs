//! A function that is ready to be launched.

use std::sync::Arc;

use wavetank_isa::Target;

use crate::ReadError;
use crate::builder::Builder;
use crate::code::{Definition, Exit, Function, Program, Variable};
use crate::convention::{Compiled, Convention, Entrance};
use crate::inputs::{Chooser, Hints, Input, Inputs, Names};
use crate::run::{Location, Machine, Setting, Source, Space, Stop};
use crate::text::{Defined, Module, Signature};
use crate::trial::{Region, Shape, Trial};
use crate::types::space;

const USUAL_ITEMS: u32 = 64;

/// What the user asks of launches.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub groups: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub buffer_bytes: Option<u64>,
}

pub struct Subject {
    pub(crate) program: Arc<Program>,
    pub(crate) entry: Function,
    pub(crate) setting: Setting,
    pub(crate) names: Names,
    pub(crate) hints: Hints,
    pub shape: Shape,
    /// Whether a smaller workgroup is allowed too.
    pub(crate) may_shrink: bool,
}

impl Defined {
    fn signature(&self) -> Result<&Signature, ReadError> {
        self.signature.as_ref().map_err(Clone::clone)
    }

    pub fn convention(&self) -> Result<Convention, ReadError> {
        let unknown = |name| ReadError::new(self.line, format!("the calling convention `{name}` is not modelled"));
        Convention::of(self.signature()?).map_err(unknown)
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.signature.as_ref().ok()?.attributes.get(name)
    }

    /// Whether hardware loads some of a kernel's arguments into registers.
    pub fn preloads_arguments(&self) -> bool {
        let preloads =
            |signature: &Signature| signature.parameters.iter().any(|parameter| parameter.attributes.is_in_register);
        self.convention() == Ok(Convention::Kernel) && self.signature.as_ref().is_ok_and(preloads)
    }
}

impl Subject {
    pub fn of_ir(module: &Module, function: &Defined, compiled: &Compiled, wishes: &Wishes) -> Result<Self, ReadError> {
        let (signature, convention, program) = (function.signature()?, function.convention()?, module.program.clone());
        let is_reached = module.reachable([function.global]);
        let (mut hints, mut has_dynamic_lds, mut returns_at) = (Hints::default(), false, function.line as u32);
        for (index, global) in program.globals.iter().enumerate().filter(|(index, _)| is_reached[*index]) {
            match &global.definition {
                Ok(Definition::Function(body)) => {
                    hints.add(body);
                    let last = body
                        .blocks
                        .iter()
                        .rfind(|block| matches!(block.exit, Exit::Return(_)) && index == function.global);
                    returns_at = last.map_or(returns_at, |block| block.exit_line);
                }
                Ok(Definition::Variable(Variable { space: space::LOCAL, .. })) if convention == Convention::Plain => {
                    return Err(ReadError::new(
                        function.line,
                        format!("only a kernel that calls this function can place `@{}` in LDS", global.name),
                    ));
                }
                Ok(Definition::Variable(variable)) => has_dynamic_lds |= variable.is_dynamic,
                Err(error) if index == function.global => return Err(error.clone()),
                Err(_) => {}
            }
        }
        let (mut code, mut names) = (Builder::new(signature.target), Names::default());
        (code.line, code.function.denormals) = (returns_at, signature.attributes.denormals());
        let descriptors = match &program.globals[function.global].definition {
            Ok(Definition::Function(body)) => (0..body.parameters.len())
                .filter(|&index| body.descriptors.contains(&body.parameters[index].slot))
                .collect(),
            _ => Vec::new(),
        };
        let mut entrance = Entrance { code, names: &mut names, end: 0, pointers: [0; 3], descriptors };
        entrance.enter(signature, convention, function.global as u32, compiled)?;
        entrance.code.exit(Exit::Return(None));
        let (entry, is_kernel) = (entrance.code.finish(), convention == Convention::Kernel);
        let setting = Setting {
            target: signature.target,
            static_lds: compiled.static_lds,
            has_dynamic_lds,
            has_strides: hints.uses_strides,
            private_end: if is_kernel { 0 } else { entrance.end },
            explicit_arguments: if is_kernel { entrance.end } else { 0 },
            has_fixed_hidden_arguments: module.has_fixed_hidden_arguments,
            buffer_bytes: wishes.buffer_bytes,
            dereferenceable: signature
                .parameters
                .iter()
                .map(|parameter| parameter.attributes.dereferenceable.min(1 << 20))
                .max()
                .unwrap_or(0),
        };
        let (usual, may_shrink) = usual_block(signature);
        let shape = Shape { groups: wishes.groups.unwrap_or([1; 3]), block: wishes.block.unwrap_or(usual) };
        Self { program, entry, setting, names, hints, shape, may_shrink: may_shrink && wishes.block.is_none() }
            .checked(function.line)
    }

    pub(crate) fn checked(self, line: usize) -> Result<Self, ReadError> {
        let product = |sizes: [u32; 3]| sizes.into_iter().fold(1u32, u32::saturating_mul);
        if !(1..=1024).contains(&product(self.shape.block)) || !(1..=1 << 16).contains(&product(self.shape.groups)) {
            return Err(ReadError::new(
                line,
                "a launch may have 1 to 1024 work-items in each of 1 to 65536 workgroups",
            ));
        }
        Ok(self)
    }

    /// With the function's wave size.
    pub fn target(&self) -> Target {
        self.setting.target
    }

    /// Where the explicit arguments of a kernel end.
    pub fn argument_bytes(&self) -> u64 {
        self.setting.explicit_arguments
    }

    /// The LDS that a launch needs at least, static and dynamic.
    pub fn least_lds(&self) -> u64 {
        if self.setting.has_dynamic_lds { self.setting.lds_start() } else { self.setting.static_lds }
    }

    /// The name of a variable that the host can read.
    pub fn visible_variable(&self, index: u32) -> Option<&str> {
        let global = self.program.globals.get(index as usize)?;
        matches!(global.definition, Ok(Definition::Variable(Variable { is_visible: true, .. }))).then_some(&global.name)
    }

    pub(crate) fn name_output(&self, location: Location) -> String {
        match location.space {
            Space::Variable(index) => {
                format!("@{}+{}", self.visible_variable(index).unwrap_or_default(), location.offset)
            }
            _ => self.names.of(location, false),
        }
    }

    pub fn name_region(&self, region: &Region) -> String {
        self.name_output(region.start())
    }

    pub fn print_input(&self, input: &Input) -> String {
        self.names.print(input)
    }

    pub fn parse_input(&self, text: &str) -> Result<Input, String> {
        self.names.parse(text)
    }

    /// One launch. A stop gives back the inputs that were chosen so far.
    pub(crate) fn launch(&self, shape: Shape, input: Input, chooser: Option<Chooser<'_>>, limit: u64) -> Launched {
        let source = Source::Chosen(Inputs { input, chooser, setting: &self.setting });
        let mut machine = Machine::new(&self.program, &self.setting, shape, source, limit);
        let ending = machine.run(&self.entry);
        let (work, is_blurred) = (machine.work, machine.is_contended || machine.is_order_dependent);
        let result = match (ending, &mut machine.source) {
            (Err(stop), Source::Chosen(inputs)) => Err((stop, std::mem::take(&mut inputs.input))),
            _ => Ok(Trial::of(machine, self, shape)),
        };
        Launched { result, work, is_blurred }
    }
}

pub(crate) struct Launched {
    pub result: Result<Trial, (Stop, Input)>,
    pub work: u64,
    /// Work-items got in each other's way, so that one alone would tell more.
    pub is_blurred: bool,
}

/// With whether any smaller one is allowed.
fn usual_block(signature: &Signature) -> ([u32; 3], bool) {
    let bounds = signature.attributes.get("amdgpu-flat-work-group-size").and_then(|bounds| {
        let (least, most) = bounds.split_once(',')?;
        Some((least.trim().parse::<u32>().ok()?, most.trim().parse::<u32>().ok()?))
    });
    // A graphics shader is one wave unless it says otherwise.
    let is_one_wave = signature
        .result_attributes
        .words
        .iter()
        .any(|word| word.starts_with("amdgpu_") && word.len() == 9 && word != "amdgpu_cs");
    let (least, most) =
        bounds.unwrap_or((1, if is_one_wave { signature.target.wave_size().lanes() as u32 } else { 1024 }));
    signature.required_block.map_or(([USUAL_ITEMS.min(most).max(least), 1, 1], least <= 1), |block| (block, false))
}
