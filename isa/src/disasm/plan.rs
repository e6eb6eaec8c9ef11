//! What must be known before the first line is written: which bytes are code, what refers to what, and every label.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use object::elf;

use super::at_wave_size;
use super::names::Names;
use crate::flow::{Control, Flow, Step};
use crate::object::descriptor::ENTRY_OFFSET;
use crate::object::module::{Place, Symbol};
use crate::object::relocation::{Relocation, RelocationKind};
use crate::object::{CodeObject, Kernel};
use crate::{Role, Target, Value, WaveSize};

/// A section's index and an address. The address alone would not tell one section's end from the next one's start.
type Spot = (usize, u64);

/// How many instructions after `s_getpc` its additions are looked for.
const ADDITION_WINDOW: usize = 16;

pub(super) struct Label<'a> {
    pub name: String,
    pub symbol: Option<&'a Symbol>,
}

/// A field that holds an address, or a distance to one.
pub(super) struct Reference {
    pub kind: RelocationKind,
    /// Empty for a bare number.
    pub name: String,
    pub addend: i64,
}

impl Reference {
    pub fn expression(&self, specifier: &str) -> String {
        match self.addend {
            _ if self.name.is_empty() => self.addend.to_string(),
            0 => format!("{}{specifier}", self.name),
            addend => format!("{}{specifier}{addend:+}", self.name),
        }
    }
}

pub(super) struct Plan<'a> {
    pub object: &'a CodeObject,
    pub index: usize,
    /// For each symbol that is written.
    names: Vec<Option<String>>,
    labels: BTreeMap<Spot, Vec<Label<'a>>>,
    references: BTreeMap<Spot, Reference>,
    /// For each section, its runs of code in address order.
    flows: Vec<Vec<Flow>>,
    by_descriptor: HashMap<u64, &'a Kernel>,
    by_name: HashMap<&'a str, usize>,
}

impl<'a> Plan<'a> {
    /// `wave` is the size that the assembler will have reached, and changes at each kernel as it does there.
    pub fn new(object: &'a CodeObject, index: usize, names: &mut Names, wave: &mut WaveSize) -> Self {
        let module = &object.module;
        let mut plan = Self {
            object,
            index,
            names: Vec::new(),
            labels: BTreeMap::new(),
            references: BTreeMap::new(),
            flows: vec![Vec::new(); module.sections.len()],
            by_descriptor: object.kernels().iter().map(|kernel| (kernel.descriptor_address, kernel)).collect(),
            by_name: module.symbols.iter().enumerate().map(|(index, symbol)| (&*symbol.name, index)).collect(),
        };
        plan.name_symbols(names);
        for section in plan.sections() {
            if module.sections[section].is_code() && module.sections[section].zeros == 0 {
                let flows = plan.analyse(section, wave);
                flows.iter().for_each(|flow| plan.label_code(section, flow));
                plan.flows[section] = flows;
            }
            module.sections[section].relocations.iter().for_each(|relocation| plan.refer(section, relocation));
        }
        for kernel in object.kernels().iter().filter(|_| module.linked) {
            let field = kernel.descriptor_address + ENTRY_OFFSET as u64;
            if let Some(section) = module.section_at(field) {
                plan.refer_to((section, field), RelocationKind::Rel64, kernel.entry_address, ENTRY_OFFSET as i64);
            }
        }
        plan
    }

    fn name_symbols(&mut self, names: &mut Names) {
        let module = &self.object.module;
        for symbol in &module.symbols {
            let name = match symbol.place {
                _ if symbol.name.is_empty() || matches!(symbol.kind, elf::STT_SECTION | elf::STT_FILE) => None,
                Place::Absolute if symbol.name == "_DYNAMIC" => None,
                Place::Absolute | Place::Lds => Some(names.claim(&symbol.name)),
                Place::Undefined => Some(names.share(&symbol.name)),
                Place::Section(index) => {
                    let section = &module.sections[index];
                    let inside = section.is_memory() && (section.address..=section.end()).contains(&symbol.address);
                    inside.then(|| names.claim(&symbol.name)).inspect(|name| {
                        let label = Label { name: name.clone(), symbol: Some(symbol) };
                        self.labels.entry((index, symbol.address)).or_default().push(label);
                    })
                }
            };
            self.names.push(name);
        }
    }

