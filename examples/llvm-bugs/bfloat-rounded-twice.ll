target triple = "amdgcn-amd-amdhsa"

define internal fastcc bfloat @g72(i64 %v29, i64 %v30, i64 %v31, i64 %v32, float %v33, float %v34, float %v35, half %v36) {
b0:
  %v60 = sitofp i64 %v31 to bfloat
  ret bfloat %v60
}

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v18 = load i64, ptr addrspace(1) %v2
  %v22 = load float, ptr addrspace(1) %v2
  %v28 = load half, ptr addrspace(1) %v2
  %v74 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v73 = call fastcc bfloat @g72(i64 0, i64 0, i64 %v18, i64 0, float %v22, float %v22, float %v22, half %v28)
  store bfloat %v73, ptr addrspace(1) %v74
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: wrong-code: sitofp
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O2 < %s
