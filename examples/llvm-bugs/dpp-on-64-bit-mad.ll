target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v4 = load i32, ptr addrspace(1) %in
  %v16 = call i32 @llvm.amdgcn.workitem.id.x()
  %v17 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v16
  %v11 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %v4, i32 0, i32 321, i32 15, i32 15, i1 true)
  %v12 = mul i32 %v11, %v4
  %v15 = add i32 %v12, 1
  store i32 %v15, ptr addrspace(1) %v17
  ret void
}

declare i32 @llvm.amdgcn.update.dpp.i32(i32, i32, i32, i32, i32, i1)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: checker: illegal: _ is not an instruction of gfx1201
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 -O2 < %s
