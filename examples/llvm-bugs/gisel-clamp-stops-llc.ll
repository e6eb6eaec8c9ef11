target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v3 = load float, ptr addrspace(1) %v2
  %v13 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v4 = fadd float %v3, 0x380FFFFFC0000000
  %v5 = call float @llvm.fabs.f32(float %v4)
  %v6 = call float @llvm.maximumnum.f32(float %v5, float 0x0000000000000000)
  %v7 = call float @llvm.minimumnum.f32(float %v6, float 0x3FF0000000000000)
  %v11 = fpext float %v7 to double
  store double %v11, ptr addrspace(1) %v13
  ret void
}

declare float @llvm.fabs.f32(float)
declare float @llvm.maximumnum.f32(float, float)
declare float @llvm.minimumnum.f32(float, float)
declare i32 @llvm.amdgcn.workitem.id.x()

; Group: crash: ends with signal: _ (SIGSEGV) in Combiner::combineMachineInstrs
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O3 -global-isel < %s
