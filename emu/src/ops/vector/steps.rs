//! A vector instruction as a short list of steps, each over whole registers. Results go to temporaries first, and
//! reach their destinations under EXEC at the end.

use super::lane::{Kernel, Kind, Operation, Signature, Slots};
use super::translate::{Meaning, translate};
use crate::Simd;
use crate::lower::Scalar;
use crate::machine::{ROW_LANES, Row, Sreg, Vreg, Wave};
use crate::ops::{Compile, Op};

/// The two temporaries that `Steps` leaves alone.
pub(crate) const STAND_INS: [Vreg; 2] = [Vreg(0), Vreg(1)];

pub(crate) struct LaneOp {
    masked: Box<[(Kernel, Slots)]>,
    /// The same for a full EXEC, with results written straight to their destinations.
    unmasked: Box<[(Kernel, Slots)]>,
    /// The masked steps for the compiler, if it knows them all.
    meanings: Option<Box<[(Meaning, Slots)]>>,
}

impl LaneOp {
    pub fn formula(&self) -> Option<Compile<'_>> {
        let steps = self.meanings.as_deref()?;
        Some(Box::new(move |guest| {
            translate(steps, guest);
            Some(())
        }))
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        for (kernel, slots) in if wave.exec() == wave.all_lanes { &self.unmasked } else { &self.masked } {
            kernel.run(wave, slots);
        }
    }
}

#[derive(Clone)]
struct Step {
    kernel: Kernel,
    slots: Slots,
    inputs: [Kind; 4],
    output: Kind,
    /// It only copies its input to its output where EXEC is set.
    merges: bool,
    /// It only fills its output with this dword.
    spreads: Option<Scalar>,
    meaning: Option<Meaning>,
}

impl Step {
    fn touches(&self, first: Vreg, kind: Kind) -> bool {
        let mut used = self.slots.inputs.into_iter().zip(self.inputs).chain([(self.slots.outputs[0], self.output)]);
        used.any(|(other, other_kind)| other < first + kind.dwords() && first < other + other_kind.dwords())
    }
}

pub(crate) struct Steps {
    simd: Simd,
    steps: Vec<Step>,
    next_temporary: Vreg,
    /// The mask of the lanes that are written.
    pub enabled: Sreg,
}

impl Steps {
    pub fn new(simd: Simd) -> Self {
        Self { simd, steps: Vec::new(), next_temporary: STAND_INS[1] + 1, enabled: Sreg::EXEC }
    }

    fn temporary(&mut self, kind: Kind) -> Vreg {
        let first = self.next_temporary;
        self.next_temporary = first + kind.dwords();
        assert!(self.next_temporary <= Vreg::V0, "an instruction needs more temporaries than a wave has");
        first
    }

    fn push(&mut self, input: (Vreg, Kind), output: (Vreg, Kind), kernel: Kernel) -> Vreg {
        let slots = Slots { inputs: [input.0; 4], outputs: [output.0; 2], splat: None };
        let inputs = [input.1, Kind::Absent, Kind::Absent, Kind::Absent];
        self.steps.push(Step { kernel, slots, inputs, output: output.1, merges: false, spreads: None, meaning: None });
        output.0
    }

    fn last(&mut self) -> &mut Step {
        self.steps.last_mut().expect("a step was just added")
    }

    /// A step that is not lane by lane. It fills a new temporary, and must read all of its input before it does.
    pub fn custom(&mut self, input: (Vreg, Kind), output: Kind, kernel: Kernel) -> Vreg {
        let output = (self.temporary(output), output);
        self.push(input, output, kernel)
    }

    /// Gives the temporaries that hold the result and the carry. A temporary among the inputs is used up.
    pub fn apply(&mut self, operation: &Operation, inputs: &[Vreg]) -> [Vreg; 2] {
        let Signature { inputs: kinds, outputs: [value, carry], .. } = operation.signature;
        let mut slots = Slots::default();
        slots.inputs[..inputs.len()].copy_from_slice(inputs);
        let is_spare = |&(&input, kind): &(&Vreg, Kind)| {
            STAND_INS[1] < input && input < Vreg::V0 && kind.dwords() >= value.dwords()
        };
        let spare = inputs.iter().zip(kinds).find(is_spare).map(|(&input, _)| input);
        slots.outputs = [spare.unwrap_or_else(|| self.temporary(value)), self.temporary(carry)];
        let spread = self.steps.pop_if(|last| last.spreads.is_some() && inputs.contains(&last.slots.outputs[0]));
        slots.splat = spread.and_then(|step| Some((step.spreads?, step.slots.outputs[0])));
        self.steps.push(Step {
            kernel: operation.kernel.on(self.simd),
            slots,
            inputs: kinds,
            output: value,
            merges: false,
            spreads: None,
            meaning: operation.formula.clone().map(|formula| Meaning::Expression(formula, operation.signature)),
        });
        slots.outputs
    }

    /// Applies an expression as it is, with no modifiers or modes.
    pub fn map(&mut self, inputs: &[Vreg], operation: Operation) -> Vreg {
        self.apply(&operation, inputs)[0]
    }

