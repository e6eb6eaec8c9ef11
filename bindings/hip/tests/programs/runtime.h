// Streams, events, properties, errors, threads and processes.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

SCENARIO(streams) {
  hipStream_t first, second;
  hipEvent_t start, stop, untimed;
  int *values = on_device<int>(64), result = 0, priority;
  OK(hipStreamCreate(&first));
  OK(hipStreamCreateWithPriority(&second, hipStreamNonBlocking, -1));
  OK(hipStreamGetPriority(second, &priority));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
  OK(hipEventRecord(start, first));
  OK(hipMemsetAsync(values, 0, 256, first));
  add<<<1, 64, 0, first>>>(values, 1);
  OK(hipEventRecord(untimed, first));
  OK(hipStreamWaitEvent(second, untimed, 0));
  add<<<1, 64, 0, second>>>(values, 20);
  OK(hipMemcpyAsync(&result, values + 63, 4, hipMemcpyDeviceToHost, second));
  OK(hipLaunchHostFunc(second, [](void *result) { *(int *)result *= 2; }, &result));
  auto increment = [](hipStream_t, hipError_t error, void *result) { *(int *)result += 1 + error; };
  OK(hipStreamAddCallback(second, increment, &result, 0));
  OK(hipEventRecord(stop, second));
  OK(hipEventSynchronize(stop));
  float milliseconds = 0;
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(result == 43 && priority == -1 && milliseconds > 0);
  CHECK(hipEventElapsedTime(&milliseconds, start, untimed) == hipErrorInvalidHandle);
  OK(hipStreamSynchronize(hipStreamPerThread));
  OK(hipStreamDestroy(first));
  OK(hipEventDestroy(start));
}

__global__ void tell_wave_size(int *size) { *size = warpSize; }

// The argument is the target.
SCENARIO(properties) {
  hipDeviceProp_t all;
  int count, *wave_size = on_device<int>(1);
  OK(hipGetDeviceCount(&count));
  OK(hipGetDeviceProperties(&all, 0));
  tell_wave_size<<<1, 1>>>(wave_size);
  CHECK(count == 1 && !strcmp(all.gcnArchName, arguments[0]) && all.warpSize == fetched(wave_size));
  CHECK(atoi(arguments[0] + 3) / 10 == 10 * all.major + all.minor && all.totalGlobalMem == size_t(16) << 30);
  CHECK(all.arch.hasDoubles && all.arch.has3dGrid && !all.arch.hasDynamicParallelism);
  const std::pair<hipDeviceAttribute_t, size_t> pairs[] = {
      {hipDeviceAttributeWarpSize, all.warpSize},
      {hipDeviceAttributeMaxThreadsPerBlock, all.maxThreadsPerBlock},
      {hipDeviceAttributeMaxBlockDimZ, all.maxThreadsDim[2]},
      {hipDeviceAttributeMaxGridDimY, all.maxGridSize[1]},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, all.sharedMemPerBlock},
      {hipDeviceAttributeMaxSharedMemoryPerMultiprocessor, all.maxSharedMemoryPerMultiProcessor},
      {hipDeviceAttributeMultiprocessorCount, all.multiProcessorCount},
      {hipDeviceAttributeMaxThreadsPerMultiProcessor, all.maxThreadsPerMultiProcessor},
      {hipDeviceAttributeManagedMemory, all.managedMemory},
      {hipDeviceAttributeCooperativeLaunch, all.cooperativeLaunch},
  };
  for (auto [attribute, expected] : pairs) {
    OK(hipDeviceGetAttribute(&count, attribute, 0));
    CHECK(count == expected && count > 0);
  }
}

SCENARIO(errors) {
  int *values = on_device<int>(4), host[5];
  void *huge = host;
  hipModule_t module;
  CHECK(hipSetDevice(1) == hipErrorInvalidDevice);
  CHECK(hipPeekAtLastError() == hipErrorInvalidDevice && hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());
  CHECK(hipMalloc(&huge, SIZE_MAX) == hipErrorOutOfMemory && !huge);
  CHECK(hipMalloc(nullptr, 4) == hipErrorInvalidValue);
  CHECK(hipMemcpy(host, values, 20, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
  CHECK(hipMemcpy(nullptr, values, 4, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
  CHECK(hipMemcpy(host, values, 4, hipMemcpyKind(9)) == hipErrorInvalidMemcpyDirection);
  CHECK(hipMemset(host, 0, 4) == hipErrorInvalidValue);
  CHECK(hipModuleLoadData(&module, "this is not code") == hipErrorInvalidImage);
  CHECK(hipStreamSynchronize(hipStream_t(host)) == hipErrorInvalidHandle);
  add<<<1, 2048>>>(values, 1);
  CHECK(hipGetLastError() == hipErrorInvalidConfiguration);
  OK(hipFree(values));
  CHECK(hipFree(values) == hipErrorInvalidValue);
  CHECK(!strcmp(hipGetErrorName(hipErrorOutOfMemory), "hipErrorOutOfMemory"));
  CHECK(!strcmp(hipGetErrorString(hipErrorInvalidValue), "invalid argument"));
}

static void count_to(int end) {
  int *value = on_device<int>(1);
  OK(hipMemset(value, 0, 4));
  for (int i = 0; i < end; i++) add<<<1, 1>>>(value, 1);
  CHECK(fetched(value) == end);
}

SCENARIO(threads_and_children) {
  pid_t child = fork();
  std::thread other(count_to, 50);
  count_to(60);
  other.join();
  int status = 0;
  CHECK(!child || (waitpid(child, &status, 0) == child && status == 0));
}

SCENARIO(own_status) {
  count_to(1);
  exit(42);
}
