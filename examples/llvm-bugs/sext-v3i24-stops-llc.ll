target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v8 = call i32 @llvm.amdgcn.workitem.id.x()
  %v15 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v8
  %v6 = load i24, ptr addrspace(1) %in
  %v7 = insertelement <3 x i24> splat (i24 2097152), i24 %v6, i32 1
  %v14 = sext <3 x i24> %v7 to <3 x i32>
  store <3 x i32> %v14, ptr addrspace(1) %v15
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: crash: LLVM ERROR: Do not know how to promote this operator's operand!
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O2 < %s
