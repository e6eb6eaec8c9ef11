// A kernel with a call, variables, pointers, line numbers and metadata.
.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
.amdhsa_code_object_version 5
.file 1 "src" "kernel.cl"

.text
.type helper,@function
helper:
  s_set_vgpr_msb 0x40
  v_mov_b32 v0, v1
  s_set_vgpr_msb 0
  s_set_pc_i64 s[30:31]
.size helper, . - helper

.globl kernel
.p2align 8
.type kernel,@function
kernel:
  .loc 1 3 5 prologue_end
  s_get_pc_i64 s[4:5]
  s_add_nc_u64 s[4:5], s[4:5], helper@rel64+4
  s_swap_pc_i64 s[30:31], s[4:5]
  .loc 1 7 0
  s_get_pc_i64 s[6:7]
  s_add_co_u32 s6, s6, table@gotpcrel32@lo+4
  s_add_co_ci_u32 s7, s7, table@gotpcrel32@hi+12
.Lloop:
  s_cbranch_scc1 .Lloop
  s_endpgm
.size kernel, . - kernel

.data
.globl table
.type table,@object
.p2align 3
table:
  .quad counter + 4, table
.size table, 16

.bss
.p2align 2
counter:
  .zero 8

.rodata
.p2align 6
.amdhsa_kernel kernel
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_group_segment_fixed_size 1024
  .amdhsa_next_free_vgpr vgprs
  .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
  .amdhsa_wavefront_size32 1
.end_amdhsa_kernel
.set vgprs, max(257, 2)

.amdgpu_metadata
---
amdhsa.version: [1, 2]
custom.config:
  Tile: [16, 0x20]
  Transposed: yes
amdhsa.kernels:
  - .name: kernel
    .symbol: 'kernel.kd'
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 1024
    .private_segment_fixed_size: 0
    .wavefront_size: 32
    .sgpr_count: 32
    .vgpr_count: 257
    .max_flat_workgroup_size: 256
    .args:
      - { .name: out, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
...
.end_amdgpu_metadata
