//! Float operations that come as two expressions: the host's, which is quick, and the definition, which takes over
//! in other rounding modes and wherever the host's result is doubtful.

use super::lane::{Lane, Operation, Shareable, rare, with_fallback};
use crate::float::{Environment, Float};

pub(super) fn unary<A: Lane, R: Lane + Float>(
    env: Environment,
    host: impl Fn(A) -> R + Copy + Shareable,
    definition: impl Fn(Environment, A) -> R + Shareable,
) -> Operation {
    quaternary(
        env,
        #[inline(always)]
        move |a, (), (), ()| host(a),
        move |env, a, (), (), ()| definition(env, a),
    )
}

pub(super) fn binary<A: Lane, B: Lane, R: Lane + Float>(
    env: Environment,
    host: impl Fn(A, B) -> R + Copy + Shareable,
    definition: impl Fn(Environment, A, B) -> R + Shareable,
) -> Operation {
    quaternary(
        env,
        #[inline(always)]
        move |a, b, (), ()| host(a, b),
        move |env, a, b, (), ()| definition(env, a, b),
    )
}

pub(super) fn ternary<A: Lane, B: Lane, C: Lane, R: Lane + Float>(
    env: Environment,
    host: impl Fn(A, B, C) -> R + Copy + Shareable,
    definition: impl Fn(Environment, A, B, C) -> R + Shareable,
) -> Operation {
    quaternary(
        env,
        #[inline(always)]
        move |a, b, c, ()| host(a, b, c),
        move |env, a, b, c, ()| definition(env, a, b, c),
    )
}

pub(super) fn quaternary<A: Lane, B: Lane, C: Lane, D: Lane, R: Lane + Float>(
    env: Environment,
    host: impl Fn(A, B, C, D) -> R + Copy + Shareable,
    definition: impl Fn(Environment, A, B, C, D) -> R + Shareable,
) -> Operation {
    let suits_host = env.suits_host();
    let sure = move |a, b, c, d| {
        let result = if suits_host { host(a, b, c, d) } else { R::UNKNOWN };
        if result.is_doubtful() { definition(env, a, b, c, d) } else { result }
    };
    if suits_host { with_fallback(host, sure) } else { rare::quaternary(sure) }
}
