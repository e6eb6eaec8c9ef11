//! What must hold for the launch of any code object.

use std::num::NonZeroUsize;

use wavetank_isa::object;

use super::{Address, Buffer, Launch, Program, Slot, Value};

/// Any code object is refused or runs within the step limit, and what it finds can be placed.
pub fn any_object_launches(bytes: &[u8]) {
    const MAX_STEPS: u64 = 100;
    // Text could include other files.
    let program = object::is_binary(bytes).then(|| Program::read("object".as_ref(), bytes, None));
    let Some(Ok(program)) = program else { return };
    let Ok(mut launch) = Launch::new(&program, None) else { return };
    launch.block = [2, 1, 1];
    launch.buffers.push(Buffer::new("out", vec![0; 64]));
    launch.placed.push((Slot::Offset(0), Value::Address(Address { buffer: "out".into(), offset: 0 })));
    (launch.settings.threads, launch.settings.max_steps) = (Some(NonZeroUsize::MIN), MAX_STEPS);
    let Ok(run) = launch.trace(&mut |_| true) else { return };
    assert!(run.steps <= MAX_STEPS);
    for finding in run.findings {
        assert!(!launch.name_address(finding.place.address).is_empty());
        launch.source_at(finding.place.address);
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};
    use wavetank_isa::asm::{Options, assemble};

    #[test]
    fn damaged_objects() {
        fn property(changes: Vec<(usize, u8)>) {
            let text = include_bytes!("../../../examples/v1023.s");
            let mut bytes = assemble("v1023.s", text, &Options::default()).unwrap().bytes().to_vec();
            let size = bytes.len();
            changes.into_iter().for_each(|(at, byte)| bytes[at % size] = byte);
            super::any_object_launches(&bytes);
        }
        QuickCheck::new().rng(Gen::from_size_and_seed(20, 1)).tests(300).quickcheck(property as fn(_));
    }
}
