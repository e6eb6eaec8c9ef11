// C = A * transpose(B) in f16 with f32 sums, for N x N matrices. Each wave computes 64 x 64 results.

enum { N = 1024, SIDE = 64 };

#if defined(__GFX9__)
enum { LANES = 64, TILE = 32, RUN = 4, DEPTH = 8 };
#define MMA(a, b, c) __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, c, 0, 0, 0)
#define ROW(lane, r) ((r) / 4 * 8 + (lane) / 32 * 4 + (r) % 4)
#elif defined(__gfx1250__)
enum { LANES = 32, TILE = 16, RUN = 16, DEPTH = 32 };
#define MMA(a, b, c) __builtin_amdgcn_wmma_f32_16x16x32_f16(0, a, 0, b, 0, c, 0, 0)
#define ROW(lane, r) ((lane) / 16 * 8 + (r))
#elif defined(__GFX12__)
enum { LANES = 32, TILE = 16, RUN = 8, DEPTH = 16 };
#define MMA __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define ROW(lane, r) ((lane) / 16 * 8 + (r))
#else
enum { LANES = 32, TILE = 16, RUN = 16, DEPTH = 16 };
#define MMA __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define ROW(lane, r) (2 * (r) + (lane) / 16)
#endif

enum { TILES = SIDE / TILE, SUMS = TILE * TILE / LANES };
typedef _Float16 Run __attribute__((ext_vector_type(RUN)));
typedef float Sums __attribute__((ext_vector_type(SUMS)));
#define EACH(i, n) _Pragma("unroll") for (uint i = 0; i < (n); i++)

kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void gemm(global float *restrict c, global const Run *a,
                                                                    global const Run *b) {
  uint lane = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
  uint top = group / (N / SIDE) * SIDE, left = group % (N / SIDE) * SIDE;
  Sums sums[TILES][TILES] = {0};
  for (uint k = 0; k < N; k += DEPTH) {
    uint own = (lane % TILE * N + k + lane / TILE * RUN % DEPTH) / RUN;
    EACH(i, TILES) EACH(j, TILES)
      sums[i][j] = MMA(a[(top + i * TILE) * (N / RUN) + own], b[(left + j * TILE) * (N / RUN) + own], sums[i][j]);
  }
  EACH(i, TILES) EACH(j, TILES) EACH(r, SUMS)
    c[(top + i * TILE + ROW(lane, r)) * N + left + j * TILE + lane % TILE] = sums[i][j][r];
}
