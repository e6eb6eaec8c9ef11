target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load half, ptr addrspace(1) %v2
  %v9 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v4 = call half @llvm.minimumnum.f16(half %v3, half 0xH8000)
  %v8 = call half @llvm.minimumnum.f16(half %v4, half 0.0)
  store half %v8, ptr addrspace(1) %v9
  ret void
}

declare half @llvm.minimumnum.f16(half, half)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: minima and maxima of floats
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O2 < %s
