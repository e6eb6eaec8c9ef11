//! What the stub and the runtime say to each other. Both are built together, so it needs no version.
//!
//! The stub sends a call: the length of its name, [`ARGUMENTS`] words and the name. Then it follows orders, each of
//! four words, until one says that the call is over. Words are 64 bits, in the host's byte order.

/// Names the private folder, which holds the socket.
pub const FOLDER_VARIABLE: &str = "WAVETANK_HIP_FOLDER";
pub const SOCKET: &str = "socket";

/// As many as the longest call has, `hipExtModuleLaunchKernel`.
pub const ARGUMENTS: usize = 14;

/// Address, length. The stub sends those bytes.
pub const READ: u64 = 0;
/// Address, length, and then the bytes.
pub const WRITE: u64 = 1;
/// Address. The stub sends the length of the C string there, and its bytes.
pub const READ_STRING: u64 = 2;
/// The address of a path. The stub sends the file's length and its bytes, or else [`FAILED`].
pub const READ_FILE: u64 = 3;
/// Length, and then the bytes. The stub keeps them as a C string for good, and sends its address.
pub const KEEP_STRING: u64 = 4;
/// 1 or 2 for the C stream, length, and then the bytes.
pub const PRINT: u64 = 5;
/// The address wanted, the size, the length of a path and then that. The stub maps the file, and sends the address or
/// else [`FAILED`].
pub const MAP: u64 = 6;
/// Address, size.
pub const UNMAP: u64 = 7;
/// Ends a call with a `hipError_t`.
pub const STATUS: u64 = 8;
/// Ends a call with any other value.
pub const VALUE: u64 = 9;
/// Ends a call with success, after the stub has called a function. The function's address, then its first and third
/// arguments; the second is 0.
pub const CALL_BACK: u64 = 10;

pub const FAILED: u64 = u64::MAX;