    /// The section's code, which is all of it but its descriptors and other data symbols.
    fn analyse(&self, index: usize, wave: &mut WaveSize) -> Vec<Flow> {
        let (section, target) = (&self.object.module.sections[index], self.object.target());
        let initial = at_wave_size(target, *wave);
        let (mut entries, mut runs, mut start) = (Vec::new(), Vec::new(), section.address);
        for (address, label) in self.labels_in(index, section.address..section.end()) {
            let Some(symbol) = label.symbol else { continue };
            let kernel = self.descriptor_of(symbol).and_then(|descriptor| self.kernel_at(descriptor.address));
            *wave = kernel.map_or(*wave, |kernel| kernel.descriptor.wave_size());
            if kernel.is_some() || symbol.is_function() {
                entries.push((address, at_wave_size(target, *wave)));
            } else if symbol.kind == elf::STT_OBJECT && symbol.size != 0 {
                runs.push(start..address.max(start));
                start = address.saturating_add(symbol.size).clamp(start, section.end());
            }
        }
        runs.push(start..section.end());
        let flow = |run: Range<u64>| {
            let [first, last] =
                [run.start, run.end].map(|at| entries.partition_point(|entry: &(u64, Target)| entry.0 < at));
            let target = first.checked_sub(1).map_or(initial, |before| entries[before].1);
            Flow::new(target, run.start, self.bytes(index, run), &entries[first..last])
        };
        runs.into_iter().filter(|run| !run.is_empty()).map(flow).collect()
    }

    fn label_code(&mut self, section: usize, flow: &Flow) {
        for (index, step) in flow.steps().iter().enumerate() {
            let far = match step.control {
                Control::Jump(target) | Control::Call { target: Some(target), .. } if self.object.module.linked => {
                    Some(target)
                }
                _ => None,
            };
            if let Some(target) = step.near_target().or(far).filter(|&target| flow.step_at(target).is_some()) {
                self.label((section, target));
            }
            // In a relocatable object these have relocations, or stay within their section.
            if self.object.module.linked {
                self.find_additions(section, step, &flow.steps()[index + 1..]);
            }
        }
    }

    /// Names the address that literals added to the result of `s_getpc` give, so that it survives an edit.
    fn find_additions(&mut self, section: usize, step: &Step, later: &[Step]) -> Option<()> {
        let inst = step.inst.as_ref().filter(|inst| inst.operation() == "s_get_pc_i64")?;
        let (pair, pc) = (inst.operand(Role::Dst)?.reg()?, step.end());
        let mut low = None;
        for step in later.iter().take(ADDITION_WINDOW).take_while(|step| step.control == Control::Next) {
            let inst = step.inst.as_ref()?;
            let reads = |role| inst.operand(role).and_then(|operand| operand.reg()).filter(|reg| reg.overlaps(pair));
            let part = reads(Role::Src0).map(|reg| reg.index().wrapping_sub(pair.index()));
            let parts = match (inst.operation(), part, inst.operand(Role::Src1).map(|operand| operand.value), low) {
                ("s_add_co_u32", Some(0), Some(Value::Literal(bits)), None) => {
                    low = Some((step.end() - 4, bits));
                    continue;
                }
                ("s_add_co_ci_u32", Some(1), Some(Value::Literal(high)), Some((field, low))) => {
                    let distance = u64::from(high) << 32 | u64::from(low);
                    vec![
                        (field, RelocationKind::Rel32Lo, distance),
                        (step.end() - 4, RelocationKind::Rel32Hi, distance),
                    ]
                }
                ("s_add_nc_u64", Some(0), Some(Value::Literal64(distance)), None) => {
                    vec![(step.end() - 8, RelocationKind::Rel64, distance)]
                }
                _ => continue,
            };
            for (field, kind, distance) in parts {
                self.refer_to((section, field), kind, pc.wrapping_add(distance), (field - pc) as i64);
            }
            break;
        }
        Some(())
    }

    /// The first name of a spot, which is given one if it has none.
    fn label(&mut self, spot: Spot) -> String {
        let name =
            if self.index == 0 { format!(".L{:x}", spot.1) } else { format!(".L{}_{:x}", self.index + 1, spot.1) };
        // Only a section's end can share its address with another spot.
        let name =
            if spot.1 == self.object.module.sections[spot.0].end() { format!("{name}_end{}", spot.0) } else { name };
        self.labels.entry(spot).or_insert_with(|| vec![Label { name, symbol: None }])[0].name.clone()
    }

