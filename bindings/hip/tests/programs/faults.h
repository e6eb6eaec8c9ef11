// Programs that are wrong. Each prints the error that follows.
#include <cassert>

static void tell() { puts(hipGetErrorName(hipDeviceSynchronize())); }

SCENARIO(device_overrun) {
  add<<<1, 64>>>(on_device<int>(63), 1);
  tell();
}

SCENARIO(managed_overrun) {
  int *values;
  OK(hipMallocManaged(&values, 252));
  add<<<1, 64>>>(values, 1);
  tell();
}

SCENARIO(use_after_free) {
  int *values = on_device<int>(1);
  OK(hipFree(values));
  add<<<1, 1>>>(values, 1);
  tell();
}

SCENARIO(plain_host_pointer) {
  int value;
  add<<<1, 1>>>(&value, 1);
  tell();
}

__global__ void insist(int limit) { assert(threadIdx.x < limit); }

SCENARIO(failed_assertion) {
  insist<<<1, 8>>>(7);
  tell();
}

__global__ void swap_without_barrier(int *out) {
  __shared__ int tile[128];
  tile[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = tile[127 - threadIdx.x];
}

SCENARIO(race) {
  for (int i = 0; i < 3; i++) swap_without_barrier<<<1, 128>>>(on_device<int>(128));
  tell();
}

SCENARIO(missing_call) {
  hipIpcMemHandle_t handle;
  puts(hipGetErrorName(hipIpcGetMemHandle(&handle, on_device<int>(1))));
}
