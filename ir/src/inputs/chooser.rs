//! Chooses values that are likely to show a compiler's mistakes.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;

use super::Request;
use crate::code::{Function, Op, Padding};
use crate::eval::Restriction;
use crate::run::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::types::{Leaf, space};
use crate::value::{Format, Int, Value};

/// At 0 anything goes. The higher, the smaller the values, which keeps indices, loops and divisors in bounds.
pub(crate) const TAMEST: u32 = 5;
const MAX_CONSTANTS: usize = 4096;

/// What the program's text suggests.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hints {
    integers: Vec<Int>,
    floats: Vec<f64>,
    formats: Vec<Format>,
    /// Pointers must then be valid.
    dereferences: bool,
    /// Arguments are then likely to be offsets, which must be aligned and must not wrap.
    uses_buffers: bool,
    pub uses_strides: bool,
    /// Of the integers that it computes with.
    widths: Vec<u32>,
}

impl Hints {
    pub fn add(&mut self, function: &Function) {
        for block in &function.blocks {
            if let crate::code::Exit::Switch { cases, .. } = &block.exit {
                self.integers.extend(cases.iter().map(|case| case.0.clone()));
            }
            for instruction in &block.instructions {
                let is_register = |value: &Value| matches!(value, Value::Address(..));
                let is_fixed = instruction
                    .operands
                    .first()
                    .and_then(|pointer| pointer.values())
                    .is_some_and(|values| values.iter().all(is_register));
                self.dereferences |= match instruction.op {
                    Op::Load(_) | Op::Store(_) | Op::Atomic { .. } => !is_fixed,
                    Op::CopyBytes { .. } | Op::SetBytes { .. } => true,
                    _ => false,
                };
                if let Op::InBuffer { is_indexed, .. } = instruction.op {
                    (self.uses_buffers, self.uses_strides) = (true, self.uses_strides || is_indexed);
                }
                for operand in &instruction.operands {
                    let Some(leaf) = operand.ty.element() else { continue };
                    let constants = operand.values().unwrap_or_default().iter().filter_map(Value::exact);
                    match leaf {
                        Leaf::Float(format) => {
                            self.formats.push(format);
                            self.floats.extend(constants.map(|bits| format.decode(bits.low())));
                        }
                        _ => {
                            self.widths.push(leaf.width());
                            self.integers.extend(constants.map(|bits| bits.signed(leaf.width())));
                        }
                    }
                }
            }
        }
        self.integers.sort_unstable();
        self.integers.dedup();
        self.integers.truncate(MAX_CONSTANTS);
        self.widths.sort_unstable();
        self.widths.dedup();
        self.formats.sort_unstable();
        self.formats.dedup();
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Boundary,
    Constant,
    Related,
    Small,
    Pattern,
    Random,
    /// For an integer, the bits of floats.
    Other,
}

const KINDS: [Kind; 7] =
    [Kind::Boundary, Kind::Constant, Kind::Related, Kind::Small, Kind::Pattern, Kind::Random, Kind::Other];

pub(crate) struct Chooser<'a> {
    hints: &'a Hints,
    seed: u64,
    tameness: u32,
    /// Each launch favours its own kinds of value.
    weights: [u32; KINDS.len()],
    /// Out of 8, the share of reads at which all work-items get the same value.
    uniform_eighths: u64,
    visits: FxHashMap<(u32, u16), u64>,
    /// For each work-item.
    recent: Vec<Vec<(Leaf, Int)>>,
}

