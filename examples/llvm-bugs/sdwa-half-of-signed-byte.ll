target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load i8, ptr addrspace(1) %v2
  %v15 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v5 = add i8 1, %v3
  %v6 = sext i8 %v5 to i16
  %v7 = bitcast i16 %v6 to half
  %v9 = fadd half %v7, 0xH3C00
  store half %v9, ptr addrspace(1) %v15
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: the SDWA peephole
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 < %s
