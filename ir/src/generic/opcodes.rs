//! What each generic opcode does, and the few target opcodes that appear before instruction selection.

use super::lower::Lowering;
use super::registers::parse_type;
use crate::builder::{Built, bit_count, elements};
use crate::code::{Access, Op, Operand, Padding, Sync};
use crate::eval::{Flags, IntOp, Pure, Relation, Restriction};
use crate::intrinsics::{self, Call};
use crate::mir::{self, Instruction};
use crate::operations::{float_comparison, named};
use crate::run::AtomicOp;
use crate::text::float_bits;
use crate::types::{Leaf, MAX_WIDTH, Type, space};
use crate::value::{Format, Int, Object, Value};

#[rustfmt::skip]
const IDLE: &[&str] = &[
    "ADJCALLSTACKUP", "ADJCALLSTACKDOWN", "DBG_VALUE", "DBG_VALUE_LIST", "DBG_LABEL", "LIFETIME_START", "LIFETIME_END", "FAKE_USE",
    "G_PREFETCH", "G_STACKRESTORE", "S_DENORM_MODE", "S_SETREG_IMM32_B32", "S_SETREG_B32", "SI_INIT_M0", "WAVE_BARRIER",
];

/// Opcodes that mean what an intrinsic does.
#[rustfmt::skip]
const INTRINSICS: &[(&str, &str)] = &[
    ("G_FFREXP", "frexp"), ("G_FSINCOS", "sincos"), ("G_LROUND", "lround"), ("G_LLROUND", "llround"), ("G_INTRINSIC_LRINT", "lrint"),
    ("G_INTRINSIC_LLRINT", "llrint"), ("G_MEMCPY", "memcpy"), ("G_MEMCPY_INLINE", "memcpy"), ("G_MEMMOVE", "memmove"),
    ("G_MEMSET", "memset"), ("G_TRAP", "trap"), ("S_TRAP", "trap"), ("G_DEBUGTRAP", "trap"), ("G_FMAD", "amdgcn.fmad.ftz"),
    ("G_INTRINSIC_FPTRUNC_ROUND", "fptrunc.round"), ("G_STACKSAVE", "stacksave"), ("G_READCYCLECOUNTER", "readcyclecounter"),
    ("G_READSTEADYCOUNTER", "readsteadycounter"), ("V_READFIRSTLANE_B32", "amdgcn.readfirstlane"),
];

impl<'a> Lowering<'a> {
    pub fn operand(&mut self, instruction: &Instruction<'a>, index: usize) -> Built {
        match instruction.operands.get(index) {
            Some(mir::Operand::Register(register)) => self.read(register, None),
            Some(mir::Operand::Immediate(value)) => Ok(Operand::int(Leaf::I32, *value as i64)),
            _ => Err(self.code.misfit()),
        }
    }

