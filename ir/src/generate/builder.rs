//! The state of a module that is being written: choices in, text out.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::{self, Write};

use arbitrary::Unstructured;

use super::value::{Form, I1, I8, I16, I32, I64, Type, Value, int, list};
use super::{ARGUMENTS, ENTRY, Feature, MAX_STEPS, Recipe};

/// Which work-items reach the code that is being written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    #[default]
    All,
    /// Those that took a branch.
    Some,
    /// The IR does not say which of them run together, as in a loop that they leave at different times.
    Unknown,
}

#[derive(Default)]
pub(super) struct Function {
    /// The start of the entry block, so that what it defines can be used anywhere.
    pub prologue: String,
    pub body: String,
    /// Empty for a kernel, which has its inputs in memory.
    pub parameters: Vec<Value>,
    /// What the prologue has worked out already, by its text.
    pub hoisted: Vec<(String, Value)>,
    pub inputs: Vec<Value>,
    /// The results that dominate the present block, and whether each has been used.
    pub results: Vec<(Value, bool)>,
    /// The entry block is 0.
    pub block: u32,
    pub depth: u32,
    pub reach: Reach,
    /// How many bytes of a work-item's rows of `%in` and of `%out` are taken.
    pub read: u32,
    pub written: u32,
    pub attributes: &'static str,
}

/// Its methods take `&self`, so that calls nest as the expressions that they write do.
pub(super) struct Builder<'a> {
    pub recipe: &'a Recipe,
    choices: RefCell<Unstructured<'a>>,
    pub features: Vec<Feature>,
    /// The integer type that most steps work in, so that they feed one another without casts.
    pub home: Type,
    /// The percentage of inputs that all work-items share.
    pub uniform_share: u32,
    pub function: RefCell<Function>,
    /// Globals and other functions.
    pub definitions: RefCell<String>,
    declarations: RefCell<BTreeSet<String>>,
    names: Cell<u32>,
}

impl<'a> Builder<'a> {
    pub fn new(recipe: &'a Recipe, choices: Unstructured<'a>) -> Self {
        let (features, function, definitions, declarations, names) = Default::default();
        let (choices, home, uniform_share) = (RefCell::new(choices), I32, 0);
        let mut new =
            Self { recipe, choices, features, home, uniform_share, function, definitions, declarations, names };
        let possible = |feature: &&Feature| recipe.target.is_some() || !feature.needs_a_kernel();
        let weights: Vec<_> = recipe.features.iter().filter(possible).map(|&one| (one.weight(), one)).collect();
        let weights = if weights.is_empty() { vec![(1, Feature::Arithmetic)] } else { weights };
        new.features =
            (0..new.between(1, 3 + recipe.steps.min(MAX_STEPS) / 8)).map(|_| new.weighted(&weights)).collect();
        new.uniform_share = new.weighted(&[(6, 0), (2, 40), (2, 100)]);
        new.home = new.weighted(&[(10, I32), (4, I64), (4, I16), (1, I8)]);
        if new.has(Feature::OddWidths) && new.chance(70) {
            new.home = new.odd_type();
        }
        if new.has(Feature::Vectors) && new.chance(70) {
            new.home = new.vector_of(new.home);
        }
        new
    }

    pub fn module(self) -> String {
        let steps = self.between(1, self.recipe.steps.clamp(1, MAX_STEPS));
        let mut text = String::new();
        let definition = if self.recipe.target.is_some() {
            text.push_str("target triple = \"amdgcn-amd-amdhsa\"\n\n");
            self.steps(steps);
            self.store_unused();
            self.line(format_args!("ret void"));
            self.finish(&format!("amdgpu_kernel void @{ENTRY}(ptr addrspace(1) %in, ptr addrspace(1) %out)"))
        } else {
            let parameters: Vec<_> = (0..ARGUMENTS).map(|_| self.register(I64)).collect();
            self.function.borrow_mut().parameters.clone_from(&parameters);
            self.steps(steps);
            self.line(format_args!("ret {:#}", self.digest(0, I64)));
            self.finish(&format!("i64 @{ENTRY}({})", list(parameters)))
        };
        text + &self.definitions.take() + &definition + &self.declarations.take().into_iter().collect::<String>()
    }

