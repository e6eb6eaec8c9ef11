// C = A B for 8x8 matrices of f32, with one work-item for each element of C. It has a mistake: see docs/debug.md.
.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"

.set N, 8
.set TILE_A, 0                  // Where A and B are kept in LDS.
.set TILE_B, (N - 1) * N * 4

.set offset, 1                  // The registers.
.set row, 2
.set column, 3
.set x, 4
.set y, 5
.set sum, 6
.set left, 10

.text
.globl gemm
.p2align 8
.type gemm,@function
gemm:
  s_load_b128 s[4:7], s[0:1], 0
  s_load_b64 s[8:9], s[0:1], 16
  v_lshlrev_b32 v[offset], 2, v0
  s_wait_kmcnt 0
  global_load_b32 v[x], v[offset], s[4:5]
  global_load_b32 v[y], v[offset], s[6:7]
  s_wait_loadcnt 0
  ds_store_b32 v[offset], v[x] offset:TILE_A
  ds_store_b32 v[offset], v[y] offset:TILE_B
  s_wait_dscnt 0
  s_barrier_signal -1
  s_barrier_wait -1
  v_and_b32 v[row], -N * 4, v[offset]
  v_and_b32 v[column], N * 4 - 1, v[offset]
  v_mov_b32 v[sum], 0
  s_mov_b32 s[left], N
next_k:
  ds_load_b32 v[x], v[row] offset:TILE_A
  ds_load_b32 v[y], v[column] offset:TILE_B
  s_wait_dscnt 0
  v_fmac_f32 v[sum], v[x], v[y]
  v_add_nc_u32 v[row], 4, v[row]
  v_add_nc_u32 v[column], N * 4, v[column]
  s_sub_co_u32 s[left], s[left], 1
  s_cmp_lg_u32 s[left], 0
  s_cbranch_scc1 next_k
  global_store_b32 v[offset], v[sum], s[8:9]
  s_endpgm
.size gemm, . - gemm

.rodata
.p2align 6
.amdhsa_kernel gemm
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 24
  .amdhsa_group_segment_fixed_size 2 * N * N * 4
  .amdhsa_next_free_vgpr 7
  .amdhsa_next_free_sgpr 11
  .amdhsa_wavefront_size32 1
.end_amdhsa_kernel
