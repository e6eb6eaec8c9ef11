//! The one device: its properties, its limits and its contexts.

use wavetank_emu::device::Properties;
use wavetank_isa::{Family, Generation};

use crate::error::{Answer, Code, Failure, describe, require};
use crate::process::Arguments;
use crate::runtime::Runtime;

/// HIP 7.1, whose headers the layouts here follow.
const VERSION: u32 = 70_100_000;
const NAME: &str = "wavetank";
const UUID: &[u8; 16] = b"wavetank00000000";
const BUS_ID: &str = "0000:00:00.0";
/// Every context is the device's primary one.
const CONTEXT: u64 = 16;

/// The size of a `hipDeviceProp_tR0600`, and the offsets of those fields that are no attribute.
const PROPERTIES_BYTES: usize = 1472;
const UUID_OFFSET: usize = 256;
const CLUSTER_LAUNCH_OFFSET: usize = 772;
const TARGET_OFFSET: usize = 1160;
const FEATURES_OFFSET: usize = 1428;
/// The bits of `hipDeviceArch_t`: atomics, doubles, votes, shuffles, the system fence and three-dimensional grids.
const FEATURES: u32 = 0b1001_0111_1111_1111;

/// The stack, the printf buffer and the heap, in the order of `hipLimit_t`.
const LIMITS: [u64; 3] = [16 << 10, 64 << 20, 8 << 20];

/// What a program has set, and may ask for again.
pub(crate) struct Preferences {
    flags: u32,
    limits: [u64; 3],
}

impl Default for Preferences {
    fn default() -> Self {
        Self { flags: 0, limits: LIMITS }
    }
}

impl Preferences {
    /// For each lane, if the program has asked for more than it would get anyway.
    pub fn stack(&self) -> Option<u32> {
        (self.limits[0] > LIMITS[0]).then(|| self.limits[0].try_into().unwrap_or(u32::MAX))
    }
}

/// Its `hipDeviceAttribute_t`, its offset among the properties if it has one, and its value. All others are 0.
type Property = (u32, Option<usize>, u64);

