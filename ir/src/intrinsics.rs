//! What each intrinsic does, in terms of the operations that a run knows.

use wavetank_isa::Family;

use crate::builder::{Builder, Built, elements};
use crate::code::{Op, Operand, Sync};
use crate::eval::{Flags, FloatOp, IntOp, OutOfRange, Overflow, Pure, Relation, TargetOp};
use crate::operations::{self, named};
use crate::run::{LaneOp, Matrix, PRIVATE_APERTURE, Query, SHARED_APERTURE};
use crate::types::{Leaf, Type, space};
use crate::value::{Format, Object, Rounding, Value};

pub(crate) struct Call<'a> {
    pub ty: &'a Type,
    pub arguments: &'a [Operand],
    pub flags: Flags,
    /// Of the first two arguments.
    pub alignments: [u64; 2],
    /// The arguments that are metadata strings.
    pub texts: &'a [&'a str],
}

/// These change no value.
#[rustfmt::skip]
const HINTS: &[&str] = &[
    "dbg.value", "dbg.declare", "dbg.label", "dbg.assign", "lifetime.start", "lifetime.end", "invariant.end", "donothing",
    "sideeffect", "prefetch", "fake.use", "experimental.noalias.scope.decl", "stackrestore", "amdgcn.sched.barrier",
    "amdgcn.sched.group.barrier", "amdgcn.iglp.opt", "amdgcn.s.sleep", "amdgcn.s.nop", "amdgcn.s.setprio",
    "amdgcn.s.waitcnt", "amdgcn.s.wait.loadcnt", "amdgcn.s.wait.storecnt", "amdgcn.s.wait.dscnt", "amdgcn.s.wait.kmcnt",
    "amdgcn.s.dcache.inv", "amdgcn.s.dcache.wb", "amdgcn.s.prefetch.data", "amdgcn.end.cf",
];

/// `name` follows `llvm.`, and may end in the types that it is overloaded on.
pub(crate) fn lower(code: &mut Builder, name: &str, call: &Call<'_>) -> Built {
    if let Some(name) =
        name.strip_prefix("amdgcn.").filter(|name| name.starts_with("mfma.") || name.starts_with("wmma."))
    {
        return Matrix::lower(code, name, call.ty, call.arguments);
    }
    let is_default = |text: &&str| !text.starts_with("round.") || ["round.tonearest", "round.dynamic"].contains(text);
    let mut base =
        name.strip_prefix("experimental.constrained.").filter(|_| call.texts.iter().all(is_default)).unwrap_or(name);
    loop {
        let result = match base.strip_prefix("amdgcn.") {
            _ if HINTS.contains(&base) => Some(Operand::undefined(Type::Void)),
            Some(rest) => amdgcn(code, rest, call)?,
            None => generic(code, base, call)?,
        };
        match (result, named(base), base.rsplit_once('.')) {
            (Some(result), ..) => return Ok(result),
            (_, Some(op), _) => return code.operate(op, call.flags, call.ty, call.arguments),
            (.., Some((rest, last))) if is_type(last) => base = rest,
            _ => return Err(code.unmodelled(format!("`llvm.{base}`"))),
        }
    }
}

fn is_type(word: &str) -> bool {
    let digits = ["bf", "sl_", "i", "f", "v", "p", "a"].into_iter().find_map(|prefix| word.strip_prefix(prefix));
    word.starts_with("sl_") || digits.is_some_and(|digits| digits.starts_with(|c: char| c.is_ascii_digit()))
}

impl Call<'_> {
    fn first<const N: usize>(&self, code: &Builder) -> Built<&[Operand; N]> {
        self.arguments.first_chunk().ok_or_else(|| code.misfit())
    }

    fn member(&self, code: &Builder, index: u64) -> Built<Type> {
        self.ty.member(index).map(|member| member.ty).ok_or_else(|| code.misfit())
    }
}