    /// The text of the present function.
    pub fn finish(&self, signature: &str) -> String {
        let Function { prologue, body, attributes, .. } = &*self.function.borrow();
        format!("define {signature}{attributes} {{\nb0:\n{prologue}{body}}}\n\n")
    }

    pub fn steps(&self, count: u32) {
        (0..count).for_each(|_| self.step(self.pick(&self.features)));
    }

    pub fn step(&self, feature: Feature) {
        let (depth, reach) = (self.function.borrow().depth, self.function.borrow().reach);
        let together = self.in_kernel() && reach == Reach::All;
        let result = match feature {
            Feature::Arithmetic => self.arithmetic(self.integer_type()),
            Feature::OddWidths => self.arithmetic(if self.chance(50) { self.home } else { self.odd_type() }),
            Feature::Bytes => self.bytes(),
            Feature::Logic => self.logic(),
            Feature::KnownBits => self.known_bits(),
            Feature::Carries => self.carries(),
            Feature::Compares => self.compares(),
            Feature::Division => self.division(),
            Feature::Floats => self.floats(),
            Feature::Vectors => self.vectors(),
            Feature::Scratch => self.scratch(),
            Feature::Branches if depth < 2 => self.branches(),
            Feature::Loops if depth < 2 => self.a_loop(),
            Feature::Calls if depth < 2 => self.a_call(),
            Feature::Memory if self.in_kernel() => self.global_memory(),
            Feature::Lds if together => self.lds(),
            Feature::Lanes if together => self.across_lanes(),
            Feature::Lanes if self.in_kernel() && reach == Reach::Some => self.across_active_lanes(),
            Feature::Matrices if together => self.matrices(),
            Feature::Scheduling if self.in_kernel() => self.scheduling(),
            Feature::Pressure if self.in_kernel() && depth == 0 => self.pressure(),
            _ => self.any_integer_step(),
        };
        self.offer(result);
    }

