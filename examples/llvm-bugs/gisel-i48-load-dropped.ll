target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = load i48, ptr addrspace(1) %in
  %v6 = call i32 @llvm.amdgcn.workitem.id.x()
  %v7 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v6
  %v2 = trunc i48 %v1 to i13
  %v3 = sext i13 %v2 to i48
  store i48 %v3, ptr addrspace(1) %v7
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: GlobalISel: integers of odd widths over 32 bits
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O2 -global-isel < %s
