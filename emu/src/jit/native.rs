//! Pages of compiled code, and the calls into them and out again. A page is first writable, and then executable.
//!
//! The code reaches only the wave's registers, the frame, and what a guard has shown to be inside LDS or a region.
#![allow(unsafe_code)]

use std::sync::Arc;

use memmap2::{Mmap, MmapMut};

use super::frame::Frame;
use super::x86::{Assembly, Callee};
use crate::finding::Stop;
use crate::lower::Block;
use crate::machine::{Machine, Row, Vreg};
use crate::ops::Op;

pub(super) struct Native {
    pages: Mmap,
    entry: usize,
    /// The code points to their operations.
    blocks: Vec<Arc<Block>>,
    registers_end: Vreg,
    pub lds_bytes: u32,
}

#[repr(C)]
struct Return {
    exit: usize,
    spare_steps: u64,
}

/// How compiled code came back.
pub(crate) struct Returned {
    pub(super) exit: usize,
    /// Those of the trips before the last.
    pub(super) earlier_steps: u64,
    pub(super) stop: Option<Stop>,
}

struct Caller<'m, 'a> {
    machine: &'m mut Machine<'a>,
    stop: Option<Stop>,
}

/// The only hosts that compile are x86-64 ones on which this is the System V convention.
type Entry = unsafe extern "C" fn(*mut Frame, *mut u32, *mut Row, u64) -> Return;

impl Native {
    pub fn new(assembly: &Assembly, blocks: Vec<Arc<Block>>, registers_end: Vreg, lds_bytes: u32) -> Option<Self> {
        let mut pages = MmapMut::map_anon(assembly.bytes.len()).ok()?;
        pages.copy_from_slice(&assembly.bytes);
        Some(Self { pages: pages.make_exec().ok()?, entry: assembly.entry, blocks, registers_end, lds_bytes })
    }

    /// Other code for the same blocks.
    pub fn sibling(&self, assembly: &Assembly) -> Option<Self> {
        Self::new(assembly, self.blocks.clone(), self.registers_end, self.lds_bytes)
    }

    pub fn len(&self) -> usize {
        self.pages.len()
    }

    pub fn callee(op: &Op) -> Callee {
        let function = (interpret as *const ()).expose_provenance();
        Callee { function, operation: std::ptr::from_ref(op).expose_provenance() }
    }

    /// A loop takes trips for `spare_steps` after its first.
    ///
    /// The wave must be of the size that the code was made for, and the frame's windows on this machine's memory.
    #[inline(always)]
    pub fn run(&self, machine: &mut Machine<'_>, frame: &mut Frame, spare_steps: u64) -> Returned {
        let (wave, lds) = (&mut *machine.wave, &mut machine.cluster.groups);
        let lds = &mut lds[wave.group].lds;
        wave.reserve(self.registers_end);
        assert!(lds.len() >= self.lds_bytes as usize);
        frame.lds = lds.as_mut_ptr().expose_provenance();
        let (rows, scalars) = (wave.rows.as_mut_ptr(), wave.scalars_mut().as_mut_ptr());
        let mut caller = Caller { machine, stop: None };
        frame.caller = (&raw mut caller).expose_provenance();
        // SAFETY: `x86::assemble` put a function of this type there, for a vector unit that the host has. There is room
        // for its registers and its LDS, and no operation that it calls moves either.
        let Return { exit, spare_steps: left } = unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(self.pages.as_ptr().add(self.entry));
            entry(frame, scalars, rows, spare_steps)
        };
        caller.machine.had_effect |= std::mem::take(&mut frame.effect) != 0;
        Returned { exit, earlier_steps: spare_steps.wrapping_sub(left), stop: caller.stop }
    }
}

/// Tells whether the operation stopped the run.
extern "C" fn interpret(caller: &mut Caller<'_, '_>, op: &Op) -> bool {
    op.run(caller.machine).map_err(|stop| caller.stop = Some(stop)).is_err()
}