fn generic(code: &mut Builder, name: &str, call: &Call<'_>) -> Built<Option<Operand>> {
    let Call { ty, arguments, flags, alignments, .. } = *call;
    if let Some(operation) = name.strip_prefix("vector.reduce.") {
        let operation =
            if ["fmin", "fmax"].contains(&operation) { format!("{operation}num") } else { operation.to_owned() };
        let (Some(op), Some((vector, start))) = (named(&operation), arguments.split_last()) else { return Ok(None) };
        return code.reduce(&op, flags, start.first(), vector).map(Some);
    }
    Ok(Some(match name {
        "trunc" => code.by_name("intrinsic.trunc", flags, ty, arguments)?,
        "ctlz" | "cttz" | "abs" => {
            let is_poison = call.first::<2>(code)?[1].immediate() != Some(0);
            code.by_name(name, if is_poison { Flags::EDGE_IS_POISON } else { Flags::empty() }, ty, arguments)?
        }
        _ if name.ends_with(".with.overflow") => {
            let results = code.with_overflow(name.trim_end_matches(".with.overflow"), arguments)?;
            code.splice(ty.clone(), &results)?
        }
        "frexp" | "sincos" => {
            let ops = if name == "frexp" {
                [Some(Pure::Float(FloatOp::Mantissa)), Some(Pure::Exponent)]
            } else {
                ["sin", "cos"].map(named)
            };
            let mut results = Vec::new();
            for (op, index) in ops.into_iter().flatten().zip(0..) {
                results.push(code.operate(op, flags, &call.member(code, index)?, arguments)?);
            }
            code.splice(ty.clone(), &results)?
        }
        "lround" | "llround" | "lrint" | "llrint" => {
            let [value] = call.first(code)?;
            let whole = code.by_name(name.trim_start_matches('l'), flags, &value.ty, arguments)?;
            code.operate(Pure::FloatToInt { signed: true, out_of_range: OutOfRange::Unspecified }, flags, ty, &[whole])?
        }
        "fptrunc.round" => {
            let rounding = match call.texts.first().copied() {
                Some("round.tonearest") => Rounding::Nearest,
                Some("round.upward") => Rounding::Up,
                Some("round.downward") => Rounding::Down,
                Some("round.towardzero") => Rounding::TowardZero,
                _ => return Ok(None),
            };
            code.operate(Pure::FloatToFloat(rounding), flags, ty, arguments)?
        }
        "convert.from.fp16" => code.by_name("fpext", flags, ty, arguments)?,
        "convert.to.fp16" => code.by_name("fptrunc", flags, ty, arguments)?.read_as(Leaf::Int(16)),
        "ptrmask" => {
            let [pointer, mask] = call.first(code)?;
            let mask = code.resize(mask, code.element(ty)?, true)?;
            code.int(IntOp::And, &[pointer, &mask])?
        }
        "expect"
        | "expect.with.probability"
        | "ssa.copy"
        | "arithmetic.fence"
        | "launder.invariant.group"
        | "strip.invariant.group" => call.first::<1>(code)?[0].clone(),
        "stacksave" | "invariant.start" | "readcyclecounter" | "readsteadycounter" => Operand::undefined(ty.clone()),
        "assume" => code.effect(Op::Assume, call.first::<1>(code)?.to_vec())?,
        "trap" | "debugtrap" | "ubsantrap" => code.effect(Op::Trap, Vec::new())?,
        "memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline" => {
            let operands = call.first::<3>(code)?;
            let is_set = name.starts_with("memset");
            operands[..if is_set { 1 } else { 2 }].iter().try_for_each(|pointer| code.space_of(pointer).map(drop))?;
            let op = if is_set {
                Op::SetBytes { alignment: alignments[0] }
            } else {
                Op::CopyBytes { may_overlap: name == "memmove", alignments }
            };
            code.effect(op, operands.to_vec())?
        }
        _ => return Ok(None),
    }))
}

