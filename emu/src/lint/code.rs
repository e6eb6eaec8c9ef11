//! An object's instructions, and where its kernels and functions start.

use std::collections::{BTreeMap, HashSet};

use wavetank_isa::flow::{Control, Flow, Step};
use wavetank_isa::object::{CodeObject, KernelDescriptor, ObjectError};
use wavetank_isa::{Reg, RegFile, Target};

/// A kernel, a function, or code that has no symbol.
pub(super) struct Routine {
    pub name: String,
    pub entry: u64,
    pub target: Target,
    pub descriptor: Option<KernelDescriptor>,
    /// Whether it is called by LLVM's convention. A shader has a function's symbol, but is not.
    pub is_function: bool,
}

pub(super) struct Code {
    sections: Vec<Flow>,
    routines: BTreeMap<u64, Routine>,
    /// Addresses that control comes to other than from the instruction before.
    labels: HashSet<u64>,
}

/// Whether the register is the one in which LLVM's convention keeps the return address.
pub(super) fn is_return_address(reg: Reg) -> bool {
    (reg.file(), reg.index()) == (RegFile::Sgpr, 30)
}

impl Code {
    pub fn new(object: &CodeObject) -> Result<Self, ObjectError> {
        let segments: Vec<_> = object.load(0)?.segments.into_iter().filter(|segment| segment.executable).collect();
        // Functions do not say what their wave size is.
        let target = object.kernels().first().map_or(object.target(), |kernel| kernel.descriptor.target());
        let routine = |name: &str, entry, descriptor: Option<&KernelDescriptor>| {
            let target = descriptor.map_or(target, KernelDescriptor::target);
            (entry, Routine { name: name.into(), entry, target, descriptor: descriptor.cloned(), is_function: false })
        };
        let functions = object.symbols().filter(|symbol| symbol.is_function());
        let kernels =
            object.kernels().iter().map(|kernel| routine(&kernel.name, kernel.entry_address, Some(&kernel.descriptor)));
        let mut routines: BTreeMap<_, _> =
            functions.map(|symbol| routine(&symbol.name, symbol.address, None)).collect();
        routines.extend(kernels);
        if routines.is_empty() {
            routines.extend(segments.iter().map(|segment| routine(&segment.name, segment.address, None)));
        }
        let entries: Vec<_> = routines.values().map(|routine| (routine.entry, routine.target)).collect();
        let sections =
            segments.iter().map(|segment| Flow::new(target, segment.address, &segment.bytes, &entries)).collect();
        let mut code = Self { sections, routines, labels: HashSet::new() };
        code.read_control();
        Ok(code)
    }

    /// Finds the labels, and tells functions from shaders and from subroutines with a convention of their own.
    fn read_control(&mut self) {
        let (mut subroutines, mut callees, mut callers) = (HashSet::new(), HashSet::new(), HashSet::new());
        for step in self.sections.iter().flat_map(Flow::steps).filter(|step| step.control != Control::Next) {
            let leaves_function = match step.control {
                Control::Jump(target) | Control::Branch(target) => {
                    self.labels.insert(target);
                    matches!(step.control, Control::Jump(_))
                        && step.near_target().is_none()
                        && self.routines.contains_key(&target)
                }
                Control::Call { target: Some(target), link } if !is_return_address(link) => {
                    subroutines.insert(target);
                    false
                }
                Control::Call { target, .. } => {
                    callees.insert(target);
                    callers.extend(self.routines.range(..=step.address).next_back().map(|(&entry, _)| entry));
                    false
                }
                Control::Indirect(reg) => reg.is_some_and(is_return_address),
                _ => false,
            };
            if leaves_function && let Some((_, routine)) = self.routines.range_mut(..=step.address).next_back() {
                routine.is_function = routine.descriptor.is_none();
            }
        }
        // A leaf that does not open with a wait is no compiler's. If all its callers are known, it is followed from them.
        let opens_with_wait = |entry| {
            let first = self.block_at(entry).and_then(|steps| steps[0].inst.as_ref());
            first.is_some_and(|inst| inst.operation().starts_with("s_wait"))
        };
        let known = callees.iter().flatten().copied().filter(|_| !callees.contains(&None));
        subroutines.extend(known.filter(|&entry| !callers.contains(&entry) && !opens_with_wait(entry)));
        self.routines.retain(|entry, routine| routine.descriptor.is_some() || !subroutines.contains(entry));
    }

    pub fn instructions(&self) -> usize {
        self.sections.iter().map(|flow| flow.steps().len()).sum()
    }

    pub fn routines(&self) -> impl Iterator<Item = &Routine> {
        self.routines.values()
    }

    pub fn is_function(&self, address: u64) -> bool {
        self.routines.get(&address).is_some_and(|routine| routine.is_function)
    }

    /// The instructions from an address to the next that a path can leave or join.
    pub fn block_at(&self, address: u64) -> Option<&[Step]> {
        let from = |steps: &'_ [Step]| steps.binary_search_by_key(&address, |step| step.address).ok();
        let steps = self.sections.iter().find_map(|flow| Some(&flow.steps()[from(flow.steps())?..]))?;
        let last = steps.iter().position(|step| step.control != Control::Next || self.labels.contains(&step.end()));
        Some(last.map_or(steps, |last| &steps[..=last]))
    }
}
