target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = alloca [8 x i64], align 16, addrspace(5)
  %v4 = load i32, ptr addrspace(1) %in
  %v18 = call i32 @llvm.amdgcn.workitem.id.x()
  %v19 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v18
  call void @llvm.memset.p5.i32(ptr addrspace(5) %v1, i8 6, i32 64, i1 false)
  %v5 = and i32 %v4, 7
  %v6 = getelementptr i64, ptr addrspace(5) %v1, i32 %v5
  store i64 0, ptr addrspace(5) %v6
  %v11 = getelementptr i64, ptr addrspace(5) %v1, i32 7
  %v12 = load i64, ptr addrspace(5) %v11
  %v13 = trunc i64 %v12 to i32
  store i32 %v13, ptr addrspace(1) %v19
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.memset.p5.i32(ptr addrspace(5), i8, i32, i1)

; Group: wrong-code: the promotion of private arrays
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 -O2 -global-isel < %s
