//! What alias scopes and type tags promise about an access.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use wavetank_ir::mir::MemoryOperand;

use super::module::{MAX_DEPTH, Module};
use super::syntax::{Typed, list};

/// The N of `!N`.
type Id = u32;

/// Each scope after its domain, in order.
type Scopes = Rc<[(Id, Id)]>;

#[derive(Clone, Default)]
pub(super) struct Tags {
    scopes: Scopes,
    no_alias: Scopes,
    ty: Option<Rc<TypeTag>>,
}

struct TypeTag {
    /// The type that holds the access, then that of the field which holds it, and so on to the root. Each has the
    /// offset of the access in it.
    path: Vec<(Id, u64)>,
}

pub(super) struct Nodes<'a> {
    module: &'a Module<'a>,
    /// Those that code generation made, which the function lists.
    own: HashMap<String, String>,
    scopes: RefCell<HashMap<String, Scopes>>,
}

impl<'a> Nodes<'a> {
    pub fn new<'b>(module: &'a Module<'a>, own_lines: impl Iterator<Item = &'b str>) -> Self {
        let own = own_lines.filter_map(|line| line.split_once(" = ")).map(|(id, text)| (id.into(), text.into()));
        Self { module, own: own.collect(), scopes: RefCell::default() }
    }

    pub fn tags(&self, operand: &MemoryOperand<'_>) -> Tags {
        let scopes = |field| operand.field(field).map(|node| self.scopes(node)).unwrap_or_default();
        let ty = operand.field("!tbaa").and_then(|node| self.type_tag(node)).map(Rc::new);
        Tags { scopes: scopes("!alias.scope"), no_alias: scopes("!noalias"), ty }
    }

    fn items(&self, node: &str) -> Vec<&str> {
        let text = self.own.get(node).map(String::as_str).or(self.module.definitions.get(node).copied());
        let inner = text.and_then(|text| text.trim_start_matches("distinct ").strip_prefix("!{")?.strip_suffix('}'));
        list(inner.unwrap_or_default())
    }

    fn scopes(&self, node: &str) -> Scopes {
        let read = || {
            let with_domain = |scope: &str| Some((id(self.items(scope).get(1)?)?, id(scope)?));
            let mut scopes: Vec<_> = self.items(node).into_iter().filter_map(with_domain).collect();
            scopes.sort_unstable();
            scopes.into()
        };
        self.scopes.borrow_mut().entry(node.to_owned()).or_insert_with(read).clone()
    }

    /// A tag is `{base, access, offset}`, and a type is `{name, field, offset, ...}`. A scalar's field is its parent.
    fn type_tag(&self, node: &str) -> Option<TypeTag> {
        let number = |text: &str| Typed::read(text).value.parse::<u64>().ok();
        let tag = self.items(node);
        let (mut ty, mut offset, mut path) = (*tag.first()?, number(tag.get(2)?)?, Vec::new());
        for _ in 0..MAX_DEPTH {
            path.push((id(ty)?, offset));
            let items = self.items(ty);
            let fields = items.get(1..)?.chunks(2).map(|pair| (pair[0], pair.get(1).and_then(|it| number(it))));
            match fields.map(|(field, start)| (field, start.unwrap_or(0))).rfind(|&(_, start)| start <= offset) {
                Some((field, start)) => (ty, offset) = (field, offset - start),
                None => return Some(TypeTag { path }),
            }
        }
        None
    }
}

fn id(node: &str) -> Option<Id> {
    node.strip_prefix('!')?.parse().ok()
}

impl Tags {
    pub fn rule_out(&self, other: &Self) -> bool {
        let excludes = |a: &Self, b: &Self| {
            let mut domains = b.scopes.chunk_by(|x, y| x.0 == y.0);
            domains.any(|scopes| scopes.iter().all(|scope| a.no_alias.binary_search(scope).is_ok()))
        };
        let by_type = self.ty.as_ref().zip(other.ty.as_ref()).is_some_and(|(a, b)| a.rules_out(b));
        by_type || excludes(self, other) || excludes(other, self)
    }
}

impl TypeTag {
    fn rules_out(&self, other: &Self) -> bool {
        let root = |tag: &Self| tag.path.last().map(|&(root, _)| root);
        let holds = |outer: &Self, inner: &Self| outer.path.contains(&inner.path[0]);
        root(self) == root(other) && !holds(self, other) && !holds(other, self)
    }
}
