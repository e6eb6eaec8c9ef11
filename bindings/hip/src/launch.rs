//! Launches, and what programs ask about a kernel before one.

use wavetank_emu::Kind;
use wavetank_emu::device::{Call, Function, Properties};
use wavetank_emu::launch::Value;

use crate::error::{Answer, Code, Failure, require};
use crate::process::Arguments;
use crate::runtime::Runtime;

/// The keys of the list that passes all arguments as one buffer.
const BUFFER_POINTER: u64 = 1;
const BUFFER_SIZE: u64 = 2;
const END: u64 = 3;
/// Launch attributes, each an id and a value of 64 bytes.
const COOPERATIVE: u32 = 2;
const CLUSTER: u32 = 4;
const ATTRIBUTE_BYTES: u64 = 72;

#[derive(Default)]
struct Request {
    function: u64,
    groups: [u32; 3],
    block: [u32; 3],
    cluster: Option<[u32; 3]>,
    lds: u64,
    cooperative: bool,
    /// The address of a pointer to each argument.
    parameters: u64,
    /// Or else that of the list.
    extra: u64,
}

/// A `dim3` that is passed in two words.
fn dim3(low: u64, high: u64) -> [u32; 3] {
    [low, low >> 32, high].map(|word| word as u32)
}

impl Runtime<'_> {
    pub fn launch_call(&mut self, name: &str, [a, b, c, d, e, f, g, h, i, j, k, l, m, _]: Arguments) -> Answer {
        let base = || Request { function: a, ..Request::default() };
        let by_twin = || Request { groups: dim3(b, c), block: dim3(d, e), parameters: f, lds: g, ..base() };
        let (groups, block) = ([b, c, d].map(|word| word as u32), [e, f, g].map(|word| word as u32));
        let by_handle = || Request { groups, block, lds: (h as u32).into(), parameters: j, extra: k, ..base() };
        match name {
            "hipLaunchKernel" => self.launch(by_twin()),
            "hipExtLaunchKernel" => self.launch_between(by_twin(), [i, j]),
            "hipLaunchCooperativeKernel" => {
                self.launch(Request { cooperative: true, lds: (g as u32).into(), ..by_twin() })
            }
            "hipModuleLaunchKernel" => self.launch(by_handle()),
            "hipModuleLaunchCooperativeKernel" => self.launch(Request { cooperative: true, extra: 0, ..by_handle() }),
            // These count work-items, not workgroups.
            "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel" => {
                require(!block.contains(&0), Code::InvalidConfiguration)?;
                if (0..3).any(|axis| !groups[axis].is_multiple_of(block[axis])) {
                    return Err(Failure::NotProvidedFor("for a grid that ends in part of a workgroup".into()));
                }
                let groups = [0, 1, 2].map(|axis| groups[axis] / block[axis]);
                self.launch_between(Request { groups, ..by_handle() }, [l, m])
            }
            "hipLaunchKernelExC" | "hipDrvLaunchKernelEx" => {
                let is_driver = name.starts_with("hipDrv");
                let mut request = self.configuration(a)?;
                (request.lds, request.extra) =
                    if is_driver { ((request.lds as u32).into(), d) } else { (request.lds, 0) };
                self.launch(Request { function: b, parameters: c, ..request })
            }
            _ => self.kernel_query(name, [a, b, c, d, e]),
        }
    }

    /// Reads a `hipLaunchConfig_t`, whose layout the driver's form shares.
    fn configuration(&mut self, address: u64) -> Answer<Request> {
        let [groups, block]: [[u32; 3]; 2] = self.process.get(address)?;
        let [lds, stream, attributes, count]: [u64; 4] = self.process.get(address + 24)?;
        self.streams.find(stream)?;
        let mut request = Request { groups, block, lds, ..Request::default() };
        for index in 0..u64::from(count as u32) {
            match self.process.get::<[u32; 5]>(attributes.wrapping_add(index * ATTRIBUTE_BYTES))? {
                [COOPERATIVE, _, value, ..] => request.cooperative = value != 0,
                [CLUSTER, _, cluster @ ..] => request.cluster = Some(cluster),
                // Caching, priority and how the host waits.
                [1 | 3 | 8..=10, ..] => {}
                [other, ..] => return Err(Failure::NotProvidedFor(format!("for attribute {other}"))),
            }
        }
        Ok(request)
    }

    /// Either event may be null.
    fn launch_between(&mut self, request: Request, [start, stop]: [u64; 2]) -> Answer {
        let record = |runtime: &mut Self, event| if event == 0 { Ok(()) } else { runtime.streams.record(event) };
        record(self, start)?;
        self.launch(request)?;
        record(self, stop)
    }

    /// As on a GPU, the call succeeds even if the kernel then faults. Later calls give the error.
    fn launch(&mut self, request: Request) -> Answer {
        let function = self.function(request.function)?;
        let mut call = function.call();
        let launch = &mut call.launch;
        (launch.groups, launch.block, launch.cluster) = (request.groups, request.block, request.cluster);
        launch.dynamic_lds = u32::try_from(request.lds).unwrap_or(u32::MAX);
        launch.stack = self.preferences.stack().filter(|_| function.kernel().descriptor.uses_dynamic_stack());
        (launch.settings, call.cooperative) = (self.log.options.settings, request.cooperative);
        self.read_arguments(&function, &request, &mut call)?;
        let volume = |size: [u32; 3]| size.into_iter().fold(1, u32::saturating_mul);
        let resident = self.properties().groups_per_unit(function.kernel(), volume(request.block), request.lds);
        let fits = resident == 0 || volume(request.groups) <= resident * Properties::COMPUTE_UNITS;
        if request.cooperative && !fits {
            let reason = format!("{} workgroups fit at once", resident * Properties::COMPUTE_UNITS);
            return Err(Code::CooperativeLaunchTooLarge.because(reason));
        }

        let registered = self.fetch_registered()?;
        let may_wait = registered.is_empty() && self.allocations.has_shared();
        let run = self.device.launch(&call, self.process.client(may_wait));
        let run = run.map_err(|error| Code::InvalidConfiguration.because(error))?;
        self.fault = run.findings.last().and_then(|finding| match finding.kind {
            // The check of LDS found it, and the run went on.
            Kind::Bounds if finding.message.contains("goes past the workgroup's") => None,
            Kind::Bounds => Some(Code::IllegalAddress),
            Kind::Trap => Some(Code::Assert),
            Kind::Deadlock | Kind::Limit => Some(Code::LaunchTimeOut),
            Kind::Illegal | Kind::Unsupported => Some(Code::LaunchFailure),
            _ => None,
        });
        self.log.run(&call.launch, run);
        self.return_registered(registered)
    }

    fn read_arguments(&mut self, function: &Function, request: &Request, call: &mut Call<'_>) -> Answer {
        if request.extra != 0 {
            require(request.parameters == 0, Code::InvalidValue)?;
            let [first_key, buffer, second_key, size, end]: [u64; 5] = self.process.get(request.extra)?;
            require([first_key, second_key, end] == [BUFFER_POINTER, BUFFER_SIZE, END], Code::InvalidValue)?;
            let size = self.process.get(size)?;
            let bytes = if size == 0 { Vec::new() } else { self.process.read(buffer, size)? };
            return call.set_raw_arguments(bytes).map_err(|error| Code::InvalidValue.because(error));
        }
        let described = function.kernel().metadata.iter().flat_map(|metadata| &metadata.arguments);
        let sizes: Vec<_> = described.filter(|argument| !argument.is_hidden()).map(|a| u64::from(a.size)).collect();
        if !sizes.is_empty() {
            let pointers = self.process.read(request.parameters, 8 * sizes.len() as u64)?;
            let ranges: Vec<_> = pointers.chunks(8).map(bytemuck::pod_read_unaligned).zip(sizes).collect();
            call.launch.arguments = self.process.read_all(&ranges)?.into_iter().map(Value::Bytes).collect();
        } else if function.kernel().metadata.is_none() && request.parameters != 0 {
            return Err(Code::InvalidValue.because("the kernel has no metadata, so its arguments must be one buffer"));
        }
        Ok(())
    }

    fn kernel_query(&mut self, name: &str, [a, b, c, d, e]: [u64; 5]) -> Answer {
        let properties = self.properties();
        match name.replace("hipModule", "hip").trim_end_matches("WithFlags") {
            "hipFuncSetAttribute" | "hipFuncSetCacheConfig" | "hipFuncSetSharedMemConfig" => self.function(a).map(drop),
            "hipFuncGetAttribute" => {
                let value = *self.attributes_of(c)?.get(b as u32 as usize).ok_or(Code::InvalidValue)?;
                self.process.put(a, value)
            }
            "hipFuncGetAttributes" => {
                let [block, lds, _, scratch, registers, ptx, binary, _, dynamic_lds, _] = self.attributes_of(b)?;
                // A `hipFuncAttributes`, in dwords.
                self.process.put(a, [binary, 0, 0, 0, scratch, 0, dynamic_lds, block, registers, 0, ptx, 0, lds, 0])
            }
            "hipOccupancyMaxActiveBlocksPerMultiprocessor" => {
                require(c as i32 > 0, Code::InvalidValue)?;
                let groups = properties.groups_per_unit(self.function(b)?.kernel(), c as u32, d);
                self.process.put(a, groups)
            }
            "hipOccupancyMaxPotentialBlockSize" => {
                let function = self.function(c)?;
                let limit = if e as i32 > 0 { e as u32 } else { u32::MAX };
                let block = Properties::max_block(function.kernel()).min(limit);
                self.process
                    .put(a, properties.groups_per_unit(function.kernel(), block, d) * Properties::COMPUTE_UNITS)?;
                self.process.put(b, block)
            }
            _ => Err(Failure::NotProvided),
        }
    }

    /// In the order of `hipFunction_attribute`.
    fn attributes_of(&mut self, function: u64) -> Answer<[u32; 10]> {
        let function = self.function(function)?;
        let (kernel, [major, minor]) = (function.kernel(), self.capability());
        let (lds, scratch) = (kernel.descriptor.group_segment_size(), kernel.descriptor.private_segment_size());
        let (version, dynamic_lds) = (10 * major + minor, self.properties().lds_bytes.saturating_sub(lds));
        Ok([
            Properties::max_block(kernel),
            lds,
            0,
            scratch,
            Properties::registers(kernel),
            version,
            version,
            0,
            dynamic_lds,
            0,
        ])
    }
}
