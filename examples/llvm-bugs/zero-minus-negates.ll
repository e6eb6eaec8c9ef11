target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v10 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v4 = load float, ptr addrspace(1) %v2
  %v5 = fsub float 0x0000000000000000, %v4
  %v9 = fptrunc float %v5 to bfloat
  store bfloat %v9, ptr addrspace(1) %v10
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: subtraction of floats
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O0 < %s
