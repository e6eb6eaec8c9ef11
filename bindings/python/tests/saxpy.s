// y = a * x + y for each work-item, and `calls` counts the work-items.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.text
.globl saxpy
.p2align 8
.type saxpy,@function
saxpy:
  s_load_dwordx4 s[4:7], s[0:1], 0
  s_load_dword s2, s[0:1], 16
  s_getpc_b64 s[0:1]
  s_add_u32 s0, s0, calls@rel32@lo + 4
  s_addc_u32 s1, s1, calls@rel32@hi + 12
  v_lshlrev_b32 v0, 2, v0
  v_mov_b32 v3, 0
  s_waitcnt lgkmcnt(0)
  global_load_dword v1, v0, s[4:5]
  global_load_dword v2, v0, s[6:7]
  s_waitcnt vmcnt(0)
  v_fmac_f32 v2, s2, v1
  global_store_dword v0, v2, s[6:7]
  v_mov_b32 v1, 1
  global_atomic_add v3, v1, s[0:1]
  s_endpgm
.size saxpy, . - saxpy

.data
.p2align 2
calls: .long 0
.size calls, 4

.rodata
.p2align 6
.amdhsa_kernel saxpy
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 20
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 4
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: saxpy
    .symbol: saxpy.kd
    .kernarg_segment_size: 20
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 8
    .vgpr_count: 4
    .max_flat_workgroup_size: 64
    .args:
      - {.name: x, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.name: y, .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.name: a, .offset: 16, .size: 4, .value_kind: by_value, .type_name: float}
.end_amdgpu_metadata
