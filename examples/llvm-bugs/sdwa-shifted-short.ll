target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = load i32, ptr addrspace(1) %in
  %v7 = call i32 @llvm.amdgcn.workitem.id.x()
  %v8 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v7
  %v9 = getelementptr i8, ptr addrspace(1) %v8, i32 4
  %v10 = load i32, ptr addrspace(1) %v9
  %v20 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v7
  %v2 = and i32 %v1, 3
  br label %b3
b3:
  %v14 = trunc i32 %v10 to i16
  %v15 = ashr i16 %v14, 8
  %v16 = zext i16 %v15 to i32
  %v17 = mul i32 %v2, %v16
  %v19 = icmp eq i32 %v2, %v2
  br i1 %v19, label %b4, label %b3
b4:
  store i32 %v17, ptr addrspace(1) %v20
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: the SDWA peephole
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O3 < %s
