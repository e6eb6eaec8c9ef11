target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load i32, ptr addrspace(1) %v2
  %v36 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v6 = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %v3, i32 %v3)
  %v8 = extractvalue { i32, i1 } %v6, 1
  %v9 = add i32 %v3, -1073741824
  %v10 = zext i1 %v8 to i32
  %v11 = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %v9, i32 %v10)
  %v13 = extractvalue { i32, i1 } %v11, 1
  %v22 = sext i1 %v13 to i8
  store i8 %v22, ptr addrspace(1) %v36
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32)

; Group: wrong-code: carries
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O1 < %s
