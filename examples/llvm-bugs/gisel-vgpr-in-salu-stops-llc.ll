target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v1 = alloca [4 x i16], align 16, addrspace(5)
  %v3 = call i32 @llvm.amdgcn.workitem.id.x()
  %v4 = getelementptr [64 x i8], ptr addrspace(1) %in, i32 %v3
  %v5 = load i16, ptr addrspace(1) %v4
  %v11 = load i16, ptr addrspace(1) %in
  %v14 = load i32, ptr addrspace(1) %v4
  %v18 = load i32, ptr addrspace(1) %in
  %v22 = alloca [4 x i32], align 16, addrspace(5)
  %v28 = getelementptr i8, ptr addrspace(1) %v4, i32 16
  %v29 = load i32, ptr addrspace(1) %v28
  %v33 = getelementptr i8, ptr addrspace(1) %in, i32 20
  %v34 = load i8, ptr addrspace(1) %v33
  %v39 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v3
  %v6 = getelementptr i16, ptr addrspace(5) %v1, i32 1
  store i16 %v5, ptr addrspace(5) %v6
  %v12 = getelementptr i16, ptr addrspace(5) %v1, i32 3
  store i16 %v11, ptr addrspace(5) %v12
  %v15 = and i32 %v14, 3
  %v16 = getelementptr i16, ptr addrspace(5) %v1, i32 %v15
  store i16 %v5, ptr addrspace(5) %v16
  %v19 = and i32 %v18, 3
  %v20 = getelementptr i16, ptr addrspace(5) %v1, i32 %v19
  %v21 = load i16, ptr addrspace(5) %v20
  %v23 = zext i16 %v21 to i32
  %v24 = getelementptr i32, ptr addrspace(5) %v22, i32 0
  store i32 %v23, ptr addrspace(5) %v24
  %v30 = getelementptr i32, ptr addrspace(5) %v22, i32 3
  store i32 %v29, ptr addrspace(5) %v30
  %v31 = and i32 %v14, 3
  %v32 = getelementptr i32, ptr addrspace(5) %v22, i32 %v31
  store i32 %v18, ptr addrspace(5) %v32
  %v35 = zext i8 %v34 to i32
  %v37 = getelementptr i32, ptr addrspace(5) %v22, i32 %v35
  %v38 = load i32, ptr addrspace(5) %v37
  store i32 %v38, ptr addrspace(1) %v39
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: crash: ends with signal: _ (SIGABRT) in LLVM ERROR: Unsupported instruction : <MCInst _ <MCOperand _ <MCOperand _
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -O3 -global-isel < %s
