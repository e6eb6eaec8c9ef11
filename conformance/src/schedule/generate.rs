//! Writes kernels that mix every class of instruction, and ask for an order.
//!
//! A kernel runs as one workgroup of 64, with 4096 bytes behind each pointer. Any input gives one defined result:
//! a work-item reads another's data only after a barrier, and the floats are small whole numbers.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use wavetank_isa::{Family, Target, WaveSize};

/// Of 64 dwords each, in every buffer and in LDS.
const ROWS: u32 = 16;
/// Few enough that accesses often meet.
const ROWS_WRITTEN: u32 = 4;
const MASKS: [u32; 11] = [0x1, 0x2, 0x4, 0x8, 0x10, 0x20, 0x40, 0x80, 0x100, 0x200, 0x400];

/// A matrix product, with `{a}`, `{b}` and `{c}` for its operands.
struct Product {
    call: &'static str,
    /// Elements and their type, of each factor.
    factor: (u32, &'static str),
    sums: u32,
}

impl Product {
    fn of(target: Target) -> Option<Self> {
        let (call, factor, sums) = match (target.family(), target.wave_size()) {
            (Family::Gfx908 | Family::Gfx90a | Family::Gfx942 | Family::Gfx950, _) => {
                ("mfma.f32.16x16x16f16({a}, {b}, {c}, i32 0, i32 0, i32 0)", (4, "half"), 4)
            }
            (Family::Gfx1100 | Family::Gfx1151, WaveSize::Wave32) => {
                ("wmma.f32.16x16x16.f16({a}, {b}, {c})", (16, "half"), 8)
            }
            (Family::Gfx1201, WaveSize::Wave32) => ("wmma.f32.16x16x16.f16({a}, {b}, {c})", (8, "half"), 8),
            (Family::Gfx1250, _) => {
                ("wmma.f32.16x16x4.f32(i1 0, {a}, i1 0, {b}, i16 0, {c}, i1 0, i1 0)", (2, "float"), 8)
            }
            _ => return None,
        };
        Some(Self { call, factor, sums })
    }
}

struct Writer {
    rng: SmallRng,
    product: Option<Product>,
    lines: Vec<String>,
    /// Values of type i32: one for each work-item, and one for all.
    varying: Vec<String>,
    uniform: Vec<String>,
    /// The two chains of sums.
    sums: [String; 2],
}

/// The IR of a kernel named `generated`, with three pointers and two `i32`s. It only reads through the first.
pub fn kernel(target: Target, seed: u64) -> String {
    let mut writer = Writer {
        rng: SmallRng::seed_from_u64(seed),
        product: Product::of(target),
        lines: vec!["%id = call i32 @llvm.amdgcn.workitem.id.x()".into()],
        varying: vec!["%id".into()],
        uniform: vec!["%x".into(), "%y".into()],
        sums: ["zeroinitializer".into(), "zeroinitializer".into()],
    };
    writer.body();
    let restrict = if writer.rng.random_bool(0.7) { " noalias" } else { "" };
    let pointers = ["%in", "%work", "%out"].map(|name| format!("ptr addrspace(1){restrict} {name}")).join(", ");
    format!(
        "@lds = internal addrspace(3) global [{} x i32] poison, align 16\n\n\
         define amdgpu_kernel void @generated({pointers}, i32 %x, i32 %y) #0 {{\n  {}\n  ret void\n}}\n\n\
         attributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"64,64\" }}\n",
        64 * ROWS,
        writer.lines.join("\n  ")
    )
}

impl Writer {
    fn body(&mut self) {
        (0..3).for_each(|row| self.load("%in", row));
        (0..ROWS_WRITTEN).for_each(|row| self.store("@lds", row));
        self.barrier();
        if self.rng.random() {
            let neighbour = self.value("xor i32 %id, 33");
            let address = self.address("@lds", &neighbour, 0);
            let value = self.value(&format!("load i32, {address}"));
            self.varying.push(value);
            self.barrier();
        }
        let style = self.rng.random_range(0..4);
        for _ in 0..self.rng.random_range(16..48) {
            self.step();
            if style == 0 && self.rng.random_ratio(1, 8) {
                let mask = if self.rng.random_ratio(1, 4) { 0 } else { self.mask() | self.mask() };
                self.call(&format!("sched.barrier(i32 {mask})"));
            }
        }
        self.finish();
        match style {
            0 => {}
            1 => {
                let strategy = self.rng.random_range(0..4);
                self.call(&format!("iglp.opt(i32 {strategy})"));
            }
            _ => (0..style - 1).for_each(|sync_id| self.groups(sync_id)),
        }
    }

