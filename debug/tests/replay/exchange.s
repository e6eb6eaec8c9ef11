// Waves that depend on each other's order: they trade values through LDS across barriers, race on a global counter,
// keep a value in scratch, call a function, and diverge. The argument is a buffer of 4 + 4 * work-items bytes or more.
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

.text
.globl exchange
.p2align 8
.type exchange,@function
exchange:
  s_load_dwordx2 s[4:5], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  v_xor_b32 v2, 0x104, v1
  v_mov_b32 v3, v0
  v_mov_b32 v4, 0
  s_mov_b32 s6, 6
  wait
round:
  ds_write_b32 v1, v3
  barrier
  ds_read_b32 v5, v2
  barrier
  .if .amdgcn.gfx_generation_number >= 12
    global_atomic_add_u32 v6, v4, v5, s[4:5] th:TH_ATOMIC_RETURN
    scratch_store_b32 off, v5, off offset:4
    wait
    s_call_i64 s[30:31], mix
  .else
    global_atomic_add v6, v4, v5, s[4:5] sc0
    scratch_store_dword off, v5, off offset:4
    wait
    s_call_b64 s[30:31], mix
  .endif
  global_store_dword v1, v3, s[4:5] offset:4
  s_sub_u32 s6, s6, 1
  s_cmp_lg_u32 s6, 0
  s_cbranch_scc1 round
  s_endpgm
mix:
  v_and_b32 v7, 1, v6
  .if .amdgcn.gfx_generation_number >= 12
    s_mov_b32 s8, exec_lo
    v_cmpx_ne_u32 0, v7
    v_mad_u32_u24 v3, v3, 5, v6
    s_mov_b32 exec_lo, s8
    s_set_pc_i64 s[30:31]
  .else
    s_mov_b64 s[8:9], exec
    v_cmpx_ne_u32 vcc, 0, v7
    v_mad_u32_u24 v3, v3, 5, v6
    s_mov_b64 exec, s[8:9]
    s_setpc_b64 s[30:31]
  .endif

.rodata
.p2align 6
.amdhsa_kernel exchange
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_group_segment_fixed_size 1024
  .amdhsa_private_segment_fixed_size 8
  .amdhsa_enable_private_segment 1
  .amdhsa_next_free_sgpr 32
  .amdhsa_next_free_vgpr 8
  .if .amdgcn.gfx_generation_number >= 12
    .amdhsa_wavefront_size32 1
  .else
    .amdhsa_accum_offset 8
  .endif
.end_amdhsa_kernel
