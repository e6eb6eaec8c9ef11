//! Follows the IR's pointers to the objects that they point into.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::module::Values;
use super::offset::Offset;
use super::syntax::{Operation, Typed, pointer_bits};

/// How many `phi`s and `select`s deep two pointers are compared.
const MAX_CHOICES: usize = 3;
const MAX_STEPS_TO_A_BASE: usize = 1024;

/// Of the same bytes, where their number is known.
type Bytes = Option<Range<i128>>;

#[derive(Clone)]
pub(super) struct Pointer<'a> {
    /// What is left when casts and `getelementptr`s are taken away.
    base: &'a str,
    /// From the base, in 32 bits and in the width of the pointer.
    offsets: [Offset<'a>; 2],
    objects: Vec<Object<'a>>,
    /// Whether the host made it, so that it cannot point to LDS or scratch.
    pub is_from_host: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Object<'a> {
    name: &'a str,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Global,
    Alloca {
        escapes: bool,
    },
    /// An argument or a call's result that is `noalias`.
    Restricted {
        escapes: bool,
    },
    Argument,
    /// Out of memory, a call or an integer.
    Fetched {
        from_host: bool,
    },
    /// Any access through it is undefined.
    Poison,
    Unknown,
}

pub(super) struct Pointers<'a> {
    values: Values<'a>,
    read: RefCell<HashMap<&'a str, Rc<Pointer<'a>>>>,
    escaped: RefCell<Option<HashSet<&'a str>>>,
}

impl<'a> Pointers<'a> {
    pub fn new(values: Values<'a>) -> Self {
        Self { values, read: RefCell::default(), escaped: RefCell::default() }
    }

