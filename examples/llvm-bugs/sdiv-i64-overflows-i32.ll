target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load i64, ptr addrspace(1) %v2
  %v18 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v5 = ashr i64 %v3, 32
  %v9 = ashr i64 %v5, 32
  %v10 = or i64 %v9, 3
  %v11 = sdiv i64 %v5, %v10
  store i64 %v11, ptr addrspace(1) %v18
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: signed division
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O0 < %s
