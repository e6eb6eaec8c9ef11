// Kernels that are only compiled, to bring in what the project's other kernels lack: matrix instructions, moves across
// lanes, transcendentals, division, atomics and calls.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))
#define ID __builtin_amdgcn_workitem_id_x()

#if defined(__gfx900__) || defined(__gfx906__) || defined(__GFX10__)
#define HALVES 4
#define SUMS 4
#define mma(a, b, c) (__builtin_convertvector(a * b, Sums) + c)
#elif defined(__GFX9__)
#define HALVES 4
#define SUMS 4
#define mma(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#elif defined(__gfx1250__)
#define HALVES 16
#define SUMS 8
#define mma(a, b, c) __builtin_amdgcn_wmma_f32_16x16x32_f16(0, a, 0, b, 0, c, 0, 0)
#elif defined(__GFX11__) && defined(WAVE64)
#define HALVES 16
#define SUMS 4
#define mma __builtin_amdgcn_wmma_f32_16x16x16_f16_w64
#elif defined(__GFX11__)
#define HALVES 16
#define SUMS 8
#define mma __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#elif defined(WAVE64)
#define HALVES 4
#define SUMS 4
#define mma __builtin_amdgcn_wmma_f32_16x16x16_f16_w64_gfx12
#else
#define HALVES 8
#define SUMS 8
#define mma __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#endif

typedef VECTOR(_Float16, HALVES) Fragment;
typedef VECTOR(float, SUMS) Sums;

static void sync(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

kernel void matrices(global const Fragment *in, global Sums *out, uint depth) {
  local Fragment tile[256];
  Sums left = 0, right = 0;
  for (uint k = 0; k < depth; k++) {
    tile[ID] = in[256 * k + ID];
    sync();
    left = mma(tile[ID ^ 64], tile[ID ^ 1], left * 0.5f);
    right = mma(tile[ID ^ 128], tile[ID ^ 2], right);
    sync();
  }
  out[ID] = left + right;
  out[256 + ID] = mma(in[ID], in[ID + 1], left);
}

kernel void lanes(global int *data) {
  enum { ROW_SHR = 0x110, ALL = 0xf };
  int x = data[ID];
  x = x * 3 + __builtin_amdgcn_update_dpp(0, x, ROW_SHR + 1, ALL, ALL, true);
  x = x * 5 + __builtin_amdgcn_update_dpp(0, x, ROW_SHR + 2, ALL, ALL, true);
  x += __builtin_amdgcn_readlane(x, __builtin_amdgcn_readfirstlane(x) & 31);
  x ^= __builtin_amdgcn_ds_bpermute(4 * (ID ^ 16), x);
  data[__builtin_amdgcn_readfirstlane(x) + ID] = x;
}

kernel void functions(global float *singles, global double *doubles, global uint *integers) {
  float x = __builtin_amdgcn_exp2f(singles[ID]) + 1;
  singles[ID] = __builtin_amdgcn_logf(x) * x / singles[ID + 256];
  doubles[ID] /= doubles[ID + 256];
  integers[ID] %= integers[ID + 256];
}

__attribute__((noinline)) static int next(global int *links, int at) {
  return links[at] + 1;
}

kernel void atomics(global int *links, global int *total) {
  local int count;
  count = 0;
  sync();
  int at = __scoped_atomic_fetch_add(&count, links[ID], __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  while (at > 0)
    at = next(links, at);
  links[ID] = __scoped_atomic_fetch_max(total, at, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_DEVICE);
}
