typedef struct { int a; float b; } Pair;
static inline float square(float x) {
  float y = x * x;
  return y + 1.0f;
}
__attribute__((noinline)) float sum(float z, int n) {
  float total = 0;
  for (int j = 0; j < n; j++)
    total += square(z + j);
  return total;
}
kernel void entry(global float *out, int n) {
  int i = __builtin_amdgcn_workitem_id_x();
  Pair p = { i, 2.0f * i };
  out[p.a] = sum(p.b, n);
}
