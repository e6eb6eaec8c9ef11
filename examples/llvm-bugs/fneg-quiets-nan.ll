target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v6 = load <2 x float>, ptr addrspace(1) %v2
  %v106 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v9 = fneg <2 x float> %v6
  store <2 x float> %v9, ptr addrspace(1) %v106
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: floats
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O2 < %s
