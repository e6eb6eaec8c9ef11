//! Compiles a closure once for each vector width, and chooses among them at run time.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::{fmt, ptr};

use crate::finding::Stop;
use crate::jit::Unit;
use crate::machine::Machine;
use crate::ops::MachineFn;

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

    /// What the compiler makes code for, if anything.
    #[inline(always)]
    pub(crate) fn unit(self) -> Option<Unit> {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => Some(Unit::Avx512),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => Some(Unit::Avx2),
            _ => None,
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

    /// As `compile`, for an operation that reaches beyond the wave.
    pub(crate) fn boxed<F>(self, body: F) -> Box<MachineFn>
    where
        F: Fn(&mut Machine<'_>) -> Result<(), Stop> + Send + Sync + 'static,
    {
        match self.0 {
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { boxed_avx512(body) },
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { boxed_avx2(body) },
            _ => Box::new(body),
        }
    }

    /// The dword at each of some offsets. One that is too large reads the last dword.
    #[inline(always)]
    pub(crate) fn gather(self, bytes: &[u8], offsets: &[u32; 32]) -> [u32; 32] {
        let last = bytes.len().checked_sub(4).expect("there is a dword").min(i32::MAX as usize) as u32;
        let (mut offsets, mut values) = (*offsets, [0; 32]);
        offsets.iter_mut().for_each(|offset| *offset = last.min(*offset));
        #[cfg(target_arch = "x86_64")]
        if self.0 == Level::Avx512 {
            for (values, offsets) in values.as_chunks_mut().0.iter_mut().zip(offsets.as_chunks().0) {
                // SAFETY: the host has AVX-512, and no offset is beyond the last dword.
                *values = unsafe { gather_avx512(bytes, *offsets) };
            }
            return values;
        }
        for (value, offset) in values.iter_mut().zip(offsets) {
            // SAFETY: as above.
            *value = unsafe { bytes.as_ptr().add(offset as usize).cast::<u32>().read_unaligned() };
        }
        values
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

/// Runs the closure that the pointer points to. The host must have the features that it was compiled with.
type Entry<A, B> = unsafe fn(*const (), &mut A, &B);

/// A closure in every width, and the width to run it in. A call costs one indirect jump and no look-up.
pub(crate) struct Compiled<A, B> {
    entry: Entry<A, B>,
    /// Points into `owner`.
    closure: *const (),
    owner: Arc<dyn Versions<A, B>>,
}

// SAFETY: the pointer is only a shared reference into `owner`, which is `Send` and `Sync`.
unsafe impl<A, B> Send for Compiled<A, B> {}
// SAFETY: as above.
unsafe impl<A, B> Sync for Compiled<A, B> {}

impl<A, B> Compiled<A, B> {
    /// As `Simd::compile`, with the width left for `on` to choose.
    pub fn new(body: impl Fn(&mut A, &B) + Send + Sync + 'static) -> Self {
        Self::of(Arc::new(EveryWidth(body)), Simd::PORTABLE)
    }

    /// For code that wider instructions would not help.
    pub fn portable(body: impl Fn(&mut A, &B) + Send + Sync + 'static) -> Self {
        Self::of(Arc::new(OneWidth(body)), Simd::PORTABLE)
    }

    pub fn on(&self, simd: Simd) -> Self {
        Self::of(self.owner.clone(), simd)
    }

    fn of(owner: Arc<dyn Versions<A, B>>, simd: Simd) -> Self {
        let (entry, closure) = owner.version(simd.0);
        Self { entry, closure, owner }
    }

    #[inline(always)]
    pub fn run(&self, a: &mut A, b: &B) {
        // SAFETY: `version` made the two for each other, for a level that `available` found, and `owner` is alive.
        unsafe { (self.entry)(self.closure, a, b) }
    }
}

impl<A, B> Clone for Compiled<A, B> {
    fn clone(&self) -> Self {
        Self { owner: self.owner.clone(), ..*self }
    }
}

trait Versions<A, B>: Send + Sync {
    /// An entry, and the closure to call it with.
    fn version(&self, level: Level) -> (Entry<A, B>, *const ());
}

struct OneWidth<F>(F);

impl<A, B, F: Fn(&mut A, &B) + Send + Sync> Versions<A, B> for OneWidth<F> {
    fn version(&self, _: Level) -> (Entry<A, B>, *const ()) {
        (call::<A, B, F>, ptr::from_ref(&self.0).cast())
    }
}

struct EveryWidth<F>(F);

impl<A, B, F: Fn(&mut A, &B) + Send + Sync> Versions<A, B> for EveryWidth<F> {
    fn version(&self, level: Level) -> (Entry<A, B>, *const ()) {
        let entry: Entry<A, B> = match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => call_avx512::<A, B, F>,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => call_avx2::<A, B, F>,
            _ => call::<A, B, F>,
        };
        (entry, ptr::from_ref(&self.0).cast())
    }
}

/// # Safety
/// `closure` must point to an `F`. The same goes for the two below.
#[inline(always)]
unsafe fn call<A, B, F: Fn(&mut A, &B)>(closure: *const (), a: &mut A, b: &B) {
    // SAFETY: the caller promises it.
    unsafe { (*closure.cast::<F>())(a, b) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
unsafe fn call_avx2<A, B, F: Fn(&mut A, &B)>(closure: *const (), a: &mut A, b: &B) {
    // SAFETY: the caller promises it.
    unsafe { call::<A, B, F>(closure, a, b) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
unsafe fn call_avx512<A, B, F: Fn(&mut A, &B)>(closure: *const (), a: &mut A, b: &B) {
    // SAFETY: the caller promises it.
    unsafe { call::<A, B, F>(closure, a, b) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn run_avx512<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// A closure has the features of the function that it is written in.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn boxed_avx512(body: impl Fn(&mut Machine<'_>) -> Result<(), Stop> + Send + Sync + 'static) -> Box<MachineFn> {
    Box::new(move |machine| body(machine))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn boxed_avx2(body: impl Fn(&mut Machine<'_>) -> Result<(), Stop> + Send + Sync + 'static) -> Box<MachineFn> {
    Box::new(move |machine| body(machine))
}

#[cfg(target_arch = "x86_64")]
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn gather_avx512(bytes: &[u8], offsets: [u32; 16]) -> [u32; 16] {
    use std::arch::x86_64::{__m512i, _mm512_i32gather_epi32};
    use std::mem::transmute;
    // SAFETY: the caller promises that each offset is that of a dword in `bytes`, and any bits are a valid vector.
    unsafe { transmute(_mm512_i32gather_epi32::<1>(transmute::<[u32; 16], __m512i>(offsets), bytes.as_ptr().cast())) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn run_avx2<R>(body: impl FnOnce() -> R) -> R {
    body()
}
