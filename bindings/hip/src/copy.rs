//! Copies and fills. As in AMD's runtime, the addresses decide the direction, whatever the program says it is.

use wavetank_emu::device::Device;

use crate::error::{Answer, Code, Failure, require};
use crate::process::Arguments;
use crate::runtime::Runtime;

/// The most that moves at once.
pub(crate) const CHUNK: u64 = 1 << 20;

/// The rows of a box in memory.
#[derive(Clone, Copy)]
struct Rows {
    start: u64,
    pitch: u64,
    /// How far apart the planes are.
    plane: u64,
}

impl Rows {
    fn flat(start: u64, pitch: u64) -> Self {
        Self { start, pitch, plane: 0 }
    }

    fn line(start: u64) -> Self {
        Self::flat(start, u64::MAX)
    }

    /// From a `hipPitchedPtr` and a position in it.
    fn within([start, pitch, _, height]: [u64; 4], [x, y, z]: [u64; 3]) -> Self {
        let whole = Self { start: start.saturating_add(x), pitch, plane: pitch.saturating_mul(height) };
        Self { start: whole.row(y, z), ..whole }
    }

    fn row(self, y: u64, z: u64) -> u64 {
        self.start.saturating_add(y.saturating_mul(self.pitch)).saturating_add(z.saturating_mul(self.plane))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Device,
    Host,
}

/// The row, the plane, the offset and the length of each piece of a box.
fn pieces([width, height, depth]: [u64; 3]) -> impl Iterator<Item = (u64, u64, u64, u64)> {
    let rows = (0..depth).flat_map(move |z| (0..height).map(move |y| (y, z)));
    rows.flat_map(move |(y, z)| (0..width).step_by(CHUNK as usize).map(move |x| (y, z, x, CHUNK.min(width - x))))
}

fn check_direction(kind: u64) -> Answer {
    const WITHOUT_COMPUTE_UNITS: u32 = 1024;
    require(matches!(kind as u32, 0..=4 | WITHOUT_COMPUTE_UNITS), Code::InvalidMemcpyDirection)
}

impl Runtime<'_> {
    pub fn copy_call(&mut self, name: &str, arguments @ [a, b, c, d, e, f, g, ..]: Arguments) -> Answer {
        let value = |size: usize| &bytemuck::bytes_of(&arguments[1])[..size];
        match name {
            "hipMemcpy" | "hipMemcpyWithStream" => check_direction(d).and_then(|()| self.copy_line(a, b, c)),
            "hipMemcpyHtoD" | "hipMemcpyDtoH" | "hipMemcpyDtoD" => self.copy_line(a, b, c),
            "hipMemcpyPeer" => {
                require(b as u32 | d as u32 == 0, Code::InvalidDevice).and_then(|()| self.copy_line(a, c, e))
            }
            "hipMemcpyToSymbol" => {
                let to = self.within_symbol(a, d, c)?;
                check_direction(e).and_then(|()| self.copy_line(to, b, c))
            }
            "hipMemcpyFromSymbol" => {
                let from = self.within_symbol(b, d, c)?;
                check_direction(e).and_then(|()| self.copy_line(a, from, c))
            }
            "hipMemcpy2D" => check_direction(g).and_then(|()| self.copy(Rows::flat(a, b), Rows::flat(c, d), [e, f, 1])),
            "hipMemcpy3D" => self.copy_box(a),
            "hipMemset" | "hipMemsetD8" => self.fill(Rows::line(a), value(1), [c, 1, 1]),
            "hipMemsetD16" => self.fill(Rows::line(a), value(2), [c.saturating_mul(2), 1, 1]),
            "hipMemsetD32" => self.fill(Rows::line(a), value(4), [c.saturating_mul(4), 1, 1]),
            "hipMemset2D" => self.fill(Rows::flat(a, b), &[c as u8], [d, e, 1]),
            // x86-64 passes the two structs on the stack, after the six registers.
            "hipMemset3D" if cfg!(target_arch = "x86_64") => {
                let [.., start, pitch, row, rows, width, height, depth, _] = arguments;
                self.fill(Rows::within([start, pitch, row, rows], [0; 3]), &[a as u8], [width, height, depth])
            }
            "hipStreamWriteValue32" => self.fill(Rows::line(b), &(c as u32).to_le_bytes(), [4, 1, 1]),
            "hipStreamWriteValue64" => self.fill(Rows::line(b), &c.to_le_bytes(), [8, 1, 1]),
            _ => Err(Failure::NotProvided),
        }
    }

