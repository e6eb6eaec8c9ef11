//! From an expression to its value.

use std::rc::Rc;

use wavetank_emu::stepping::{Loaded, Location, Scalar, Space, Span};
use wavetank_isa::Reg;

use super::context::is_memory;
use super::{Context, Expr, Printed, SPECIAL_REGISTERS};
use crate::error::{Error, Result, fail, suggest};
use crate::matrix;
use crate::value::{Content, Type, Value, Window};

/// What `$NAME` can be, beside registers and the user's own.
#[rustfmt::skip]
pub(crate) const VARIABLES: [&str; 12] = [
    "pc", "_wave", "_lane", "_wave_in_group", "_group_x", "_group_y", "_group_z", "_item_x", "_item_y", "_item_z",
    "_steps", "_time",
];

impl Context<'_, '_> {
    /// For each lane if the expression names a whole vector register, or else for this lane.
    pub fn evaluate_lanes(&self, expr: &Expr) -> Result<Printed> {
        let own = self.in_lane(self.lane);
        let value = own.evaluate(expr);
        if !own.spans_lanes.get() {
            return value.map(Printed::One);
        }
        let lanes: Vec<_> = (0..self.now.lanes()).map(|lane| self.in_lane(lane).evaluate(expr)).collect();
        if lanes.iter().any(Result::is_ok) { Ok(Printed::Lanes(lanes)) } else { value.map(Printed::One) }
    }

