target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load i64, ptr addrspace(1) %v2
  %v5 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v4 = call i64 @llvm.bswap.i64(i64 %v3)
  store i64 %v4, ptr addrspace(1) %v5
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i64 @llvm.bswap.i64(i64)

; Group: wrong-code: bswap
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 < %s
