//! An emulator and verification harness for the AMDGPU ISA.

fn main() {}