    /// Gives every lane a scalar's value, from its dword `first` on, or its own bit of it.
    pub fn broadcast(&mut self, scalar: Scalar, kind: Kind, first: u32) -> Vreg {
        let kernel = match kind {
            Kind::Mask => self.simd.compile(
                #[inline(always)]
                move |wave: &mut Wave, slots: &Slots| {
                    let mask = scalar.read(wave);
                    fill(wave, slots.outputs[0], |part, lane| (mask >> (32 * part)) as u32 >> lane & 1);
                },
            ),
            _ => self.simd.compile(
                #[inline(always)]
                move |wave: &mut Wave, slots: &Slots| {
                    let value = scalar.read(wave) >> (32 * first);
                    fill(wave, slots.outputs[0], |_, _| value as u32);
                    if kind.dwords() > 1 {
                        fill(wave, slots.outputs[0] + 1, |_, _| (value >> 32) as u32);
                    }
                },
            ),
        };
        let output = self.custom((Vreg(0), Kind::Absent), kind, kernel);
        let is_low_dword = kind != Kind::Mask && kind.dwords() == 1 && first == 0;
        self.last().spreads = is_low_dword.then_some(scalar);
        self.last().meaning = Some(Meaning::Broadcast(scalar, kind, first));
        output
    }

    /// Writes whole registers in the enabled lanes.
    pub fn merge(&mut self, value: Vreg, kind: Kind, destination: Vreg) {
        let (enabled, dwords) = (self.enabled, kind.dwords());
        let kernel = self.simd.compile(
            #[inline(always)]
            move |wave: &mut Wave, slots: &Slots| {
                merge(wave, slots.inputs[0], slots.outputs[0], enabled);
                if dwords > 1 {
                    merge(wave, slots.inputs[0] + 1, slots.outputs[0] + 1, enabled);
                }
            },
        );
        self.push((value, kind), (destination, kind), kernel);
        self.last().merges = enabled == Sreg::EXEC;
        self.last().meaning = (enabled == Sreg::EXEC).then_some(Meaning::Merge(dwords));
    }

    /// Writes a lane mask to two places, with zeros for the lanes that are not enabled.
    pub fn write_mask(&mut self, bits: Vreg, destinations: [Sreg; 2]) {
        let enabled = self.enabled;
        let kernel = self.simd.compile(
            #[inline(always)]
            move |wave: &mut Wave, slots: &Slots| {
                let mut mask = 0;
                for part in 0..wave.rows_per_register {
                    let row = &wave.rows[slots.inputs[0].0 as usize * wave.rows_per_register + part];
                    let mut bits = 0;
                    for lane in 0..ROW_LANES {
                        bits |= row.0[lane] << lane;
                    }
                    mask |= u64::from(bits) << (32 * part);
                }
                mask &= wave.mask(enabled);
                wave.set_mask(destinations[0], mask);
                wave.set_mask(destinations[1], mask);
            },
        );
        self.push((bits, Kind::Mask), (Vreg(0), Kind::Absent), kernel);
        self.last().meaning = (enabled == Sreg::EXEC).then_some(Meaning::WriteMask(destinations));
    }

    /// Writes a result that all lanes share to a scalar register, whatever EXEC holds.
    pub fn write_scalar(&mut self, value: Vreg, kind: Kind, destination: Sreg) {
        let write = move |wave: &mut Wave, slots: &Slots| wave[destination] = wave[slots.inputs[0]][0];
        self.push((value, Kind::B32), (Vreg(0), Kind::Absent), Kernel::portable(write));
        self.last().meaning = Some(Meaning::WriteScalar(destination, kind));
    }

    pub fn finish(self) -> Op {
        let runnable = |steps: Vec<Step>| steps.into_iter().map(|step| (step.kernel, step.slots)).collect();
        let meanings = self.steps.iter().map(|step| Some((step.meaning.clone()?, step.slots))).collect();
        Op::Lanes(LaneOp { unmasked: runnable(without_merges(&self.steps)), masked: runnable(self.steps), meanings })
    }
}

/// Drops each merge whose value can be computed in place, which is when nothing in between needs the old one.
fn without_merges(steps: &[Step]) -> Vec<Step> {
    let mut direct: Vec<Step> = Vec::with_capacity(steps.len());
    for step in steps {
        let (value, destination, kind) = (step.slots.inputs[0], step.slots.outputs[0], step.output);
        let last_use = direct.iter().rposition(|earlier| earlier.touches(value, kind));
        match last_use.and_then(|index| direct[index..].split_first_mut()) {
            Some((producer, between))
                if step.merges
                    && (producer.slots.outputs[0], producer.output.dwords()) == (value, kind.dwords())
                    && !between.iter().any(|other| other.touches(destination, kind)) =>
            {
                producer.slots.outputs[0] = destination;
            }
            _ => direct.push(step.clone()),
        }
    }
    direct
}

#[inline(always)]
fn fill(wave: &mut Wave, register: Vreg, value: impl Fn(usize, usize) -> u32) {
    for part in 0..wave.rows_per_register {
        let row = &mut wave.rows[register.0 as usize * wave.rows_per_register + part];
        for lane in 0..ROW_LANES {
            row.0[lane] = value(part, lane);
        }
    }
}

#[inline(always)]
fn merge(wave: &mut Wave, from: Vreg, to: Vreg, enabled: Sreg) {
    let stride = wave.rows_per_register;
    for part in 0..stride {
        let mask = wave[enabled + part as u32];
        let Row(new) = wave.rows[from.0 as usize * stride + part];
        let old = &mut wave.rows[to.0 as usize * stride + part].0;
        for lane in 0..ROW_LANES {
            let take = (mask >> lane & 1).wrapping_neg();
            old[lane] = new[lane] & take | old[lane] & !take;
        }
    }
}
