//! Finds which bits of a result are undefined, by running the instruction on several fillings of its undefined inputs.
//!
//! So nothing here knows what an operation does, nor how halves, SDWA, DPP and EXEC choose its bits. The fillings are
//! exact for an operation that moves or masks bits. For arithmetic they are samples, so it is followed by whole bytes.

use wavetank_isa::{Class, Extension, Modifier, OperandType, Role};

use super::operands::Operands;
use super::registers::Registers;
use crate::Memory;
use crate::lower::{Lowering, Scalar, Source};
use crate::machine::{Cluster, Dispatch, Machine, Wave};
use crate::observer::Step;

/// Large and positive, its complement, and large and negative: as integers and as floats of each size. The operands
/// take them in turns, so that each pair of bits comes out unequal in both ways.
const EXTREMES: [u32; 3] = [0x7b55_7b55, 0x84aa_84aa, 0xfaaa_faaa];

/// How the names of the operations that move or mask bits go on after `s_`, `v_` or `ds_`.
#[rustfmt::skip]
const MOVE_BITS: [&str; 30] = [
    "accvgpr", "align", "and", "ashr", "bfe", "bfi", "bfrev", "bit", "bpermute", "brev", "cmov", "cndmask", "cselect",
    "lshl", "lshr", "mov", "nand", "nor", "not", "or", "pack", "perm", "quadmask", "read", "swap", "swizzle", "wqm",
    "write", "xnor", "xor",
];

/// Parts of the names of operations that reach lanes other than the active one, even without DPP.
const CROSS_LANES: [&str; 3] = ["lane", "permute", "swizzle"];

/// An instruction that works on registers alone.
#[derive(Default)]
pub(in crate::check) struct Computation {
    /// Its sources, and then the outputs that it may leave partly as they are.
    pub(super) inputs: Operands,
    pub(super) outputs: Operands,
    /// The inactive lanes, if it may read them.
    pub(super) also_reads: u64,
    details: Box<Details>,
}

/// What only a probe needs.
#[derive(Default)]
struct Details {
    sources: Operands,
    /// Its inputs and its outputs.
    all: Operands,
    /// The outputs that are followed by whole bytes.
    arithmetic: Operands,
    /// For a comparison, each side and what it is compared with. No fixed filling would make them equal.
    sides: Vec<(Operands, Source)>,
}

impl Computation {
    pub(super) fn of(cx: &Lowering<'_>) -> Self {
        // The lanes that `v_writelane_b32` keeps are no source of the one that it writes.
        let keeps_destination = cx.name == "v_writelane_b32";
        let mut sources = Operands::of(cx, |access| access.read && !(access.written && keeps_destination));
        if !cx.inst.is(Class::Salu) {
            sources.extend(&Operands::exec(cx));
        }
        let (mut inputs, outputs) = (sources.clone(), Operands::of(cx, |access| access.written));
        let crosses = crosses_lanes(cx);
        let is_half = |ty| matches!(ty, OperandType::I16 | OperandType::F16 | OperandType::Bf16);
        inputs.extend(&Operands::of(cx, |access| {
            let is_vector = access.operand.reg().is_some_and(|reg| reg.file().is_vector());
            access.written && (access.read || cx.is_relative() || is_vector && (crosses || is_half(access.operand.ty)))
        }));
        let mut all = inputs.clone();
        all.extend(&outputs);
        let moves_bits = |cx: &Lowering<'_>| {
            cx.name.split_once('_').is_some_and(|(_, rest)| MOVE_BITS.iter().any(|stem| rest.starts_with(stem)))
        };
        let mut arithmetic = Operands::default();
        for part in cx.inst.halves().map_or_else(|| vec![cx.inst.clone()], Vec::from) {
            let part = cx.of_half(&part);
            arithmetic.extend(&Operands::of(&part, |access| access.role == Some(Role::Dst) && !moves_bits(&part)));
        }
        let details = Box::new(Details { sources, all, arithmetic, sides: sides(cx) });
        Self { inputs, outputs, also_reads: if crosses { u64::MAX } else { 0 }, details }
    }

    #[inline]
    pub(super) fn follow(&self, step: &Step<'_>, registers: &mut Registers, probe: &mut Probe<'_>) {
        let exec = step.wave.exec();
        if registers.undefined_lanes(&self.inputs) & (exec | self.also_reads) == 0 {
            registers.define(&self.outputs, exec);
        } else {
            probe.follow(self, step, registers);
        }
    }
}

fn crosses_lanes(cx: &Lowering<'_>) -> bool {
    matches!(cx.inst.extension(), Some(Extension::Dpp16 | Extension::Dpp8))
        || [Class::Salu, Class::Mfma, Class::Wmma, Class::Swmmac].into_iter().any(|class| cx.inst.is(class))
        || CROSS_LANES.iter().any(|part| cx.name.contains(part))
}

fn sides(cx: &Lowering<'_>) -> Vec<(Operands, Source)> {
    let value = |role| match cx.has(role) {
        true => cx.source(role).ok(),
        false if cx.name.ends_with("i32") => Some(constant((cx.field(Modifier::Imm) as i16) as u32)),
        false => Some(constant(cx.field(Modifier::Imm))),
    };
    let orders = [[Role::Src0, Role::Src1], [Role::Src1, Role::Src0]].into_iter().filter(|_| cx.name.contains("_cmp"));
    orders.filter_map(|[side, other]| Some((Operands::in_role(cx, side), value(other)?))).collect()
}

