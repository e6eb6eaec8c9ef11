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
        Compiled::new(body).on(self)
    }

    /// As `compile`, for a part of an operation that runs at once.
    #[inline(always)]
    pub(crate) fn run<R>(self, body: impl FnOnce() -> R) -> R {
        match self.0 {
            // SAFETY: only `available` makes this level, after finding each feature that the function enables.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { run_avx512(body) },
            // SAFETY: as above.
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

/// A closure in every width, and the width to run it in.
pub(crate) struct Compiled<A, B> {
    versions: Arc<dyn Versions<A, B>>,
    simd: Simd,
}

impl<A, B> Compiled<A, B> {
    /// As `Simd::compile`, with the width left for `on` to choose.
    pub fn new(body: impl Fn(&mut A, &B) + Send + Sync + 'static) -> Self {
        Self { versions: Arc::new(EveryWidth(body)), simd: Simd::PORTABLE }
    }

    /// For code that wider instructions would not help.
    pub fn portable(body: impl Fn(&mut A, &B) + Send + Sync + 'static) -> Self {
        Self { versions: Arc::new(OneWidth(body)), simd: Simd::PORTABLE }
    }

    pub fn on(&self, simd: Simd) -> Self {
        Self { versions: self.versions.clone(), simd }
    }

    #[inline(always)]
    pub fn run(&self, a: &mut A, b: &B) {
        match self.simd.0 {
            // SAFETY: as in `Simd::run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { self.versions.avx512(a, b) },
            // SAFETY: as in `Simd::run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { self.versions.avx2(a, b) },
            _ => self.versions.portable(a, b),
        }
    }
}

impl<A, B> Clone for Compiled<A, B> {
    fn clone(&self) -> Self {
        self.on(self.simd)
    }
}

/// Not `dyn Fn`, whose `FnOnce` entry would compile each body a second time.
trait Versions<A, B>: Send + Sync {
    fn portable(&self, a: &mut A, b: &B);

    /// # Safety
    /// The host must have what `Level::Avx2` stands for.
    #[cfg(target_arch = "x86_64")]
    unsafe fn avx2(&self, a: &mut A, b: &B) {
        self.portable(a, b);
    }

    /// # Safety
    /// The host must have what `Level::Avx512` stands for.
    #[cfg(target_arch = "x86_64")]
    unsafe fn avx512(&self, a: &mut A, b: &B) {
        self.portable(a, b);
    }
}

struct OneWidth<F>(F);

impl<A, B, F: Fn(&mut A, &B) + Send + Sync> Versions<A, B> for OneWidth<F> {
    #[inline(never)]
    fn portable(&self, a: &mut A, b: &B) {
        self.0(a, b);
    }
}

struct EveryWidth<F>(F);

impl<A, B, F: Fn(&mut A, &B) + Send + Sync> Versions<A, B> for EveryWidth<F> {
    fn portable(&self, a: &mut A, b: &B) {
        self.0(a, b);
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
    unsafe fn avx2(&self, a: &mut A, b: &B) {
        self.0(a, b);
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
    unsafe fn avx512(&self, a: &mut A, b: &B) {
        self.0(a, b);
    }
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
