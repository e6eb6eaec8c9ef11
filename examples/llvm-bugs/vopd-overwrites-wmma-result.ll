target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v49 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v50 = getelementptr i8, ptr addrspace(1) %v49, i32 4
  %v51 = getelementptr i8, ptr addrspace(1) %v49, i32 16
  %v34 = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> zeroinitializer, i1 false, <16 x half> zeroinitializer, i16 0, <8 x float> zeroinitializer, i1 false, i1 false)
  %v42 = extractelement <8 x float> %v34, i32 1
  store float 0.0, ptr addrspace(1) %v49
  store float %v42, ptr addrspace(1) %v50
  store <2 x i64> zeroinitializer, ptr addrspace(1) %v51
  ret void
}

declare <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1, <16 x half>, i1, <16 x half>, i16, <8 x float>, i1, i1)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: checker: hazard: a VALU instruction uses _ too soon after a WMMA writes it
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O2 < %s
