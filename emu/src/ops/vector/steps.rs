//! A vector instruction as a short list of steps. Results go to temporaries first, and reach their destinations under
//! EXEC at the end. Where it makes no difference, an expression then takes over the steps before and after it.

use super::lane::{Kernel, Kind, Operation, Signature, Slots, unary};
use super::places::Places;
use super::translate::{Meaning, translate};
use crate::Simd;
use crate::lower::{Lowering, Scalar};
use crate::machine::{Row, Sreg, Vreg, Wave};
use crate::ops::{Compile, Op};

/// The two temporaries that `Steps` leaves alone.
pub(crate) const STAND_INS: [Vreg; 2] = [Vreg(0), Vreg(1)];
/// An expression spreads its scalar input over the first row of this one.
const SPLAT: Vreg = Vreg(2);

/// The least that the interpreter dispatches: an expression on one row, or a scalar instruction.
#[derive(Clone)]
pub(crate) struct Step(Kernel, Slots);

impl Step {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave) {
        self.0.run(wave, &self.1);
    }

    #[inline(always)]
    pub fn run_each(&self, waves: &mut [&mut Wave]) {
        self.0.run_each(waves, &self.1);
    }
}

/// An instruction that works on the wave alone, and cannot fail.
pub(crate) struct LaneOp {
    pub steps: Box<[Step]>,
    /// The same for the compiler, if it knows them all.
    meanings: Option<Box<[(Meaning, Wiring)]>>,
}

impl LaneOp {
    pub fn single(run: impl Fn(&mut Wave) + Send + Sync + 'static) -> Self {
        Self { steps: [Step(Kernel::portable(move |wave, _| run(wave)), Slots::default())].into(), meanings: None }
    }

    pub fn formula(&self) -> Option<Compile<'_>> {
        let steps = self.meanings.as_deref()?;
        Some(Box::new(move |guest| {
            translate(steps, guest);
            Some(())
        }))
    }
}

/// What a step reads and writes.
#[derive(Clone, Copy, Default)]
pub(super) struct Wiring {
    pub inputs: [Vreg; 3],
    pub output: Vreg,
    /// A scalar that stands in for one of the inputs.
    pub splat: Option<(Scalar, usize)>,
    /// The input that is a lane mask.
    pub mask: Option<Scalar>,
}

#[derive(Clone)]
struct Draft {
    kernel: Kernel,
    wiring: Wiring,
    inputs: [Kind; 3],
    output: Kind,
    /// It is an expression, and runs once for each row.
    is_by_rows: bool,
    gives_mask: bool,
    /// The mask of the lanes that an expression writes, and where its own mask goes.
    enabled: Sreg,
    masks: [Sreg; 2],
    duty: Duty,
    meaning: Option<Meaning>,
}

/// What a step does, if an expression could do that as well.
#[derive(Clone, Copy)]
enum Duty {
    Other,
    Spread(Scalar),
    Merge,
    WriteMask,
}

impl Draft {
    fn touches(&self, first: Vreg, kind: Kind) -> bool {
        let mut used = self.wiring.inputs.into_iter().zip(self.inputs).chain([(self.wiring.output, self.output)]);
        used.any(|(other, own)| own.dwords() > 0 && other < first + kind.dwords() && first < other + own.dwords())
    }

    fn step(&self, rows: usize, row: usize) -> Step {
        let Wiring { inputs, output, splat, mask } = self.wiring;
        let at = |first: Vreg, kind: Kind, dword| match dword < kind.dwords() {
            true => (first.0 + dword) as usize * rows + row,
            false => 0,
        };
        let mut places = [SPLAT.0 as usize * rows; 9];
        for (index, (first, kind)) in inputs.into_iter().zip(self.inputs).chain([(output, self.output)]).enumerate() {
            if splat.is_none_or(|(_, input)| input != index) {
                places[2 * index..][..2].copy_from_slice(&[0, 1].map(|dword| at(first, kind, dword)));
            }
        }
        let slots = Slots {
            places: Places::new(places),
            // The first row may go on to change the scalar, so the second uses what the first has spread.
            splat: splat.filter(|_| row == 0).map(|(scalar, _)| scalar.dword_at(0)),
            mask: mask.unwrap_or(Scalar::constant(0)).dword_at(row),
            enabled: self.enabled + row as u32,
            masks: self.masks.map(|first| first + row as u32),
            input: inputs[0],
            output,
        };
        Step(self.kernel.clone(), slots)
    }
}

