target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load i64, ptr addrspace(1) %v2
  %v11 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v6 = xor i64 -622941280697311, %v3
  %v8 = xor i64 %v6, -1
  %v9 = and i64 %v6, %v8
  %v10 = and i64 %v6, %v9
  store i64 %v10, ptr addrspace(1) %v11
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: v_bitop3
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O0 -global-isel < %s
