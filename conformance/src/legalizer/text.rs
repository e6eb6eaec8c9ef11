//! Writes one case as a MIR function. Operands come from registers and results go to registers, so that no load or
//! store of an odd type stands between a case and its opcode.

use std::fmt::{self, Write};

/// Those below have a meaning in the calling convention.
const FIRST_SGPR: u32 = 36;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ty {
    /// 1 for a scalar.
    pub lanes: u32,
    /// Of an element.
    pub width: u32,
    /// Of a pointer.
    pub space: Option<u32>,
}

pub(super) const fn s(width: u32) -> Ty {
    v(1, width)
}

pub(super) const fn v(lanes: u32, width: u32) -> Ty {
    Ty { lanes, width, space: None }
}

pub(super) const fn p(space: u32) -> Ty {
    let width = match space {
        2 | 3 | 5 | 6 => 32,
        7 => 160,
        8 => 128,
        9 => 192,
        _ => 64,
    };
    Ty { lanes: 1, width, space: Some(space) }
}

impl Ty {
    pub const fn times(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    /// As many integers of another width.
    pub fn of(self, width: u32) -> Self {
        v(self.lanes, width)
    }

    pub fn bits(self) -> u32 {
        self.lanes * self.width
    }

    /// As in `v3s16`.
    pub fn label(self) -> String {
        if self.lanes == 1 { self.to_string() } else { format!("v{}{}", self.lanes, self.times(1)) }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.space) {
            (1, Some(space)) => write!(f, "p{space}"),
            (1, None) => write!(f, "s{}", self.width),
            (lanes, _) => write!(f, "<{lanes} x {}>", self.times(1)),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reg(u32, pub Ty);

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}({})", self.0, self.1)
    }
}

#[derive(Default)]
pub(super) struct Body {
    pub is_uniform: bool,
    lines: String,
    virtuals: u32,
    inputs: Registers,
    outputs: Registers,
    /// More keys of the function.
    pub header: &'static str,
}

#[derive(Default)]
struct Registers {
    names: Vec<String>,
    next: u32,
}

impl Registers {
    fn take(&mut self, file: &str, first: u32, width: u32) -> String {
        let count = width.div_ceil(32);
        let start = self.next.next_multiple_of(count.next_power_of_two().min(4));
        self.next = start + count;
        let names: Vec<_> = (start..self.next).map(|index| format!("{file}{}", first + index)).collect();
        self.names.push(format!("${}", names.join("_")));
        self.names[self.names.len() - 1].clone()
    }
}

pub(super) fn list(registers: &[Reg]) -> String {
    registers.iter().map(Reg::to_string).collect::<Vec<_>>().join(", ")
}

impl Body {
    pub fn new(is_uniform: bool) -> Self {
        Self { is_uniform, ..Self::default() }
    }

    pub fn line(&mut self, line: impl fmt::Display) {
        let _ = writeln!(self.lines, "    {line}");
    }

    pub fn block(&mut self, number: u32) {
        let _ = writeln!(self.lines, "  bb.{number}:");
    }

    pub fn defs(&mut self, types: &[Ty], operation: impl fmt::Display) -> Vec<Reg> {
        let defs: Vec<_> = types.iter().zip(self.virtuals..).map(|(ty, number)| Reg(number, *ty)).collect();
        self.virtuals += defs.len() as u32;
        let names: Vec<_> = defs.iter().map(|Reg(number, ty)| format!("%{number}:_({ty})")).collect();
        self.line(format!("{} = {operation}", names.join(", ")));
        defs
    }

    pub fn def(&mut self, ty: Ty, operation: impl fmt::Display) -> Reg {
        self.defs(&[ty], operation)[0]
    }

    pub fn constant(&mut self, ty: Ty, value: impl fmt::Display) -> Reg {
        self.def(ty, format!("G_CONSTANT i{} {value}", ty.width))
    }

    pub fn input(&mut self, ty: Ty) -> Reg {
        self.input_below(ty, None)
    }

    /// With a limit, for a shift or an index.
    pub fn input_below(&mut self, ty: Ty, limit: Option<u32>) -> Reg {
        if ty.lanes > 1 {
            let elements: Vec<_> = (0..ty.lanes).map(|_| self.input_below(ty.times(1), limit)).collect();
            return self.def(ty, format!("G_BUILD_VECTOR {}", list(&elements)));
        }
        let whole = if limit.is_some() { s(32) } else { Ty { width: ty.width.next_multiple_of(32), ..ty } };
        let (file, first) = if self.is_uniform { ("sgpr", FIRST_SGPR) } else { ("vgpr", 0) };
        let register = self.inputs.take(file, first, whole.width);
        let mut value = self.def(whole, format!("COPY {register}"));
        if let Some(limit) = limit {
            let (mask, most) = (self.constant(s(32), limit.next_power_of_two() - 1), self.constant(s(32), limit - 1));
            value = self.def(s(32), format!("G_AND {value}, {mask}"));
            value = self.def(s(32), format!("G_UMIN {value}, {most}"));
        }
        match whole.width.cmp(&ty.width) {
            std::cmp::Ordering::Less => self.def(ty, format!("G_ZEXT {value}")),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.def(ty, format!("G_TRUNC {value}")),
        }
    }

    pub fn output(&mut self, mut value: Reg) {
        let ty = value.1;
        if ty.lanes > 1 {
            let elements = self.defs(&vec![ty.times(1); ty.lanes as usize], format!("G_UNMERGE_VALUES {value}"));
            return elements.into_iter().for_each(|element| self.output(element));
        }
        // Pairs of halves keep what is known of a float, and an extension would not.
        if ty.width == 16 {
            let pair = self.def(v(2, 16), format!("G_BUILD_VECTOR {value}, {value}"));
            value = pair;
        } else if !ty.width.is_multiple_of(32) {
            value = self.def(
                s(ty.width.next_multiple_of(32)),
                format!("{} {value}", if ty.width == 1 { "G_ZEXT" } else { "G_ANYEXT" }),
            );
        }
        let register = self.outputs.take("vgpr", 0, value.1.bits());
        self.line(format!("{register} = COPY {value}"));
    }

    pub fn result(&mut self, ty: Ty, operation: impl fmt::Display) {
        self.results(&[ty], operation);
    }

    pub fn results(&mut self, types: &[Ty], operation: impl fmt::Display) {
        self.defs(types, operation).into_iter().for_each(|value| self.output(value));
    }

    /// All of the function after its name.
    pub fn finish(self) -> String {
        let returned: Vec<_> = self.outputs.names.iter().map(|name| format!(" implicit {name}")).collect();
        let live = if self.inputs.names.is_empty() {
            String::new()
        } else {
            format!("    liveins: {}\n", self.inputs.names.join(", "))
        };
        let frame =
            "{ scratchRSrcReg: '$sgpr0_sgpr1_sgpr2_sgpr3', frameOffsetReg: '$sgpr33', stackPtrOffsetReg: '$sgpr32' }";
        let Self { header, lines, .. } = self;
        format!(
            "tracksRegLiveness: true\nmachineFunctionInfo: {frame}\n{header}body: |\n  bb.0:\n{live}{lines}    SI_RETURN{}\n...\n",
            returned.join(",")
        )
    }
}
