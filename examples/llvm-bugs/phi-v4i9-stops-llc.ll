target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v17 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  br label %b9
b9:
  %v11 = phi i32 [ 0, %b0 ], [ 1, %b9 ]
  %v12 = phi <4 x i9> [ splat (i9 -256), %b0 ], [ %v13, %b9 ]
  %v13 = add <4 x i9> %v12, splat (i9 -256)
  %v15 = icmp eq i32 %v11, 0
  br i1 %v15, label %b10, label %b9
b10:
  %v18 = zext <4 x i9> %v13 to <4 x i16>
  store <4 x i16> %v18, ptr addrspace(1) %v17
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: crash: LLVM ERROR: Broken function found, compilation aborted!
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 -O2 < %s
