target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v10 = load <3 x i16>, ptr addrspace(1) %v2
  %v11 = trunc <3 x i16> %v10 to <3 x i15>
  %v18 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v13 = zext <3 x i15> %v11 to <3 x i32>
  %v15 = mul <3 x i32> %v13, %v13
  %v16 = call i32 @llvm.vector.reduce.add.v3i32(<3 x i32> %v15)
  store i32 %v16, ptr addrspace(1) %v18
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.vector.reduce.add.v3i32(<3 x i32>)

; Group: wrong-code: dot products
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O2 < %s
