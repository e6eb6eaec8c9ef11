target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v17 = call i32 @llvm.amdgcn.workitem.id.x()
  %v18 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v17
  %v12 = load float, ptr addrspace(1) %in
  %v13 = fcmp one float 0.0, %v12
  %v14 = call i64 @llvm.amdgcn.ballot.i64(i1 %v13)
  store i64 %v14, ptr addrspace(1) %v18
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i64 @llvm.amdgcn.ballot.i64(i1)

; Group: wrong-code: amdgcn.ballot
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 < %s
