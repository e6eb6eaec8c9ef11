//! Properties of whole instructions. Single values are in `tests/instructions`.

use std::fmt::Debug;
use std::ops::Div;

use half::f16;
use quickcheck::{Arbitrary, Gen};

use crate::Simd;
use crate::float::tests::{Awkward, check};
use crate::float::{Environment, Float, Rounding};
use crate::machine::Vreg;
use crate::rig::Rig;
use crate::testing::{assemble, target};

const LANES: usize = 32;

/// The values of v0, v2 and v4, or of the pairs that start there.
#[derive(Clone, Debug)]
struct Operands<T>([[T; LANES]; 3]);

impl<T: Float + 'static> Arbitrary for Operands<T> {
    fn arbitrary(g: &mut Gen) -> Self {
        // One NaN sends a whole row the slow way, so half of the cases have only finite operands near 1.
        let is_tame = bool::arbitrary(g);
        let mut values = std::iter::repeat_with(|| Awkward::<T>::arbitrary(g).0)
            .filter(|x| !is_tame || (x.exponent_field() - T::FORMAT.bias).abs() < 8);
        Self([(); 3].map(|()| std::array::from_fn(|_| values.next().unwrap())))
    }
}

impl<T: Float + Debug> Operands<T> {
    /// Runs `text` on each vector width, and shows `judge` each lane's operands and its result in v6.
    fn run(&self, on: &str, mode: u32, text: &str, judge: impl Fn([T; 3], T) -> bool) {
        let (mut start, code) = (Rig::new(target(on)), assemble(target(on), text).unwrap());
        start.set(&format!("mode={mode} v[6:7]=0"));
        for (register, values) in [0, 2, 4].into_iter().zip(self.0) {
            for (lane, value) in values.into_iter().enumerate() {
                start.wave[Vreg::V0 + register][lane] = value.to_raw() as u32;
                start.wave[Vreg::V0 + register + 1][lane] = (value.to_raw() >> 32) as u32;
            }
        }
        for simd in Simd::available() {
            let mut rig = start.clone();
            rig.run(&code, simd).unwrap();
            for lane in 0..LANES {
                let [low, high] = [6, 7].map(|register| u64::from(rig.wave[Vreg::V0 + register][lane]));
                let (operands, result) = (self.0.map(|values| values[lane]), T::from_raw(low | high << 32));
                assert!(judge(operands, result), "{text} in mode {mode:#x} with {simd}: {operands:?} gave {result:?}");
            }
        }
    }
}

fn follows_mode<T: Float + Debug>(operands: Operands<T>, mode: u8) {
    let (rounding, denormals) = (if mode & 16 == 0 { 0 } else { mode & 3 }, mode >> 2 & 3);
    let quiets = mode & 32 != 0;
    let env = Environment {
        rounding: [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero][rounding as usize],
        flushes_results: denormals & 2 == 0,
        quiets,
        ..Environment::IEEE
    };
    let mode = (u32::from(rounding) * 5) | (u32::from(denormals) * 5) << 4 | u32::from(quiets) << 9;
    let register =
        |first: u32| if T::FORMAT.bits() == 64 { format!("v[{first}:{}]", first + 1) } else { format!("v{first}") };
    type Definition<T> = fn(Environment, [T; 3]) -> T;
    let definitions: [(&str, usize, Definition<T>); 3] = [
        ("add", 3, |env, [a, b, _]| env.add(a, b)),
        ("mul", 3, |env, [a, b, _]| env.mul(a, b)),
        ("fma", 4, |env, [a, b, c]| env.fma(a, b, c)),
    ];
    for (name, count, definition) in definitions {
        let text = format!("v_{name}_f{} {}", T::FORMAT.bits(), [6, 0, 2, 4].map(register)[..count].join(", "));
        operands.run("gfx1030", mode, &text, |operands, result| {
            let operands = operands.map(|x| if denormals & 1 == 0 { x.flushed() } else { x });
            result.to_raw() == definition(env, operands).to_raw()
        });
    }
}

#[test]
fn arithmetic_gives_the_bits_of_its_definition_in_every_mode() {
    check(200, follows_mode::<f16> as fn(_, _));
    check(200, follows_mode::<f32> as fn(_, _));
    check(200, follows_mode::<f64> as fn(_, _));
}

/// What llc 22 makes of `fdiv float`.
const SINGLE_DIVISION: &str = "v_div_scale_f32 v8, null, v2, v2, v0; v_rcp_f32 v10, v8
    ; v_fma_f32 v12, -v8, v10, 1.0; v_fmac_f32 v10, v12, v10; v_div_scale_f32 v12, vcc_lo, v0, v2, v0
    ; v_mul_f32 v14, v12, v10; v_fma_f32 v16, -v8, v14, v12; v_fmac_f32 v14, v16, v10; v_fma_f32 v8, -v8, v14, v12
    ; v_div_fmas_f32 v8, v8, v10, v14; v_div_fixup_f32 v6, v8, v2, v0";

/// And of `fdiv double`.
const DOUBLE_DIVISION: &str = "v_div_scale_f64 v[8:9], null, v[2:3], v[2:3], v[0:1]; v_rcp_f64 v[10:11], v[8:9]
    ; v_fma_f64 v[12:13], -v[8:9], v[10:11], 1.0; v_fma_f64 v[10:11], v[10:11], v[12:13], v[10:11]
    ; v_fma_f64 v[12:13], -v[8:9], v[10:11], 1.0; v_fma_f64 v[10:11], v[10:11], v[12:13], v[10:11]
    ; v_div_scale_f64 v[12:13], vcc_lo, v[0:1], v[2:3], v[0:1]; v_mul_f64 v[14:15], v[12:13], v[10:11]
    ; v_fma_f64 v[8:9], -v[8:9], v[14:15], v[12:13]; v_div_fmas_f64 v[8:9], v[8:9], v[10:11], v[14:15]
    ; v_div_fixup_f64 v[6:7], v[8:9], v[2:3], v[0:1]";

fn divides<T: Float + Debug + Div<Output = T>>(operands: Operands<T>) {
    let text = if T::FORMAT.bits() == 64 { DOUBLE_DIVISION } else { SINGLE_DIVISION };
    operands.run("gfx1100", 0x3f0, text, |[a, b, _], quotient| {
        quotient.to_raw() == (a / b).to_raw() || (quotient.is_nan() && (a / b).is_nan())
    });
}

#[test]
fn compiled_division_is_correctly_rounded() {
    check(500, divides::<f32> as fn(_));
    check(500, divides::<f64> as fn(_));
}

fn splits<T: Float + Debug>(operands: Operands<T>) {
    let bits = T::FORMAT.bits();
    let [x, result, part] = if bits == 64 { ["v[0:1]", "v[6:7]", "v[8:9]"] } else { ["v0", "v6", "v8"] };
    operands.run("gfx1030", 0x3f0, &format!("v_frexp_mant_f{bits} {result}, {x}"), |[x, ..], mantissa| {
        x.is_nan() || x.is_infinite() || x == T::ZERO || (0.5..1.0).contains(&mantissa.to_double().abs())
    });
    let text = format!(
        "v_frexp_mant_f{bits} {part}, {x}; v_frexp_exp_i32_f{bits} v10, {x}; v_ldexp_f{bits} {result}, {part}, v10"
    );
    operands.run("gfx1030", 0x3f0, &text, |[x, ..], joined| x.is_nan() || joined.to_raw() == x.to_raw());
}

#[test]
fn a_mantissa_and_its_exponent_give_the_value_back() {
    check(200, splits::<f32> as fn(_));
    check(200, splits::<f64> as fn(_));
}