    pub fn any_integer_step(&self) -> Value {
        match self.below(6) {
            0..3 => self.arithmetic(self.integer_type()),
            3 => self.known_bits(),
            4 => self.bytes(),
            _ => self.compares(),
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn in_kernel(&self) -> bool {
        self.function.borrow().parameters.is_empty()
    }

    pub fn between(&self, low: u32, high: u32) -> u32 {
        if high <= low {
            return low;
        }
        // More bits than the range needs, or its low end would be much more likely.
        let raw: u32 = self.choices.borrow_mut().arbitrary::<u16>().unwrap_or(0).into();
        low + raw % (high - low + 1)
    }

    pub fn below(&self, limit: u32) -> u32 {
        self.between(0, limit.saturating_sub(1))
    }

    /// False once the choices have run out.
    pub fn chance(&self, percent: u32) -> bool {
        99 - self.below(100) < percent
    }

    pub fn pick<T: Copy>(&self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }

    pub fn weighted<T: Copy>(&self, items: &[(u32, T)]) -> T {
        let mut left = self.below(items.iter().map(|item| item.0).sum());
        let chosen = items.iter().find(|item| left.checked_sub(item.0).map(|rest| left = rest).is_none());
        chosen.unwrap_or(&items[0]).1
    }

    pub fn random_bits(&self) -> u128 {
        self.choices.borrow_mut().arbitrary().unwrap_or(0)
    }

    pub fn integer_type(&self) -> Type {
        if self.chance(80) { self.home } else { self.pick(&[I32, I16, I64, I8]) }
    }

    pub fn odd_type(&self) -> Type {
        let width = if self.chance(50) {
            self.pick(&[24, 48, 1, 4, 7, 17, 31, 33, 63, 65, 96, 128])
        } else {
            self.between(2, 72)
        };
        int(if self.recipe.global_isel && width > 64 { width / 2 - 1 } else { width })
    }

    /// A number for a register, a block or a global.
    pub fn name(&self) -> u32 {
        self.names.replace(self.names.get() + 1) + 1
    }

    pub fn register(&self, ty: Type) -> Value {
        Value { ty, form: Form::Register(self.name()) }
    }

    pub fn line(&self, text: fmt::Arguments<'_>) {
        // The arguments are values by now, so they do not borrow the function.
        let _ = writeln!(self.function.borrow_mut().body, "  {text}");
    }

    pub fn emit(&self, ty: Type, text: fmt::Arguments<'_>) -> Value {
        let result = self.register(ty);
        self.line(format_args!("{result} = {text}"));
        result
    }

    /// Writes in the prologue, whose own values are all that `write` may use.
    pub fn in_prologue<T>(&self, write: impl FnOnce() -> T) -> T {
        let body = std::mem::take(&mut self.function.borrow_mut().body);
        let result = write();
        let function = &mut *self.function.borrow_mut();
        function.prologue += &std::mem::replace(&mut function.body, body);
        result
    }

    /// An instruction of the prologue, which is written only once.
    pub fn hoist(&self, ty: Type, text: String) -> Value {
        let known = self.function.borrow().hoisted.iter().find(|known| known.0 == text).map(|known| known.1);
        known.unwrap_or_else(|| {
            let value = self.in_prologue(|| self.emit(ty, format_args!("{text}")));
            self.function.borrow_mut().hoisted.push((text, value));
            value
        })
    }

    /// `opcode` may have flags after it.
    pub fn op(&self, opcode: &str, a: Value, b: Value) -> Value {
        self.emit(a.ty, format_args!("{opcode} {a:#}, {b}"))
    }

    pub fn compare(&self, predicate: &str, a: Value, b: Value) -> Value {
        let opcode = if a.ty.is_float() { "fcmp" } else { "icmp" };
        self.emit(a.ty.of_width(1), format_args!("{opcode} {predicate} {a:#}, {b}"))
    }

    pub fn select(&self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(a.ty, format_args!("select {condition:#}, {a:#}, {b:#}"))
    }

    /// Nothing is written if the value has the type already.
    pub fn cast(&self, opcode: &str, value: Value, to: Type) -> Value {
        if value.ty == to { value } else { self.emit(to, format_args!("{opcode} {value:#} to {to}")) }
    }

    pub fn not(&self, value: Value) -> Value {
        self.op("xor", value, value.ty.all_ones())
    }

    pub fn flag(&self) -> Value {
        I1.of(self.chance(50))
    }

    /// Declares an intrinsic, and gives the text of a call. `overloads` are the types that its name ends in.
    pub fn call_text(&self, result: &str, name: &str, overloads: &[Type], arguments: &[Value]) -> String {
        let name = overloads.iter().fold(format!("@llvm.{name}"), |name, ty| name + "." + &ty.suffix());
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
        self.declarations.borrow_mut().insert(format!("declare {result} {name}({})\n", types.join(", ")));
        format!("call {result} {name}({})", list(arguments.iter().copied()))
    }

    pub fn call(&self, result: Type, name: &str, overloads: &[Type], arguments: &[Value]) -> Value {
        self.emit(result, format_args!("{}", self.call_text(&result.to_string(), name, overloads, arguments)))
    }

    /// An intrinsic that is named after its first argument's type, and returns that type.
    pub fn intrinsic(&self, name: &str, arguments: &[Value]) -> Value {
        self.call(arguments[0].ty, name, &[arguments[0].ty], arguments)
    }

    /// An intrinsic that returns a structure of two fields.
    pub fn call_pair(&self, fields: [Type; 2], name: &str, overloads: &[Type], arguments: &[Value]) -> [Value; 2] {
        let (structure, pair) = (format!("{{ {}, {} }}", fields[0], fields[1]), self.register(I1));
        self.line(format_args!("{pair} = {}", self.call_text(&structure, name, overloads, arguments)));
        [0, 1].map(|index| self.emit(fields[index], format_args!("extractvalue {structure} {pair}, {index}")))
    }

    pub fn call_void(&self, name: &str, overloads: &[Type], arguments: &[Value]) {
        self.line(format_args!("{}", self.call_text("void", name, overloads, arguments)));
    }
}
