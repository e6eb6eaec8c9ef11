// Each work-item squares its id in v1023, the last VGPR of gfx1250, and stores it.
//
// An instruction has eight bits for a VGPR. s_set_vgpr_msb gives two more to each operand:
// bits 7:6 of its immediate to the destination, and 1:0, 3:2 and 5:4 to the three sources.

.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"

.text
.globl squares
.p2align 8
.type squares,@function
squares:
  s_load_b64 s[2:3], s[0:1], 0          // The only argument: where to store.
  s_set_vgpr_msb 0xc0
  v_mul_u32_u24 v255, v0, v0            // v1023 = id * id
  s_set_vgpr_msb 0
  v_lshlrev_b32 v255, 2, v0             // v255 = id * 4, and v1023 is untouched.
  s_wait_kmcnt 0
  s_set_vgpr_msb 0x0c
  global_store_b32 v255, v255, s[2:3]   // The offset is v255, and the data v1023.
  s_endpgm
.size squares, . - squares

.rodata
.p2align 6
.amdhsa_kernel squares
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_next_free_vgpr 1024
  .amdhsa_next_free_sgpr 4
  .amdhsa_wavefront_size32 1
.end_amdhsa_kernel
