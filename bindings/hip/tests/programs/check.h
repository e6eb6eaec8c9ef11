// A program is a list of scenarios. Its first argument names one, and a check that fails ends it with status 9.
#pragma once
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(condition) \
  ((condition) ? void() : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(9)))
#define OK(call) CHECK((call) == hipSuccess)

struct Scenario {
  static inline Scenario *last;
  const char *name;
  void (*run)(char **);
  Scenario *previous = last;
  Scenario(const char *name, void (*run)(char **)) : name(name), run(run) { last = this; }
};

#define SCENARIO(name)                        \
  static void name(char **);                  \
  static Scenario name##_entry(#name, name);  \
  static void name(char **arguments)

template <class T> T *on_device(size_t count) {
  T *pointer;
  OK(hipMalloc(&pointer, count * sizeof(T)));
  return pointer;
}

template <class T> T fetched(const T *pointer) {
  T value;
  OK(hipMemcpy(&value, pointer, sizeof(T), hipMemcpyDeviceToHost));
  return value;
}

__global__ void add(int *values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
