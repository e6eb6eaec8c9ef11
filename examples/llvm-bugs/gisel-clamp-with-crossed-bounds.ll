target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load i64, ptr addrspace(1) %v2
  %v28 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v6 = call i64 @llvm.smin.i64(i64 %v3, i64 -1)
  %v7 = call i64 @llvm.smax.i64(i64 %v6, i64 3)
  %v8 = trunc i64 %v7 to i16
  store i16 %v8, ptr addrspace(1) %v28
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i64 @llvm.smax.i64(i64, i64)
declare i64 @llvm.smin.i64(i64, i64)

; Group: wrong-code: GlobalISel: medians
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 -global-isel < %s
