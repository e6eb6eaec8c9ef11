target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = load i64, ptr addrspace(1) %in
  %v10 = call i32 @llvm.amdgcn.workitem.id.x()
  %v11 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v10
  %v2 = shl i64 %v1, 7
  %v3 = ashr i64 %v2, 7
  store i64 %v3, ptr addrspace(1) %v11
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: GlobalISel: bit fields
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O0 -global-isel < %s
