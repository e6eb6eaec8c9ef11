//! What LLVM IR and generic MIR allow of compiled code.
//!
//! A [`Module`] or a [`Generic`] file gives a [`Subject`] for each function. A [`Search`] finds [`Trial`]s of it: inputs
//! on which it is defined, with the results that it allows.

use std::collections::BTreeMap;

use wavetank_isa::{Family, Target};

use crate::ReadError;
use crate::builder::Builder;
use crate::code::{Exit, Op, Operand};
pub use crate::convention::{Compiled, Convention};
pub use crate::generic::{Generic, Runner};
pub use crate::inputs::Input;
use crate::inputs::Inputs;
use crate::run::{Machine, Setting, Source};
pub use crate::run::{STACK_START, Space};
pub use crate::search::{Discard, Search};
pub use crate::subject::{Subject, Wishes};
pub use crate::text::{Defined, Module};
pub use crate::trial::{Mismatch, Region, Shape, Trial};
use crate::types::{Leaf, Type, space};
use crate::value::{Int, Object, Value};

/// Whether, on the inputs that `seed` gives, every kernel has no undefined behaviour and no race, and leaves neither
/// poison nor undefined bits in memory.
pub fn is_well_defined(text: &str, target: Target, seed: u64) -> bool {
    is_sound(text, target, seed, false)
}

/// The same for a [hasty](Search::hasty) search.
pub fn is_brief_and_well_defined(text: &str, target: Target, seed: u64) -> bool {
    is_sound(text, target, seed, true)
}

fn is_sound(text: &str, target: Target, seed: u64, is_hasty: bool) -> bool {
    const LAUNCHES: usize = 3;
    let Ok(module) = Module::read(text, target, &BTreeMap::new()) else { return false };
    let is_sound = |function: &Defined| {
        let Ok(mut subject) = Subject::of_ir(&module, function, &Compiled::default(), &Wishes::default()) else {
            return false;
        };
        subject.may_shrink = false;
        let search = Search::new(&subject, seed);
        let mut search = if is_hasty { search.hasty() } else { search };
        (0..LAUNCHES).all(|_| {
            search.attempt().is_ok_and(|trial| trial.is_defined() && !trial.has_races) && search.discarded == 0
        })
    };
    module.functions().iter().filter(|function| function.convention() == Ok(Convention::Kernel)).all(is_sound)
}

/// What a call may return.
pub struct Allowed(Vec<(Leaf, Value)>);

impl Allowed {
    /// `bytes` are the bits of the result's scalars end to end, the lowest first.
    pub fn admits(&self, bytes: &[u8]) -> bool {
        let (all, mut at) = (Int::from_le_bytes(bytes), 0);
        self.0.iter().all(|(leaf, value)| {
            at += leaf.width();
            value.admits(&all.field(at - leaf.width(), leaf.width()))
        })
    }

    /// Whether only one result is.
    pub fn is_exact(&self) -> bool {
        self.0.iter().all(|(_, value)| value.exact().is_some())
    }
}

impl std::fmt::Display for Allowed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.iter().map(|(leaf, value)| value.describe(*leaf)).collect::<Vec<_>>().join(", "))
    }
}

/// Calls a function on one work-item. Each argument is the bits of its scalars end to end, the lowest first.
pub fn call(text: &str, name: &str, arguments: &[&[u8]]) -> Result<Allowed, Discard> {
    let module = Module::read(text, Family::Gfx942.target(), &BTreeMap::new()).map_err(Discard::NotModelled)?;
    module.call(name, arguments)
}

impl Module {
    /// As [`call`], without reading the text again.
    pub fn call(&self, name: &str, arguments: &[&[u8]]) -> Result<Allowed, Discard> {
        const WORK: u64 = 1 << 22;
        let (entry, ty, target) = self.caller(name, arguments).map_err(Discard::NotModelled)?;
        let setting = Setting {
            target,
            static_lds: 0,
            has_dynamic_lds: false,
            private_end: 0,
            explicit_arguments: 0,
            has_fixed_hidden_arguments: true,
            buffer_bytes: None,
            dereferenceable: 0,
            has_strides: false,
        };
        let source = Source::Chosen(Inputs { input: Input::default(), chooser: None, setting: &setting });
        let values =
            Machine::new(&self.program, &setting, Shape { groups: [1; 3], block: [1; 3] }, source, WORK).run(&entry)?;
        Ok(Allowed(ty.leaves().into_iter().zip(values).collect()))
    }

    fn caller(&self, name: &str, arguments: &[&[u8]]) -> Result<(crate::code::Function, Type, Target), ReadError> {
        let function = self.functions().iter().find(|function| function.name == name);
        let function = function.ok_or_else(|| ReadError::new(0, format!("there is no function `{name}`")))?;
        let signature = function.signature.as_ref().map_err(Clone::clone)?;
        let mut code = Builder::new(signature.target);
        code.function.denormals = signature.attributes.denormals();
        let mut operands = vec![Operand::constant(
            Leaf::Pointer(space::FLAT),
            Value::Address(Object::Global(function.global as u32), 0),
        )];
        for (parameter, bytes) in signature.parameters.iter().zip(arguments) {
            code.check_size(&parameter.ty)?;
            let (all, at) = (Int::from_le_bytes(bytes), std::cell::Cell::new(0));
            operands.push(Operand::filled(parameter.ty.clone(), |leaf| {
                Value::Exact(all.field(at.replace(at.get() + leaf.width()), leaf.width()))
            }));
        }
        let result = code.emit(Op::Call, signature.result.clone(), operands)?;
        code.exit(Exit::Return(Some(result)));
        Ok((code.finish(), signature.result.clone(), signature.target))
    }
}
