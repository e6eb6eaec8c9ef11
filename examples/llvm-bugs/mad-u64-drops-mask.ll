target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load i64, ptr addrspace(1) %v2
  %v11 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v4 = trunc i64 %v3 to i24
  %v5 = zext i24 %v4 to i64
  %v9 = mul i64 %v5, %v5
  %v10 = add i64 %v9, %v3
  store i64 %v10, ptr addrspace(1) %v11
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: multiplication
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 < %s