impl<'a> Chooser<'a> {
    pub fn new(hints: &'a Hints, seed: u64, tameness: u32) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let weights = match random.random_range(0..16) {
            0 => [0, 0, 0, 1, 0, 0, 0],
            1 => [0, 0, 0, 0, 0, 1, 0],
            2..6 => [6, 3, 3, 3, 3, 3, 3].map(|weight| weight * random.random_range(0..3) + 1),
            _ => [8, 3, 3, 3, 3, 4, 3],
        };
        let uniform_eighths = [0, 0, 0, 0, 0, 2, 2, 8][random.random_range(0..8)];
        Self { hints, seed, tameness, weights, uniform_eighths, visits: FxHashMap::default(), recent: Vec::new() }
    }

    pub fn choose(&mut self, request: &Request<'_>, default: &Int, is_argument: bool) -> Int {
        let (leaf, item) = (request.leaf, usize::from(request.item));
        if matches!(leaf, Leaf::Pointer(space::FLAT..=space::CONSTANT_32)) && self.hints.dereferences
            || leaf == Leaf::Pointer(space::BUFFER_RESOURCE) && self.hints.uses_buffers
        {
            return default.clone();
        }
        let visits = self.visits.entry((request.site, request.item)).or_default();
        *visits += 1;
        let of_site = mix(self.seed, request.site.into());
        let owner = if of_site % 8 < self.uniform_eighths { u64::MAX } else { request.item.into() };
        self.recent.resize(self.recent.len().max(item + 1), Vec::new());
        let random = Xoshiro256PlusPlus::seed_from_u64(mix(mix(of_site, *visits), owner));
        let mut draw = Draw {
            random,
            hints: self.hints,
            recent: &self.recent[item],
            weights: &self.weights,
            tameness: self.tameness,
        };
        let is_allowed =
            |bits: &Int| request.restriction.is_none_or(|promise| promise.holds(&Value::Exact(bits.clone()), leaf));
        let is_offset = is_argument && self.hints.uses_buffers && leaf == Leaf::I32;
        let bits = (0..32)
            .map(|_| if is_offset { Int::from(16 * draw.below(32)) } else { draw.scalar(leaf) }.wrap(leaf.width()))
            .find(is_allowed)
            .unwrap_or_else(|| match request.restriction {
                Some(Restriction::Ranges(ranges)) => {
                    ranges.first().map_or(Int::ZERO, |range| range.0.wrap(leaf.width()))
                }
                _ => Int::ZERO,
            });
        let padded = match request.padding {
            Padding::Natural => bits.clone(),
            Padding::Ignored => Int::from(draw.random.random::<u64>()) << leaf.width() | &bits,
            Padding::Extended { signed } => bits.extended(leaf.width(), signed),
        };
        let recent = &mut self.recent[item];
        recent.drain(..recent.len().saturating_sub(7));
        recent.push((leaf, bits));
        padded.wrap(8 * request.bytes)
    }
}

pub(crate) fn mix(seed: u64, with: u64) -> u64 {
    let mixed = (seed ^ with.wrapping_mul(0x9e37_79b9_7f4a_7c15)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb) ^ mixed >> 32
}

struct Draw<'a> {
    random: Xoshiro256PlusPlus,
    hints: &'a Hints,
    recent: &'a [(Leaf, Int)],
    weights: &'a [u32],
    tameness: u32,
}

