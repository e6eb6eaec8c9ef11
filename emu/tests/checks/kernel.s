// The frame of the twin kernels. They have 1024 bytes of LDS, and on targets that set it up themselves, scratch.
// s[4:5] points at a buffer of 64 KiB. s6 is the workgroup's number and s7 the wave's. v1 is the work-item's id times
// four, v2 is that of the same lane of the neighbouring wave, v9 is 0 and v10 is 1.

.set generation, .amdgcn.gfx_generation_number

.if generation == 9
  .set wave_shift, 6
.else
  .set wave_shift, 5
.endif

.macro wait
  .if generation >= 12
    s_wait_idle
  .else
    s_waitcnt 0
    .if generation >= 10
      s_waitcnt_vscnt null, 0
    .endif
  .endif
.endm

.macro barrier
  .if generation >= 12
    s_barrier_signal -1
    s_barrier_wait -1
  .else
    s_barrier
  .endif
.endm

.macro store value
  global_store_dword v1, \value, s[4:5]
.endm

// What follows these two, up to `end`, is for one wave or one workgroup.
.macro wave number
  s_cmp_eq_u32 s7, \number
  s_cbranch_scc0 9f
.endm

.macro group number
  s_cmp_eq_u32 s6, \number
  s_cbranch_scc0 9f
.endm

.macro end
9:
.endm

// Goes back to `1:` while the first lane of a register is not the value.
.macro until register, value
  wait
  v_readfirstlane_b32 s8, \register
  s_cmp_eq_u32 s8, \value
  s_cbranch_scc0 1b
.endm

.macro one_lane
  s_mov_b64 exec, 1
.endm

.macro all_lanes
  s_mov_b64 exec, -1
.endm

.text
.globl test
.p2align 8
.type test,@function
test:
  s_load_dwordx2 s[4:5], s[0:1], 0
  .if generation >= 12
    // In a cluster, the first counts clusters of two and the second is the place in it.
    s_bfe_u32 s6, ttmp6, 0x4000c
    s_lshl_b32 s6, ttmp9, s6
    s_and_b32 s7, ttmp6, 15
    s_add_u32 s6, s6, s7
  .else
    s_mov_b32 s6, s2
  .endif
  v_readfirstlane_b32 s7, v0
  s_lshr_b32 s7, s7, wave_shift
  v_lshlrev_b32 v1, 2, v0
  v_xor_b32 v2, 4 << wave_shift, v1
  v_mov_b32 v9, 0
  v_mov_b32 v10, 1
  wait
CODE
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel test
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_group_segment_fixed_size 1024
  .amdhsa_private_segment_fixed_size 256
  .amdhsa_next_free_sgpr 32
  .amdhsa_next_free_vgpr 64
DIRECTIVES
.end_amdhsa_kernel
