target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v3 = load i8, ptr addrspace(1) %in
  %v7 = call i32 @llvm.amdgcn.workitem.id.x()
  %v8 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v7
  %v4 = zext i8 %v3 to i32
  %v5 = and i32 %v4, 1
  %v6 = insertelement <2 x i64> zeroinitializer, i64 -281474976710656, i32 %v5
  store <2 x i64> %v6, ptr addrspace(1) %v8
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: vectors
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O2 < %s
