//! The library that a program loads in place of AMD's. It passes each call to `wavetank exec`, and lends it the
//! program's memory. It has no dependencies, so that `build.rs` can compile it.
//!
//! HIP's parameters are all integers, pointers or structs of those, so every function here takes the same row of
//! words. Those that a caller did not pass hold whatever was in the register or on its stack, and are never used.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, non_snake_case)]

mod link;
#[path = "../src/protocol.rs"]
mod protocol;

use std::cell::Cell;
use std::sync::Mutex;

use self::link::{Ending, Link};

type Arguments = [u64; protocol::ARGUMENTS];

const MISSING_CONFIGURATION: u64 = 52;
/// A launch's arguments are worked out between its push and its pop, and may make launches of their own.
const MAX_NESTING: usize = 16;

/// The grid and the block as two words each, the dynamic LDS and the stream.
type Configuration = [u64; 6];

// These have no destructors, so they still work while a thread or the program ends.
thread_local! {
    static LAST_ERROR: Cell<u64> = const { Cell::new(0) };
    static CONFIGURATIONS: [Cell<Configuration>; MAX_NESTING] = const { [const { Cell::new([0; 6]) }; MAX_NESTING] };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

struct State {
    link: Option<Link>,
    /// The kernels and variables that the program has registered. They are sent when it first needs a device, and
    /// again by a forked child, which gets a device of its own.
    registered: Vec<(&'static str, Arguments)>,
}

static STATE: Mutex<State> = Mutex::new(State { link: None, registered: Vec::new() });

impl State {
    fn call(&mut self, name: &'static str, arguments: Arguments) -> Ending {
        self.link.take_if(|link| link.is_inherited());
        let registers = name.starts_with("__hipRegister");
        let unregisters = name == "__hipUnregisterFatBinary";
        // The host may read a managed variable before any other call.
        let can_wait = (registers || unregisters) && name != "__hipRegisterManagedVar";
        let ending = match &mut self.link {
            None if can_wait => Ending::Value(0),
            Some(link) => link.call(name, arguments),
            None => {
                let link = self.link.insert(Link::open());
                self.registered.iter().for_each(|&(name, arguments)| _ = link.call(name, arguments));
                link.call(name, arguments)
            }
        };
        if registers {
            self.registered.push((name, arguments));
        } else if unregisters {
            self.registered.retain(|(_, registration)| registration[0] != arguments[0]);
        }
        ending
    }
}

/// # Safety
/// The arguments must be valid for the HIP function of this name.
#[inline(never)]
unsafe fn call(name: &'static str, arguments: Arguments) -> u64 {
    let [first, second, third, fourth, fifth, sixth, ..] = arguments;
    match name {
        "hipGetLastError" | "hipExtGetLastError" => return LAST_ERROR.take(),
        "hipPeekAtLastError" => return LAST_ERROR.get(),
        // The address of a fat binary serves as its handle.
        "__hipRegisterFatBinary" => return first,
        "__hipPushCallConfiguration" => {
            let at = DEPTH.replace(DEPTH.get() + 1) % MAX_NESTING;
            CONFIGURATIONS.with(|all| all[at].set([first, second, third, fourth, fifth, sixth]));
            return 0;
        }
        "__hipPopCallConfiguration" => {
            let Some(depth) = DEPTH.get().checked_sub(1) else { return MISSING_CONFIGURATION };
            DEPTH.set(depth);
            let words = CONFIGURATIONS.with(|all| all[depth % MAX_NESTING].get());
            for (to, from, bytes) in [(first, 0, 12), (second, 2, 12), (third, 4, 8), (fourth, 5, 8)] {
                // SAFETY: the caller passes pointers to two `dim3`, a size and a stream.
                unsafe { words[from..].as_ptr().cast::<u8>().copy_to(to as *mut u8, bytes) };
            }
            return 0;
        }
        _ => {}
    }
    let ending = STATE.lock().expect("a panic aborts").call(name, arguments);
    match ending {
        Ending::Value(value) => value,
        Ending::Status(0) => 0,
        Ending::Status(error) => {
            LAST_ERROR.set(error);
            error
        }
        Ending::CallBack([function, first, third]) => {
            // SAFETY: it is the callback that the caller passed, which takes up to three words.
            let function = unsafe { std::mem::transmute::<usize, extern "C" fn(u64, u64, u64)>(function as usize) };
            function(first, 0, third);
            0
        }
    }
}

macro_rules! export {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64,
            h: u64, i: u64, j: u64, k: u64, l: u64, m: u64, n: u64,
        ) -> u64 {
            // SAFETY: the program calls it as HIP's headers declare it.
            unsafe { call(stringify!($name), [a, b, c, d, e, f, g, h, i, j, k, l, m, n]) }
        }
    )*};
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
