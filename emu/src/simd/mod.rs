//! The vector widths of the host, and ways to run code in the one that was chosen.
#![allow(unsafe_code)]

mod compiled;

use std::fmt;

pub(crate) use compiled::Compiled;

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
        let compiled = Compiled::new(
            #[inline(always)]
            move |a, b, _| body(a, b),
        );
        compiled.on(self)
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
        F: Fn(&mut Machine<'_>, Self) -> Result<(), Stop> + Send + Sync + 'static,
    {
        match self.0 {
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { boxed_avx512(body) },
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { boxed_avx2(body) },
            _ => Box::new(move |machine| body(machine, Self::PORTABLE)),
        }
    }

    /// The top bit of each dword. Left to itself, the compiler takes ten instructions more.
    #[inline(always)]
    pub(crate) fn signs(self, dwords: &[u32; 32]) -> u32 {
        match self.0 {
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { signs_avx512(dwords) },
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { signs_avx2(dwords) },
            _ => dwords.iter().zip(0..).fold(0, |bits, (dword, lane)| bits | dword >> 31 << lane),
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

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn run_avx512<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// A closure has the features of the function that it is written in.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn boxed_avx512(body: impl Fn(&mut Machine<'_>, Simd) -> Result<(), Stop> + Send + Sync + 'static) -> Box<MachineFn> {
    Box::new(move |machine| body(machine, Simd(Level::Avx512)))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,lzcnt,popcnt")]
fn boxed_avx2(body: impl Fn(&mut Machine<'_>, Simd) -> Result<(), Stop> + Send + Sync + 'static) -> Box<MachineFn> {
    Box::new(move |machine| body(machine, Simd(Level::Avx2)))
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

#[cfg(target_arch = "x86_64")]
#[inline]
#[target_feature(enable = "avx512f,avx512dq")]
fn signs_avx512(dwords: &[u32; 32]) -> u32 {
    use std::arch::x86_64::{__m512i, _mm512_movepi32_mask as signs};
    // SAFETY: any bits are a valid vector.
    let [low, high] = unsafe { std::mem::transmute::<[u32; 32], [__m512i; 2]>(*dwords) };
    u32::from(signs(low)) | u32::from(signs(high)) << 16
}

#[cfg(target_arch = "x86_64")]
#[inline]
#[target_feature(enable = "avx2")]
fn signs_avx2(dwords: &[u32; 32]) -> u32 {
    use std::arch::x86_64::{__m256, _mm256_movemask_ps as signs};
    let [a, b, c, d]: [__m256; 4] = bytemuck::cast(*dwords);
    (signs(a) | signs(b) << 8 | signs(c) << 16 | signs(d) << 24) as u32
}
