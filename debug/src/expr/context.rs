//! Where an expression is evaluated, and how its values are read.

use std::cell::Cell;
use std::collections::HashMap;

use wavetank_emu::stepping::{Location, Scalar, Space, Span, Stepper, WaveId, WaveView};
use wavetank_isa::{Half, Reg};

use crate::error::{Error, Result, fail};
use crate::frames::{Frame, frames};
use crate::symbols::Symbols;
use crate::value::{Content, OPTIMIZED_OUT, Type, Value, Window, low_bits};

/// The most that is copied of one value.
const MAX_BYTES: u64 = 1 << 16;

pub(crate) struct NamedBuffer {
    /// The one to show first. The others are those of the arguments that point into it, and `arg0` and on.
    pub names: Vec<String>,
    pub address: u64,
    pub len: u64,
    pub element: Scalar,
}

impl NamedBuffer {
    /// As an array.
    pub fn value(&self) -> Value {
        let ty = Type::Array(Type::Scalar(self.element).into(), 8 * self.len / u64::from(self.element.bits()));
        Value::new(ty, Content::Stored(Location::global(self.address)))
    }
}

/// One value, or one for each lane.
#[derive(Clone, Debug)]
pub(crate) enum Printed {
    One(Value),
    Lanes(Vec<Result<Value>>),
}

/// What names stand for, whatever the time.
pub(crate) struct Known<'a> {
    pub symbols: Symbols<'a>,
    pub buffers: Vec<NamedBuffer>,
    /// `$1` and on.
    pub history: Vec<Printed>,
    /// What `set $NAME` has made.
    pub conveniences: HashMap<String, Printed>,
}

impl Known<'_> {
    pub fn buffer(&self, name: &str) -> Option<&NamedBuffer> {
        let own = self.buffers.iter().find(|buffer| buffer.names[0] == name);
        own.or_else(|| self.buffers.iter().find(|buffer| buffer.names.iter().any(|other| other == name)))
    }

    pub fn buffer_at(&self, address: u64) -> Option<&NamedBuffer> {
        self.buffers.iter().find(|buffer| (buffer.address..=buffer.address + buffer.len).contains(&address))
    }
}

#[derive(Clone)]
pub(crate) struct Context<'a, 's> {
    pub now: &'a Stepper<'s>,
    pub known: &'a Known<'s>,
    pub wave: WaveId,
    pub lane: usize,
    /// Counted from the innermost, inlined calls that are not entered yet included.
    pub frame: usize,
    /// Set by what may differ in another lane.
    pub(super) uses_lane: Cell<bool>,
    /// Set by what stands for all lanes, such as a vector register.
    pub(super) spans_lanes: Cell<bool>,
}

impl<'a, 's> Context<'a, 's> {
    pub fn new(now: &'a Stepper<'s>, known: &'a Known<'s>, wave: WaveId, lane: usize, frame: usize) -> Self {
        Self { now, known, wave, lane, frame, uses_lane: Cell::new(false), spans_lanes: Cell::new(false) }
    }

    pub fn in_lane(&self, lane: usize) -> Self {
        Self::new(self.now, self.known, self.wave, lane, self.frame)
    }