    fn within_symbol(&mut self, symbol: u64, offset: u64, size: u64) -> Answer<u64> {
        let extent = self.symbol(symbol)?;
        let (end, held) = (offset.saturating_add(size), extent.end - extent.start);
        if end > held {
            return Err(
                Code::InvalidValue.because(format!("the copy ends at byte {end} of a variable that has {held}"))
            );
        }
        Ok(extent.start + offset)
    }

    fn copy_line(&mut self, to: u64, from: u64, size: u64) -> Answer {
        self.copy(Rows::line(to), Rows::line(from), [size, 1, 1])
    }

    /// From a `hipMemcpy3DParms`. Each end is an array, a position and a pitched pointer.
    fn copy_box(&mut self, parameters: u64) -> Answer {
        let [from, to]: [[u64; 8]; 2] = self.process.get(parameters)?;
        let [size @ .., kind]: [u64; 4] = self.process.get(parameters + 128)?;
        let rows = |[array, x, y, z, pointer @ ..]: [u64; 8]| match array {
            0 => Ok(Rows::within(pointer, [x, y, z])),
            _ => Err(Failure::NotProvidedFor("for an array".into())),
        };
        check_direction(kind).and_then(|()| self.copy(rows(to)?, rows(from)?, size))
    }

    fn copy(&mut self, to: Rows, from: Rows, size: [u64; 3]) -> Answer {
        if size.contains(&0) {
            return Ok(());
        }
        let (destination, source) = (self.side(to, size)?, self.side(from, size)?);
        for (y, z, x, length) in pieces(size) {
            let bytes = match source {
                Side::Host => self.process.read(from.row(y, z) + x, length)?,
                Side::Device => {
                    let mut bytes = vec![0; length as usize];
                    self.device.read(from.row(y, z) + x, &mut bytes).map(|()| bytes)?
                }
            };
            self.store(destination, to.row(y, z) + x, &bytes)?;
        }
        Ok(())
    }

    fn fill(&mut self, to: Rows, value: &[u8], size: [u64; 3]) -> Answer {
        if size.contains(&0) {
            return Ok(());
        }
        let side = self.side(to, size)?;
        if self.device.extent(to.start).is_none() {
            return Err(Code::InvalidValue.because(format!("{:#x} is not in memory that HIP knows", to.start)));
        }
        let bytes = value.repeat(size[0].min(CHUNK) as usize / value.len());
        pieces(size).try_for_each(|(y, z, x, length)| self.store(side, to.row(y, z) + x, &bytes[..length as usize]))
    }

    fn store(&mut self, side: Side, address: u64, bytes: &[u8]) -> Answer {
        match side {
            Side::Host => self.process.write(address, bytes),
            Side::Device => Ok(self.device.write(address, bytes)?),
        }
    }

    /// Also checks that a box which starts in an allocation ends in it.
    fn side(&self, rows: Rows, [width, height, depth]: [u64; 3]) -> Answer<Side> {
        require(width <= rows.pitch, Code::InvalidPitchValue)?;
        let (start, end) = (rows.start, rows.row(height - 1, depth - 1).saturating_add(width));
        let invalid = |problem: String| Err(Code::InvalidValue.because(problem));
        match self.device.extent(start) {
            Some(extent) if end > extent.end => {
                let (excess, size) = (end - extent.end, extent.end - extent.start);
                invalid(format!("it reaches {excess} bytes past the end of an allocation that has {size}"))
            }
            Some(_) if !self.allocations.is_registered(start) => Ok(Side::Device),
            None if Device::ADDRESSES.contains(&start) => invalid(format!("{start:#x} is outside every allocation")),
            _ => require(start != 0 && end < 1 << 62, Code::InvalidValue).map(|()| Side::Host),
        }
    }
}