pub(crate) struct Steps {
    simd: Simd,
    rows: usize,
    steps: Vec<Draft>,
    next_temporary: Vreg,
    /// The lane mask that the next expression reads.
    mask: Option<Scalar>,
    /// The mask of the lanes that are written.
    pub enabled: Sreg,
}

impl Steps {
    pub fn new(cx: &Lowering<'_>) -> Self {
        let rows = cx.lane_count() / 32;
        Self { simd: cx.simd, rows, steps: Vec::new(), next_temporary: SPLAT + 1, mask: None, enabled: Sreg::EXEC }
    }

    fn temporary(&mut self, kind: Kind) -> Vreg {
        let first = self.next_temporary;
        self.next_temporary = first + kind.dwords();
        assert!(self.next_temporary <= Vreg::V0, "an instruction needs more temporaries than a wave has");
        first
    }

    fn push(&mut self, input: (Vreg, Kind), output: (Vreg, Kind), kernel: Kernel) -> &mut Draft {
        self.steps.push_mut(Draft {
            kernel,
            wiring: Wiring { inputs: [input.0; 3], output: output.0, splat: None, mask: None },
            inputs: [input.1, Kind::Absent, Kind::Absent],
            output: output.1,
            is_by_rows: false,
            gives_mask: false,
            enabled: Sreg::ONES,
            masks: [Sreg::MASK_RESULT, Sreg::DISCARD],
            duty: Duty::Other,
            meaning: None,
        })
    }

    /// A step that is not lane by lane. It fills a new temporary, and must read all of its input before it does.
    pub fn custom(&mut self, input: (Vreg, Kind), output: Kind, kernel: Kernel) -> Vreg {
        let output = (self.temporary(output), output);
        self.push(input, output, kernel).wiring.output
    }

    /// Gives the temporary that holds the result. A temporary among the inputs is used up. A result that is a lane mask
    /// waits for `write_mask`.
    pub fn apply(&mut self, operation: &Operation, inputs: &[Vreg]) -> Vreg {
        let Signature { inputs: [a, b, c, _], outputs: [value, _], .. } = operation.signature;
        let mut wiring = Wiring { mask: self.mask.take(), ..Wiring::default() };
        wiring.inputs[..inputs.len()].copy_from_slice(inputs);
        let is_spare =
            |&(&input, kind): &(&Vreg, Kind)| SPLAT < input && input < Vreg::V0 && kind.dwords() >= value.dwords();
        let spare = inputs.iter().zip([a, b, c]).find(is_spare).map(|(&input, _)| input);
        wiring.output = spare.unwrap_or_else(|| self.temporary(value));
        if let Some(&Draft { duty: Duty::Spread(scalar), wiring: Wiring { output, .. }, .. }) = self.steps.last()
            && inputs.iter().filter(|&&input| input == output).count() == 1
        {
            wiring.splat = inputs.iter().position(|&input| input == output).map(|index| (scalar, index));
            self.steps.pop();
        }
        let step = self.push((Vreg(0), Kind::Absent), (wiring.output, value), operation.kernel.on(self.simd));
        (step.wiring, step.inputs, step.is_by_rows) = (wiring, [a, b, c], true);
        step.gives_mask = operation.signature.outputs.contains(&Kind::Mask);
        step.meaning = operation.formula.clone().map(|formula| Meaning::Expression(formula, operation.signature));
        wiring.output
    }

    /// Applies an expression as it is, with no modifiers or modes.
    pub fn map(&mut self, inputs: &[Vreg], operation: Operation) -> Vreg {
        self.apply(&operation, inputs)
    }

    /// Gives every lane a scalar's value, from its dword `first` on, or the next expression its own bit of it.
    pub fn broadcast(&mut self, scalar: Scalar, kind: Kind, first: u32) -> Vreg {
        if kind == Kind::Mask {
            self.mask = Some(scalar);
            return Vreg::default();
        }
        let kernel = self.simd.compile(
            #[inline(always)]
            move |wave: &mut Wave, slots: &Slots| {
                let (value, rows) = (scalar.read(wave) >> (32 * first), wave.rows_per_register);
                for (dword, value) in (0..kind.dwords()).zip([value as u32, (value >> 32) as u32]) {
                    let at = (slots.output.0 + dword) as usize * rows;
                    (wave.rows[at], wave.rows[at + rows - 1]) = (Row([value; _]), Row([value; _]));
                }
            },
        );
        let output = (self.temporary(kind), kind);
        let step = self.push((Vreg(0), Kind::Absent), output, kernel);
        step.meaning = Some(Meaning::Broadcast(scalar, kind, first));
        if kind.dwords() == 1 {
            step.duty = Duty::Spread(scalar.shifted_down(first));
        }
        output.0
    }