    pub fn view(&self) -> Result<WaveView<'a>> {
        let gone = || Error(format!("Wave {} has ended, and its workgroup too. Go back to see its state.", self.wave));
        self.now.wave(self.wave).ok_or_else(gone)
    }

    pub fn pc(&self) -> u64 {
        self.view().map_or(0, |view| view.pc())
    }

    pub fn selected_frame(&self) -> Option<Frame> {
        frames(&self.known.symbols, &self.view().ok()?).nth(self.frame)
    }

    pub fn location(&self, window: Window, offset: u64) -> Location {
        let location = match window {
            Window::Flat => self.now.flat_location(self.wave, self.lane, offset),
            Window::Lds => Location { space: Space::Lds(self.wave / self.now.waves_per_group()), offset },
            Window::Private => Location { space: Space::Private(self.wave, self.lane), offset },
        };
        self.uses_lane.update(|uses| uses || matches!(location.space, Space::Private(..)));
        location
    }

    pub fn byte(&self, content: &Content, offset: u64) -> Option<u8> {
        match content {
            Content::Bits(bits) => bits.to_le_bytes().get(offset as usize).copied(),
            Content::Bytes(bytes) => *bytes.get(offset as usize)?,
            Content::Stored(location) => {
                let mut byte = [0];
                self.now.read(location.after(offset), &mut byte).then_some(byte[0])
            }
            Content::Unavailable(_) => None,
        }
    }

    /// Of a scalar or a pointer.
    pub fn bits(&self, value: &Value) -> Result<u64> {
        let (width, mut bytes) = (value.ty.bits().min(64), [0; 16]);
        let held = &mut bytes[..(value.bit % 8 + width).div_ceil(8) as usize];
        match &value.content {
            Content::Stored(location) => self.read(*location, held)?,
            Content::Unavailable(why) => return fail(format!("The value is not available: {why}.")),
            content => {
                for (offset, byte) in (value.bit / 8..).zip(held) {
                    *byte = self
                        .byte(content, offset)
                        .ok_or_else(|| Error(format!("The value is not available: {OPTIMIZED_OUT}.")))?;
                }
            }
        }
        Ok(low_bits((u128::from_le_bytes(bytes) >> (value.bit % 8)) as u64, width as u32))
    }

    pub fn read(&self, location: Location, out: &mut [u8]) -> Result<()> {
        if self.now.read(location, out) {
            return Ok(());
        }
        if let Some(wave) = self.now.owner(location.space) {
            Self::new(self.now, self.known, wave, 0, 0).view()?;
        }
        let [lds, scratch] = self.now.local_bytes();
        let why = match location.space {
            Space::Lds(_) => format!(": a workgroup has {lds} bytes of LDS"),
            Space::Private(..) => format!(": a lane has {scratch} bytes of scratch"),
            Space::Global if location.offset < lds => format!(". For LDS, write local#{:#x}", location.offset),
            _ => String::new(),
        };
        fail(format!("Cannot access memory at address {}{why}.", self.name_location(location)))
    }

    /// A copy that later instructions do not change. Of a very large array, that is its start.
    pub fn frozen(&self, value: &Value) -> Result<Value> {
        let Some(span) = value.span() else { return Ok(value.clone()) };
        let mut bytes = vec![0; span.len.min(MAX_BYTES) as usize];
        self.read(span.start, &mut bytes)?;
        Ok(Value { bit: value.bit, ..Value::of_bytes(value.ty.clone(), &bytes) })
    }

    pub fn frozen_lanes(&self, printed: Printed) -> Result<Printed> {
        Ok(match printed {
            Printed::One(value) => Printed::One(self.frozen(&value)?),
            Printed::Lanes(lanes) => Printed::Lanes(lanes.into_iter().map(|lane| self.frozen(&lane?)).collect()),
        })
    }

    /// The address that a value is or holds.
    pub fn address(&self, value: &Value) -> Result<Location> {
        match (&value.ty, &value.content) {
            (Type::Pointer(_, window), _) => Ok(self.location(*window, self.bits(value)?)),
            (Type::Array(..) | Type::Record(_), Content::Stored(location)) if is_memory(location.space) => {
                Ok(*location)
            }
            _ => Ok(self.location(Window::Flat, self.integer(value)? as u64)),
        }
    }

    /// What a pointer or an address leads to.
    pub fn target(&self, value: &Value) -> Result<Value> {
        let ty = match &value.ty {
            Type::Pointer(pointee, _) => self.known.symbols.pointee(pointee),
            Type::Array(element, _) => return Ok(value.part((**element).clone(), 0)),
            _ => Type::Void,
        };
        Ok(Value::new(if ty == Type::Void { Type::DWORD } else { ty }, Content::Stored(self.address(value)?)))
    }

    /// For `watch` and `why`: a value that is stored, or else what it is the address of.
    pub fn subject(&self, value: Value) -> Result<Value> {
        match (&value.ty, &value.content) {
            (_, Content::Stored(_)) => Ok(value),
            (Type::Pointer(..), Content::Bits(_)) => self.target(&value),
            _ if self.integer(&value).is_ok_and(|address| self.now.region_at(address as u64).is_some()) => {
                self.target(&value)
            }
            _ => Ok(value),
        }
    }

    /// As in `0x10000 <@out+0x40>` and `local#0x40`.
    pub fn name_location(&self, Location { space, offset }: Location) -> String {
        match space {
            Space::Global => match self.name_global(offset) {
                Some(name) => format!("{offset:#x} <{name}>"),
                None => format!("{offset:#x}"),
            },
            Space::Lds(_) => format!("local#{offset:#x}"),
            Space::Private(..) => format!("private_lane#{offset:#x}"),
            Space::Registers(..) | Space::Pc(_) => self.name_span(Location { space, offset }.span(4)),
        }
    }

    fn name_global(&self, address: u64) -> Option<String> {
        if let Some(buffer) = self.known.buffer_at(address) {
            return Some(format!("@{}+{:#x}", buffer.names[0], address - buffer.address));
        } else if self.known.symbols.symbol_at(address).is_some() {
            return Some(self.known.symbols.name_address(address));
        }
        let region = self.now.region_at(address)?;
        Some(format!("{}+{:#x}", region.name(), address - region.address()))
    }

    /// As in `$v3[5]` and `out[12]`, so that it can be typed again.
    pub fn name_span(&self, span @ Span { start: Location { space, offset }, len }: Span) -> String {
        match space {
            Space::Registers(_, file, lane) => {
                let (first, end) = (offset as u32 / 4, span.end().div_ceil(4) as u32);
                let Ok(whole) = Reg::new(file, first, end - first) else { return "registers".into() };
                let half = whole.with_half(if offset % 4 == 0 { Half::Low } else { Half::High }).ok();
                let register = half.filter(|_| len == 2 && offset % 2 == 0).unwrap_or(whole).to_string();
                let lane = if file.is_vector() { format!("[{lane}]") } else { String::new() };
                format!("${}{lane}", register.trim_start_matches("src_"))
            }
            Space::Pc(_) => "$pc".into(),
            Space::Global => match self.known.buffer_at(offset) {
                Some(NamedBuffer { names, address, element, .. })
                    if u64::from(element.bits()) == 8 * len && (offset - address).is_multiple_of(len) =>
                {
                    format!("{}[{}]", names[0], (offset - address) / len)
                }
                _ => self.name_global(offset).unwrap_or_else(|| format!("{offset:#x}")),
            },
            Space::Lds(_) | Space::Private(..) => self.name_location(span.start),
        }
    }
}

pub(super) fn is_memory(space: Space) -> bool {
    !matches!(space, Space::Registers(..) | Space::Pc(_))
}