impl Draw<'_> {
    fn below(&mut self, end: u32) -> u32 {
        self.random.random_range(0..end.max(1))
    }

    fn one_of<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len() as u32) as usize].clone()
    }

    fn kind(&mut self) -> Kind {
        let mut left = self.below(self.weights.iter().sum());
        let is_reached = |weight: &u32| left.checked_sub(*weight).map(|rest| left = rest).is_none();
        KINDS[self.weights.iter().position(is_reached).unwrap_or(0)]
    }

    fn scalar(&mut self, leaf: Leaf) -> Int {
        let is_tame = self.below(10) < [0, 5, 8, 10, 10, 10][self.tameness as usize];
        let (least, end) = [(0, 64), (0, 64), (0, 64), (0, 16), (1, 4), (0, 2)][self.tameness as usize];
        match leaf {
            Leaf::Float(format) if is_tame && self.tameness > 2 => {
                format.encode(f64::from(least + self.below(end - least))).into()
            }
            Leaf::Float(format) => self.float(format).into(),
            _ if is_tame => (least + self.below(end - least)).into(),
            Leaf::Pointer(space::FLAT) if self.below(2) == 0 => {
                Int::from(self.one_of(&[SHARED_APERTURE, PRIVATE_APERTURE])) | self.integer(32).wrap(32)
            }
            _ => self.integer(leaf.width()),
        }
    }

    fn noise(&mut self, width: u32) -> Int {
        (0..width.div_ceil(64)).fold(Int::ZERO, |noise, _| noise << 64 | Int::from(self.random.random::<u64>()))
    }

    fn nudge(&mut self) -> Int {
        Int::Small(self.one_of(&[-1, 0, 0, 1]))
    }

    /// A width at which hardware, or a narrower type, may cut the value.
    fn inner_width(&mut self, width: u32) -> u32 {
        let own = self.hints.widths.choose(&mut self.random).copied().filter(|own| (2..width).contains(own));
        let usual = own.unwrap_or(self.one_of(&[8, 16, 16, 24, 32, 32, 64, 128]));
        if usual < width && self.below(2) == 0 { usual } else { width }
    }

    fn integer(&mut self, width: u32) -> Int {
        let related = self.recent.choose(&mut self.random);
        let (constant, format) =
            (self.hints.integers.choose(&mut self.random), self.hints.formats.choose(&mut self.random));
        match (self.kind(), related, constant, format) {
            (Kind::Small, ..) => {
                let end = self.one_of(&[4, 8, width + 2]);
                self.below(end).into()
            }
            (Kind::Random, ..) => {
                self.noise(width).wrap(width) >> if self.below(4) == 0 { self.below(width) } else { 0 }
            }
            (Kind::Related, Some((leaf, other)), ..) => {
                let other = other.extended(leaf.width(), self.below(2) == 0);
                match self.below(6) {
                    0 => -&other + self.nudge(),
                    1 => other ^ Int::power_of_two(self.below(width)),
                    2 => other * Int::from(self.below(8)) + self.nudge(),
                    _ => other + self.nudge(),
                }
            }
            (Kind::Constant, _, Some(constant), _) => match self.below(8) {
                0 => -constant + self.nudge(),
                1 => constant << self.below(width),
                2 => Int::power_of_two(constant.count() % width) + self.nudge(),
                3 => constant ^ self.noise(width) << self.inner_width(width),
                _ => constant + self.nudge(),
            },
            (Kind::Other | Kind::Pattern, _, _, Some(&format)) if width >= format.width() && self.below(8) > 0 => (0
                ..width / format.width())
                .fold(Int::ZERO, |all, _| all << format.width() | Int::from(self.float(format))),
            (Kind::Pattern, ..) => {
                let part = self.one_of(&[8, 8, 16, 32]).min(width);
                (0..width.div_ceil(part).min(64)).fold(Int::ZERO, |all, _| {
                    all << part | if self.below(3) == 0 { self.noise(part) } else { self.boundary(part) }.wrap(part)
                })
            }
            (Kind::Other, ..) => {
                let inner = 1 + self.below(width);
                match self.below(3) {
                    0 => self.noise(inner).signed(inner),
                    1 => Int::mask(inner) << self.below(width),
                    _ => Int::power_of_two(inner - 1) + self.nudge(),
                }
            }
            _ => {
                let inner = self.inner_width(width);
                self.boundary(inner).extended(inner, self.below(2) == 0)
            }
        }
    }

    fn boundary(&mut self, width: u32) -> Int {
        let half = Int::power_of_two(width - 1);
        match self.below(10) {
            0 | 1 => half,
            2 => half - Int::ONE,
            3 => half + Int::ONE,
            _ => Int::Small(self.one_of(&[0, 0, 1, -1, -1, -1, 2, -2])),
        }
    }

    fn float(&mut self, format: Format) -> u64 {
        let sign = format.sign_bit() * u64::from(self.below(2));
        let fraction = self.random.random::<u64>() % (1 << format.fraction_bits());
        let of = |x: f64| format.encode(format.nearest(x));
        let related = self.recent.choose(&mut self.random).filter(|(leaf, _)| leaf.width() == format.width());
        let constant = self.hints.floats.choose(&mut self.random);
        let near = |draw: &mut Self, bits: u64| bits.wrapping_add(draw.nudge().low());
        let bits = match (self.kind(), related, constant) {
            (Kind::Small, ..) => of(f64::from(self.below(9))) | sign,
            (Kind::Random, ..) if self.below(2) == 0 => self.random.random(),
            (Kind::Related, Some((_, other)), _) => near(self, other.low()) ^ sign,
            (Kind::Constant, _, Some(constant)) => {
                near(self, of(*constant)) ^ if self.below(4) == 0 { sign } else { 0 }
            }
            (Kind::Pattern, ..) => {
                // Where conversions change their ways, and ties.
                let (power, any) = (
                    self.one_of(&[0, 7, 8, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, -14, -24, -25, -126, -149, 128]),
                    self.below(600),
                );
                let x = if self.below(3) == 0 { f64::from(any) / 2.0 } else { libm::scalbn(1.0, power) };
                let tie = self.one_of(&[0, 0, 11, 8, 24]);
                near(self, of(x + if tie == 0 { 0.0 } else { libm::scalbn(x, -tie) })) ^ sign
            }
            (Kind::Boundary, ..) => {
                let (infinity, normal) = (format.infinity(), 1 << format.fraction_bits());
                let nans = [infinity | format.quiet_bit(), infinity | fraction.max(1)];
                sign | self.one_of(&[
                    0,
                    0,
                    0,
                    of(1.0),
                    of(0.5),
                    infinity,
                    infinity,
                    infinity - 1,
                    1,
                    fraction,
                    normal - 1,
                    normal,
                    nans[0],
                    nans[1],
                ])
            }
            _ => of(libm::scalbn(1.0, self.below(10) as i32 - 4)) | fraction | sign,
        };
        bits & (format.sign_bit() | (format.sign_bit() - 1))
    }
}
