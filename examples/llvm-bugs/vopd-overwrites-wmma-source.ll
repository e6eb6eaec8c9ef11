target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v37 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v55 = getelementptr i8, ptr addrspace(1) %v37, i32 56
  %v33 = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1 false, <16 x half> zeroinitializer, i1 false, <16 x half> zeroinitializer, i16 0, <8 x float> zeroinitializer, i1 false, i1 false)
  store i16 0, ptr addrspace(1) %v37
  %v38 = fcmp uno <8 x float> %v33, zeroinitializer
  %v39 = select <8 x i1> %v38, <8 x float> splat (float 0x3FE0000000000000), <8 x float> %v33
  %v40 = bitcast <8 x float> %v39 to <8 x i32>
  %v41 = bitcast <8 x i32> %v40 to i256
  %v42 = trunc i256 %v41 to i64
  store i64 %v42, ptr addrspace(1) %v55
  ret void
}

declare <8 x float> @llvm.amdgcn.wmma.f32.16x16x32.f16.v8f32.v16f16(i1, <16 x half>, i1, <16 x half>, i16, <8 x float>, i1, i1)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: checker: hazard: a VALU instruction writes _ too soon after a WMMA multiplies it
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O1 < %s