fn amdgcn(code: &mut Builder, name: &str, call: &Call<'_>) -> Built<Option<Operand>> {
    let Call { ty, arguments, flags, .. } = *call;
    let axis = || ["x", "y", "z"].iter().position(|axis| name.ends_with(&format!(".id.{axis}")));
    let address = |object| Operand::constant(Leaf::Pointer(space::CONSTANT), Value::Address(object, 0));
    let is_for_group = || arguments.first().and_then(Operand::immediate).is_some_and(|id| id as i16 == -1);
    Ok(Some(match (name, axis()) {
        (_, Some(axis)) if name.starts_with("workitem.") => {
            code.emit(Op::Query(Query::ItemId(axis)), Leaf::I32, Vec::new())?
        }
        (_, Some(axis)) if name.starts_with("workgroup.") => {
            code.emit(Op::Query(Query::GroupId(axis)), Leaf::I32, Vec::new())?
        }
        ("kernarg.segment.ptr", _) => address(Object::Kernarg),
        ("dispatch.ptr", _) => address(Object::Packet),
        ("implicitarg.ptr", _) => {
            code.emit(Op::Query(Query::HiddenArguments), Leaf::Pointer(space::CONSTANT), Vec::new())?
        }
        ("groupstaticsize", _) => code.emit(Op::Query(Query::StaticLds), Leaf::I32, Vec::new())?,
        ("wavefrontsize", _) => Operand::int(Leaf::I32, code.target.wave_size().lanes() as i64),
        ("s.barrier", _) => code.effect(Op::Sync(Sync::Barrier), Vec::new())?,
        ("s.barrier.signal", _) if is_for_group() => code.effect(Op::Sync(Sync::Signal), Vec::new())?,
        ("s.barrier.wait", _) if is_for_group() => code.effect(Op::Sync(Sync::Wait), Vec::new())?,
        ("wave.barrier", _) => code.effect(Op::Sync(Sync::WaveBarrier), Vec::new())?,
        ("addrspacecast.nonnull", _) => code.each(Op::CastSpace, ty.clone(), call.first::<1>(code)?.to_vec())?,
        ("fdiv.fast", _) => code.by_name("fdiv", flags | Flags::AFN, ty, arguments)?,
        ("fmad.ftz", _) => {
            let product = code.by_name("fmul", flags, ty, arguments)?;
            code.by_name("fadd", flags, ty, &[product, call.first::<3>(code)?[2].clone()])?
        }
        ("frexp.mant", _) => code.operate(Pure::Float(FloatOp::Mantissa), flags, ty, arguments)?,
        ("frexp.exp", _) => code.operate(Pure::Exponent, flags, ty, arguments)?,
        ("div.scale", _) => {
            let scaled = code.operate(Pure::Target(TargetOp::DivScale), flags, &call.member(code, 0)?, arguments)?;
            let flag = code.operate(Pure::Target(TargetOp::DivScaleFlag), flags, &Leaf::BOOL.into(), arguments)?;
            code.splice(ty.clone(), &[scaled, flag])?
        }
        ("cvt.pkrtz", _) => {
            let pair = code.splice(Type::Vector(2, Leaf::Float(Format::Single)), call.first::<2>(code)?)?;
            code.operate(Pure::FloatToFloat(Rounding::TowardZero), flags, ty, &[pair])?
        }
        ("sdot2" | "sdot4" | "sdot8" | "udot2" | "udot4" | "udot8", _) => dot(code, name, call.first(code)?)?,
        ("is.shared" | "is.private", _) if code.target.family() != Family::Gfx1250 || name == "is.shared" => {
            let aperture = if name == "is.shared" { SHARED_APERTURE } else { PRIVATE_APERTURE };
            let high = code.splice_spans(Leaf::I32.into(), &[(&call.first::<1>(code)?[0], 32..64)])?;
            code.int(
                IntOp::Compare(Relation::Equal, false),
                &[&high, &Operand::int(Leaf::I32, (aperture >> 32) as i64)],
            )?
        }
        _ if name.contains("buffer.") => return code.buffer(name, call),
        _ => return across_lanes(code, name, call),
    }))
}

fn dot(code: &mut Builder, name: &str, [a, b, sum, clamps]: &[Operand; 4]) -> Built {
    let (signed, length) = (name.starts_with('s'), u32::from(name.as_bytes()[4] - b'0'));
    let mut widen = |packed: &Operand| {
        let parts = code.splice(Type::Vector(length, Leaf::Int(32 / length)), std::slice::from_ref(packed))?;
        code.resize(&parts, Leaf::I64, signed)
    };
    let (a, b) = (widen(a)?, widen(b)?);
    let (products, sum) = (code.int(IntOp::Mul, &[&a, &b])?, code.resize(sum, Leaf::I64, signed)?);
    let mut total = code.reduce(&Pure::Int(IntOp::Add), Flags::empty(), Some(&sum), &products)?;
    if clamps.immediate() != Some(0) {
        let raised = code.int(IntOp::Saturate(Overflow::ShiftLeft, signed), &[&total, &Operand::int(Leaf::I64, 32)])?;
        total = code.int(IntOp::ShiftRight { signed }, &[&raised, &Operand::int(Leaf::I64, 32)])?;
    }
    code.resize(&total, Leaf::I32, false)
}

