// The frame of a test kernel, for gfx942 and gfx1250.

// Waits for every load and store.
.macro wait
  .if .amdgcn.gfx_generation_number >= 12
    s_wait_kmcnt 0
    s_wait_loadcnt 0
    s_wait_storecnt 0
    s_wait_dscnt 0
  .else
    s_waitcnt 0
  .endif
.endm

.macro barrier
  wait
  .if .amdgcn.gfx_generation_number >= 12
    s_barrier_signal -1
    s_barrier_wait -1
  .else
    s_barrier
  .endif
.endm

// Leaves the address of the dispatch packet in s[0:1] and that of the arguments in s[2:3], the first argument in
// s[8:9], the work-item's x in v0, and four times that in v1.
.macro begin_kernel name=test
  .text
  .globl \name
  .p2align 8
  .type \name,@function
\name:
  s_load_dwordx2 s[8:9], s[2:3], 0
  v_lshlrev_b32 v1, 2, v0
  wait
.endm

// `arguments` is in bytes. On gfx942, a0 is the register after the VGPRs.
.macro end_kernel name=test, arguments=8, vgprs=32, agprs=0, lds=0
  s_endpgm
  .size \name, . - \name
  .rodata
  .p2align 6
  .if .amdgcn.gfx_generation_number >= 12
    .amdhsa_kernel \name
      .amdhsa_user_sgpr_dispatch_ptr 1
      .amdhsa_user_sgpr_kernarg_segment_ptr 1
      .amdhsa_kernarg_size \arguments
      .amdhsa_group_segment_fixed_size \lds
      .amdhsa_next_free_sgpr 32
      .amdhsa_next_free_vgpr \vgprs
      .amdhsa_wavefront_size32 1
    .end_amdhsa_kernel
  .else
    .amdhsa_kernel \name
      .amdhsa_user_sgpr_dispatch_ptr 1
      .amdhsa_user_sgpr_kernarg_segment_ptr 1
      .amdhsa_kernarg_size \arguments
      .amdhsa_group_segment_fixed_size \lds
      .amdhsa_next_free_sgpr 32
      .amdhsa_next_free_vgpr \vgprs + \agprs
      .amdhsa_accum_offset \vgprs
    .end_amdhsa_kernel
  .endif
.endm
