target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load float, ptr addrspace(1) %v2
  %v10 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v4 = fmul float %v3, 0x36A0000000000000
  %v5 = fptrunc float %v4 to half
  %v6 = call half @llvm.maximumnum.f16(half %v5, half 0xHC000)
  store half %v6, ptr addrspace(1) %v10
  ret void
}

declare half @llvm.maximumnum.f16(half, half)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: mixed-precision multiplication
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O0 < %s
