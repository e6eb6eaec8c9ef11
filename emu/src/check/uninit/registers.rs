//! Which bits of a wave's registers are undefined.

use wavetank_isa::Generation;

use super::operands::Operands;
use super::origin::{Origin, Source};
use crate::lower::first_agpr;
use crate::machine::{Dispatch, Sreg, Vreg, Wave, lanes_of, start};

/// The undefined bits of each lane.
pub(super) type Bits = [u32; 64];

struct Vector {
    /// The lanes that have an undefined bit. Most steps look no further.
    lanes: u64,
    /// Valid in those lanes. None if all their bits are undefined.
    bits: Option<Box<Bits>>,
    origin: Origin,
}

pub(in crate::check) struct Registers {
    /// By `Vreg`.
    vectors: Vec<Vector>,
    /// By `Sreg`.
    scalars: Box<[(u32, Origin); 256]>,
    first_agpr: Option<Vreg>,
}

impl Registers {
    pub(super) fn at_start(dispatch: &Dispatch, wave: &Wave) -> Self {
        let sgprs = start::sgpr_count(dispatch);
        let scalar = |index: usize| {
            let place = Sreg(index as u8);
            // The rest are trap temporaries, EXEC, and state that hardware or the runtime sets up.
            let is_undefined = (sgprs..Sreg::TTMP0.0.into()).contains(&index) || [Sreg::M0, Sreg::SCC].contains(&place);
            let bits = if place == Sreg::SCC { 1 } else { u32::MAX };
            (if is_undefined { bits } else { 0 }, Origin::new(Source::Scalar(place)))
        };
        let first_agpr = (dispatch.target.generation() == Generation::Gfx9).then(|| first_agpr(dispatch));
        let mut registers = Self { vectors: Vec::new(), scalars: Box::new(std::array::from_fn(scalar)), first_agpr };
        registers.keep_up_with(wave);
        (0..start::vgpr_count(dispatch)).for_each(|index| registers.vector_mut(Vreg::V0 + index).lanes = 0);
        registers
    }

    /// Makes room for the registers that the wave has room for.
    #[inline]
    pub(super) fn keep_up_with(&mut self, wave: &Wave) {
        if !self.has_room_of(wave) {
            self.reserve(wave.registers_end(), wave.all_lanes);
        }
    }

    #[inline]
    pub(super) fn has_room_of(&self, wave: &Wave) -> bool {
        self.vectors.len() * wave.rows_per_register >= wave.rows.len()
    }

    #[cold]
    fn reserve(&mut self, end: Vreg, lanes: u64) {
        let fresh = |place| Vector { lanes, bits: None, origin: Origin::of_vector(Vreg(place), self.first_agpr) };
        self.vectors.extend((self.vectors.len() as u32..end.0).map(fresh));
    }

    #[inline]
    fn vector(&self, register: Vreg) -> &Vector {
        &self.vectors[register.0 as usize]
    }

    #[inline]
    fn vector_mut(&mut self, register: Vreg) -> &mut Vector {
        &mut self.vectors[register.0 as usize]
    }

    #[inline]
    pub(super) fn scalar(&self, register: Sreg) -> u32 {
        self.scalars[usize::from(register.0)].0
    }

    pub(super) fn lane(&self, register: Vreg, lane: usize) -> u32 {
        let Vector { lanes, bits, .. } = self.vector(register);
        if lanes >> lane & 1 == 0 { 0 } else { bits.as_ref().map_or(u32::MAX, |bits| bits[lane]) }
    }

    /// None if the register is all defined.
    pub(super) fn bits(&self, register: Vreg) -> Option<Bits> {
        let Vector { lanes, bits, .. } = self.vector(register);
        (*lanes != 0).then(|| {
            let mut bits = bits.as_deref().copied().unwrap_or([u32::MAX; 64]);
            lanes_of(!lanes).for_each(|lane| bits[lane] = 0);
            bits
        })
    }

    /// The lanes that see an undefined bit in any of the operands.
    #[inline]
    pub(super) fn undefined_lanes(&self, operands: &Operands) -> u64 {
        let scalars = operands.scalars.iter().fold(0, |bits, &register| bits | self.scalar(register));
        let everywhere = if scalars == 0 { 0 } else { u64::MAX };
        operands.vectors.iter().fold(everywhere, |lanes, &register| lanes | self.vector(register).lanes)
    }

    /// That of the first operand in which one of these lanes sees an undefined bit.
    #[inline]
    pub(super) fn origin(&self, operands: &Operands, lanes: u64) -> Option<Origin> {
        let vectors = operands.vectors.iter().map(|&register| self.vector(register));
        let scalars = operands.scalars.iter().map(|register| self.scalars[usize::from(register.0)]);
        let vectors = vectors.filter(|vector| vector.lanes & lanes != 0).map(|vector| vector.origin);
        vectors.chain(scalars.filter(|(bits, _)| *bits != 0 && lanes != 0).map(|(_, origin)| origin)).next()
    }

    /// Defines the scalars, and these lanes of the vectors.
    #[inline]
    pub(super) fn define(&mut self, operands: &Operands, lanes: u64) {
        operands.vectors.iter().for_each(|&register| self.define_lanes(register, lanes));
        operands.scalars.iter().for_each(|register| self.scalars[usize::from(register.0)].0 = 0);
    }

    #[inline]
    pub(super) fn define_lanes(&mut self, register: Vreg, lanes: u64) {
        self.vector_mut(register).lanes &= !lanes;
    }

    /// Without an origin, the register keeps the one that it has. So it is for the other setters.
    pub(super) fn set_scalar(&mut self, register: Sreg, bits: u32, origin: Option<Origin>) {
        let scalar = &mut self.scalars[usize::from(register.0)];
        *scalar = (bits, origin.unwrap_or(scalar.1));
    }

    pub(super) fn set_lane(&mut self, register: Vreg, lane: usize, bits: u32, origin: Option<Origin>) {
        let vector = self.vector_mut(register);
        vector.lanes = vector.lanes & !(1 << lane) | u64::from(bits != 0) << lane;
        if bits != 0 {
            vector.bits.get_or_insert_with(|| Box::new([u32::MAX; 64]))[lane] = bits;
            vector.origin = origin.unwrap_or(vector.origin);
        }
    }

    pub(super) fn set_vector(&mut self, register: Vreg, bits: &[u32], origin: Option<Origin>) {
        let vector = self.vector_mut(register);
        vector.lanes = bits.iter().enumerate().fold(0, |lanes, (lane, &bits)| lanes | u64::from(bits != 0) << lane);
        if vector.lanes != 0 {
            vector.bits.get_or_insert_with(|| Box::new([0; 64]))[..bits.len()].copy_from_slice(bits);
            vector.origin = origin.unwrap_or(vector.origin);
        }
    }
}
