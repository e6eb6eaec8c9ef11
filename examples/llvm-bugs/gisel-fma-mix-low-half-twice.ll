target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v4 = call i32 @llvm.amdgcn.workitem.id.x()
  %v5 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v4
  %v29 = load <2 x half>, ptr addrspace(1) %v5
  %v32 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v4
  %v30 = fpext <2 x half> %v29 to <2 x float>
  %v31 = call <2 x float> @llvm.fma.v2f32(<2 x float> zeroinitializer, <2 x float> zeroinitializer, <2 x float> %v30)
  store <2 x float> %v31, ptr addrspace(1) %v32
  ret void
}

declare <2 x float> @llvm.fma.v2f32(<2 x float>, <2 x float>, <2 x float>)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: GlobalISel: mixed-precision multiplication
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 -global-isel < %s
