//! What the runtime does for a running kernel: it serves hostcalls, prints, and stops the kernel when asked to.

use std::fmt;
use std::sync::{Arc, Mutex};

use wavetank_isa::object::CodeObject;

use super::hostcall::Hostcalls;
use super::{Call, printf};
use crate::finding::Stop;
use crate::launch::Run;
use crate::launch::placement::Placer;
use crate::machine::Host;
use crate::{Kind, MapError, Memory, Region};

/// Pages cost nothing until they are written.
const PRINTF_BUFFER_BYTES: u32 = 64 << 20;
/// A printf buffer starts with how many bytes are used, and how many there are.
const PRINTF_HEADER_BYTES: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

/// The program that launches kernels. Any of a launch's threads may call it.
pub trait Client: Send + Sync {
    /// The whole text of one `printf`.
    fn print(&self, stream: Stream, text: &[u8]);

    /// Asked after every round of turns, so it should be quick.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// Called when every wave polls. Gives the program a moment, and tells whether it may have changed memory.
    fn wait(&self) -> bool {
        false
    }
}

pub(super) struct Services {
    client: Arc<dyn Client>,
    hostcalls: Option<Mutex<Hostcalls>>,
    printf_buffer: Option<u64>,
    grid_barrier: Option<u64>,
    /// The first text that went to standard error, where a failed assertion says what it was.
    complaint: Mutex<Option<Vec<u8>>>,
}

impl Services {
    /// Sets up only those that the kernel's metadata asks for, and gives their memory.
    pub fn new(
        call: &Call<'_>,
        client: Arc<dyn Client>,
        placer: &mut Placer,
    ) -> Result<(Self, Vec<Region<'static>>), MapError> {
        let (kernel, object) = (call.function.kernel(), call.function.object());
        let arguments = kernel.metadata.as_ref().map_or(&[][..], |metadata| &metadata.arguments);
        let asks_for = |kind: &str| arguments.iter().any(|argument| argument.value_kind == kind);
        let volume = |size: [u32; 3]| size.into_iter().fold(1, |volume: u32, axis| volume.saturating_mul(axis));
        let (groups, block) = (volume(call.launch.groups), volume(call.launch.block));
        let mut regions = Vec::new();
        let mut services =
            Self { client, hostcalls: None, printf_buffer: None, grid_barrier: None, complaint: Mutex::default() };
        if asks_for("hidden_hostcall_buffer") {
            let waves = groups.saturating_mul(block.div_ceil(kernel.descriptor.wave_size().lanes() as u32));
            let (hostcalls, region) = Hostcalls::new(waves, placer)?;
            services.hostcalls = Some(Mutex::new(hostcalls));
            regions.push(region);
        }
        let mut add = |name: &str, size: u64, (offset, value): (u64, u32)| {
            let region = Region::zeroed(name, placer.place(size), size)?;
            let address = region.address();
            region.get(address + offset, 4).expect("it is inside").write(&value.to_le_bytes());
            regions.push(region);
            Ok(Some(address))
        };
        if asks_for("hidden_printf_buffer") && printf::are_of_hip(object.printf_formats()) {
            let size = PRINTF_HEADER_BYTES + u64::from(PRINTF_BUFFER_BYTES);
            services.printf_buffer = add("the printf buffer", size, (4, PRINTF_BUFFER_BYTES))?;
        }
        if call.cooperative {
            // The device library's `mg_info`, which ends with a counter and the number of workgroups.
            services.grid_barrier = add("the grid's barrier", 48, (40, groups))?;
        }
        Ok((services, regions))
    }

    /// The values of the hidden arguments that lead to them.
    pub fn pointers(&self) -> Vec<(&'static str, u64)> {
        let hostcalls = self.hostcalls.as_ref().map(|hostcalls| hostcalls.lock().expect("no thread panics").address());
        let all = [
            ("hidden_hostcall_buffer", hostcalls),
            ("hidden_printf_buffer", self.printf_buffer),
            ("hidden_multigrid_sync_arg", self.grid_barrier),
        ];
        all.into_iter().filter_map(|(kind, address)| Some((kind, address?))).collect()
    }

    /// Prints what was buffered, and lets a trap say which assertion failed.
    pub fn finish(&self, memory: &Memory<'_>, object: &CodeObject, run: &mut Run) {
        if let Some(address) = self.printf_buffer {
            self.print_buffer(memory, address, object).expect("the buffer is mapped");
        }
        let trap = run.findings.last_mut().filter(|finding| finding.kind == Kind::Trap);
        if let (Some(trap), Some(complaint)) = (trap, &*self.complaint.lock().expect("no thread panics")) {
            trap.message = format!("the wave trapped after it printed: {}", String::from_utf8_lossy(complaint).trim());
        }
    }

    fn print_buffer(&self, memory: &Memory<'_>, address: u64, object: &CodeObject) -> Result<(), MapError> {
        let mut used = [0; 4];
        memory.read(address, &mut used)?;
        let mut records = vec![0; u32::from_le_bytes(used).min(PRINTF_BUFFER_BYTES) as usize];
        memory.read(address + PRINTF_HEADER_BYTES, &mut records)?;
        let longest =
            printf::read_buffer(&records, object.printf_formats(), &mut |stream, text| self.print(stream, text));
        if records.len() + longest + PRINTF_HEADER_BYTES as usize > PRINTF_BUFFER_BYTES as usize {
            let warning =
                format!("warning: printf filled its {} MiB, so text may be lost\n", PRINTF_BUFFER_BYTES >> 20);
            self.client.print(Stream::Error, warning.as_bytes());
        }
        Ok(())
    }

    fn print(&self, stream: Stream, text: &[u8]) {
        if stream == Stream::Error {
            self.complaint.lock().expect("no thread panics").get_or_insert_with(|| text.to_vec());
        }
        self.client.print(stream, text);
    }
}

impl Host for Services {
    fn attend(&self, memory: &Memory<'_>) -> Result<bool, Stop> {
        if self.client.is_interrupted() {
            return Err(Stop::new(Kind::Limit, "the launch was interrupted"));
        }
        // A thread whose request another has taken waits here for the answer, and so never looks stuck.
        let Some(hostcalls) = &self.hostcalls else { return Ok(false) };
        hostcalls.lock().expect("no thread panics").serve(memory, &mut |stream, text| self.print(stream, text))
    }

    fn wait(&self) -> bool {
        self.client.wait()
    }
}

impl fmt::Debug for Services {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Services").finish_non_exhaustive()
    }
}
