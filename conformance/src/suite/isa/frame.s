// Outlasts every operation in flight, and every hazard.
.macro settle
  {waits}
  .rept 24
    v_nop
  .endr
.endm

.text
.globl test
.p2align 8
.type test,@function
test:
{body}  s_endpgm
.size test, . - test

.rodata
.p2align 6
.amdhsa_kernel test
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 24
  .amdhsa_float_denorm_mode_32 3
  .amdhsa_next_free_sgpr 96
  .amdhsa_next_free_vgpr {vgprs}
{descriptor}.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: test
    .symbol: test.kd
    .args:
      - {{ .name: before, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }}
      - {{ .name: after, .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global }}
      - {{ .name: memory, .offset: 16, .size: 8, .value_kind: global_buffer, .address_space: global }}
    .kernarg_segment_size: 24
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: {lanes}
    .max_flat_workgroup_size: {lanes}
    .sgpr_count: 96
    .vgpr_count: {vgprs}
.end_amdgpu_metadata
