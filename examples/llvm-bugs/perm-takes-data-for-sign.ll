target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load i32, ptr addrspace(1) %v2
  %v27 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v4 = ashr i32 %v3, 16
  %v5 = trunc i32 %v4 to i16
  %v6 = sext i16 %v5 to i32
  %v7 = lshr i32 %v6, 24
  %v8 = lshr i32 %v3, 16
  %v9 = and i32 %v8, 65280
  %v10 = lshr i32 %v3, 8
  %v11 = and i32 %v10, 255
  %v12 = shl i32 %v11, 16
  %v13 = lshr i32 %v3, 24
  %v14 = and i32 %v13, 255
  %v15 = shl i32 %v14, 24
  %v16 = or i32 %v15, %v7
  %v17 = or i32 %v16, %v9
  %v18 = or i32 %v17, %v12
  %v19 = and i32 %v18, 65535
  %v20 = lshr i32 %v18, 24
  %v21 = and i32 %v20, 255
  %v22 = shl i32 %v21, 16
  %v23 = shl i32 %v18, 16
  %v24 = and i32 %v23, -16777216
  %v25 = add i32 %v19, %v22
  %v26 = add i32 %v25, %v24
  store i32 %v26, ptr addrspace(1) %v27
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: v_perm
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O1 < %s
