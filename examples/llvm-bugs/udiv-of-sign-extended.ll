target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load i16, ptr addrspace(1) %v2
  %v6 = load i32, ptr addrspace(1) %v2
  %v30 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v4 = sext i16 %v3 to i32
  %v7 = lshr i32 %v6, 9
  %v8 = icmp eq i32 %v7, 0
  %v9 = select i1 %v8, i32 1, i32 %v7
  %v10 = udiv i32 %v4, %v9
  store i32 %v10, ptr addrspace(1) %v30
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: unsigned division
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 < %s
