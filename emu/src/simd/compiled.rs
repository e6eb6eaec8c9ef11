//! A closure that is compiled once for each vector width, and called with no look-up.

use std::ptr;
use std::sync::Arc;

use super::{Level, Simd};

/// Runs the closure that the pointer points to. The host must have the features that it was compiled with.
type Entry<A, B> = unsafe fn(*const (), &mut A, &B);
/// The same for each of several arguments, with the loop inside.
type Each<A, B> = unsafe fn(*const (), &mut [&mut A], &B);

/// A closure in every width, and the width to run it in. A call costs one indirect jump and no look-up.
pub(crate) struct Compiled<A, B> {
    entry: Entry<A, B>,
    each: Option<Each<A, B>>,
    /// Points into `owner`.
    closure: *const (),
    owner: Arc<dyn Versions<A, B>>,
}

// SAFETY: the pointer is only a shared reference into `owner`, which is `Send` and `Sync`.
unsafe impl<A, B> Send for Compiled<A, B> {}
// SAFETY: as above.
unsafe impl<A, B> Sync for Compiled<A, B> {}

impl<A, B> Compiled<A, B> {
    /// As `Simd::compile`, with the width left for `on` to choose. `body` gets it as a constant.
    pub fn new(body: impl Fn(&mut A, &B, Simd) + Send + Sync + 'static) -> Self {
        Self::of(Arc::new(EveryWidth::<_, false>(body)), Simd::PORTABLE)
    }

    /// The same with twice the code, which makes `run_each` quicker.
    pub fn with_loops(body: impl Fn(&mut A, &B, Simd) + Send + Sync + 'static) -> Self {
        Self::of(Arc::new(EveryWidth::<_, true>(body)), Simd::PORTABLE)
    }

    /// For code that wider instructions would not help.
    pub fn portable(body: impl Fn(&mut A, &B) + Send + Sync + 'static) -> Self {
        Self::of(Arc::new(OneWidth(move |a: &mut A, b: &B, _| body(a, b))), Simd::PORTABLE)
    }

    pub fn on(&self, simd: Simd) -> Self {
        Self::of(self.owner.clone(), simd)
    }

    fn of(owner: Arc<dyn Versions<A, B>>, simd: Simd) -> Self {
        let (entry, each, closure) = owner.version(simd.0);
        Self { entry, each, closure, owner }
    }

    #[inline(always)]
    pub fn run(&self, a: &mut A, b: &B) {
        // SAFETY: `version` made the two for each other, for a level that `available` found, and `owner` is alive.
        unsafe { (self.entry)(self.closure, a, b) }
    }

    #[inline(always)]
    pub fn run_each(&self, all: &mut [&mut A], b: &B) {
        match self.each {
            // SAFETY: as in `run`.
            Some(each) => unsafe { each(self.closure, all, b) },
            None => all.iter_mut().for_each(|a| self.run(a, b)),
        }
    }
}

impl<A, B> Clone for Compiled<A, B> {
    fn clone(&self) -> Self {
        Self { owner: self.owner.clone(), ..*self }
    }
}

/// The entries, and the closure to call them with.
type Version<A, B> = (Entry<A, B>, Option<Each<A, B>>, *const ());

trait Versions<A, B>: Send + Sync {
    fn version(&self, level: Level) -> Version<A, B>;
}

struct OneWidth<F>(F);

impl<A, B, F: Fn(&mut A, &B, Simd) + Send + Sync> Versions<A, B> for OneWidth<F> {
    fn version(&self, _: Level) -> Version<A, B> {
        (call::<A, B, F>, Some(each::<A, B, F>), ptr::from_ref(&self.0).cast())
    }
}

struct EveryWidth<F, const LOOPS: bool>(F);

impl<A, B, F: Fn(&mut A, &B, Simd) + Send + Sync, const LOOPS: bool> Versions<A, B> for EveryWidth<F, LOOPS> {
    fn version(&self, level: Level) -> Version<A, B> {
        let (entry, each): (Entry<A, B>, Option<Each<A, B>>) = match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => (call_avx512::<A, B, F>, if LOOPS { Some(each_avx512::<A, B, F>) } else { None }),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => (call_avx2::<A, B, F>, if LOOPS { Some(each_avx2::<A, B, F>) } else { None }),
            _ if const { LOOPS && !cfg!(target_arch = "x86_64") } => (call::<A, B, F>, Some(each::<A, B, F>)),
            _ => (call::<A, B, F>, None),
        };
        (entry, each, ptr::from_ref(&self.0).cast())
    }
}

/// As an argument, the closure is known not to change, so what it has captured is read once.
#[inline(always)]
fn each_with<A, B>(closure: &impl Fn(&mut A, &B, Simd), all: &mut [&mut A], b: &B, simd: Simd) {
    for a in all {
        closure(a, b, simd);
    }
}

/// # Safety
/// `closure` must point to an `F`. The same goes for the five below.
unsafe fn call<A, B, F: Fn(&mut A, &B, Simd)>(closure: *const (), a: &mut A, b: &B) {
    // SAFETY: the caller promises it.
    unsafe { (*closure.cast::<F>())(a, b, Simd::PORTABLE) }
}

unsafe fn each<A, B, F: Fn(&mut A, &B, Simd)>(closure: *const (), all: &mut [&mut A], b: &B) {
    // SAFETY: the caller promises it.
    each_with(unsafe { &*closure.cast::<F>() }, all, b, Simd::PORTABLE);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
unsafe fn call_avx2<A, B, F: Fn(&mut A, &B, Simd)>(closure: *const (), a: &mut A, b: &B) {
    // SAFETY: the caller promises it.
    unsafe { (*closure.cast::<F>())(a, b, Simd(Level::Avx2)) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
unsafe fn each_avx2<A, B, F: Fn(&mut A, &B, Simd)>(closure: *const (), all: &mut [&mut A], b: &B) {
    // SAFETY: the caller promises it.
    each_with(unsafe { &*closure.cast::<F>() }, all, b, Simd(Level::Avx2));
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
unsafe fn call_avx512<A, B, F: Fn(&mut A, &B, Simd)>(closure: *const (), a: &mut A, b: &B) {
    // SAFETY: the caller promises it.
    unsafe { (*closure.cast::<F>())(a, b, Simd(Level::Avx512)) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
unsafe fn each_avx512<A, B, F: Fn(&mut A, &B, Simd)>(closure: *const (), all: &mut [&mut A], b: &B) {
    // SAFETY: the caller promises it.
    each_with(unsafe { &*closure.cast::<F>() }, all, b, Simd(Level::Avx512));
}
