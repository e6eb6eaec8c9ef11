//! What `print`, `x` and `why` show.

use super::{LAUNCH, check};
use crate::support::{Folder, kernel};

/// The small floats are from the OCP specifications, and gfx942's fp8 from the CDNA3 guide.
#[test]
fn registers_print_as_any_type() {
    let script = "next
        print $v1
        > [0-63] 0, 4, 8, ... 252 END
        set $exec = 0xff
        print $v0
        > [0-7] 0, 1, 2, ... 7 [8-63] 8, 9, 10, ... 63 (inactive)
        set $v2 = 0xc0003c00
        print/f16 $v2[7]
        > {1.0, -2.0}
        print/bf16 $v2.h[7]
        > = -2.0 END
        set $v3 = 0x3ff80000
        set $v2[1] = 0
        print/f $v[2:3][1]
        > = 1.5 END
        set $a1[0] = 0x7f38f740
        print/fp8 $a1[0]
        > {1.0, -120.0, 0.5, 240.0}
        print/fp4 $a1[0]
        > {0.0, 2.0, 6.0, -6.0, -0.0, 1.5, -6.0, 6.0}
        print/i8 $a1[0]
        > {64, -9, 56, 127}
        set $s20 = -1
        print $s20 < 0 && $s20 == 0xffffffff
        > = 1 END
        set $v4[9] = 0.1
        print $v4[9] == 0.1
        > = 1 END
        set *(f32*)(@out+4) = 2.5
        x/2f out
        > <@out+0x0>: 0.0 2.5 END
        print *(f32*)($s[8:9] + $v1)
        > 0.0 2.5 0.0
        display/x $exec
        stepi
        > 1: /x $exec = 0xff";
    check(&Folder::with_kernel("s_nop 0"), LAUNCH, script);
}

#[test]
fn gfx1250_has_true_register_numbers() {
    let folder = Folder::new().with("k.s", include_str!("../../../../examples/v1023.s"));
    let script = "disassemble
        > v_mul_u32_u24_e32 v255 /*v1023*/, v0, v0
        > v_lshlrev_b32_e32 v255, 2, v0
        stepi 4
        print/d $v1023[7]
        > = 49 END
        info pending
        > kmcnt: 1 in flight
        continue
        why arg0[7]
        > data $v1023[7] = 49
        > address $v255[7] = 28";
    check(&folder, "k.s --groups 1 --block 32 --arg zeros:128", script);
}

/// By the CDNA3 guide, 7.1.4: A[i][k] is in lane i + 16k, B[k][j] in lane j + 16k, and D[i][j] in register i % 4 of
/// lane j + 16 (i / 4).
#[test]
fn a_matrix_operand_prints_as_its_matrix() {
    let folder = Folder::with_kernel(
        "v_cvt_f32_u32 v2, v0\nv_mov_b32 v3, 1.0\nv_mfma_f32_16x16x4_f32 v[4:7], v2, v3, 0\ns_nop 0",
    );
    let script = "advance 6
        print $v2
        > A of v_mfma_f32_16x16x4_f32
        > 16x4 f32
        > [5] 5.0 21.0 37.0 53.0 [6]
        stepi
        print $v[4:7]
        > [5] 116.0 116.0
        print/l $v2
        > [0-3] 0x0 0x3f800000
        why $D[5][2]
        > $v5[18] = 116.0
        > 4 A[5][3] $v2[53] = 53.0
        > 8 B[3][2] $v3[50] = 1.0";
    check(&folder, LAUNCH, script);
}

/// xf32 is the upper 19 bits of a register.
#[test]
fn why_reads_elements_that_start_inside_a_byte() {
    let body = "v_mov_b32 v2, 2.0\nv_mfma_f32_16x16x8_xf32 v[4:7], v[2:3], v[2:3], 0\ns_nop 0";
    check(&Folder::with_kernel(body), LAUNCH, "advance 6\nwhy $D[0][0]\n> 1 A[0][0] $v2[0] = 2.0");
}

#[test]
fn why_follows_a_value_across_lanes_waves_and_memory() {
    let body = "v_xor_b32 v2, 0x100, v1
        ds_write_b32 v1, v0
        barrier
        ds_read_b32 v3, v2
        wait
        v_mov_b32 v4, 0
        s_nop 4
        v_mov_b32_dpp v4, v3 row_shr:1
        s_mov_b64 exec, 1
        v_mov_b32 v4, 9
        v_readlane_b32 s10, v4, 5";
    let text = kernel(body).replace("end_kernel", "end_kernel lds=512");
    let script = "advance 14
        stepi
        why $v4[16]
        > v_mov_b32_e32 v4, 0
        goto-bookmark why
        why $s10
        > $s10 = 68
        > $v4[5] = 68
        why
        > row_shr:1
        > src0 $v3[4] = 68
        why
        > memory local#0x110 = 68
        why 1
        > lane 4 of wave 1
        > data $v0[4] = 68
        why
        > the wave started with it
        why out[0]
        > holds what the launch gave it";
    check(&Folder::new().with("k.s", format!("\n{text}")), &format!("{LAUNCH} --mcpu gfx942"), script);
}
