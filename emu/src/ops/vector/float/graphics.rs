//! The f32 operations that come from graphics: products in which zero beats infinity and NaN, and cube maps.

use crate::float::{Environment, Float};
use crate::lower::Lowering;
use crate::ops::vector::float_modes::environment;
use crate::ops::vector::lane::{Denormals, Operation, rare};
use crate::ops::vector::rounded;

pub(super) fn define(cx: &Lowering<'_>, operation: &str) -> Option<Operation> {
    let env = environment::<f32>(cx);
    let fma = |env: Environment, (a, b), c| env.fma(a, b, c);
    let mad = |env: Environment, (a, b), c| env.add(env.mul(a, b), c);
    Some(match operation {
        "mul_dx9_zero" => rounded::binary(env, |a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }, mul),
        "fma_dx9_zero" => with_addend(env, fma),
        "fmac_dx9_zero" => with_addend(env, fma).accumulating(),
        "mad_legacy" => with_addend(env, mad),
        "mac_legacy" => with_addend(env, mad).accumulating(),
        "mullit" => {
            rare::ternary(move |a: f32, b: f32, c: f32| if b > f32::MIN && c > 0.0 { mul(env, a, b) } else { f32::MIN })
        }
        "cubeid" => cube(env, |_, face| f32::from(face.number)),
        "cubesc" => cube(env, |env, face| env.pass(face.s)),
        "cubetc" => cube(env, |env, face| env.pass(face.t)),
        "cubema" => cube(env, |env, face| env.fma(face.major.flushed(), 2.0, 0.0)),
        _ => return None,
    })
}

fn factors(a: f32, b: f32) -> (f32, f32) {
    if a == 0.0 || b == 0.0 { (0.0, 0.0) } else { (a, b) }
}

fn mul(env: Environment, a: f32, b: f32) -> f32 {
    let (a, b) = factors(a, b);
    env.mul(a, b)
}

/// The guides give the addend itself for a zero product. LLVM adds it to +0, which differs for -0.
fn with_addend(env: Environment, combine: fn(Environment, (f32, f32), f32) -> f32) -> Operation {
    let env = Environment { flushes_results: true, ..env };
    rare::ternary(move |a: f32, b: f32, c: f32| combine(env, factors(a, b), c)).with_denormals(Denormals::Flush)
}

/// Where a direction meets a cube.
struct Face {
    number: u8,
    /// The coordinate of largest magnitude.
    major: f32,
    s: f32,
    t: f32,
}

/// Denormals compare as zero, but are copied as they are (AMD's rocjitsu).
fn cube(env: Environment, part: fn(Environment, Face) -> f32) -> Operation {
    let face = |x: f32, y: f32, z: f32| {
        let size = |coordinate: f32| coordinate.flushed().abs();
        let is_back = |major: f32| major.flushed() < 0.0;
        let mirrored = |coordinate: f32, major: f32| if is_back(major) { -coordinate } else { coordinate };
        let (axis, major, s, t) = if size(z) >= size(x) && size(z) >= size(y) {
            (2, z, mirrored(x, z), -y)
        } else if size(y) >= size(x) {
            (1, y, x, mirrored(z, y))
        } else {
            (0, x, mirrored(-z, x), -y)
        };
        Face { number: 2 * axis + u8::from(is_back(major)), major, s, t }
    };
    rare::ternary(move |x, y, z| part(env, face(x, y, z))).with_denormals(Denormals::Keep)
}
