// Macros, loops, conditions, expressions and data.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"

.set row, 4
.set column, row + 2
count = 3

.macro scale to:req, from, by=2.0
  v_mul_f32 v[\to], \by, v[\from]
.endm

.macro countdown n
  .if \n > 0
    s_nop \n
    countdown (\n - 1)
  .elseif \n == 0
    s_barrier
  .else
    .error "negative"
  .endif
.endm

.macro words first, rest:vararg
  .ifb \rest
    .long \first
    .exitm
  .endif
  .long \first, \rest
.endm

.macro spin
again_\@:
  s_cbranch_execz again_\@
.endm

.text
start:
  scale row, column
  scale row+1 column+1 0.5
  scale by=4.0, from=1, to=0
  countdown count
  spin
  spin
.set i, 0
.rept count
  v_mov_b32 v[row+i], i << 2 | 1
  .set i, i + 1
.endr
.irp kind, add, sub
  v_\kind\()_f32 v0, v1, v2
.endr
.irpc digit, 12
  s_mov_b32 s\digit, 0x\digit\digit\digit
.endr
1:
  s_cbranch_scc0 1f
  s_branch 1b
1:
  s_mov_b32 s0, end - start
.ifdef later
  s_trap 1
.endif
.ifc a,a
  .long 0xbf800001 /* an instruction as a number */
.endif
.p2align 6
end:
  s_endpgm
.set later, 7

.section .rodata,#alloc
  words 1
  words 2, 3, 4
  .byte 'a', -1, 0b101, 017
  .short end - start, 1 + 2 * 3 & 4, 7 / 2, -7 % 4, 1 < 2, !0, ~5
  .quad 1 << 63 >> 60, max(1, later, 3)
  .float 1.5, -0.1
  .double 1e-3
  .ascii "a;b\n", "\x41\101"
  .asciz "// text"
  .uleb128 300
  .sleb128 -300
  .balign 8, 0xee
  .fill 2, 2, 0x1234
  .space 3, 1
.pushsection .data
  .zero 4
  .org 8
  .long 5
.popsection
  .byte 9