    /// Writes whole registers in the enabled lanes.
    pub fn merge(&mut self, value: Vreg, kind: Kind, destination: Vreg) {
        let copy = if kind.dwords() > 1 { unary(|x: u64| x) } else { unary(|x: u32| x) };
        let (enabled, kernel) = (self.enabled, copy.kernel.on(self.simd));
        let step = self.push((value, kind), (destination, kind), kernel);
        (step.is_by_rows, step.enabled, step.duty) = (true, enabled, Duty::Merge);
        step.meaning = (enabled == Sreg::EXEC).then_some(Meaning::Merge(kind.dwords()));
    }

    /// Writes the last expression's lane mask to two places, with zeros for the lanes that are not enabled.
    pub fn write_mask(&mut self, destinations: [Sreg; 2]) {
        let enabled = self.enabled;
        let kernel = Kernel::portable(move |wave: &mut Wave, _: &Slots| {
            let mask = wave.mask(Sreg::MASK_RESULT) & wave.mask(enabled);
            destinations.into_iter().for_each(|destination| wave.set_mask(destination, mask));
        });
        let step = self.push((Vreg(0), Kind::Absent), (Vreg(0), Kind::Absent), kernel);
        (step.enabled, step.masks, step.duty) = (enabled, destinations, Duty::WriteMask);
        step.meaning = (enabled == Sreg::EXEC).then_some(Meaning::WriteMask(destinations));
    }

    /// Writes a result that all lanes share to a scalar register, whatever EXEC holds.
    pub fn write_scalar(&mut self, value: Vreg, kind: Kind, destination: Sreg) {
        let write = move |wave: &mut Wave, slots: &Slots| {
            wave[destination] = if kind == Kind::Mask { wave[Sreg::MASK_RESULT] & 1 } else { wave[slots.input][0] };
        };
        let step = self.push((value, kind), (Vreg(0), Kind::Absent), Kernel::portable(write));
        step.meaning = Some(Meaning::WriteScalar(destination, kind));
    }

    pub fn finish(self) -> Op {
        let meanings = self.steps.iter().map(|step| Some((step.meaning.clone()?, step.wiring))).collect();
        let mut steps = Vec::with_capacity(self.steps.len());
        for draft in fused(self.steps) {
            steps.extend((0..if draft.is_by_rows { self.rows } else { 1 }).map(|row| draft.step(self.rows, row)));
        }
        Op::Lanes(LaneOp { steps: steps.into(), meanings })
    }
}

/// Has expressions write their own results, where nothing in between needs the old values.
fn fused(steps: Vec<Draft>) -> Vec<Draft> {
    let mut direct: Vec<Draft> = Vec::with_capacity(steps.len());
    for step in steps {
        let (value, destination, kind) = (step.wiring.inputs[0], step.wiring.output, step.output);
        let last_use = direct.iter().rposition(|earlier| earlier.touches(value, kind));
        let from = if let Duty::Merge = step.duty { last_use } else { direct.len().checked_sub(1) };
        match (step.duty, from.and_then(|index| direct[index..].split_first_mut())) {
            (Duty::Merge, Some((producer, between)))
                if producer.is_by_rows
                    && producer.enabled == Sreg::ONES
                    && (producer.wiring.output, producer.output.dwords()) == (value, kind.dwords())
                    && !between.iter().any(|other| other.touches(destination, kind)) =>
            {
                (producer.wiring.output, producer.enabled) = (destination, step.enabled);
            }
            (Duty::WriteMask, Some((producer, _)))
                if producer.gives_mask && (producer.output == Kind::Mask || producer.enabled == step.enabled) =>
            {
                (producer.enabled, producer.masks) = (step.enabled, step.masks);
            }
            _ => direct.push(step),
        }
    }
    direct
}
