target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v1
  %v18 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v16 = load <5 x float>, ptr addrspace(1) %v2
  %v17 = fptrunc <5 x float> %v16 to <5 x half>
  store <5 x half> %v17, ptr addrspace(1) %v18
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: crash: LLVM ERROR: Cannot select: _ ch = store<(store _ into %ir.v18, align _ addrspace _ trunc to _ # D:1 _ _ _ undef:i64
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O2 < %s
