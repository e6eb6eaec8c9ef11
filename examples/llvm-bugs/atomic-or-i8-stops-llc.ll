target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v5 = atomicrmw or ptr addrspace(1) %v2, i8 0 syncscope("agent") seq_cst
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: crash: LLVM ERROR: Cannot select: _ i16,ch = AtomicLoadAdd<(load store syncscope("agent") seq_cst _ on %ir.v2, addrspace _ # D:1 _ _ Constant:i16<0>
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O3 < %s
