//! The code as a list of instructions, with the register banks that each runs under.

use wavetank_emu::stepping::{Loaded, WaveView};
use wavetank_isa::Inst;
use wavetank_isa::flow::{Control, Flow, Step};

use super::Symbols;

pub(super) fn analyse(symbols: &Symbols<'_>) -> Vec<Step> {
    let object = symbols.object;
    let functions =
        object.symbols().filter(|symbol| symbol.is_function()).map(|symbol| (symbol.address, symbols.target));
    let kernels = object.kernels().iter().map(|kernel| (kernel.entry_address, kernel.descriptor.target()));
    let mut entries: Vec<_> =
        kernels.chain(functions).map(|(at, target)| (at.wrapping_add(Loaded::IMAGE_BASE), target)).collect();
    entries.sort_by_key(|(address, _)| *address);
    entries.dedup_by_key(|(address, _)| *address);
    let flows = object.code().map(|(at, bytes)| Flow::new(symbols.target, Loaded::IMAGE_BASE + at, bytes, &entries));
    let mut steps: Vec<_> = flows.flat_map(|flow| flow.steps().to_vec()).collect();
    steps.sort_by_key(|step| step.address);
    steps
}

impl Symbols<'_> {
    /// In order of address.
    pub fn code(&self) -> &[Step] {
        self.code.get_or_init(|| analyse(self))
    }

    /// The place in `code` of the instruction that holds an address.
    pub fn index_of(&self, address: u64) -> Option<usize> {
        let index = self.code().partition_point(|step| step.end() <= address);
        self.code().get(index).filter(|step| step.address <= address).map(|_| index)
    }

    /// The instructions of the function that holds an address, without the padding after it.
    pub fn function_at(&self, address: u64) -> &[Step] {
        let owner = |address: u64| self.function_name(address);
        let (code, own) = (self.code(), owner(address));
        let Some(index) = self.index_of(address) else { return &[] };
        let start = index - code[..index].iter().rev().take_while(|step| owner(step.address) == own).count();
        let rest = code[index..].iter().take_while(|step| owner(step.address) == own).count();
        let is_padding = |step: &&Step| {
            !step.reached && step.inst.as_ref().is_none_or(|inst| matches!(inst.operation(), "s_nop" | "s_code_end"))
        };
        let padding = code[index + 1..index + rest].iter().rev().take_while(is_padding).count();
        &code[start..index + rest - padding]
    }

    /// With true register numbers. A wave that stands at it knows its banks even where the code does not tell.
    pub fn inst(&self, step: &Step, wave: Option<&WaveView<'_>>) -> Option<Inst> {
        match wave.filter(|wave| wave.pc() == step.address) {
            Some(wave) => wave.inst(),
            None => step.banks.apply(step.inst.as_ref()?),
        }
    }

    pub fn text_of(&self, step: &Step, wave: Option<&WaveView<'_>>) -> String {
        let text = match (self.inst(step, wave), &step.inst) {
            (Some(inst), _) => inst.to_string(),
            (None, Some(inst)) => format!("{inst} /*the banks vary*/"),
            (None, None) => "(bad)".to_owned(),
        };
        match step.control {
            Control::Jump(to) | Control::Branch(to) | Control::Call { target: Some(to), .. } => {
                format!("{text} <{}>", self.label_at(to).map_or_else(|| self.name_address(to), str::to_owned))
            }
            _ => text,
        }
    }
}
