//! The hot scalar operations and the branches once more, for the compiler.

use wavetank_isa::Role;

use super::alu::sources;
use crate::jit::holds::{EQUAL, GREATER, LESS, UNEQUAL};
use crate::jit::{Guest, Order, Term, Unary};
use crate::lower::Lowering;
use crate::machine::Sreg;
use crate::ops::Compile;
use crate::ops::vector::predicate;

/// From two sources and SCC to a result and the new SCC, if it changes.
type Formula = Box<dyn for<'b> Fn(Term<'b>, Term<'b>, Term<'b>) -> (Term<'b>, Option<Term<'b>>)>;

fn plain(f: impl for<'b> Fn(Term<'b>, Term<'b>) -> Term<'b> + 'static) -> Formula {
    Box::new(move |a, b, _| (f(a, b), None))
}

fn flagged(f: impl for<'b> Fn(Term<'b>, Term<'b>, Term<'b>) -> [Term<'b>; 2] + 'static) -> Formula {
    Box::new(move |a, b, scc| {
        let [value, scc] = f(a, b, scc);
        (value, Some(scc))
    })
}

pub(in crate::ops) fn formula(cx: &Lowering<'_>) -> Option<Compile<'static>> {
    let (name, dwords) = (cx.name.strip_prefix("s_")?, cx.dwords(Role::Dst));
    let (operation, ty) = name.rsplit_once('_')?;
    if let Some(operation) = operation.strip_suffix("_saveexec") {
        return save_exec(cx, operation);
    }
    let formula = arithmetic(name).or_else(|| comparison(name)).or_else(|| bits(operation, ty))?;
    let destination = if name.starts_with("cmp") { Sreg::DISCARD } else { cx.scalar_destination(Role::Dst).ok()? };
    let (sources, is_wide) = (sources(cx).ok()?, ty.ends_with("64"));
    Some(Box::new(move |guest| {
        let [a, b] = sources.map(|source| guest.scalar(source)).map(|value| if is_wide { value } else { value.low() });
        let (value, scc) = formula(a, b, guest.dword(Sreg::SCC));
        guest.set_scalar(destination, dwords, value);
        scc.into_iter().for_each(|scc| guest.set_scalar(Sreg::SCC, 1, scc));
        Some(())
    }))
}

fn arithmetic(name: &str) -> Option<Formula> {
    let pick = |order, predicate| {
        flagged(move |a, b, _| [a.compare(order, predicate, b).select(a, b), a.compare(order, predicate, b)])
    };
    Some(match name {
        "add_co_u32" => flagged(|a, b, _| [a + b, (a + b) >> 32]),
        "sub_co_u32" => flagged(|a, b, _| [a - b, a.is(LESS, b)]),
        "add_co_i32" | "addk_co_i32" => flagged(|a, b, _| [a + b, (((a + b).low() ^ a) & ((a + b).low() ^ b)) >> 31]),
        "sub_co_i32" => flagged(|a, b, _| [a - b, ((a ^ b) & ((a - b).low() ^ a)) >> 31]),
        "add_co_ci_u32" => flagged(|a, b, carry| [a + b + carry, (a + b + carry) >> 32]),
        "sub_co_ci_u32" => flagged(|a, b, borrow| [a - b - borrow, (a - b - borrow) >> 63]),
        "add_nc_u64" => plain(|a, b| a + b),
        "sub_nc_u64" => plain(|a, b| a - b),
        "mul_i32" | "mulk_i32" | "mul_u64" => plain(|a, b| a * b),
        "mul_hi_u32" => plain(|a, b| (a * b) >> 32),
        "mul_hi_i32" => plain(|a, b| (a.map(Unary::SignExtend) * b.map(Unary::SignExtend)) >> 32),
        "min_u32" => pick(Order::Unsigned, LESS),
        "min_i32" => pick(Order::Signed, LESS),
        "max_u32" => pick(Order::Unsigned, GREATER | EQUAL),
        "max_i32" => pick(Order::Signed, GREATER | EQUAL),
        "movk_i32" => plain(|_, constant| constant),
        _ => return None,
    })
}

fn comparison(name: &str) -> Option<Formula> {
    let (test, ty) = name.strip_prefix("cmp_").or_else(|| name.strip_prefix("cmpk_"))?.split_once('_')?;
    let (predicate, order) = (predicate(test)?, if ty == "i32" { Order::Signed } else { Order::Unsigned });
    matches!(ty, "i32" | "u32" | "u64").then(|| flagged(move |a, b, _| [a, a.compare(order, predicate, b)]))
}

fn bits(operation: &str, ty: &str) -> Option<Formula> {
    let last: u32 = match ty {
        "b32" | "i32" => 31,
        "b64" | "i64" => 63,
        _ => return None,
    };
    fn nonzero(value: Term<'_>, last: u32) -> [Term<'_>; 2] {
        let value = if last == 31 { value.low() } else { value };
        [value, value.is(UNEQUAL, 0)]
    }
    if let Some(logic) = logic(operation) {
        return Some(flagged(move |a, b, _| nonzero(logic(a, b), last)));
    }
    Some(match operation {
        "mov" => plain(|a, _| a),
        "cselect" => Box::new(|a, b, scc| (scc.select(a, b), None)),
        "lshl" => flagged(move |a, by, _| nonzero(a << (by & last), last)),
        "lshr" => flagged(move |a, by, _| nonzero(a >> (by & last), last)),
        "ashr" if last == 31 => flagged(|a, by, _| nonzero(a.map(Unary::SignExtend).sar(by & 31), 31)),
        "ashr" => flagged(|a, by, _| nonzero(a.sar(by & 63), 63)),
        _ => return None,
    })
}

type Logic = for<'b> fn(Term<'b>, Term<'b>) -> Term<'b>;

fn logic(operation: &str) -> Option<Logic> {
    Some(match operation {
        "not" => |a, _| !a,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "and_not1" => |a, b| a & !b,
        "or_not1" => |a, b| a | !b,
        _ => return None,
    })
}

fn save_exec(cx: &Lowering<'_>, operation: &str) -> Option<Compile<'static>> {
    let (logic, source, dwords) = (logic(operation)?, cx.scalar(Role::Src0).ok()?, cx.dwords(Role::Dst));
    let destination = cx.scalar_destination(Role::Dst).ok().filter(|_| 32 * dwords as usize == cx.lane_count())?;
    Some(Box::new(move |guest| {
        let old = guest.bits(Sreg::EXEC);
        let new = logic(guest.scalar(source), old);
        let new = if dwords > 1 { new } else { new.low() };
        guest.set_scalar(Sreg::EXEC, dwords, new);
        guest.set_scalar(destination, dwords, old);
        guest.set_scalar(Sreg::SCC, 1, new.is(UNEQUAL, 0));
        Some(())
    }))
}

/// A branch, which goes to its label if a scalar is set.
pub(crate) struct Flow<'b> {
    pub taken: Term<'b>,
    pub label: u64,
}

/// The mask or the flag that a branch tests, and the orderings against zero for which it is taken.
fn condition(name: &str) -> Option<(Sreg, u32)> {
    Some(match name {
        "s_branch" => (Sreg::ZERO, EQUAL),
        "s_cbranch_scc0" => (Sreg::SCC, EQUAL),
        "s_cbranch_scc1" => (Sreg::SCC, UNEQUAL),
        "s_cbranch_vccz" => (Sreg::VCC, EQUAL),
        "s_cbranch_vccnz" => (Sreg::VCC, UNEQUAL),
        "s_cbranch_execz" => (Sreg::EXEC, EQUAL),
        "s_cbranch_execnz" => (Sreg::EXEC, UNEQUAL),
        _ => return None,
    })
}

/// Whether an instruction that ends a block leads to one that the instruction alone decides, or else is a branch.
pub(crate) fn can_pass(cx: &Lowering<'_>) -> bool {
    condition(cx.name).is_some() || matches!(cx.name, "s_set_vgpr_msb" | "s_round_mode" | "s_denorm_mode")
}

/// Where a plain branch goes if it is taken.
pub(crate) fn branch_label(cx: &Lowering<'_>) -> Option<u64> {
    condition(cx.name).map(|_| super::control::label(cx))
}

pub(crate) fn flow<'b>(cx: &Lowering<'_>, guest: &mut Guest<'b>) -> Option<Flow<'b>> {
    let (register, predicate) = condition(cx.name)?;
    let tested = if register == Sreg::SCC { guest.dword(register) } else { guest.bits(register) };
    Some(Flow { taken: tested.is(predicate, 0), label: super::control::label(cx) })
}
