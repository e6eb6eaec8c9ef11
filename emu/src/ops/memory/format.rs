//! Buffer loads and stores that convert between a format in memory and components in registers.

use std::array::from_fn;

use wavetank_isa::{Encoding, Generation, Modifier, Role};

use super::Name;
use super::address::Addresses;
use super::buffer::Buffer;
use super::port::{Part, Port};
use super::registers::{Values, active_rows, keeps_other_half};
use super::transfer::with_status;
use crate::finding::Stop;
use crate::float::{Format, Overflow, Rounding};
use crate::lower::Lowering;
use crate::machine::{Field, ROW_LANES, Wave, lanes_of};
use crate::observer::Peer;
use crate::ops::{Lowered, Op};

/// How a channel's bits stand for a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Numeric {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
}

use Numeric::*;

const ALL: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const FIXED: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const UNSCALED: &[Numeric] = &[Unorm, Snorm, Uint, Sint];
const WHOLE: &[Numeric] = &[Uint, Sint, Float];

/// gfx9's data formats from 1 on, as each channel's bits from the lowest. Then the numeric formats that each has on
/// gfx10, and from gfx11: those generations number the pairs in this order.
#[rustfmt::skip]
const DATA_FORMATS: [(&[u32], [&[Numeric]; 2]); 14] = [
    (&[8],              [FIXED, FIXED]),
    (&[16],             [ALL, ALL]),
    (&[8, 8],           [FIXED, FIXED]),
    (&[32],             [WHOLE, WHOLE]),
    (&[16, 16],         [ALL, ALL]),
    (&[11, 11, 10],     [ALL, &[Float]]),
    (&[10, 11, 11],     [ALL, &[Float]]),
    (&[2, 10, 10, 10],  [FIXED, UNSCALED]),
    (&[10, 10, 10, 2],  [FIXED, FIXED]),
    (&[8, 8, 8, 8],     [FIXED, FIXED]),
    (&[32, 32],         [WHOLE, WHOLE]),
    (&[16, 16, 16, 16], [ALL, ALL]),
    (&[32, 32, 32],     [WHOLE, WHOLE]),
    (&[32, 32, 32, 32], [WHOLE, WHOLE]),
];

fn find_format(generation: Generation, code: u32) -> Option<(&'static [u32], Numeric)> {
    if generation == Generation::Gfx9 {
        let (channels, [allowed, _]) = DATA_FORMATS.get((code as usize & 15).checked_sub(1)?)?;
        let numeric = if code >> 4 == 7 { Float } else { *FIXED.get(code as usize >> 4)? };
        return allowed.contains(&numeric).then_some((channels, numeric));
    }
    let column = usize::from(generation > Generation::Gfx10);
    let pairs = DATA_FORMATS.iter().flat_map(|(channels, kinds)| kinds[column].iter().map(|&kind| (*channels, kind)));
    pairs.into_iter().nth(code.checked_sub(1)? as usize)
}

/// A format, and which channel each component is.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// None at all for the invalid format, which reads zero and writes nothing.
    channels: &'static [u32],
    numeric: Numeric,
    selects: [u32; 4],
}

const SELECT_ONE: u32 = 1;
const SELECT_X: u32 = 4;

impl Layout {
    fn bytes(self) -> u32 {
        self.channels.iter().sum::<u32>() / 8
    }

    /// Each channel's select, lowest bit and width.
    fn fields(self) -> impl Iterator<Item = (u32, u32, u32)> {
        let lows = self.channels.iter().scan(0, |low, bits| Some(std::mem::replace(low, *low + bits)));
        (SELECT_X..).zip(lows).zip(self.channels).map(|((select, low), &bits)| (select, low, bits))
    }

    fn unpack(self, element: u128, register: Format) -> [u32; 4] {
        self.selects.map(|wanted| match self.fields().find(|&(select, ..)| select == wanted) {
            Some((_, low, bits)) => self.numeric.decode(Field(0, bits).get((element >> low) as u32), bits, register),
            None if wanted != SELECT_ONE => 0,
            None if matches!(self.numeric, Uint | Sint) => 1,
            None => convert(1.0, register, Rounding::NearestEven),
        })
    }

