//! Compiles a closure once for each vector width, and chooses among them at run time.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

/// Vector instructions that this host is known to have. Every choice gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// NEON is part of AArch64, so the portable code is compiled to it already.
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

pub(crate) type Compiled<A, B> = Arc<dyn Fn(&mut A, &B) + Send + Sync>;

impl Simd {
    pub const PORTABLE: Self = Self(Level::Portable);

    /// What the host has, widest first. The portable path is always the last.
    pub fn available() -> Vec<Self> {
        let mut levels = vec![Level::Portable];
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
                levels.push(Level::Avx2);
                if has!("avx512f") && has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl") {
                    levels.push(Level::Avx512);
                }
            }
        }
        #[cfg(target_arch = "aarch64")]
        levels.push(Level::Neon);
        levels.into_iter().rev().map(Self).collect()
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon => "neon",
            Level::Portable => "portable",
        }
    }

    /// Only code that is inlined gets the wider instructions, so mark `body` with `#[inline(always)]`.
    pub(crate) fn compile<A, B>(self, body: impl Fn(&mut A, &B) + Send + Sync + 'static) -> Compiled<A, B> {
        match self.0 {
            // SAFETY: only `available` makes this level, after finding each feature that the function enables.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { with_avx512(body) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { with_avx2(body) },
            _ => Arc::new(body),
        }
    }

    /// As `compile`, for a part of an operation that runs at once.
    #[inline(always)]
    pub(crate) fn run<R>(self, body: impl FnOnce() -> R) -> R {
        match self.0 {
            // SAFETY: as in `compile`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { run_avx512(body) },
            // SAFETY: as in `compile`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { run_avx2(body) },
            _ => body(),
        }
    }
}

/// The widest that the host has.
impl Default for Simd {
    fn default() -> Self {
        Self::available()[0]
    }
}

impl fmt::Display for Simd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

// A closure takes the target features of the function that it is written in.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn with_avx512<A, B>(body: impl Fn(&mut A, &B) + Send + Sync + 'static) -> Compiled<A, B> {
    Arc::new(move |a, b| body(a, b))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn with_avx2<A, B>(body: impl Fn(&mut A, &B) + Send + Sync + 'static) -> Compiled<A, B> {
    Arc::new(move |a, b| body(a, b))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn run_avx512<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn run_avx2<R>(body: impl FnOnce() -> R) -> R {
    body()
}
