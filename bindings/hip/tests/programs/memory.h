// Device, pinned, managed and registered memory, and copies between them.
#include <vector>

SCENARIO(device_memory) {
  const int count = 1 << 19;
  std::vector<int> host(count);
  for (int i = 0; i < count; i++) host[i] = i;
  size_t before, after, total;
  OK(hipMemGetInfo(&before, &total));
  int *first = on_device<int>(count), *second = on_device<int>(count);
  OK(hipMemGetInfo(&after, &total));
  CHECK(before - after == 2 * sizeof(int) * count && uintptr_t(first) % 256 == 0);
  OK(hipMemcpy(first, host.data(), sizeof(int) * count, hipMemcpyHostToDevice));
  add<<<2, 96>>>(first + 8, 1000);
  OK(hipMemcpy(second, first, sizeof(int) * count, hipMemcpyDefault));
  OK(hipMemset(second + 300, 1, 4));
  OK(hipMemsetD32(second + 301, -7, 2));
  OK(hipMemcpyDtoH(host.data(), second, sizeof(int) * count));
  for (int i = 0; i < count; i++)
    CHECK(host[i] == (i == 300 ? 0x01010101 : i == 301 || i == 302 ? -7 : i >= 8 && i < 200 ? i + 1000 : i));
  OK(hipFree(first));
  OK(hipFree(nullptr));
}

SCENARIO(pitched_memory) {
  char *plane, text[2][3] = {{'a', 'b', 'c'}, {'d', 'e', 'f'}}, out[13] = "............";
  size_t pitch;
  OK(hipMallocPitch((void **)&plane, &pitch, 3, 2));
  OK(hipMemcpy2D(plane, pitch, text, 3, 3, 2, hipMemcpyHostToDevice));
  OK(hipMemset2DAsync(plane + 1, pitch, '-', 1, 2, nullptr));
  OK(hipMemcpy2D(out, 6, plane, pitch, 3, 2, hipMemcpyDeviceToHost));
  CHECK(!strcmp(out, "a-c...d-f..."));

  hipMemcpy3DParms copy = {};
  OK(hipMalloc3D(&copy.srcPtr, make_hipExtent(4, 3, 2)));
  OK(hipMemset3D(copy.srcPtr, 'x', make_hipExtent(2, 3, 2)));
  copy.srcPos = make_hipPos(1, 1, 0), copy.extent = make_hipExtent(1, 2, 2), copy.kind = hipMemcpyDeviceToHost;
  copy.dstPtr = make_hipPitchedPtr(out, 3, 3, 2);
  OK(hipMemcpy3D(&copy));
  CHECK(!strcmp(out, "x-cx..x-fx.."));
}

struct Node {
  Node *next;
  int value;
};

__global__ void sum_list(Node *node, int *sum) {
  for (; node; node = node->next) *sum += node->value++;
}

SCENARIO(shared_memory) {
  Node *pinned, *managed;
  int *sum, *alias;
  OK(hipHostMalloc(&pinned, sizeof(Node)));
  OK(hipMallocManaged(&managed, sizeof(Node)));
  OK(hipHostMalloc(&sum, sizeof(int), hipHostMallocMapped));
  OK(hipHostGetDevicePointer((void **)&alias, sum, 0));
  *pinned = {managed, 3}, *managed = {nullptr, 40}, *sum = 500;
  OK(hipMemPrefetchAsync(managed, sizeof(Node), 0, nullptr));
  sum_list<<<1, 1>>>(pinned, alias);
  OK(hipDeviceSynchronize());
  CHECK(*sum == 543 && pinned->value == 4 && managed->value == 41);

  hipPointerAttribute_t attributes;
  OK(hipPointerGetAttributes(&attributes, &managed->value));
  CHECK(attributes.type == hipMemoryTypeManaged && attributes.isManaged);
  OK(hipPointerGetAttributes(&attributes, sum));
  CHECK(attributes.type == hipMemoryTypeHost && attributes.allocationFlags == hipHostMallocMapped);
  OK(hipPointerGetAttributes(&attributes, on_device<int>(1)));
  CHECK(attributes.type == hipMemoryTypeDevice && !attributes.hostPointer);
  OK(hipPointerGetAttributes(&attributes, &attributes));
  CHECK(attributes.type == hipMemoryTypeUnregistered);
  OK(hipHostFree(pinned));
  OK(hipFree(managed));
}

__global__ void echo(int *flags) {
  for (int round = 1; round <= 3; round++) {
    while (__hip_atomic_load(flags, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != round) {}
    __hip_atomic_store(flags + 1, round, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  }
}

static int *start_echo() {
  int *flags;
  OK(hipHostMalloc(&flags, 8));
  flags[0] = flags[1] = 0;
  echo<<<1, 1>>>(flags);
  return flags;
}

SCENARIO(handshake) {
  volatile int *flags = start_echo();
  for (int round = 1; round <= 3; round++) {
    flags[0] = round;
    while (round < 3 && flags[1] != round) {}
  }
  OK(hipDeviceSynchronize());
  CHECK(flags[1] == 3);
}

SCENARIO(flag_never_set) {
  start_echo();
  puts(hipGetErrorName(hipDeviceSynchronize()));
}

SCENARIO(registered_memory) {
  int values[4] = {1, 2, 3, 4}, *alias;
  for (int round = 0; round < 2; round++) {
    OK(hipHostRegister(values + 1, 8, hipHostRegisterMapped));
    CHECK(hipHostRegister(values + 1, 8, 0) == hipErrorHostMemoryAlreadyRegistered);
    OK(hipHostGetDevicePointer((void **)&alias, values + 1, 0));
    values[2] += 10;
    add<<<1, 2>>>(alias, 1000);
    OK(hipDeviceSynchronize());
    OK(hipHostUnregister(values + 1));
  }
  CHECK(values[0] == 1 && values[1] == 2002 && values[2] == 2023 && values[3] == 4);
}