    fn refer_to(&mut self, field: Spot, kind: RelocationKind, address: u64, addend: i64) -> Option<()> {
        let module = &self.object.module;
        let section = module.section_at(address).or_else(|| module.section_at(address.checked_sub(1)?));
        let name = self.label((section.filter(|&section| module.sections[section].is_memory())?, address));
        self.references.entry(field).or_insert(Reference { kind, name, addend });
        Some(())
    }

    fn refer(&mut self, section: usize, &Relocation { offset, kind, symbol, addend }: &Relocation) {
        let module = &self.object.module;
        let field = (section, module.sections[section].address + offset);
        if kind == RelocationKind::Relative64 && self.refer_to(field, RelocationKind::Abs64, addend as u64, 0).is_some()
        {
            return;
        }
        let (name, addend) = match symbol.map(|index| (&self.names[index], &module.symbols[index])) {
            Some((Some(name), symbol)) if symbol.place != Place::Absolute => (name.clone(), addend),
            Some((None, &Symbol { place: Place::Section(home), address, .. })) if module.sections[home].is_memory() => {
                let start = module.sections[home].address;
                (self.label((home, start)), addend.wrapping_add_unsigned(address.wrapping_sub(start)))
            }
            Some((_, symbol)) => (String::new(), addend.wrapping_add_unsigned(symbol.address)),
            None => (String::new(), addend),
        };
        self.references.insert(field, Reference { kind, name, addend });
    }

    /// The indices of the sections that are written as code or data.
    pub fn sections(&self) -> impl Iterator<Item = usize> + use<'a> {
        self.object
            .module
            .sections
            .iter()
            .enumerate()
            .filter(|(_, section)| section.is_memory())
            .map(|(index, _)| index)
    }

    pub fn flows(&self, section: usize) -> &[Flow] {
        &self.flows[section]
    }

    pub fn bytes(&self, section: usize, addresses: Range<u64>) -> &'a [u8] {
        let section = &self.object.module.sections[section];
        &section.bytes[(addresses.start - section.address) as usize..(addresses.end - section.address) as usize]
    }

    pub fn named_symbols(&self) -> impl Iterator<Item = (&'a Symbol, &str)> {
        self.object.module.symbols.iter().zip(&self.names).filter_map(|(symbol, name)| Some((symbol, name.as_deref()?)))
    }

    pub fn labels_in(&self, section: usize, addresses: Range<u64>) -> impl Iterator<Item = (u64, &Label<'a>)> {
        let labels = self.labels.range((section, addresses.start)..(section, addresses.end));
        labels.flat_map(|(spot, labels)| labels.iter().map(|label| (spot.1, label)))
    }

    pub fn references_in(&self, section: usize, addresses: Range<u64>) -> impl Iterator<Item = (u64, &Reference)> {
        self.references
            .range((section, addresses.start)..(section, addresses.end))
            .map(|(spot, reference)| (spot.1, reference))
    }

    /// The first address after the start of `addresses` that has a label or a reference, or else their end.
    pub fn next_landmark(&self, section: usize, addresses: Range<u64>) -> u64 {
        let later = addresses.start + 1..addresses.end;
        let label = self.labels_in(section, later.clone()).next().map(|(address, _)| address);
        let reference = self.references_in(section, later).next().map(|(address, _)| address);
        label.into_iter().chain(reference).fold(addresses.end, u64::min)
    }

    pub fn kernel_at(&self, descriptor_address: u64) -> Option<&'a Kernel> {
        self.by_descriptor.get(&descriptor_address).copied()
    }

    /// The symbol with a kernel's own name, and how that is written.
    pub fn code_symbol(&self, kernel: &Kernel) -> Option<(&'a Symbol, &str)> {
        let index = *self.by_name.get(&*kernel.name)?;
        Some((&self.object.module.symbols[index], self.names[index].as_deref()?))
    }

    fn descriptor_of(&self, code: &Symbol) -> Option<&'a Symbol> {
        self.by_name.get(&*format!("{}.kd", code.name)).map(|&index| &self.object.module.symbols[index])
    }

    /// `.amdhsa_kernel` protects the code's symbol, and would protect the descriptor's too if that came first.
    pub fn is_protected_by_its_descriptor(&self, code: &Symbol) -> bool {
        let descriptor = self.descriptor_of(code).filter(|_| code.visibility == elf::STV_PROTECTED);
        let descriptor = descriptor.filter(|descriptor| descriptor.visibility == elf::STV_DEFAULT);
        descriptor.is_some_and(|descriptor| match descriptor.place {
            Place::Section(section) => self.as_directives(section, descriptor.address).is_some(),
            _ => false,
        })
    }
}
