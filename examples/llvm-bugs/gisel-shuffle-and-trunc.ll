target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v16 = call i32 @llvm.amdgcn.workitem.id.x()
  %v17 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v16
  %v9 = load <2 x i64>, ptr addrspace(1) %in
  %v10 = shufflevector <2 x i64> %v9, <2 x i64> poison, <8 x i32> <i32 1, i32 0, i32 1, i32 1, i32 0, i32 1, i32 0, i32 0>
  %v11 = trunc <8 x i64> %v10 to <8 x i32>
  store <8 x i32> %v11, ptr addrspace(1) %v17
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: GlobalISel: vectors
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 -global-isel < %s
