target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v15 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v7 = load i16, ptr addrspace(1) %v2
  %v8 = insertelement <4 x i16> poison, i16 %v7, i32 0
  %v9 = shufflevector <4 x i16> %v8, <4 x i16> poison, <4 x i32> <i32 0, i32 0, i32 0, i32 0>
  %v12 = call <4 x i16> @llvm.ctlz.v4i16(<4 x i16> %v9, i1 true)
  %v13 = icmp eq <4 x i16> %v9, zeroinitializer
  %v14 = select <4 x i1> %v13, <4 x i16> splat (i16 -1), <4 x i16> %v12
  store <4 x i16> %v14, ptr addrspace(1) %v15
  ret void
}

declare <4 x i16> @llvm.ctlz.v4i16(<4 x i16>, i1)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: counts of zeros
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 < %s
