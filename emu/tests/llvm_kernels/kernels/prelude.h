// The little of OpenCL's library that the kernels need, in terms of compiler builtins.
#pragma once
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define INLINE static inline __attribute__((always_inline))
#define GROUP_SIZE(n) __attribute__((reqd_work_group_size(n, 1, 1)))
#define UNROLL _Pragma("unroll")

#define local_id(axis) __builtin_amdgcn_workitem_id_##axis()
#define group_id(axis) __builtin_amdgcn_workgroup_id_##axis()
#define local_size(axis) ((uint)__builtin_amdgcn_workgroup_size_##axis())
#define global_size(axis) __builtin_amdgcn_grid_size_##axis()
#define global_id(axis) (group_id(axis) * local_size(axis) + local_id(axis))

INLINE void sync(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#define fma __builtin_elementwise_fma

// Relaxed atomics. `op` is add, sub, and, or, xor, min or max.
#define atomic(op, p, v) __scoped_atomic_fetch_##op(p, v, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)
