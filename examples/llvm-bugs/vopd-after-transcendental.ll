target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v10 = load i16, ptr addrspace(1) %v2
  %v24 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v11 = sext i16 %v10 to i32
  %v13 = load i32, ptr addrspace(1) %v2
  %v14 = or i32 %v13, 1
  %v15 = sdiv i32 %v11, %v14
  %v16 = ashr i32 %v15, 8
  %v20 = load i32, ptr addrspace(1) %v2
  %v21 = icmp eq i32 %v20, 0
  %v22 = select i1 %v21, i32 1, i32 %v20
  %v23 = sdiv i32 %v16, %v22
  store i32 %v23, ptr addrspace(1) %v24
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: checker: hazard: a VALU instruction writes _ too soon after a transcendental reads it
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O3 < %s
