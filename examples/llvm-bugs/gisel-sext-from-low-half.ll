target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v8 = load i64, ptr addrspace(1) %v2
  %v9 = trunc i64 %v8 to i63
  %v16 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v15 = sext i63 %v9 to i64
  store i64 %v15, ptr addrspace(1) %v16
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: GlobalISel: integers of odd widths over 32 bits
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 -global-isel < %s
