target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = load i96, ptr addrspace(1) %in
  %v2 = getelementptr i8, ptr addrspace(1) %in, i32 16
  %v3 = load i96, ptr addrspace(1) %v2
  %v5 = call i32 @llvm.amdgcn.workitem.id.x()
  %v6 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v5
  %v4 = call i96 @llvm.fshr.i96(i96 %v1, i96 %v1, i96 %v3)
  store i96 %v4, ptr addrspace(1) %v6
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i96 @llvm.fshr.i96(i96, i96, i96)

; Group: crash: LLVM ERROR: unsupported library call operation
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 < %s
