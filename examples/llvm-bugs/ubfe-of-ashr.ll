target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v15 = call i32 @llvm.amdgcn.workitem.id.x()
  %v16 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v15
  %v25 = load i32, ptr addrspace(1) %v16
  %v48 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v15
  %v22 = ashr i32 %v25, 8
  %v23 = call i32 @llvm.amdgcn.ubfe.i32(i32 %v22, i32 0, i32 29)
  store i32 %v23, ptr addrspace(1) %v48
  ret void
}

declare i32 @llvm.amdgcn.ubfe.i32(i32, i32, i32)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: amdgcn.ubfe
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 < %s