fn constant(value: u32) -> Source {
    Source::Repeated(Scalar::constant(value.into()), 1)
}

/// A spare wave to run instructions on.
pub(super) struct Probe<'a> {
    dispatch: &'a Dispatch,
    memory: &'a Memory<'a>,
    wave: Wave,
    cluster: Cluster,
    /// The outputs of the first run, vectors first, and the bits in which a later run differed.
    first: Vec<u32>,
    varied: Vec<u32>,
}

impl<'a> Probe<'a> {
    pub fn new(dispatch: &'a Dispatch, memory: &'a Memory<'a>) -> Self {
        let (wave, cluster) = (Wave::new(dispatch.target.wave_size(), 0, 0), Cluster::new(dispatch, 0));
        Self { dispatch, memory, wave, cluster, first: Vec::new(), varied: Vec::new() }
    }

    #[inline(never)]
    fn follow(&mut self, computation: &Computation, step: &Step<'_>, registers: &mut Registers) {
        let Computation { outputs, also_reads, details, .. } = computation;
        self.wave.reserve(step.wave.registers_end());
        self.first.clear();
        for filling in [[0; 3], [u32::MAX; 3]].into_iter().chain((0..3).map(|turn| rotated(EXTREMES, turn))) {
            self.fill(&details.all, step.wave, registers, |position, _| filling[position % 3]);
            self.sample(step, outputs);
        }
        for (side, other) in details.sides.iter().filter(|(side, _)| registers.undefined_lanes(side) != 0) {
            self.fill(&details.all, step.wave, registers, |_, _| 0);
            self.fill(side, step.wave, registers, |dword, lane| other.read(step.wave, dword as u32, lane));
            self.sample(step, outputs);
        }
        let from = |lanes| registers.origin(&details.sources, lanes);
        let origin = from(step.wave.exec()).or_else(|| from(*also_reads)).map(|origin| origin.read_by(step));
        let (vectors, scalars) = self.varied.split_at_mut(outputs.vectors.len() * step.wave.lane_count());
        for (&register, bits) in outputs.vectors.iter().zip(vectors.chunks_mut(step.wave.lane_count())) {
            if details.arithmetic.vectors.contains(&register) {
                bits.iter_mut().for_each(|bits| *bits = whole_bytes(*bits));
            }
            registers.set_vector(register, bits, origin);
        }
        for (&register, &mut bits) in outputs.scalars.iter().zip(scalars) {
            let is_arithmetic = details.arithmetic.scalars.contains(&register);
            registers.set_scalar(register, if is_arithmetic { whole_bytes(bits) } else { bits }, origin);
        }
    }

    /// Copies registers from the real wave. `filling` gets a register's position among the operands, and a lane.
    fn fill(&mut self, operands: &Operands, real: &Wave, registers: &Registers, filling: impl Fn(usize, usize) -> u32) {
        let mix = |value: u32, undefined: u32, filling: u32| value & !undefined | filling & undefined;
        for (position, &register) in operands.vectors.iter().enumerate() {
            let values = &mut self.wave[register];
            values.copy_from_slice(&real[register]);
            if let Some(bits) = registers.bits(register) {
                for (lane, (value, undefined)) in values.iter_mut().zip(bits).enumerate() {
                    *value = mix(*value, undefined, filling(position, lane));
                }
            }
        }
        let first_lane = real.exec().trailing_zeros() as usize % real.lane_count();
        for (&register, position) in operands.scalars.iter().zip(operands.vectors.len()..) {
            self.wave[register] = mix(real[register], registers.scalar(register), filling(position, first_lane));
        }
    }

    fn sample(&mut self, step: &Step<'_>, outputs: &Operands) {
        let Self { dispatch, memory, wave, cluster, first, varied } = self;
        wave.mode = step.wave.mode;
        let mut machine =
            Machine { wave, cluster, memory, dispatch, accesses: None, signalled: None, had_effect: false };
        // A filling that stops the instruction leaves the outputs as they were filled, which is as good as any result.
        step.op.run(&mut machine).ok();
        let wave = &*wave;
        let vectors = outputs.vectors.iter().map(|&register| &wave[register]);
        let parts = vectors.chain(outputs.scalars.iter().map(|&register| std::slice::from_ref(&wave[register])));
        if first.is_empty() {
            parts.for_each(|part| first.extend(part));
            varied.clear();
            varied.resize(first.len(), 0);
            return;
        }
        let mut at = 0;
        for part in parts {
            for ((varied, first), value) in varied[at..].iter_mut().zip(&first[at..]).zip(part) {
                *varied |= first ^ value;
            }
            at += part.len();
        }
    }
}

fn rotated(mut values: [u32; 3], by: usize) -> [u32; 3] {
    values.rotate_left(by);
    values
}

/// All the bits of each byte that has any.
fn whole_bytes(bits: u32) -> u32 {
    let tops = (((bits & 0x7f7f_7f7f) + 0x7f7f_7f7f) | bits) & 0x8080_8080;
    (tops >> 7) * 0xff
}
