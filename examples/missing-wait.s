// Adds one to each element. An emulator gets this right, but a GPU need not: the add does not wait for the load.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"

.text
.globl increment
.p2align 8
.type increment,@function
increment:
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_lshlrev_b32 v0, 2, v0
  s_waitcnt lgkmcnt(0)
  global_load_dword v1, v0, s[2:3]
  v_add_u32 v1, 1, v1
  global_store_dword v0, v1, s[2:3]
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel increment
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_next_free_sgpr 4
  .amdhsa_next_free_vgpr 2
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