    /// The explicit registers and numbers.
    fn values(&mut self, instruction: &Instruction<'a>) -> Built<Vec<Operand>> {
        let is_value = |operand: &mir::Operand<'_>| match operand {
            mir::Operand::Register(register) => !register.is_implicit,
            other => matches!(other, mir::Operand::Immediate(_)),
        };
        (0..instruction.operands.len())
            .filter(|&index| is_value(&instruction.operands[index]))
            .map(|index| self.operand(instruction, index))
            .collect()
    }

    pub fn not(&mut self, value: &Operand) -> Built {
        let ones = Operand::int(self.code.element(&value.ty)?, -1);
        self.code.int(IntOp::Xor, &[value, &ones])
    }

    /// One value for each register that is defined, or none.
    pub fn instruction(&mut self, instruction: &Instruction<'a>, flags: Flags) -> Built<Vec<Operand>> {
        let opcode = instruction.opcode;
        let types: Vec<_> = instruction
            .defs
            .iter()
            .map(|def| self.virtuals.get(def.name).map_or(Leaf::I32.into(), |local| local.ty.clone()))
            .collect();
        let ty = types.first().cloned().unwrap_or(Type::Void);
        let text = instruction
            .operands
            .iter()
            .find_map(|operand| if let mir::Operand::Other(text) = operand { Some(*text) } else { None })
            .unwrap_or("");
        let inner = text.split_once('(').map_or("", |(_, rest)| rest.trim_end_matches(')'));
        if let ("COPY", Some(mir::Operand::Register(source))) = (opcode, instruction.operands.first()) {
            let wanted = self.virtuals.get(instruction.defs.first().map_or("", |def| def.name)).map(|_| &ty);
            return Ok(vec![self.read(source, wanted)?]);
        }
        if IDLE.contains(&opcode) {
            return Ok(Vec::new());
        }
        if opcode == "G_SI_CALL" {
            return self.call(instruction).map(|_| Vec::new());
        }
        let values = self.values(instruction)?;
        let intrinsic = INTRINSICS.iter().find(|known| known.0 == opcode).map(|known| known.1.to_owned());
        let reduction = opcode
            .strip_prefix("G_VECREDUCE_")
            .map(|rest| format!("vector.reduce.{}", rest.trim_start_matches("SEQ_").to_lowercase()));
        let called = inner.strip_prefix("@llvm.").filter(|_| text.starts_with("intrinsic")).map(str::to_owned);
        if let Some(name) = called.or(intrinsic).or(reduction) {
            return self.intrinsic(instruction, &name, &types, &values, flags);
        }
        if let Some(results) = self.several(instruction, &types, &values, flags)? {
            return Ok(results);
        }
        let result = match opcode {
            "G_CONSTANT" | "G_FCONSTANT" => self.constant(text, &ty)?,
            "G_GLOBAL_VALUE" | "SI_PC_ADD_REL_OFFSET" | "SI_PC_ADD_REL_OFFSET64" => self.global(text, &ty)?,
            "G_FRAME_INDEX" => {
                let id = text.strip_prefix("%stack.").and_then(|rest| rest.split('.').next());
                id.and_then(|id| self.stack.get(id))
                    .cloned()
                    .ok_or_else(|| self.code.unmodelled(format!("`{text}`")))?
            }
            "G_ICMP" | "G_FCMP" => {
                let op =
                    if opcode == "G_ICMP" { IntOp::comparison(inner).map(Pure::Int) } else { float_comparison(inner) };
                self.code.operate(op.ok_or_else(|| self.code.misfit())?, flags, &ty, &values)?
            }
            "G_SHUFFLE_VECTOR" => {
                let mask: Vec<_> = inner.split(',').map(|index| index.trim().parse().ok()).collect();
                let filler = Value::any(self.code.element(&ty)?.width());
                self.code.shuffle(ty, &values, &mask, filler)?
            }
            "G_LOAD" | "G_ZEXTLOAD" | "G_SEXTLOAD" | "G_STORE" => self.access(instruction, &ty, &values)?,
            _ => self.simple(opcode, ty, &values, flags)?,
        };
        Ok(vec![result])
    }

    fn constant(&mut self, text: &str, ty: &Type) -> Built {
        let (kind, number) = text.split_once(' ').unwrap_or_default();
        let format = [Format::Half, Format::BFloat, Format::Single, Format::Double]
            .into_iter()
            .find(|format| format.name() == kind);
        let bits = match (format, number.trim()) {
            (Some(format), number) => float_bits(number, None, format).map(Int::from),
            (_, "true") => Some(Int::ONE),
            (_, "false") => Some(Int::ZERO),
            (_, number) => Some(number)
                .filter(|number| number.len() < MAX_WIDTH as usize / 3)
                .and_then(|number| Int::parse(number, 10)),
        };
        let (leaf, bits) =
            (self.code.element(ty)?, bits.ok_or_else(|| self.code.error(format!("`{text}` is no constant")))?);
        Ok(Operand::constant(leaf, Value::Exact(bits.wrap(leaf.width()))))
    }

    /// A load from the global offset table is then a copy.
    fn global(&mut self, text: &str, ty: &Type) -> Built {
        let named = text.split_once('@').map_or("", |(_, rest)| rest);
        let (name, offset) = named
            .split_once(' ')
            .map_or((named, Some(0)), |(name, offset)| (name, offset.replace([' ', '+'], "").parse().ok()));
        match (self.globals.iter().position(|global| global.name == name.trim_matches('"')), offset) {
            (Some(index), Some(offset)) => {
                Ok(Operand::constant(self.code.element(ty)?, Value::Address(Object::Global(index as u32), offset)))
            }
            _ => Err(self.code.unmodelled(format!("`{text}`"))),
        }
    }

    fn intrinsic(
        &mut self,
        instruction: &Instruction<'a>,
        name: &str,
        types: &[Type],
        values: &[Operand],
        flags: Flags,
    ) -> Built<Vec<Operand>> {
        if let ("amdgcn.if" | "amdgcn.else" | "amdgcn.loop" | "amdgcn.if.break", [first, rest @ ..]) = (name, values) {
            let own = self.convert(first.clone(), &Leaf::BOOL.into())?;
            let Some(broken) = rest.first() else { return Ok(vec![own.clone(), self.not(&own)?]) };
            let broken = self.convert(broken.clone(), &Leaf::BOOL.into())?;
            return Ok(vec![self.code.int(IntOp::Or, &[&own, &broken])?]);
        }
        let ty = match types {
            [] => Type::Void,
            [only] => only.clone(),
            _ => Type::structure(types.iter().cloned(), false),
        };
        let rounding = values.get(1).and_then(Operand::immediate).and_then(|mode| {
            ["round.towardzero", "round.tonearest", "round.upward", "round.downward"].get(mode as usize)
        });
        let alignment = |kind| {
            instruction.memory.iter().find(|memory| memory.has(kind)).map_or(1, |memory| alignment_of(memory, 1))
        };
        // A matrix operation tells its options from its data by their types.
        let narrowed = |value: &Operand| {
            value
                .immediate()
                .filter(|_| name.contains("wmma"))
                .map_or(value.clone(), |option| Operand::int(Leaf::Int(16), option as i64))
        };
        let (arguments, texts): (Vec<_>, Vec<_>) =
            (values.iter().map(narrowed).collect(), rounding.copied().into_iter().collect());
        let call = Call {
            ty: &ty,
            arguments: &arguments,
            flags,
            alignments: [alignment("store"), alignment("load")],
            texts: &texts,
        };
        let result = intrinsics::lower(&mut self.code, name, &call)?;
        self.split(&result, types)
    }

    fn split(&mut self, whole: &Operand, types: &[Type]) -> Built<Vec<Operand>> {
        let mut at = 0;
        let part = |ty: &Type| {
            at += ty.width();
            self.code.splice_spans(ty.clone(), &[(whole, at - ty.width()..at)])
        };
        types.iter().map(part).collect()
    }

    fn several(
        &mut self,
        instruction: &Instruction<'a>,
        types: &[Type],
        values: &[Operand],
        flags: Flags,
    ) -> Built<Option<Vec<Operand>>> {
        let name = instruction.opcode.trim_start_matches("G_").to_lowercase();
        let is_used = instruction.defs.iter().any(|def| self.used.contains(def.name));
        let code = &mut self.code;
        let (first, second) = match (name.as_str(), values) {
            ("unmerge_values", [whole]) => return self.split(whole, types).map(Some),
            ("uaddo" | "saddo" | "usubo" | "ssubo" | "umulo" | "smulo" | "uadde" | "sadde" | "usube" | "ssube", _) => {
                code.with_overflow(&name[..4], values).map(|[result, overflows]| (result, overflows))?
            }
            ("udivrem" | "sdivrem", [a, _]) => (
                code.by_name(&name[..4], flags, &a.ty, values)?,
                code.by_name(&name.replace("div", ""), flags, &a.ty, values)?,
            ),
            ("amdgpu_mad_u64_u32" | "amdgpu_mad_i64_i32", [a, b, c]) => {
                let signed = name.ends_with("i32");
                let (a, b) = (code.resize(a, Leaf::Int(66), signed)?, code.resize(b, Leaf::Int(66), signed)?);
                let (product, c) = (code.int(IntOp::Mul, &[&a, &b])?, code.resize(c, Leaf::Int(66), signed)?);
                let sum = code.int(IntOp::Add, &[&product, &c])?;
                (code.resize(&sum, Leaf::I64, false)?, code.splice_spans(Leaf::BOOL.into(), &[(&sum, 64..65)])?)
            }
            ("amdgpu_atomic_cmpxchg", [pointer, pair]) => {
                let operands = [pointer.clone()].into_iter().chain(elements(pair).into_iter().rev()).collect();
                return code.atomic(AtomicOp::CompareAndSwap, operands, is_used).map(|old| Some(vec![old]));
            }
            ("atomic_cmpxchg" | "atomic_cmpxchg_with_success", [_, wanted, _]) => {
                let old = code.atomic(AtomicOp::CompareAndSwap, values.to_vec(), is_used)?;
                (old.clone(), code.int(IntOp::Compare(Relation::Equal, false), &[&old, wanted])?)
            }
            (_, [pointer, value]) if name.starts_with("atomicrmw_") => {
                let op = AtomicOp::named(&name["atomicrmw_".len()..])
                    .ok_or_else(|| code.unmodelled(format!("`{}`", instruction.opcode)))?;
                let value = if matches!(op, AtomicOp::Float(_)) {
                    value.read_as(code.float_of(&value.ty)?)
                } else {
                    value.clone()
                };
                return code.atomic(op, vec![pointer.clone(), value], is_used).map(|old| Some(vec![old]));
            }
            _ => return Ok(None),
        };
        // A uniform carry has 32 bits once registers have banks.
        let second = match types.get(1).and_then(Type::element) {
            Some(leaf) => code.resize(&second, leaf, false)?,
            None => second,
        };
        Ok(Some(vec![first, second]))
    }

    fn access(&mut self, instruction: &Instruction<'a>, ty: &Type, values: &[Operand]) -> Built {
        let (Some((pointer, value)), Some(memory)) = (values.split_last(), instruction.memory.first()) else {
            return Err(self.code.misfit());
        };
        if memory.place() == Some("got") {
            return Ok(pointer.clone());
        }
        let whole = value.first().map_or(ty, |value| &value.ty);
        let named = memory.ty().and_then(parse_type).filter(|named| named.width() < whole.width());
        let stored = match (named, whole) {
            (Some(named), Type::Vector(length, _)) if named.count() != u64::from(*length) => {
                Type::Vector(*length, Leaf::Int((named.width() as u32 / length).max(1)))
            }
            (Some(named), Type::Leaf(_)) => Leaf::Int(named.width() as u32).into(),
            (named, _) => named.unwrap_or(whole.clone()),
        };
        let access = self.code.access(&stored, alignment_of(memory, stored.width().div_ceil(8).next_power_of_two()))?;
        let leaf = self.code.element(&stored)?;
        if let [value] = value {
            let value = self.code.resize(value, leaf, false)?;
            return self.code.store(value, pointer.clone(), access);
        }
        let loaded = self.code.load(&stored, pointer.clone(), Access { padding: Padding::Natural, ..access })?;
        let extension = match instruction.opcode {
            "G_LOAD" => IntOp::AnyExtend,
            other => IntOp::Resize { signed: other == "G_SEXTLOAD" },
        };
        if stored == *ty {
            Ok(loaded)
        } else {
            self.code.pure(Pure::Int(extension), Flags::empty(), ty.clone(), &[loaded])
        }
    }

    fn simple(&mut self, opcode: &str, ty: Type, values: &[Operand], flags: Flags) -> Built {
        let name = opcode.trim_start_matches("G_").trim_start_matches("STRICT_").to_lowercase();
        let number = |index: usize| values.get(index).and_then(Operand::immediate).unwrap_or(0);
        let code = &mut self.code;
        match (name.as_str(), values) {
            ("implicit_def" | "s_getreg_b32", _) => code.check_size(&ty).map(|()| Operand::undefined(ty)),
            // It asks whether the launch has clusters.
            ("s_getreg_b32_const", _) => Ok(Operand::int(Leaf::I32, 0)),
            ("s_mov_b32" | "s_mov_b64" | "amdgpu_copy_vcc_scc" | "amdgpu_copy_scc_vcc", [value]) => {
                code.resize(value, code.element(&ty)?, name.starts_with('s'))
            }
            ("assert_align" | "constant_fold_barrier" | "amdgpu_readanylane", [value, ..]) => Ok(value.clone()),
            ("assert_zext" | "assert_sext", [value, _]) => {
                let (span, half) = (Int::power_of_two(number(1).min(1024) as u32), name == "assert_sext");
                let from = if half { -&(&span >> 1) } else { Int::ZERO };
                code.restrict(value.clone(), &Restriction::Ranges(vec![(from.clone(), from + span)]).into())
            }
            ("bitcast" | "merge_values" | "build_vector" | "concat_vectors", _) => code.splice(ty, values),
            ("build_vector_trunc", _) => {
                let width = u64::from(code.element(&ty)?.width());
                code.splice_spans(ty, &values.iter().map(|value| (value, 0..width)).collect::<Vec<_>>())
            }
            ("extract", [whole, _]) => code.splice_spans(ty.clone(), &[(whole, number(1)..number(1) + bit_count(&ty))]),
            ("insert", [whole, part, _]) => code.insert(whole, part, number(2)),
            ("extract_vector_elt", [vector, index]) => code.extract_element(vector.clone(), index.clone()),
            ("insert_vector_elt", [vector, element, index]) => {
                code.insert_element(vector.clone(), element.clone(), index.clone())
            }
            ("sext_inreg", [value, _]) => {
                let narrow = code.resize(value, Leaf::Int((number(1) as u32).clamp(1, MAX_WIDTH)), false)?;
                code.resize(&narrow, code.element(&ty)?, true)
            }
            ("rotl" | "rotr", [value, by]) => {
                code.by_name(&name.replace("rot", "fsh"), flags, &ty, &[value.clone(), value.clone(), by.clone()])
            }
            ("ctlz_zero_undef" | "cttz_zero_undef" | "ctlz_zero_poison" | "cttz_zero_poison", _) => {
                code.by_name(&name[..4], Flags::EDGE_IS_POISON, &ty, values)
            }
            ("ptr_add", [_, _]) => code.each(Op::Offset(flags), ty, values.to_vec()),
            ("ptrmask", [pointer, mask]) => {
                code.resize(mask, code.element(&ty)?, false).and_then(|mask| code.int(IntOp::And, &[pointer, &mask]))
            }
            ("addrspace_cast", [_]) => code.each(Op::CastSpace, ty, values.to_vec()),
            ("dyn_stackalloc", [size, _]) => {
                code.each(Op::Allocate { alignment: number(1) }, Leaf::Pointer(space::PRIVATE), vec![size.clone()])
            }
            ("amdgpu_wave_address", [pointer]) => {
                let by = Operand::int(Leaf::I32, code.target.wave_size().lanes().ilog2().into());
                code.int(IntOp::ShiftRight { signed: false }, &[pointer, &by])
            }
            ("fence", _) => code.effect(Op::Sync(Sync::Fence { releases: true, acquires: true }), Vec::new()),
            ("s_barrier", _) => code.effect(Op::Sync(Sync::Barrier), Vec::new()),
            _ => self.target(opcode, &name, &ty, values, flags),
        }
    }

    fn target(&mut self, opcode: &str, name: &str, ty: &Type, values: &[Operand], flags: Flags) -> Built {
        if let (Some(logic @ ("s_and" | "s_or" | "s_xor" | "s_andn2" | "s_orn2")), [a, b]) =
            (name.strip_suffix("_b64").or(name.strip_suffix("_b32")), values)
        {
            let (a, b) = (self.convert(a.clone(), ty)?, self.convert(b.clone(), ty)?);
            let b = if logic.ends_with("n2") { self.not(&b)? } else { b };
            return self.code.by_name(logic[2..].trim_end_matches("n2"), flags, ty, &[a, b]);
        }
        let code = &mut self.code;
        match (name.strip_prefix("amdgpu_"), values) {
            (Some(median @ ("smed3" | "umed3")), [a, b, c]) => {
                let signed = median == "smed3";
                let (low, high) =
                    (code.int(IntOp::Min { signed }, &[a, b])?, code.int(IntOp::Max { signed }, &[a, b])?);
                code.int(IntOp::Min { signed }, &[&high, c])
                    .and_then(|middle| code.int(IntOp::Max { signed }, &[&low, &middle]))
            }
            (Some(product @ ("s_mul_u64_u32" | "s_mul_i64_i32")), [a, b]) => {
                let mut extend = |value| {
                    code.resize(value, Leaf::I32, false)
                        .and_then(|low| code.resize(&low, Leaf::I64, product.ends_with("i32")))
                };
                let (a, b) = (extend(a)?, extend(b)?);
                code.int(IntOp::Mul, &[&a, &b])
            }
            (
                Some(conversion @ ("cvt_f32_ubyte0" | "cvt_f32_ubyte1" | "cvt_f32_ubyte2" | "cvt_f32_ubyte3")),
                [value],
            ) => {
                let from = 8 * u64::from(conversion.as_bytes()[13] - b'0');
                code.splice_spans(Leaf::Int(8).into(), &[(value, from..from + 8)])
                    .and_then(|byte| code.by_name("uitofp", flags, ty, &[byte]))
            }
            (Some(extreme @ ("fmin_legacy" | "fmax_legacy")), [a, b]) => {
                let compare = float_comparison(if extreme == "fmin_legacy" { "olt" } else { "ogt" })
                    .ok_or_else(|| code.misfit())?;
                let first = code.operate(compare, flags, &Leaf::BOOL.into(), values)?;
                code.pure(Pure::Select, flags, ty.clone(), &[first, a.clone(), b.clone()])
            }
            _ => {
                let op = named(&name.replace("amdgpu_", "amdgcn")).filter(|_| opcode.starts_with("G_"));
                code.operate(op.ok_or_else(|| code.unmodelled(format!("`{opcode}`")))?, flags, ty, values)
            }
        }
    }
}

fn alignment_of(memory: &mir::MemoryOperand<'_>, natural: u64) -> u64 {
    memory.field("align").and_then(|number| number.parse().ok()).unwrap_or(natural)
}
