target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v2 = call i32 @llvm.amdgcn.workitem.id.x()
  %v3 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v2
  %v1 = call i64 @llvm.amdgcn.wave.reduce.sub.i64(i64 72056494543077375, i32 0)
  store i64 %v1, ptr addrspace(1) %v3
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i64 @llvm.amdgcn.wave.reduce.sub.i64(i64, i32)

; Group: wrong-code: wave reductions
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 < %s
