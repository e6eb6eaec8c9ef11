//! One wave with no code object around it, for looking at single instructions.

use wavetank_isa::object::KernelDescriptor;
use wavetank_isa::{Family, Inst, Target, WaveSize};

use crate::lower::Program;
use crate::machine::{Cluster, Dispatch, Status, Wave, Worker, start};
use crate::observer::Observer;
use crate::{Engine, Finding, Memory, Region, Simd};

pub(crate) const CODE: u64 = 0x1000_0000;
/// The address of the one buffer, which is also where the kernel's arguments are.
pub(crate) const BUFFER: u64 = 0x12_3400_0000;
pub(crate) const BUFFER_BYTES: usize = 1 << 16;
const MAX_STEPS: u64 = 10_000;

impl Dispatch {
    /// One wave that has every register, keeps denormals, and is in IEEE mode with DX10 clamp where those exist.
    /// It gets the scratch descriptor in s[0:3] and the buffer's address in s[4:5]. A0 is the 257th register.
    pub(crate) fn bare(target: Target) -> Self {
        let wave32 = target.wave_size() == WaveSize::Wave32;
        let vgpr_blocks = if wave32 && target.family() != Family::Gfx1250 { 31 } else { 63 };
        let mut dwords = [0u32; 16];
        dwords[11] = 63 | 4 << 14;
        dwords[12] = vgpr_blocks | 0xf0 << 12 | 1 << 21 | 1 << 23;
        dwords[13] = 6 << 1;
        dwords[14] = 0b1001 | u32::from(wave32) << 10;
        Self {
            target,
            descriptor: KernelDescriptor::new(target, bytemuck::cast(dwords)),
            entry: CODE,
            groups: [1; 3],
            block: [target.wave_size().lanes() as u32, 1, 1],
            cluster: [1; 3],
            lds_bytes: 1 << 16,
            scratch_bytes: 1 << 10,
            kernarg_address: BUFFER,
            packet_address: BUFFER,
            queue_address: BUFFER,
            preset: None,
            host: None,
            code: Default::default(),
        }
    }
}

/// The buffer, and code that is followed by `s_endpgm`.
pub(crate) fn memory_with(target: Target, code: &[u8], buffer: &[u8]) -> Memory<'static> {
    let mut code = code.to_vec();
    Inst::parse(target, "s_endpgm").expect("every target has it").encode(&mut code);
    let code = Region::copied("the code", CODE, &code).map(Region::executable);
    let mut memory = Memory::default();
    for region in [code, Region::copied("the buffer", BUFFER, buffer)] {
        region.and_then(|region| memory.map(region)).expect("the regions are small and apart");
    }
    memory
}

/// All the state that an instruction can change.
#[derive(Clone, Debug)]
pub(crate) struct Rig {
    pub dispatch: Dispatch,
    pub wave: Wave,
    pub cluster: Cluster,
    pub buffer: Vec<u8>,
}

impl Rig {
    pub fn new(target: Target) -> Self {
        let dispatch = Dispatch::bare(target);
        let cluster = Cluster::new(&dispatch, 0);
        let wave = start::waves(&dispatch, &Memory::default(), &cluster).remove(0);
        Self { dispatch, wave, cluster, buffer: vec![0; BUFFER_BYTES] }
    }

    /// Runs code to its end, from the state that the last run left.
    pub fn run(&mut self, code: &[u8], simd: Simd) -> Result<(), Box<Finding>> {
        self.run_with(code, simd, None)
    }

    pub fn run_with(
        &mut self,
        code: &[u8],
        simd: Simd,
        observer: Option<&mut dyn Observer>,
    ) -> Result<(), Box<Finding>> {
        let memory = memory_with(self.dispatch.target, code, &self.buffer);
        let dispatch = self.dispatch.clone();
        let program = Program::new(&dispatch, &memory, simd);
        self.run_on(&mut Worker::new(&program, Engine::Interpret, MAX_STEPS, observer))
    }

    /// Lets other waves run the code first, so that it is compiled for what they did. Also gives how many of this wave's
    /// steps were compiled ones.
    pub fn run_after(
        &mut self,
        earlier: &[&Self],
        code: &[u8],
        (simd, engine): (Simd, Engine),
        max_steps: u64,
    ) -> (Result<(), Box<Finding>>, u64) {
        let (dispatch, memory) = (self.dispatch.clone(), memory_with(self.dispatch.target, code, &self.buffer));
        let program = Program::new(&dispatch, &memory, simd);
        let mut worker = Worker::new(&program, engine, max_steps, None);
        let buffer = memory.region_from(BUFFER).expect("the buffer is mapped").bytes();
        for &other in earlier {
            other.clone().run_on(&mut worker).ok();
            buffer.write(&self.buffer);
        }
        let before = worker.compiled_steps();
        (self.run_on(&mut worker), worker.compiled_steps() - before)
    }

    fn run_on(&mut self, worker: &mut Worker<'_, '_>) -> Result<(), Box<Finding>> {
        (self.wave.pc, self.wave.status, self.wave.steps) = (CODE, Status::Running, 0);
        self.cluster.groups[0].barriers.workgroup.members = 1;
        self.cluster.barrier.members = 1;
        let mut outcome = Ok(());
        while outcome.is_ok() && matches!(self.wave.status, Status::Running | Status::Sleeping) {
            outcome = worker.turn(&mut self.wave, &mut self.cluster, MAX_STEPS).map(drop);
        }
        worker.program.memory.read(BUFFER, &mut self.buffer).expect("the buffer is mapped");
        outcome
    }

    /// Whether registers and memory hold the same bits.
    pub fn matches(&self, other: &Self) -> bool {
        self.wave.has_state_of(&other.wave)
            && self.buffer == other.buffer
            && self.cluster.scratch == other.cluster.scratch
            && self.cluster.groups[0].lds == other.cluster.groups[0].lds
    }
}