fn across_lanes(code: &mut Builder, name: &str, call: &Call<'_>) -> Built<Option<Operand>> {
    let Call { ty, arguments, .. } = *call;
    let op = match name {
        "readfirstlane" => LaneOp::ReadFirst,
        "set.inactive" | "wwm" | "strict.wwm" | "wqm" | "softwqm" | "strict.wqm" => LaneOp::WholeWave,
        "readlane" => LaneOp::Read,
        "writelane" => LaneOp::Write,
        "ballot" => LaneOp::Ballot,
        "inverse.ballot" => LaneOp::OwnBit { must_be_uniform: true },
        "mbcnt.lo" | "mbcnt.hi" => LaneOp::CountBelow { high: name == "mbcnt.hi" },
        "ds.bpermute" => LaneOp::BackwardPermute,
        "ds.permute" => LaneOp::Permute,
        "ds.swizzle" => LaneOp::Swizzle,
        "update.dpp" => LaneOp::Dpp,
        "mov.dpp8" => LaneOp::Dpp8,
        "permlane64" => LaneOp::OtherHalf,
        "permlane16" | "permlanex16" | "permlane16.var" | "permlanex16.var" => {
            LaneOp::Rows { crosses: name.contains('x'), per_lane: name.ends_with("var") }
        }
        "mov.dpp" => {
            let with_old = [&[Operand::undefined(ty.clone())], arguments].concat();
            return code.lanes(LaneOp::Dpp, ty, &with_old).map(Some);
        }
        "permlane16.swap" | "permlane32.swap" => {
            let block = if name == "permlane16.swap" { 16 } else { 32 };
            let mut half = |second| code.lanes(LaneOp::Swap { block, second }, &Leaf::I32.into(), arguments);
            let halves = [half(false)?, half(true)?];
            return code.splice(ty.clone(), &halves).map(Some);
        }
        "icmp" | "fcmp" => {
            const INTEGER: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
            let op = match (name, call.first::<3>(code)?[2].immediate()) {
                ("icmp", Some(predicate @ 32..42)) => {
                    IntOp::comparison(INTEGER[predicate as usize - 32]).map(Pure::Int)
                }
                ("fcmp", Some(predicate @ 0..16)) => Some(Pure::CompareFloats(predicate as u8)),
                _ => None,
            };
            let Some(op) = op else { return Ok(Some(Operand::undefined(ty.clone()))) };
            let holds = code.operate(op, Flags::empty(), &Leaf::BOOL.into(), arguments)?;
            return code.lanes(LaneOp::Ballot, ty, &[holds]).map(Some);
        }
        _ => match name
            .strip_prefix("wave.reduce.")
            .and_then(|op| operations::named(op).or_else(|| named(&format!("s{op}"))))
        {
            Some(Pure::Int(op)) if op.arity() == 2 => LaneOp::Reduce(op),
            _ => return Ok(None),
        },
    };
    code.lanes(op, ty, arguments).map(Some)
}

impl Builder {
    pub fn lanes(&mut self, op: LaneOp, ty: &Type, operands: &[Operand]) -> Built {
        let operands = operands.get(..op.arity()).ok_or_else(|| self.misfit())?;
        self.each(Op::Lanes(op), ty.clone(), operands.to_vec())
    }

    /// A call of inline assembly that holds only comments, which tests use to pin values to registers.
    pub fn empty_assembly(&mut self, text: &str, constraints: &str, ty: &Type, arguments: &[Operand]) -> Built {
        let is_empty = text
            .split("\\0A")
            .map(str::trim)
            .all(|line| line.is_empty() || line.starts_with([';', '#']) || line.starts_with("//"));
        if !is_empty {
            return Err(self.unmodelled("inline assembly"));
        }
        let inputs = constraints.split(',').filter(|constraint| !constraint.starts_with(['=', '~']));
        let tied: Vec<_> = inputs
            .zip(arguments)
            .filter_map(|(constraint, argument)| Some((constraint.parse::<usize>().ok()?, argument)))
            .collect();
        self.check_size(ty)?;
        let result = |(index, (_, ty)): (usize, (u64, Type))| {
            tied.iter()
                .find(|(output, argument)| *output == index && argument.ty == ty)
                .map_or_else(|| Operand::undefined(ty), |tie| tie.1.clone())
        };
        let results: Vec<_> =
            ty.parts().into_iter().enumerate().map(result).flat_map(|result| elements(&result)).collect();
        self.splice(ty.clone(), &results)
    }
}
