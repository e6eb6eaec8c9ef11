target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load <2 x i32>, ptr addrspace(1) %v2
  %v15 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v8 = or <2 x i32> %v3, <i32 2147483647, i32 -1>
  store <2 x i32> %v8, ptr addrspace(1) %v15
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: logic
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O3 < %s