    /// Whether a condition holds, and the first of these lanes in which it does, if lanes matter.
    pub fn test(&self, condition: &Expr, mut lanes: u64) -> Result<Option<Option<usize>>> {
        loop {
            let cx = self.in_lane(lanes.trailing_zeros() as usize % 64);
            let holds = cx.evaluate(condition).and_then(|value| cx.is_true(&value));
            if !cx.uses_lane.get() {
                return Ok(holds?.then_some(None));
            } else if lanes != 0 && holds? {
                return Ok(Some(Some(cx.lane)));
            }
            lanes &= lanes.wrapping_sub(1);
            if lanes == 0 {
                return Ok(None);
            }
        }
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Constant(value) => Ok(value.clone()),
            Expr::Name(name) => self.name(name),
            Expr::Buffer(name) => match self.known.buffer(name).or_else(|| self.known.buffer(&format!("arg{name}"))) {
                Some(buffer) => Ok(Value::of_bits(Type::Void.pointer(Window::Flat), buffer.address)),
                None => fail(format!("No buffer \"{name}\". \"info buffers\" lists them.")),
            },
            Expr::Dollar(name) => self.dollar(name),
            Expr::Register(register, lane) => self.register(*register, lane.as_deref()),
            Expr::InWindow(window, address) => {
                self.pointer(Type::Void, *window, self.integer(&self.evaluate(address)?)?)
            }
            Expr::View(inner, scalar) => view(&self.evaluate(inner)?, *scalar),
            Expr::Member(inner, name) => self.member(self.evaluate(inner)?, name),
            Expr::Index(inner, index) => self.index(inner, index),
            Expr::Cast(ty, inner) => self.cast(&self.evaluate(inner)?, ty),
            Expr::Unary('*', inner) => self.target(&self.evaluate(inner)?),
            Expr::Unary('&', inner) => self.address_of(&self.evaluate(inner)?),
            Expr::Unary(operator, inner) => self.unary(*operator, &self.evaluate(inner)?),
            Expr::Binary(operator @ ("&&" | "||"), left, right) => {
                let holds = |side| self.is_true(&self.evaluate(side)?);
                Ok(Value::integer(
                    if *operator == "&&" { holds(left)? && holds(right)? } else { holds(left)? || holds(right)? }
                        .into(),
                ))
            }
            Expr::Binary("@", first, count) => {
                match (self.subject(self.evaluate(first)?)?, self.integer(&self.evaluate(count)?)?) {
                    (first, count @ 1..) if first.span().is_some() => {
                        Ok(first.part(Type::Array(Rc::new(first.ty.clone()), count as u64), 0))
                    }
                    _ => fail("`@' needs a value in memory or registers, and a count above 0."),
                }
            }
            Expr::Binary(operator, left, right) => self.binary(operator, &self.evaluate(left)?, &self.evaluate(right)?),
            Expr::Conditional(parts) => {
                self.evaluate(&parts[if self.is_true(&self.evaluate(&parts[0])?)? { 1 } else { 2 }])
            }
            Expr::Assign(..) => fail("An assignment cannot stand here. To compare, write `=='."),
        }
    }

    /// The lane whose register or variable an expression reads, if it is one of those alone.
    pub fn lane_read_by(&self, expr: &Expr) -> Option<usize> {
        match self.evaluate(expr).ok()?.span()?.start.space {
            Space::Registers(_, file, lane) if file.is_vector() => Some(lane),
            Space::Private(_, lane) => Some(lane),
            _ => None,
        }
    }

    /// Refuses an expression that is to be evaluated later, if it has a name that means nothing anywhere.
    pub fn check_names(&self, expr: &Expr) -> Result<()> {
        match expr {
            Expr::Name(name) if self.known.symbols.has_variable(name) => Ok(()),
            Expr::Dollar(name) if matrix::named(self, name).is_some() => Ok(()),
            Expr::Name(_) | Expr::Buffer(_) | Expr::Dollar(_) | Expr::Assign(..) => self.evaluate(expr).map(drop),
            Expr::Constant(_) | Expr::Register(_, None) => Ok(()),
            Expr::Register(_, Some(lane)) if matches!(**lane, Expr::Constant(_)) => self.evaluate(expr).map(drop),
            Expr::Register(_, Some(inner))
            | Expr::InWindow(_, inner)
            | Expr::View(inner, _)
            | Expr::Member(inner, _)
            | Expr::Cast(_, inner)
            | Expr::Unary(_, inner) => self.check_names(inner),
            Expr::Index(left, right) | Expr::Binary(_, left, right) => {
                self.check_names(left).and(self.check_names(right))
            }
            Expr::Conditional(parts) => parts.iter().try_for_each(|part| self.check_names(part)),
        }
    }

    fn span_lanes(&self) {
        self.uses_lane.set(true);
        self.spans_lanes.set(true);
    }

    fn register(&self, register: Reg, lane: Option<&Expr>) -> Result<Value> {
        let lane = match lane {
            Some(lane) => self.lane_number(self.integer(&self.evaluate(lane)?)?)?,
            None => {
                if register.file().is_vector() {
                    self.span_lanes();
                }
                self.lane
            }
        };
        let span = Span::of_register(self.wave, register, lane);
        Ok(Value::new(Type::raw(8 * span.len), Content::Stored(span.start)))
    }

    pub fn lane_number(&self, lane: i64) -> Result<usize> {
        let lanes = self.now.lanes();
        let missing = || Error(format!("There is no lane {lane}: a wave has lanes 0 to {}.", lanes - 1));
        usize::try_from(lane).ok().filter(|&lane| lane < lanes).ok_or_else(missing)
    }

    fn name(&self, name: &str) -> Result<Value> {
        let symbols = &self.known.symbols;
        let frame = self.selected_frame().filter(|_| symbols.has_variable(name));
        let variable =
            frame.as_ref().and_then(|frame| Some(symbols.value_of(&symbols.find_variable(frame, name)?, frame, self)));
        let buffer = self.known.buffer(name);
        // A pointer argument that the compiler has lost is still known from the launch.
        if let Some(value) = variable
            .filter(|value| buffer.is_none() || !matches!((&value.ty, self.bits(value)), (Type::Pointer(..), Err(_))))
        {
            self.uses_lane.set(true);
            return Ok(value);
        }
        let stored = |ty, address| Ok(Value::new(ty, Content::Stored(Location::global(address))));
        if let Some(buffer) = buffer {
            return Ok(buffer.value());
        }
        let symbol = symbols
            .symbols()
            .find(|symbol| symbol.name == name)
            .map(|symbol| (Loaded::IMAGE_BASE + symbol.address, symbol.size));
        match (name.to_ascii_lowercase().as_str(), symbol) {
            (_, Some((address, size @ 1..))) if symbols.index_of(address).is_none() => {
                stored(Type::raw(size.saturating_mul(8)), address)
            }
            (_, Some((address, _))) => self.pointer(Type::Void, Window::Flat, address as i64),
            ("lds", _) => self.pointer(Type::Void, Window::Lds, 0),
            ("scratch", _) => self.pointer(Type::Void, Window::Private, 0),
            ("pc", _) => self.dollar("pc"),
            ("inf", _) => Ok(Value::of_bits(Type::Scalar(Scalar::F64), f64::INFINITY.to_bits())),
            ("nan", _) => Ok(Value::of_bits(Type::Scalar(Scalar::F64), f64::NAN.to_bits())),
            _ => match symbols.sites_of_name(name).first() {
                Some(site) => self.pointer(Type::Void, Window::Flat, site.address as i64),
                None => {
                    let variables = self.selected_frame().map(|frame| symbols.variables(&frame)).unwrap_or_default();
                    let buffers = self.known.buffers.iter().map(|buffer| buffer.names[0].as_str());
                    let names = variables.iter().map(|variable| &*variable.name).chain(buffers);
                    let hint = suggest(name, names.chain(symbols.register_names(0).into_keys()));
                    fail(format!("No symbol \"{name}\" in current context.{hint}"))
                }
            },
        }
    }

    fn dollar(&self, name: &str) -> Result<Value> {
        let (history, per_group) = (&self.known.history, self.now.waves_per_group());
        let axis = || usize::from(name.as_bytes()[name.len() - 1] - b'x');
        let back = |count: usize| history.len().checked_sub(count + 1).map(|index| &history[index]);
        let kept = match name {
            "pc" => {
                let pc = Location { space: Space::Pc(self.wave), offset: 0 };
                return Ok(Value::new(Type::Void.pointer(Window::Flat), Content::Stored(pc)));
            }
            "_wave" | "_thread" => return Ok(Value::integer(self.wave as i64)),
            "_wave_in_group" => return Ok(Value::integer((self.wave % per_group) as i64)),
            "_steps" => return Ok(Value::integer(self.view()?.steps() as i64)),
            "_time" => return Ok(Value::integer(self.now.time() as i64)),
            "_group_x" | "_group_y" | "_group_z" => {
                return Ok(Value::integer(self.now.group_id(self.wave / per_group)[axis()].into()));
            }
            "_lane" | "_item_x" | "_item_y" | "_item_z" => {
                self.uses_lane.set(true);
                let item = || self.now.item_id(self.wave, self.lane).map_or(-1, |id| id[axis()].into());
                return Ok(Value::integer(if name == "_lane" { self.lane as i64 } else { item() }));
            }
            "A" | "B" | "C" | "D" => {
                return fail(format!("Give a row and a column, as in ${name}[0][0], or print ${name} alone."));
            }
            "" => back(0),
            "$" => back(1),
            _ => match (name.parse::<usize>(), name.strip_prefix('$').map(str::parse::<u32>)) {
                (Ok(number), _) => history.get(number.wrapping_sub(1)),
                (_, Some(Ok(count))) => back(count as usize),
                _ => {
                    let own = self.known.conveniences.keys().map(String::as_str);
                    let names = || {
                        own.chain(VARIABLES)
                            .chain(SPECIAL_REGISTERS)
                            .chain(self.known.symbols.register_names(0).into_keys())
                    };
                    let unknown =
                        || Error(format!("There is no register or variable ${name}.{}", suggest(name, names())));
                    Some(self.known.conveniences.get(name).ok_or_else(unknown)?)
                }
            },
        };
        match kept.ok_or_else(|| Error(format!("History has not yet reached ${name}.")))? {
            Printed::One(value) => Ok(value.clone()),
            Printed::Lanes(lanes) => {
                self.span_lanes();
                lanes[self.lane].clone()
            }
        }
    }

    fn index(&self, inner: &Expr, index: &Expr) -> Result<Value> {
        let index = self.integer(&self.evaluate(index)?)?;
        if let Expr::Index(matrix, row) = inner
            && let Expr::Dollar(name) = &**matrix
            && let Some(operand) = matrix::named(self, name)
        {
            return matrix::element(self, &operand?, self.integer(&self.evaluate(row)?)?, index);
        }
        let own = self.in_lane(self.lane);
        let value = own.evaluate(inner);
        if own.spans_lanes.get() && matches!(inner, Expr::Dollar(_)) {
            return self.in_lane(self.lane_number(index)?).evaluate(inner);
        }
        self.uses_lane.update(|uses| uses || own.uses_lane.get());
        self.spans_lanes.update(|spans| spans || own.spans_lanes.get());
        let value = value?;
        match &value.ty {
            Type::Array(_, count) => {
                let outside = || Error(format!("There is no element {index}: the array has {count}."));
                value.child(index as u64).map(|(_, element)| element).ok_or_else(outside)
            }
            Type::Pointer(..) => self.target(&self.binary("+", &value, &Value::integer(index))?),
            // A lane's bit of a mask, or a dword of a pair.
            Type::Scalar(Scalar::Bits(_)) if inner.register().is_some_and(|register| !register.file().is_vector()) => {
                let lane = self.lane_number(index).ok().filter(|&lane| (lane as u64) < value.ty.bits());
                let lane = lane.ok_or_else(|| Error(format!("The mask has no bit for lane {index}.")))?;
                Ok(value.part(Type::Scalar(Scalar::Unsigned(1)), lane as i64))
            }
            ty => fail(format!("A value of type {ty} has no elements.")),
        }
    }

    fn member(&self, value: Value, name: &str) -> Result<Value> {
        fn find(value: &Value, name: &str) -> Option<Value> {
            let Type::Record(_) = value.ty else { return None };
            (0..).map_while(|index| value.child(index)).find_map(|(own, member)| match own {
                Some("") => find(&member, name),
                _ => (own == Some(name)).then_some(member),
            })
        }
        let scalar = Scalar::named(name, self.now.target());
        let value = if let Type::Pointer(..) = value.ty { self.target(&value)? } else { value };
        let component =
            ["x", "y", "z", "w"].iter().position(|axis| *axis == name).filter(|_| matches!(value.ty, Type::Array(..)));
        match (find(&value, name).or_else(|| Some(value.child(component? as u64)?.1)), scalar) {
            (Some(member), _) => Ok(member),
            (None, Some(scalar)) => view(&value, scalar),
            (None, None) if matches!(value.ty, Type::Record(_)) => fail(format!("There is no member named {name}.")),
            (None, None) => fail(format!("There is no type named {name}. The types are {}.", Scalar::NAMES)),
        }
    }

    pub(super) fn pointer(&self, to: Type, window: Window, address: i64) -> Result<Value> {
        Ok(Value::of_bits(to.pointer(window), address as u64))
    }

    pub(super) fn address_of(&self, value: &Value) -> Result<Value> {
        let Some(Span { start, .. }) = value.span().filter(|span| is_memory(span.start.space)) else {
            return fail("Attempt to take address of value not located in memory.");
        };
        let window = match start.space {
            Space::Lds(_) => Window::Lds,
            Space::Private(..) => Window::Private,
            _ => Window::Flat,
        };
        self.pointer(value.ty.clone(), window, start.offset as i64)
    }
}

/// The same bits as elements of another type. A number that was computed has as many bits as are asked of it.
pub(crate) fn view(value: &Value, scalar: Scalar) -> Result<Value> {
    let bits = value.ty.bits();
    match value.content {
        Content::Bits(_) if value.ty == Type::INTEGER => Ok(value.part(Type::Scalar(scalar), 0)),
        _ if bits < scalar.bits().into() => {
            fail(format!("The value has {bits} bits, and {scalar} needs {}.", scalar.bits()))
        }
        _ => Ok(value.part(Type::filling(scalar, bits), 0)),
    }
}