    fn step(&mut self) {
        let (row, written) = (self.rng.random_range(0..ROWS), self.rng.random_range(0..ROWS_WRITTEN));
        match self.rng.random_range(0..14) {
            0 => self.load("%in", row),
            1 => self.load("%work", written),
            2 => self.store("%work", written),
            3 | 4 => self.load("@lds", written),
            5 => self.store("@lds", written),
            6 => self.scalar(),
            7 => self.transcendental(),
            8 => self.choose(),
            9 | 10 => self.multiply(row),
            _ => self.arithmetic(),
        }
    }

    /// Everything that was computed reaches the output.
    fn finish(&mut self) {
        for sums in self.sums.clone().iter().filter(|sums| sums.starts_with('%')) {
            let count = self.product.as_ref().map_or(0, |product| product.sums);
            for index in [0, count - 1] {
                let sum = self.value(&format!("extractelement <{count} x float> {sums}, i32 {index}"));
                let bits = self.value(&format!("bitcast float {sum} to i32"));
                self.varying.push(bits);
            }
        }
        let values: Vec<_> = self.varying.iter().chain(&self.uniform).cloned().collect();
        for (row, values) in (0..).zip(values.chunks(values.len().div_ceil(4))) {
            let sum =
                values.iter().cloned().reduce(|a, b| self.value(&format!("add i32 {a}, {b}"))).unwrap_or_default();
            let address = self.address("%out", "%id", row);
            self.lines.push(format!("store i32 {sum}, {address}"));
        }
    }

    /// A few classes that take turns.
    fn groups(&mut self, sync_id: u32) {
        let turn: Vec<_> =
            (0..self.rng.random_range(2..4)).map(|_| (self.mask(), self.rng.random_range(1..3))).collect();
        for (mask, size) in turn.repeat(self.rng.random_range(1..4)) {
            self.call(&format!("sched.group.barrier(i32 {mask}, i32 {size}, i32 {sync_id})"));
        }
    }

    fn mask(&mut self) -> u32 {
        MASKS[self.rng.random_range(0..MASKS.len())]
    }

    fn value(&mut self, operation: &str) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {operation}"));
        name
    }

    fn call(&mut self, intrinsic: &str) {
        self.lines.push(format!("call void @llvm.amdgcn.{intrinsic}"));
    }

    fn barrier(&mut self) {
        self.lines.push("fence syncscope(\"workgroup\") release".into());
        self.call("s.barrier()");
        self.lines.push("fence syncscope(\"workgroup\") acquire".into());
    }

    fn any_varying(&mut self) -> String {
        self.varying.choose(&mut self.rng).cloned().unwrap_or_default()
    }

    fn any_uniform(&mut self) -> String {
        self.uniform.choose(&mut self.rng).cloned().unwrap_or_default()
    }

    /// With its type. Now and then the row comes from an argument, so that the compiler cannot tell accesses apart.
    fn address(&mut self, base: &str, column: &str, row: u32) -> String {
        let ty = if base == "@lds" { "ptr addrspace(3)" } else { "ptr addrspace(1)" };
        let row = if row == 1 && base != "%out" && self.rng.random() {
            self.value(&format!("and i32 %x, {}", ROWS_WRITTEN - 1))
        } else {
            row.to_string()
        };
        format!(
            "{ty} {}",
            self.value(&format!("getelementptr inbounds [64 x i32], {ty} {base}, i32 {row}, i32 {column}"))
        )
    }