    /// A channel that no component selects becomes zero.
    fn pack(self, components: &[u32], register: Format) -> u128 {
        let channel = |(wanted, low, bits)| {
            let (&value, _) = components.iter().zip(self.selects).find(|&(_, select)| select == wanted)?;
            Some(u128::from(Field(0, bits).get(self.numeric.encode(value, bits, register))) << low)
        };
        self.fields().filter_map(channel).sum()
    }
}

impl Numeric {
    /// The least and the greatest integer of a channel.
    fn range(self, bits: u32) -> (i64, i64) {
        match self {
            Snorm | Sscaled | Sint => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
            _ => (0, (1 << bits) - 1),
        }
    }

    /// The integer in the low `bits`.
    fn integer(self, value: u32, bits: u32) -> i64 {
        let (value, (least, greatest)) = (i64::from(value), self.range(bits));
        if value > greatest { value + 2 * least } else { value }
    }

    fn decode(self, channel: u32, bits: u32, register: Format) -> u32 {
        let (integer, greatest) = (self.integer(channel, bits), self.range(bits).1);
        match self {
            Uint | Sint => integer as u32,
            Uscaled | Sscaled => convert(integer as f64, register, Rounding::NearestEven),
            Unorm | Snorm => convert((integer as f64 / greatest as f64).max(-1.0), register, Rounding::NearestEven),
            Float if bits == register.bits() => channel,
            Float if bits == 32 => convert(Format::F32.to_f64(channel.into()), register, Rounding::TowardZero),
            Float => {
                convert(Format::F16.to_f64((channel << missing_bits(bits)).into()), register, Rounding::TowardZero)
            }
        }
    }

    /// Values beyond the channel's range saturate.
    fn encode(self, component: u32, bits: u32, register: Format) -> u32 {
        let (value, (least, greatest)) = (register.to_f64(component.into()), self.range(bits));
        let integer = match self {
            Uint | Sint => self.integer(component, register.bits()),
            Uscaled | Sscaled => value as i64,
            Unorm | Snorm => (value.clamp(-1.0, 1.0) * greatest as f64).round_ties_even() as i64,
            Float if bits == register.bits() => return component,
            Float if bits == 32 => return convert(value, Format::F32, Rounding::TowardZero),
            Float if bits < 16 && value < 0.0 => 0,
            Float => return convert(value, Format::F16, Rounding::TowardZero) >> missing_bits(bits),
        };
        integer.clamp(least, greatest) as u32
    }
}

/// A float of 10 or 11 bits is an f16 with no sign, and without this many low bits.
fn missing_bits(bits: u32) -> u32 {
    15u32.saturating_sub(bits)
}

fn convert(value: f64, format: Format, rounding: Rounding) -> u32 {
    format.encode(Format::F64.decode(value.to_bits()), rounding, Overflow::ToInfinity) as u32
}

/// The memory side of a formatted access.
pub(super) struct Formatted {
    buffer: Buffer,
    generation: Generation,
    /// A typed instruction has its own format.
    format: Option<u32>,
    register: Format,
}

impl Formatted {
    pub fn of(cx: &Lowering<'_>) -> Result<Self, Stop> {
        Ok(Self {
            buffer: Buffer::of(cx)?,
            generation: cx.target.generation(),
            format: (cx.inst.encoding() == Encoding::TypedBuffer).then(|| cx.field(Modifier::Format)),
            register: if Name(cx.name).has("d16") { Format::F16 } else { Format::F32 },
        })
    }

    pub fn layout(&self, wave: &Wave) -> Result<Layout, Stop> {
        let descriptor = self.buffer.descriptor(wave);
        let code = self.format.unwrap_or(descriptor.format);
        if code == 0 || (self.generation == Generation::Gfx9 && code & 15 == 0) {
            return Ok(Layout { channels: &[], numeric: Uint, selects: [0; 4] });
        }
        let found = find_format(self.generation, code);
        let (channels, numeric) = found.ok_or_else(|| Stop::unsupported(format_args!("buffer format {code}")))?;
        let select = |component: u32| match self.format {
            Some(_) => SELECT_X + component,
            None => descriptor.selects >> (3 * component) & 7,
        };
        Ok(Layout { channels, numeric, selects: [0, 1, 2, 3].map(select) })
    }

