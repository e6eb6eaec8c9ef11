target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = load <2 x half>, ptr addrspace(1) %in
  %v20 = call i32 @llvm.amdgcn.workitem.id.x()
  %v21 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v20
  %v2 = fneg <2 x half> %v1
  %v3 = call <2 x half> @llvm.trunc.v2f16(<2 x half> %v2)
  store <2 x half> %v3, ptr addrspace(1) %v21
  ret void
}

declare <2 x half> @llvm.trunc.v2f16(<2 x half>)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: GlobalISel: floats
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 -global-isel < %s