    fn load(&mut self, base: &str, row: u32) {
        let address = self.address(base, "%id", row);
        let value = self.value(&format!("load i32, {address}"));
        self.varying.push(value);
    }

    fn store(&mut self, base: &str, row: u32) {
        // The first writes must reach every row.
        let is_first = !self.lines.iter().any(|line| line.starts_with("fence"));
        let address = match is_first {
            true => format!(
                "ptr addrspace(3) {}",
                self.value(&format!("getelementptr [64 x i32], ptr addrspace(3) {base}, i32 {row}, i32 %id"))
            ),
            false => self.address(base, "%id", row),
        };
        let value = self.any_varying();
        self.lines.push(format!("store i32 {value}, {address}"));
    }

    fn arithmetic(&mut self) {
        let (a, b) = (self.any_varying(), if self.rng.random() { self.any_varying() } else { self.any_uniform() });
        let operation = ["add", "sub", "xor", "mul"][self.rng.random_range(0..4)];
        let value = self.value(&format!("{operation} i32 {a}, {b}"));
        self.varying.push(value);
    }

    /// A sum with a carry, which goes through SCC.
    fn scalar(&mut self) {
        let (a, b, addend) = (self.any_uniform(), self.any_uniform(), self.rng.random::<i64>());
        let (a, b) = (self.value(&format!("sext i32 {a} to i64")), self.value(&format!("zext i32 {b} to i64")));
        let sum = self.value(&format!("add i64 {a}, {b}"));
        let sum = self.value(&format!("add i64 {sum}, {addend}"));
        let high = self.value(&format!("lshr i64 {sum}, 17"));
        let value = self.value(&format!("trunc i64 {high} to i32"));
        self.uniform.push(value);
    }

    /// A comparison, which goes through VCC.
    fn choose(&mut self) {
        let [a, b, c] = [(); 3].map(|()| self.any_varying());
        let is_less = self.value(&format!("icmp ult i32 {a}, {b}"));
        let value = self.value(&format!("select i1 {is_less}, i32 {c}, i32 {a}"));
        self.varying.push(value);
    }

    /// The result is rounded to a whole number, which hides the error that the operation is allowed.
    fn transcendental(&mut self) {
        let source = self.any_varying();
        let power = self.value(&format!("and i32 {source}, 7"));
        let power = self.value(&format!("uitofp i32 {power} to float"));
        let result = self.value(&format!("call float @llvm.amdgcn.exp2.f32(float {power})"));
        let result = self.value(&format!("fadd float {result}, 0.5"));
        let value = self.value(&format!("fptoui float {result} to i32"));
        self.varying.push(value);
    }

    /// Lanes 16 apart get the same factors, as WMMA on gfx11 requires.
    fn multiply(&mut self, row: u32) {
        let Some(Product { call, factor: (count, element), sums }) = self.product else { return self.arithmetic() };
        let column = self.value("and i32 %id, 15");
        let address = self.address("%in", &column, row);
        let loaded = self.value(&format!("load i32, {address}"));
        let small = self.value(&format!("and i32 {loaded}, 3"));
        let number = self.value(&format!("uitofp i32 {small} to {element}"));
        let ty = format!("<{count} x {element}>");
        let first = self.value(&format!("insertelement {ty} poison, {element} {number}, i32 0"));
        let factor = self.value(&format!("shufflevector {ty} {first}, {ty} poison, <{count} x i32> zeroinitializer"));
        let (chain, factor) = (self.rng.random_range(0..2), format!("{ty} {factor}"));
        let addend = format!("<{sums} x float> {}", self.sums[chain]);
        let call = call.replace("{a}", &factor).replace("{b}", &factor).replace("{c}", &addend);
        self.sums[chain] = self.value(&format!("call <{sums} x float> @llvm.amdgcn.{call}"));
    }
}