    /// Of `%ir.p`, `@g`, or a constant between backquotes.
    pub fn named_in_mir(&self, text: &'a str) -> Option<Rc<Pointer<'a>>> {
        let value = match text.strip_prefix("%ir.") {
            Some(name) => self.values.find(&format!("%{name}")).unwrap_or(text),
            None if text.starts_with('@') => text,
            None => Typed::read(text.strip_prefix('`')?.strip_suffix('`')?).value,
        };
        Some(self.pointer(value))
    }

    fn pointer(&self, value: &'a str) -> Rc<Pointer<'a>> {
        if let Some(pointer) = self.read.borrow().get(value) {
            return pointer.clone();
        }
        let (base, offsets) = self.strip(value);
        let objects: Vec<_> =
            self.sources(base).into_iter().map(|name| Object { name, kind: self.kind(name) }).collect();
        let is_from_host = objects.iter().all(|object| match object.kind {
            Kind::Argument | Kind::Restricted { .. } => self.values.is_kernel && self.is_flat_argument(object.name),
            kind => kind == Kind::Fetched { from_host: true },
        });
        let pointer = Pointer { base, offsets, objects, is_from_host };
        self.read.borrow_mut().entry(value).or_insert(Rc::new(pointer)).clone()
    }

    fn is_flat_argument(&self, name: &str) -> bool {
        self.values.arguments.get(name).is_some_and(|text| Typed::read(text).address_space == 0)
    }

    /// A pointer's base, and its offsets from that.
    fn strip(&self, mut base: &'a str) -> (&'a str, [Offset<'a>; 2]) {
        let mut offsets = [32, 64].map(Offset::zero);
        for _ in 0..MAX_STEPS_TO_A_BASE {
            // An unrolled loop makes each pointer from the last.
            if let Some(known) = self.read.borrow().get(base) {
                offsets.iter_mut().zip(&known.offsets).for_each(|(own, more)| own.add_offset(more));
                return (known.base, offsets);
            }
            let Some(step) = self.step(base, offsets.clone()) else { break };
            (base, offsets) = step;
        }
        (base, offsets)
    }

    fn step(&self, value: &'a str, mut offsets: [Offset<'a>; 2]) -> Option<(&'a str, [Offset<'a>; 2])> {
        self.values.start_question();
        let operation = self.values.operation(value, 0)?;
        let source = match operation.name {
            "bitcast" | "addrspacecast" => operation.typed(0)?,
            "getelementptr" => {
                offsets.iter_mut().try_for_each(|offset| offset.add_indices(&self.values, &operation))?;
                operation.typed(1)?
            }
            _ => return None,
        };
        if pointer_bits(source.address_space) != 64 {
            offsets[1] = offsets[0].clone();
        }
        Some((source.value, offsets))
    }

    /// The values that a pointer may be derived from, which are derived from no other.
    fn sources(&self, value: &'a str) -> Vec<&'a str> {
        self.values.start_question();
        let (mut sources, mut seen, mut open) = (Vec::new(), HashSet::from([value]), vec![value]);
        while let Some(value) = open.pop() {
            match self.values.operation(value, 0).as_ref().and_then(derived_from) {
                Some(earlier) => open.extend(earlier.into_iter().filter(|value| seen.insert(value))),
                None => sources.push(value),
            }
        }
        sources
    }

    fn kind(&self, name: &'a str) -> Kind {
        if let Some(text) = self.values.arguments.get(name) {
            let is_own = text.split(' ').any(|word| word == "noalias" || word.starts_with("byval("));
            return if is_own { Kind::Restricted { escapes: self.escapes(name) } } else { Kind::Argument };
        }
        if name.starts_with('@') {
            let is_alias = self.values.module.definitions.get(name).is_some_and(|text| text.contains("alias "));
            return if is_alias { Kind::Unknown } else { Kind::Global };
        }
        self.values.start_question();
        match self.values.operation(name, 0) {
            None if name == "poison" || name == "undef" => Kind::Poison,
            None => Kind::Unknown,
            Some(operation) => match operation.name {
                "alloca" => Kind::Alloca { escapes: self.escapes(name) },
                "call" if operation.operands.first().is_some_and(|text| text.starts_with("noalias ")) => {
                    Kind::Restricted { escapes: self.escapes(name) }
                }
                "load" => Kind::Fetched { from_host: operation.typed(1).is_some_and(|from| from.address_space == 4) },
                "call" | "inttoptr" | "extractvalue" | "extractelement" => Kind::Fetched { from_host: false },
                _ => Kind::Unknown,
            },
        }
    }

    /// Whether the function keeps the object's address anywhere that a pointer can be fetched from.
    fn escapes(&self, object: &str) -> bool {
        let given_away = |text: &&'a str| {
            let operation = Operation::read(text);
            let operands = match (operation.name, operation.callee()) {
                (_, Some((callee, _))) if callee.starts_with("llvm.") => Vec::new(),
                (_, Some((_, arguments))) => arguments,
                ("store" | "ptrtoint", _) => operation.operands.into_iter().take(1).collect(),
                ("insertvalue" | "insertelement" | "atomicrmw" | "cmpxchg", _) => {
                    operation.operands.into_iter().skip(1).collect()
                }
                _ => Vec::new(),
            };
            let pointers = operands.into_iter().map(Typed::read).filter(|operand| operand.ty == "ptr");
            pointers.flat_map(|pointer| self.sources(pointer.bare_value())).collect::<Vec<_>>()
        };
        let mut escaped = self.escaped.borrow_mut();
        escaped.get_or_insert_with(|| self.values.body.iter().flat_map(given_away).collect()).contains(object)
    }

    pub fn are_apart(&self, a: &Pointer<'a>, a_bytes: Bytes, b: &Pointer<'a>, b_bytes: Bytes) -> bool {
        self.compare((a, &a_bytes), (b, &b_bytes), &mut Vec::new())
    }

    /// `assumed` holds the pairs of `phi`s that are being compared, which are taken to be apart on a loop's next turn.
    fn compare(&self, a: (&Pointer<'a>, &Bytes), b: (&Pointer<'a>, &Bytes), assumed: &mut Vec<[&'a str; 2]>) -> bool {
        let (p, q) = (a.0, b.0);
        if p.objects.iter().all(|x| q.objects.iter().all(|y| x.is_apart_from(y) || y.is_apart_from(x))) {
            return true;
        }
        let (Some(p_bytes), Some(q_bytes)) = (a.1, b.1) else { return false };
        self.values.start_question();
        if p.base == q.base {
            let mut pairs = p.offsets.iter().zip(&q.offsets).filter(|(x, y)| x.bits() == y.bits());
            return pairs.any(|(x, y)| x.is_apart(p_bytes, y, q_bytes, &self.values));
        }
        let (Some(p_offset), Some(q_offset)) = (p.offsets[0].as_constant(), q.offsets[0].as_constant()) else {
            return false;
        };
        if assumed.contains(&[p.base, q.base]) {
            return p_offset == q_offset;
        }
        if assumed.len() >= MAX_CHOICES {
            return false;
        }
        let Some(pairs) = self.alternatives(p.base, q.base) else { return false };
        let moved = |bytes: &Range<i128>, by| Some(bytes.start + by..bytes.end + by);
        let (p_bytes, q_bytes) = (moved(p_bytes, p_offset), moved(q_bytes, q_offset));
        assumed.push([p.base, q.base]);
        let all = pairs
            .iter()
            .all(|[x, y]| self.compare((&self.pointer(x), &p_bytes), (&self.pointer(y), &q_bytes), assumed));
        assumed.pop();
        all
    }

    /// The pairs of values that two bases can be at once, if either is a choice.
    fn alternatives(&self, a: &'a str, b: &'a str) -> Option<Vec<[&'a str; 2]>> {
        const MAX_WAYS: usize = 8;
        let choice = |value| {
            let operation = self.values.operation(value, 0)?;
            let is_phi = operation.name == "phi";
            let chooser = if is_phi { self.values.instruction(value)?.1 } else { operation.operands.first()? };
            Some((operation.choices().filter(|ways| ways.len() <= MAX_WAYS)?, chooser, is_phi))
        };
        match (choice(a), choice(b)) {
            (Some((xs, chooser, _)), Some((ys, other, _))) if chooser == other => {
                xs.iter().map(|(x, when)| Some([*x, ys.iter().find(|(_, other)| other == when)?.0])).collect()
            }
            (Some((xs, _, false)), _) => Some(xs.iter().map(|(x, _)| [*x, b]).collect()),
            (_, Some((ys, _, false))) => Some(ys.iter().map(|(y, _)| [a, *y]).collect()),
            // What comes into a `phi` may be from a loop's last turn, so the other pointer must be the same in all.
            (Some((xs, ..)), None) if self.values.instruction(b).is_none() => {
                Some(xs.iter().map(|(x, _)| [*x, b]).collect())
            }
            (None, Some((ys, ..))) if self.values.instruction(a).is_none() => {
                Some(ys.iter().map(|(y, _)| [a, *y]).collect())
            }
            _ => None,
        }
    }
}

fn derived_from<'a>(operation: &Operation<'a>) -> Option<Vec<&'a str>> {
    const KEEP_THE_OBJECT: [&str; 4] =
        ["llvm.amdgcn.make.buffer.rsrc", "llvm.ptrmask", "llvm.launder.invariant", "llvm.strip.invariant"];
    match operation.name {
        "bitcast" | "addrspacecast" => Some(vec![operation.typed(0)?.value]),
        "getelementptr" => Some(vec![operation.typed(1)?.value]),
        "call" => {
            let callee = operation.callee().filter(|(name, _)| KEEP_THE_OBJECT.iter().any(|it| name.starts_with(it)));
            Some(vec![Typed::read(callee?.1.first()?).bare_value()])
        }
        _ => Some(operation.choices()?.into_iter().map(|(value, _)| value).collect()),
    }
}

impl Pointer<'_> {
    /// Whether it points into known objects only.
    pub fn is_identified(&self, may_be_alloca: bool) -> bool {
        self.objects.iter().all(|object| match object.kind {
            Kind::Alloca { .. } => may_be_alloca,
            kind => matches!(kind, Kind::Global | Kind::Restricted { .. }),
        })
    }
}

impl Object<'_> {
    fn is_apart_from(&self, other: &Self) -> bool {
        use Kind::*;
        match (self.kind, other.kind) {
            _ if self.name == other.name => self.kind == Poison,
            (Poison, _) | (Global, Global) => true,
            (Alloca { .. } | Restricted { .. }, Global | Alloca { .. } | Restricted { .. } | Argument) => true,
            (Alloca { escapes } | Restricted { escapes }, Fetched { from_host }) => from_host || !escapes,
            _ => false,
        }
    }
}
