//! Loads and executes AMDGPU kernels on a CPU.
