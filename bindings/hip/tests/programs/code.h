// Launches, variables, modules and printf.
#include <cmath>
#include <fstream>
#include <iterator>
#include <string>

struct Mixed {
  char small;
  double wide;
  short pair[2];
};

template <class T> __global__ void reverse(T *out, char bias, Mixed mixed) {
  extern __shared__ int tile[];
  int item = threadIdx.y * blockDim.x + threadIdx.x, items = blockDim.x * blockDim.y;
  tile[item] = item + 1000 * blockIdx.z;
  __syncthreads();
  out[blockIdx.z * items + item] = tile[items - 1 - item] + bias + mixed.small * mixed.wide + mixed.pair[1];
}

extern "C" __device__ __attribute__((convergent)) void __ockl_grid_sync();

__global__ void rotate(int *values) {
  values[blockIdx.x] = blockIdx.x;
  __ockl_grid_sync();
  __threadfence();
  values[gridDim.x + blockIdx.x] = values[(blockIdx.x + 1) % 4];
}

SCENARIO(launches) {
  double *out = on_device<double>(256);
  Mixed mixed = {2, 0.25, {0, 7}};
  hipLaunchKernelGGL(reverse<double>, dim3(1, 1, 2), dim3(16, 8), 128 * sizeof(int), nullptr, out, 5, mixed);
  OK(hipGetLastError());
  CHECK(fetched(out) == 139.5 && fetched(out + 255) == 1012.5);

  int *values = on_device<int>(8), amount = 3, groups = 0;
  OK(hipMemset(values, 0, 32));
  void *pointers[] = {&values, &amount};
  OK(hipLaunchKernel((const void *)add, 1, 1, pointers));
  CHECK(fetched(values) == 3);
  OK(hipLaunchCooperativeKernel((const void *)rotate, 4, 1, pointers, 0, nullptr));
  CHECK(fetched(values + 4) == 1 && fetched(values + 7) == 0);

  hipFuncAttributes attributes;
  OK(hipFuncGetAttributes(&attributes, (const void *)add));
  CHECK(attributes.maxThreadsPerBlock == 1024 && attributes.numRegs > 0 && attributes.sharedSizeBytes == 0);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, add, 256, 0));
  CHECK(groups > 0);
}

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int total = 100;
__managed__ int visits = 7;

__global__ void weigh() {
  atomicAdd(&total, weights[threadIdx.x]);
  atomicAdd(&visits, 1);
}

SCENARIO(symbols) {
  CHECK(visits == 7);
  visits = 70;
  int weight = 40, value, *address;
  size_t size;
  weigh<<<1, 4>>>();
  OK(hipMemcpyToSymbol(HIP_SYMBOL(weights), &weight, 4, 12));
  weigh<<<1, 4>>>();
  OK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(total), 4));
  CHECK(value == 156 && visits == 78);
  OK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(visits), 4));
  CHECK(value == 78);
  OK(hipGetSymbolAddress((void **)&address, HIP_SYMBOL(total)));
  OK(hipGetSymbolSize(&size, HIP_SYMBOL(weights)));
  CHECK(fetched(address) == 156 && size == 16);
  CHECK(hipGetSymbolSize(&size, HIP_SYMBOL(weight)) == hipErrorInvalidSymbol);
  OK(hipDeviceReset());
  OK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(total), 4));
  CHECK(value == 100);
}

// The argument is the path of module.hip's code.
SCENARIO(modules) {
  std::ifstream file(arguments[0], std::ios::binary);
  std::string image(std::istreambuf_iterator<char>(file), {});
  hipModule_t modules[2];
  CHECK(hipModuleLoad(modules, "no such file") == hipErrorFileNotFound);
  OK(hipModuleLoad(modules, arguments[0]));
  OK(hipModuleLoadData(modules + 1, image.data()));
  for (hipModule_t module : modules) {
    hipFunction_t function;
    CHECK(hipModuleGetFunction(&function, module, "missing") == hipErrorNotFound);
    OK(hipModuleGetFunction(&function, module, "scale"));
    struct {
      const char *name;
      float by;
    } packed = {on_device<char>(4), 1.5};
    OK(hipMemcpyHtoD((void *)packed.name, "abc", 4));
    size_t size = sizeof(packed);
    void *pointers[] = {&packed.name, &packed.by};
    void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     HIP_LAUNCH_PARAM_END};
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, pointers, nullptr));
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
    float *product;
    OK(hipModuleGetGlobal((void **)&product, &size, module, "product"));
    CHECK(fetched(product) == 9 && size == 4);
    OK(hipModuleUnload(module));
  }
}

__host__ __device__ void print_all(int number, double real, const char *text) {
  printf("%d|%5d|%-5d|%05d|%+.3d|% d|%u|%#x|%#o|%hhd|%hu|%c|%%|", number, number, number, number, number, number,
         number, number, number, number, number, 'a' + (number & 15));
  printf("%lld|%zu|%lX|%*d|%p\n", number * (1ll << 32), size_t(number), long(number), -6, number, (void *)long(number));
  printf("%f|%.0f|%12.3e|%-12G|%g|%#.3g|%+010.2f|%a|%.1A\n", real, real, real, real, real, real, real, real, real);
  printf("%s|%12s|%-4.2s|a format that is far longer than the seven words that fit in one call to the host\n",
         text, text, text);
}

__global__ void print_on_device(int number, double real, const char *text) { print_all(number, real, text); }

// Prints each text on the host, and then on the device.
SCENARIO(formats) {
  const int numbers[] = {0, -5, 300, INT32_MIN};
  const char *texts[] = {"", "seven..", "eight...", "h\xc3\xa9"};
  const double reals[] = {0, -2.5, 1e-5, 123456.5, 999999.9, 1.96875, 5e-324, 1e100, -INFINITY, NAN};
  char *text;
  OK(hipMallocManaged(&text, 16));
  for (int i = 0; i < 10; i++) {
    print_all(numbers[i % 4], reals[i], strcpy(text, texts[i % 4]));
    print_on_device<<<1, 1>>>(numbers[i % 4], reals[i], text);
    OK(hipDeviceSynchronize());
  }
}

__global__ void greet() {
  if (threadIdx.x % 3) printf("%d.%d\n", blockIdx.x, threadIdx.x);
}

SCENARIO(crowd) {
  greet<<<40, 192>>>();
  OK(hipDeviceSynchronize());
}
