// Compiled for the device alone, with -mprintf-kind=buffered.
#include <hip/hip_runtime.h>

__device__ float product = 4;

extern "C" __global__ void scale(const char *name, float by) {
  product *= by;
  printf("%s: %.1f, %d, %s\n", name, product, -1, "known");
}
