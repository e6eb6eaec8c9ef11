target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v4 = call i32 @llvm.amdgcn.workitem.id.x()
  %v5 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v4
  %v59 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v4
  %v19 = load i8, ptr addrspace(1) %v5
  %v34 = icmp ne i8 %v19, -2
  br i1 %v34, label %b32, label %b31
b32:
  br label %b31
b31:
  %v58 = phi i16 [ -1, %b0 ], [ 0, %b32 ]
  store i16 %v58, ptr addrspace(1) %v59
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: GlobalISel: loops and branches
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O2 -global-isel < %s
