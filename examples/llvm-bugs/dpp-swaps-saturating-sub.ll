target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v3 = call i32 @llvm.amdgcn.workitem.id.x()
  %v4 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v3
  %v6 = load i32, ptr addrspace(1) %v4
  %v11 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v3
  %v9 = call i32 @llvm.amdgcn.update.dpp.i32(i32 -1, i32 0, i32 321, i32 15, i32 15, i1 true)
  %v10 = call i32 @llvm.usub.sat.i32(i32 %v9, i32 %v6)
  store i32 %v10, ptr addrspace(1) %v11
  ret void
}

declare i32 @llvm.amdgcn.update.dpp.i32(i32, i32, i32, i32, i32, i1)
declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.usub.sat.i32(i32, i32)

; Group: wrong-code: the DPP combiner
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O3 < %s
