//! Integer operations on operands that are poison, partly known, or addresses.

use super::{Context, Flags, IntOp, MAX_OPERANDS, Overflow, Relation, Undefined};
use crate::value::{Bits, Int, Value};

/// Up to so many free bits, every case is tried.
const FEW_BITS: u32 = 4;

pub(super) fn apply(op: IntOp, cx: &Context<'_>, operands: &[&Value]) -> Result<Value, Undefined> {
    let bits: Vec<_> = operands.iter().zip(cx.operands).map(|(value, leaf)| value.bits(leaf.width())).collect();
    if let IntOp::Divide { signed } | IntOp::Remainder { signed } = op {
        let width = cx.operands[0].width();
        let may_overflow = operands[1].admits(&Int::mask(width)) && operands[0].admits(&Int::power_of_two(width - 1));
        if bits[1].known.is_zero() || signed && may_overflow {
            return Err("a division of or by an undefined value");
        }
    }
    if operands.iter().any(|value| value.is_poison()) {
        return Ok(Value::Poison);
    }
    if let Some(result) = on_address(op, cx, operands) {
        return Ok(result);
    }
    let width = cx.result.width();
    if op == IntOp::AnyExtend {
        let new_bits = Int::mask(width) & !&Int::mask(cx.operands[0].width());
        return Ok(Bits { free: &bits[0].free | new_bits, known: bits[0].known.clone() }.map(|x| x.wrap(width)).into());
    }
    if bits.iter().map(|bits| bits.free.count_ones()).sum::<u32>() <= FEW_BITS {
        return each_case(op, cx, bits);
    }
    if may_be_poison(op, cx, &bits) {
        cx.gave_up.set(true);
        return Ok(Value::Poison);
    }
    Ok(bit_by_bit(op, cx, &bits).map_or_else(|| cx.give_up(), |bits| bits.map(|x| x.wrap(width)).into()))
}

fn on_address(op: IntOp, cx: &Context<'_>, operands: &[&Value]) -> Option<Value> {
    let width = cx.operands[0].width();
    let distance = |bits: &Int| bits.signed(width).low() as i64;
    Some(match (op, operands) {
        (IntOp::Resize { .. } | IntOp::AnyExtend, [value]) if width == cx.result.width() => Value::clone(value),
        (
            IntOp::Add,
            [Value::Address(object, at), Value::Exact(by)] | [Value::Exact(by), Value::Address(object, at)],
        ) => Value::Address(*object, at.wrapping_add(distance(by))),
        (IntOp::Sub, [Value::Address(object, at), Value::Exact(by)]) => {
            Value::Address(*object, at.wrapping_sub(distance(by)))
        }
        (IntOp::Sub, [Value::Address(first, a), Value::Address(second, b)]) if first == second => {
            Value::Exact(Int::from(a.wrapping_sub(*b)).wrap(width))
        }
        // Nothing wraps between an object's start and a little past it.
        (IntOp::Compare(relation, false), [Value::Address(first, a), Value::Address(second, b)])
            if first == second && (0..1 << 24).contains(&(a | b)) =>
        {
            Value::of(relation.holds(&(*a).into(), &(*b).into()))
        }
        _ => return None,
    })
}

fn each_case(op: IntOp, cx: &Context<'_>, mut bits: Vec<Bits>) -> Result<Value, Undefined> {
    let Some((index, bit)) =
        bits.iter().enumerate().find_map(|(index, bits)| Some((index, bits.free.trailing_zeros()?)))
    else {
        let values: Vec<_> = bits.into_iter().map(Value::from).collect();
        return op.apply(cx, &values.iter().collect::<Vec<_>>());
    };
    bits[index].free = &bits[index].free ^ Int::power_of_two(bit);
    let clear = each_case(op, cx, bits.clone())?;
    bits[index].known = &bits[index].known | Int::power_of_two(bit);
    Ok(clear.join(&each_case(op, cx, bits)?, cx.result))
}

fn may_be_poison(op: IntOp, cx: &Context<'_>, bits: &[Bits]) -> bool {
    match op {
        IntOp::Or => cx.has(Flags::DISJOINT) && !(bits[0].most() & bits[1].most()).is_zero(),
        IntOp::Field { .. } => bits[1..].iter().any(|bits| !bits.free.is_zero()),
        _ if !cx.flags.is_empty() => true,
        IntOp::ShiftLeft | IntOp::ShiftRight { .. } | IntOp::Saturate(Overflow::ShiftLeft, _) => {
            bits[1].most().count() >= cx.operands[0].width()
        }
        _ => false,
    }
}

fn bit_by_bit(op: IntOp, cx: &Context<'_>, bits: &[Bits]) -> Option<Bits> {
    let plain = Context { flags: Flags::empty(), ..*cx };
    let on = |pick: &dyn Fn(usize, &Bits) -> Int| {
        let picked: Vec<_> = bits.iter().enumerate().map(|(index, bits)| pick(index, bits)).collect();
        let operands: [&Int; MAX_OPERANDS] = std::array::from_fn(|index| picked.get(index).unwrap_or(&Int::ZERO));
        op.exact(&plain, operands).ok().flatten()
    };
    let known = || on(&|_, bits| bits.known.clone());
    // The first `data` operands are moved, and the others say how.
    let moved = |data: usize| {
        bits[data..].iter().all(|bits| bits.free.is_zero()).then_some(())?;
        let free = on(&|index, bits| if index < data { bits.free.clone() } else { bits.known.clone() })?;
        Some(Bits { known: known()?, free })
    };
    let any_free = bits.iter().fold(Int::ZERO, |free, bits| free | &bits.free);
    match op {
        IntOp::And | IntOp::Or => Some(Bits { free: known()? ^ on(&|_, bits| bits.most())?, known: known()? }),
        IntOp::Xor => Some(Bits { known: known()?, free: any_free }),
        IntOp::Add | IntOp::Sub | IntOp::Mul => {
            Some(Bits { known: known()?, free: !&Int::mask(any_free.trailing_zeros()?) })
        }
        IntOp::ShiftLeft | IntOp::ShiftRight { .. } | IntOp::Field { .. } => moved(1),
        IntOp::SwapBytes | IntOp::ReverseBits | IntOp::Resize { .. } => moved(1),
        IntOp::FunnelLeft | IntOp::FunnelRight => moved(2),
        IntOp::Compare(relation @ (Relation::Equal | Relation::Unequal), _) => {
            let differ = !((&bits[0].known ^ &bits[1].known) & !&any_free).is_zero();
            differ.then(|| Bits { known: (relation == Relation::Unequal).into(), free: Int::ZERO })
        }
        IntOp::Compare(_, signed) if !(signed && any_free.bit(cx.operands[0].width() - 1)) => {
            let apart = |first| on(&|index, bits| if index == first { bits.most() } else { bits.known.clone() });
            Some(Bits::between(&apart(0)?, &apart(1)?))
        }
        _ => None,
    }
}
