//! Applies the `waitcnt`, `hazard` and `registers` checks to every path of a program, without running it.
//!
//! Each kernel and each function is walked by itself. A call that leaves its return address in s[30:31] is taken to
//! keep LLVM's calling convention, and the function is held to it. Any other call is followed, and so is one to a
//! hand-written leaf function.

mod code;
mod walk;

use std::collections::{BTreeMap, BTreeSet};

use wavetank_isa::Inst;
use wavetank_isa::object::{CodeObject, KernelDescriptor, ObjectError};

use self::code::{Code, Routine};
use self::walk::{Budget, Walked, walk};
use crate::check::registers;
use crate::launch::{Program, SourceLine};
use crate::{Finding, Place};

/// What was found in one kernel or function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Linted<'a> {
    pub name: String,
    /// By address. Their places have the object's own addresses, and zero for the workgroup and the wave.
    pub findings: Vec<Finding>,
    program: &'a Program,
    object: &'a CodeObject,
}

impl<'a> Linted<'a> {
    pub fn object(&self) -> &'a CodeObject {
        self.object
    }

    /// As `symbol+0xOFFSET`, where the address lies in one.
    pub fn name_address(&self, address: u64) -> String {
        let symbol = self.object.symbol_at(address);
        symbol.map_or_else(|| format!("{address:#x}"), |(symbol, offset)| format!("{}+{offset:#x}", symbol.name))
    }

    /// The source line of an instruction, then the lines that it was inlined or expanded into.
    pub fn source_at(&self, address: u64) -> Vec<SourceLine> {
        self.program.source_at(self.object, address)
    }
}

/// One result for each kernel and function. Code that has neither is walked from the start of its section.
pub fn lint(program: &Program) -> Result<Vec<Linted<'_>>, ObjectError> {
    let mut all = Vec::new();
    for object in program.objects() {
        let code = Code::new(object)?;
        let mut budget = Budget::for_instructions(code.instructions());
        let walks: BTreeMap<_, _> =
            code.routines().map(|routine| (routine.entry, walk(&code, routine, &mut budget))).collect();
        all.extend(code.routines().map(|routine| {
            let mut findings = walks[&routine.entry].findings.clone();
            findings
                .extend(routine.descriptor.iter().flat_map(|descriptor| callees_beyond(routine, descriptor, &walks)));
            Linted { name: routine.name.clone(), findings, program, object }
        }));
    }
    Ok(all)
}

/// Functions use the registers that the kernel allocates.
fn callees_beyond(kernel: &Routine, descriptor: &KernelDescriptor, walks: &BTreeMap<u64, Walked>) -> Vec<Finding> {
    let (mut seen, mut pending) = (BTreeSet::from([kernel.entry]), walks[&kernel.entry].callees.clone());
    let mut findings = Vec::new();
    while let Some(entry) = pending.pop() {
        let Some(callee) = walks.get(&entry).filter(|_| seen.insert(entry)) else { continue };
        pending.extend(&callee.callees);
        findings.extend(callee.highest.iter().find_map(|(address, facts)| {
            let violation = registers::check(facts, descriptor)?;
            let place = place(*address, Some(&facts.inst));
            Some(*violation.into_finding(place.clone(), |_, _| place.clone()))
        }));
    }
    findings
}

fn place(address: u64, inst: Option<&Inst>) -> Place {
    Place { address, instruction: inst.map(ToString::to_string), group: [0; 3], wave: 0 }
}
