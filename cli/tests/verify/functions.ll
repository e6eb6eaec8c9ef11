; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 < %s | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 -global-isel < %s | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=tahiti < %s | FileCheck %s

; Each has one `ashr`, for a test to turn into something else.

define signext i8 @narrow(i8 signext %a, i16 %b, i1 %c) {
  %t = trunc i16 %b to i8
  %s = ashr i8 %a, 2
  %r = select i1 %c, i8 %s, i8 %t
  ret i8 %r
}

define <3 x i16> @packed(<3 x i16> %a, i64 inreg %b) {
  %t = bitcast i64 %b to <4 x i16>
  %v = shufflevector <4 x i16> %t, <4 x i16> poison, <3 x i32> <i32 0, i32 1, i32 2>
  %s = ashr <3 x i16> %a, <i16 1, i16 2, i16 3>
  %r = xor <3 x i16> %s, %v
  ret <3 x i16> %r
}

define i32 @on_the_stack(<32 x i32> %many, i32 %last) {
  %e = extractelement <32 x i32> %many, i32 31
  %s = ashr i32 %last, 5
  %r = add i32 %s, %e
  ret i32 %r
}

define void @through_pointers(ptr addrspace(3) %lds, ptr addrspace(5) %scratch, ptr %flat) {
  %a = load i32, ptr addrspace(3) %lds
  %b = load i32, ptr addrspace(5) %scratch
  %s = ashr i32 %a, 1
  store i32 %s, ptr addrspace(5) %scratch
  store i32 %b, ptr %flat
  ret void
}

define amdgpu_gfx { i32, float } @graphics(i32 inreg %a, float %b) {
  %s = ashr i32 %a, 7
  %f = fmul float %b, 3.0
  %p = insertvalue { i32, float } poison, i32 %s, 0
  %r = insertvalue { i32, float } %p, float %f, 1
  ret { i32, float } %r
}

define amdgpu_ps { i32, float } @pixel(i32 inreg %a, float %unused, float %b) {
  %s = ashr i32 %a, 7
  %f = fadd float %b, 1.0
  %p = insertvalue { i32, float } poison, i32 %s, 0
  %r = insertvalue { i32, float } %p, float %f, 1
  ret { i32, float } %r
}

define amdgpu_cs void @buffer(<4 x i32> inreg %descriptor, i32 inreg %offset) {
  %a = call i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32> %descriptor, i32 %offset, i32 0, i32 0)
  %s = ashr i32 %a, 3
  call void @llvm.amdgcn.raw.buffer.store.i32(i32 %s, <4 x i32> %descriptor, i32 %offset, i32 1024, i32 0)
  ret void
}

define amdgpu_kernel void @divergent(ptr addrspace(1) %in, ptr addrspace(1) %out, i8 %start) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %x = load i32, ptr addrspace(1) %from
  %turns = and i32 %x, 3
  %first = zext i8 %start to i32
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ %first, %entry ], [ %new, %loop ]
  %s = ashr i32 %x, %i
  %new = add i32 %sum, %s
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %turns
  br i1 %more, label %loop, label %done
done:
  %lead = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %new)
  %r = xor i32 %new, %lead
  %far = add i32 %id, 100000
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %far
  store i32 %r, ptr addrspace(1) %to
  ret void
}