impl Runtime<'_> {
    pub fn properties(&self) -> Properties {
        Properties::of(self.log.options.target)
    }

    /// 9 and 4 for gfx942, and 12 and 5 for gfx1250.
    pub fn capability(&self) -> [u32; 2] {
        let digits = self.log.options.target.name().trim_start_matches("gfx");
        let number: u32 = digits.get(..digits.len() - 1).and_then(|number| number.parse().ok()).unwrap_or(0);
        [number / 10, number % 10]
    }

    #[rustfmt::skip]
    fn table(&self) -> Vec<Property> {
        let Properties { wave_size, lds_bytes, registers_per_unit } = self.properties();
        let (wave_size, lds, registers) = (wave_size.into(), lds_bytes.into(), registers_per_unit.into());
        let [major, minor] = self.capability().map(u64::from);
        let [block, items, units, clock, bus] = [
            Properties::MAX_BLOCK, Properties::ITEMS_PER_UNIT, Properties::COMPUTE_UNITS, Properties::CLOCK_KHZ,
            Properties::BUS_BITS,
        ].map(u64::from);
        let (most, target) = (i32::MAX as u64, self.log.options.target);
        let vgprs = match target.family() {
            Family::Gfx1250 => 1024,
            Family::Gfx90a | Family::Gfx942 | Family::Gfx950 => 512,
            _ => 256,
        };
        let rows = if target.generation() >= Generation::Gfx12 { 1 << 16 } else { most };
        vec![
            (84, Some(288), self.log.options.memory), // totalGlobalMem
            (74, Some(296), lds),                     // sharedMemPerBlock
            (71, Some(304), registers),               // regsPerBlock
            (87, Some(308), wave_size),               // warpSize
            (58, Some(312), most),                    // memPitch
            (56, Some(320), block),                   // maxThreadsPerBlock
            (26, Some(324), block), (27, Some(328), block), (28, Some(332), block), // maxThreadsDim
            (29, Some(336), most), (30, Some(340), rows), (31, Some(344), rows),    // maxGridSize
            (5, Some(348), clock),                    // clockRate
            (83, Some(352), most),                    // totalConstMem
            (23, Some(360), major), (61, Some(364), minor),
            (81, Some(368), 256), (82, Some(376), 256), // textureAlignment, texturePitchAlignment
            (63, Some(388), units),                   // multiProcessorCount
            (3, Some(400), 1),                        // canMapHostMemory
            (85, Some(604), 1),                       // unifiedAddressing
            (60, Some(608), clock),                   // memoryClockRate
            (59, Some(612), bus),                     // memoryBusWidth
            (19, Some(616), 4 << 20),                 // l2CacheSize
            (57, Some(624), items),                   // maxThreadsPerMultiProcessor
            (78, Some(628), 1),                       // streamPrioritiesSupported
            (76, Some(640), lds),                     // sharedMemPerMultiprocessor
            (72, Some(648), registers),               // regsPerMultiprocessor
            (24, Some(652), 1),                       // managedMemory
            (4, Some(684), 1),                        // canUseHostPointerForRegisteredMem
            (10, Some(688), 1),                       // cooperativeLaunch
            (75, Some(696), lds),                     // sharedMemPerBlockOptin
            (13, Some(708), 1),                       // directManagedMemAccessFromHost
            (25, Some(712), items / wave_size),       // maxBlocksPerMultiProcessor
            (90, Some(728), 1),                       // hostRegisterSupported
            (10002, Some(1416), lds),                 // maxSharedMemoryPerMultiProcessor
            (10000, Some(1424), clock),               // clockInstructionRate
            (10015, None, units),                     // PhysicalMultiProcessorCount
            (10017, None, clock),                     // WallClockRate
            (10018, None, 1),                         // NumberOfXccs
            (10019, None, vgprs),                     // MaxAvailableVgprsPerThread
        ]
    }

    fn put_properties(&mut self, result: u64) -> Answer {
        let (mut bytes, target) = ([0; PROPERTIES_BYTES], self.log.options.target);
        // A value that needs more than a dword has a field of two.
        let mut put = |offset: usize, value: &[u8]| bytes[offset..].iter_mut().zip(value).for_each(|(to, b)| *to |= b);
        put(0, NAME.as_bytes());
        put(UUID_OFFSET, UUID);
        put(CLUSTER_LAUNCH_OFFSET, &[u8::from(target.family() == Family::Gfx1250)]);
        put(TARGET_OFFSET, target.name().as_bytes());
        put(FEATURES_OFFSET, &FEATURES.to_le_bytes());
        self.table()
            .into_iter()
            .for_each(|(_, offset, value)| offset.into_iter().for_each(|at| put(at, &value.to_le_bytes())));
        self.process.write(result, &bytes)
    }

    fn put_string(&mut self, result: u64, room: u64, text: &str) -> Answer {
        require(room as i32 > 0, Code::InvalidValue)?;
        self.process.write(result, &[&text.as_bytes()[..text.len().min(room as u32 as usize - 1)], &[0]].concat())
    }

    pub fn device_call(&mut self, name: &str, arguments @ [a, b, ..]: Arguments) -> Answer {
        let device_argument = match name {
            "hipSetDevice" | "hipDevicePrimaryCtxRelease" => Some(0),
            "hipDeviceGet" | "hipDeviceGetUuid" | "hipDeviceTotalMem" | "hipGetDevicePropertiesR0600" => Some(1),
            "hipDevicePrimaryCtxRetain" | "hipDeviceCanAccessPeer" => Some(1),
            "hipDeviceComputeCapability" | "hipDeviceGetAttribute" | "hipDeviceGetName" => Some(2),
            "hipDeviceGetPCIBusId" | "hipCtxCreate" => Some(2),
            _ => None,
        };
        require(device_argument.is_none_or(|index| arguments[index] as u32 == 0), Code::InvalidDevice)?;
        let limit =
            |index: u64| Some(index as u32 as usize).filter(|&at| at < LIMITS.len()).ok_or(Code::UnsupportedLimit);
        match name {
            "hipInit" => require(a as u32 == 0, Code::InvalidValue),
            "hipSetDevice"
            | "hipDevicePrimaryCtxRelease"
            | "hipCtxDestroy"
            | "hipCtxSetCurrent"
            | "hipCtxPushCurrent" => Ok(()),
            "hipDeviceSetCacheConfig" | "hipDeviceSetSharedMemConfig" | "hipProfilerStart" | "hipProfilerStop" => {
                Ok(())
            }
            "hipGetDevice" | "hipDeviceGet" | "hipCtxGetDevice" | "hipChooseDeviceR0600" => self.process.put(a, 0),
            "hipDeviceCanAccessPeer" | "hipDeviceGetCacheConfig" => self.process.put(a, 0),
            "hipDeviceEnablePeerAccess" | "hipDeviceDisablePeerAccess" => Err(Code::InvalidDevice.into()),
            // The second is `hipSharedMemBankSizeFourByte`.
            "hipGetDeviceCount" | "hipDeviceGetSharedMemConfig" => self.process.put(a, 1),
            "hipCtxCreate" | "hipCtxGetCurrent" | "hipDevicePrimaryCtxRetain" => self.process.put(a, CONTEXT),
            "hipCtxPopCurrent" => self.process.offer(a, CONTEXT),
            "hipDriverGetVersion" | "hipRuntimeGetVersion" => self.process.put(a, VERSION),
            "hipGetDevicePropertiesR0600" => self.put_properties(a),
            "hipDeviceGetAttribute" => {
                require(matches!(b as u32, 0..=91 | 10000..=10020), Code::InvalidValue)?;
                let value = self.table().into_iter().find(|row| row.0 == b as u32).map_or(0, |row| row.2);
                self.process.put(a, i32::try_from(value).unwrap_or(i32::MAX))
            }
            "hipDeviceGetName" => self.put_string(a, b, NAME),
            "hipDeviceGetPCIBusId" => self.put_string(a, b, BUS_ID),
            "hipDeviceGetUuid" => self.process.write(a, UUID),
            "hipDeviceTotalMem" => self.process.put(a, self.log.options.memory),
            "hipDeviceComputeCapability" => {
                let [major, minor] = self.capability();
                self.process.put(a, major).and_then(|()| self.process.put(b, minor))
            }
            "hipSetDeviceFlags" => {
                self.preferences.flags = a as u32;
                Ok(())
            }
            "hipGetDeviceFlags" => self.process.put(a, self.preferences.flags),
            "hipDeviceSetLimit" => Ok(limit(a).map(|index| self.preferences.limits[index] = b)?),
            "hipDeviceGetLimit" => self.process.put(a, self.preferences.limits[limit(b)?]),
            "hipDeviceReset" => {
                (self.fault, self.streams, self.preferences) = Default::default();
                self.unload_all();
                self.free_all()
            }
            "hipDrvGetErrorName" | "hipDrvGetErrorString" => {
                let (code, text) = describe(a as u32).ok_or(Code::InvalidValue)?;
                let address = self.process.keep_string(if name.ends_with("Name") { code } else { text })?;
                self.process.put(b, address)
            }
            _ => Err(Failure::NotProvided),
        }
    }
}
