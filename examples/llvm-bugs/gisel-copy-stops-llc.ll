target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) {
b0:
  %v12 = load <4 x i16>, ptr addrspace(1) %in
  %v19 = call i32 @llvm.amdgcn.workitem.id.x()
  %v20 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v19
  %v13 = zext <4 x i16> %v12 to <4 x i32>
  store <4 x i32> %v13, ptr addrspace(1) %v20
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

; Group: crash: ends with signal: _ (SIGSEGV) in TargetInstrInfo::lowerCopy
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 -global-isel < %s
