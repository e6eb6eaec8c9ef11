//! What memory holds before anything is written to it.

use super::memory::Record;
use super::{Location, Machine, Source, Space};
use crate::inputs::{Request, background};
use crate::types::Leaf;
use crate::value::{Int, Value};

impl Machine<'_> {
    /// Gives a value to those of the bytes that have none.
    pub(super) fn fill(&mut self, location: Location, request: &Request<'_>) {
        let untouched = (0..request.bytes).filter(|&at| self.memory.cell(location.plus(at)).record == 0).count() as u32;
        if untouched == 0 {
            return;
        }
        let byte = Request { site: request.site, ..Request::plain(Leaf::Int(8), 0, request.item) };
        for at in 0..request.bytes {
            if self.memory.cell(location.plus(at)).record != 0 {
                continue;
            }
            let mut record =
                self.initial(location.plus(at), if at == 0 && untouched == request.bytes { request } else { &byte });
            self.settle(&mut record.value, 8 * record.bytes);
            let (start, bytes) = (Location { offset: record.offset, ..location }, record.bytes);
            let number = self.memory.add(record);
            for at in 0..bytes {
                let cell = self.memory.cell(start.plus(at));
                cell.record = if cell.record == 0 { number } else { cell.record };
            }
        }
    }

    /// A record that covers at least the first byte.
    fn initial(&mut self, location: Location, request: &Request<'_>) -> Record {
        let Location { space, offset } = location;
        let byte = |byte: Option<u8>| {
            Record::initial(offset, 1, byte.map_or_else(|| Value::any(8), |byte| Value::of(u32::from(byte))))
        };
        match space {
            Space::Stack(..) => Record::initial(offset, request.bytes, Value::any(8 * request.bytes)),
            Space::Nowhere => byte(Some(0)),
            Space::Packet => byte(self.packet_byte(offset)),
            Space::Kernarg if offset >= self.setting.hidden_arguments() => {
                byte(self.hidden_byte(offset - self.setting.hidden_arguments()))
            }
            Space::Variable(index) => {
                let Some(variable) = self.variable(index) else { return byte(None) };
                match variable.initial.range(..=offset).next_back() {
                    Some((&start, (leaf, value))) if offset - start < leaf.bytes().into() => {
                        Record::initial(start, leaf.bytes(), value.clone())
                    }
                    _ => byte(variable.is_zeroed.then_some(0)),
                }
            }
            _ => match &mut self.source {
                Source::Chosen(inputs) => {
                    let (start, bytes, bits) = inputs.at(location.of_input(), request);
                    Record::initial(start, bytes, Value::Exact(bits))
                }
                Source::Given(regions, _) => {
                    let byte = |at: u32| {
                        crate::trial::byte_at(regions, location.plus(at))
                            .unwrap_or_else(|| background(location.plus(at)))
                    };
                    let bytes: Vec<_> = (0..request.bytes).map(byte).collect();
                    Record::initial(offset, request.bytes, Value::Exact(Int::from_le_bytes(&bytes)))
                }
            },
        }
    }

    /// Of the HSA dispatch packet, where the launch decides it.
    fn packet_byte(&self, offset: u64) -> Option<u8> {
        let (shape, at) = (self.shape, offset as usize);
        match at {
            4..10 => Some(shape.block[(at - 4) / 2].to_le_bytes()[at % 2]),
            12..24 => Some(shape.block[(at - 12) / 4].wrapping_mul(shape.groups[(at - 12) / 4]).to_le_bytes()[at % 4]),
            _ => None,
        }
    }

    /// Of the hidden arguments of code object version 5: counts of groups, their sizes, remainders, and offsets.
    fn hidden_byte(&self, offset: u64) -> Option<u8> {
        let at = offset as usize;
        match at {
            _ if !self.setting.has_fixed_hidden_arguments => None,
            0..12 => Some(self.shape.groups[at / 4].to_le_bytes()[at % 4]),
            12..18 => Some(self.shape.block[(at - 12) / 2].to_le_bytes()[at % 2]),
            18..24 | 40..64 => Some(0),
            _ => None,
        }
    }
}
