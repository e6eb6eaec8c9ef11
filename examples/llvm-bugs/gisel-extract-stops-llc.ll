target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = load <4 x i32>, ptr addrspace(1) %in
  %v2 = getelementptr i8, ptr addrspace(1) %in, i32 16
  %v3 = load i32, ptr addrspace(1) %v2
  %v6 = call i32 @llvm.amdgcn.workitem.id.x()
  %v7 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v6
  %v4 = and i32 %v3, 3
  %v5 = extractelement <4 x i32> %v1, i32 %v4
  store i32 %v5, ptr addrspace(1) %v7
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: crash: ends with signal: _ (SIGSEGV) in MachineFunctionPass::runOnFunction
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 -global-isel < %s