    /// The range check is all or nothing.
    fn addresses(&self, wave: &Wave, layout: Layout, row: usize) -> Addresses {
        let mut addresses = self.buffer.row(wave, row, layout.bytes());
        addresses.drop_lanes(addresses.short);
        addresses
    }

    pub fn load(&self, port: &mut Port<'_, '_>, layout: Layout, row: usize, lanes: u32) -> [[u32; 4]; ROW_LANES] {
        let (addresses, mut values): (_, Values) = (self.addresses(port.machine.wave, layout, row), [0; _]);
        port.read_lanes(&addresses, lanes, Part::whole(layout.bytes(), Peer::Computed), &mut values);
        let dwords = layout.bytes().div_ceil(4) as usize;
        let element = |lane| values[lane * dwords..][..dwords].iter().rfold(0, |high, &low| high << 32 | low as u128);
        from_fn(|lane| layout.unpack(element(lane), self.register))
    }

    fn store(&self, port: &mut Port<'_, '_>, layout: Layout, (row, lanes): (usize, u32), elements: [u128; ROW_LANES]) {
        let (addresses, dwords) = (self.addresses(port.machine.wave, layout, row), layout.bytes().div_ceil(4));
        let mut values: Values = [0; _];
        let split = elements.into_iter().flat_map(|bits| (0..dwords).map(move |dword| (bits >> (32 * dword)) as u32));
        values.iter_mut().zip(split).for_each(|(value, dword)| *value = dword);
        port.write_lanes(&addresses, lanes, Part::whole(layout.bytes(), Peer::Computed), &values);
    }
}

/// Each component's register, counted from the first, and its bits there.
fn components(name: Name) -> Vec<(u32, Field)> {
    let place = |component: u32| match name.has("d16") {
        true => (component / 2, Field::half(component % 2 == 1 || name.has("hi"))),
        false => (component, Field::WHOLE),
    };
    (0..name.words().last().map_or(0, str::len) as u32).map(place).collect()
}

pub(super) fn lower(cx: &Lowering<'_>) -> Lowered {
    if Name(cx.name).has("load") { with_status(cx, load(cx)?) } else { store(cx) }
}

fn load(cx: &Lowering<'_>) -> Lowered {
    let (source, first, places) = (Formatted::of(cx)?, cx.vector(Role::Dst)?, components(Name(cx.name)));
    let clears = !keeps_other_half(cx.target);
    Ok(Op::machine(move |machine| {
        let layout = source.layout(machine.wave)?;
        Port::open(machine, |port| {
            for (row, lanes) in active_rows(port.machine.wave) {
                let loaded = source.load(port, layout, row, lanes);
                let lanes = if port.has_faulted() { 0 } else { lanes };
                for (component, &(dword, field)) in places.iter().enumerate() {
                    let register = port.machine.wave.row_mut(first + dword, row);
                    for lane in lanes_of(lanes.into()) {
                        let kept = if clears && component % 2 == 0 { 0 } else { register[lane] };
                        register[lane] = field.set(kept, loaded[lane][component]);
                    }
                }
            }
        })
    }))
}

fn store(cx: &Lowering<'_>) -> Lowered {
    let (sink, first, places) = (Formatted::of(cx)?, cx.vector(Role::Data0)?, components(Name(cx.name)));
    Ok(Op::machine(move |machine| {
        let layout = sink.layout(machine.wave)?;
        Port::open(machine, |port| {
            for (row, lanes) in active_rows(port.machine.wave) {
                let elements = from_fn(|lane| {
                    let read =
                        |&(dword, field): &(u32, Field)| field.get(port.machine.wave.row(first + dword, row)[lane]);
                    let components: [u32; 4] = from_fn(|component| places.get(component).map_or(0, read));
                    layout.pack(&components, sink.register)
                });
                sink.store(port, layout, (row, lanes), elements);
            }
        })
    }))
}
