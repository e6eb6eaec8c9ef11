//! The host's side of the hostcall protocol of AMD's device library, which carries `printf` and `assert`.
//!
//! A wave pops a packet from the free stack, fills a slot of eight words for each lane, pushes the packet on the ready
//! stack and polls its flag. The host answers in the slots and clears the flag. A stack's link is a packet's index
//! under a tag, and 0 ends it. A lane sends a long message in pieces, under an id that the host gives it.

use std::collections::HashMap;

use super::{Stream, printf};
use crate::finding::Stop;
use crate::launch::placement::Placer;
use crate::machine::lanes_of;
use crate::memory::Bytes;
use crate::{MapError, Memory, Region};

/// Where the ready stack's top lies among the buffer's first words.
const READY_STACK: u64 = 32;
/// An `amd_signal_t` with no mailbox, so that ringing it does nothing.
const DOORBELL: u64 = 64;
const HEADERS: u64 = 128;
/// The link, the mask of lanes, the service and the flag.
const HEADER_BYTES: u64 = 24;
const SLOT_BYTES: u64 = 64;
const PAYLOAD_BYTES: u64 = 64 * SLOT_BYTES;
/// The free stack must never run out. This is more waves than the scheduler keeps resident.
const MAX_PACKETS: u32 = 1 << 16;
/// For the messages that have begun and not ended, together.
const MAX_PENDING_BYTES: usize = 1 << 30;

const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;

pub(super) struct Hostcalls {
    address: u64,
    packets: u64,
    messages: HashMap<u64, Vec<u8>>,
    next_id: u64,
    pending_bytes: usize,
}

impl Hostcalls {
    pub fn new(waves: u32, placer: &mut Placer) -> Result<(Self, Region<'static>), MapError> {
        let packets = u64::from(waves.clamp(2, MAX_PACKETS).next_power_of_two());
        let size = payloads(packets) + packets * PAYLOAD_BYTES;
        let address = placer.place(size);
        let region = Region::zeroed("the hostcall buffer", address, size)?;
        let put = |offset, words: &[u64]| {
            let bytes = bytemuck::cast_slice(words);
            region.get(address + offset, bytes.len()).expect("it is inside").write(bytes);
        };
        // The free stack starts at packet 0, with a tag so that the link is not 0.
        put(0, &[address + HEADERS, address + payloads(packets), address + DOORBELL, packets, 0, packets - 1]);
        (1..packets).for_each(|index| put(HEADERS + (index - 1) * HEADER_BYTES, &[index]));
        Ok((Self { address, packets, messages: HashMap::new(), next_id: 1, pending_bytes: 0 }, region))
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// Answers every packet that is ready, oldest first, and tells whether there was one.
    pub fn serve(&mut self, memory: &Memory<'_>, print: &mut dyn FnMut(Stream, &[u8])) -> Result<bool, Stop> {
        let (address, packets) = (self.address, self.packets);
        let at = |offset: u64, len: usize| memory.get(address + offset, len).expect("it is inside the buffer");
        let header = |index: u64| HEADERS + index * HEADER_BYTES;
        let mut link = at(READY_STACK, 8).update(|_| 0).expect("it is an aligned word");
        let mut ready = Vec::new();
        while link != 0 {
            if ready.len() as u64 == packets {
                return Err(unknown_protocol());
            }
            ready.push(link % packets);
            [link] = words(at(header(link % packets), 8));
        }
        for &index in ready.iter().rev() {
            let [_, lanes, service] = words(at(header(index), HEADER_BYTES as usize));
            for lane in lanes_of(lanes) {
                let slot = payloads(packets) + index * PAYLOAD_BYTES + lane as u64 * SLOT_BYTES;
                let answer = match service as u32 {
                    PRINTF => self.append(words(at(slot, SLOT_BYTES as usize)), print)?,
                    DEVICE_MEMORY => return Err(Stop::unsupported("device-side malloc")),
                    other => return Err(Stop::unsupported(format_args!("hostcall service {other}"))),
                };
                at(slot, 8).write(&answer.to_le_bytes());
            }
            at(header(index) + 20, 4).write(&[0; 4]);
        }
        Ok(!ready.is_empty())
    }

    /// The first word has a bit for the beginning, one for the end, the count of words in 7:5, and the id above.
    fn append(&mut self, [descriptor, data @ ..]: [u64; 8], print: &mut dyn FnMut(Stream, &[u8])) -> Result<u64, Stop> {
        let (begins, ends, mut id) = (descriptor & 1 != 0, descriptor & 2 != 0, descriptor >> 8);
        if begins {
            (id, self.next_id) = (self.next_id, self.next_id + 1);
            self.messages.insert(id, Vec::new());
            self.pending_bytes += SLOT_BYTES as usize;
        }
        let piece: &[u8] = bytemuck::cast_slice(&data[..descriptor as usize >> 5 & 7]);
        self.messages.get_mut(&id).ok_or_else(unknown_protocol)?.extend(piece);
        self.pending_bytes += piece.len();
        if self.pending_bytes > MAX_PENDING_BYTES {
            return Err(Stop::unsupported(format_args!(
                "more than {} GiB of unfinished printf",
                MAX_PENDING_BYTES >> 30
            )));
        }
        if !ends {
            return Ok(id << 8);
        }
        let message = self.messages.remove(&id).unwrap_or_default();
        self.pending_bytes -= SLOT_BYTES as usize + message.len();
        let (control, rest) = message.split_first_chunk::<8>().ok_or_else(unknown_protocol)?;
        let text = printf::format_message(rest);
        print(if control[0] & 1 == 0 { Stream::Output } else { Stream::Error }, &text);
        Ok(text.len() as u64)
    }
}

fn payloads(packets: u64) -> u64 {
    (HEADERS + packets * HEADER_BYTES).next_multiple_of(PAYLOAD_BYTES)
}

fn words<const N: usize>(bytes: Bytes<'_>) -> [u64; N] {
    let mut words = [0; N];
    bytes.read(bytemuck::cast_slice_mut(&mut words));
    words
}

fn unknown_protocol() -> Stop {
    Stop::unsupported("a hostcall that does not follow the device library's protocol")
}
