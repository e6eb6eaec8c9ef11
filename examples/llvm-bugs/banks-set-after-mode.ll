target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,64" {
b0:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v179 = load half, ptr addrspace(1) %in
  %v261 = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %v1
  %v262 = getelementptr i8, ptr addrspace(1) %v261, i32 8
  %v263 = getelementptr i8, ptr addrspace(1) %v261, i32 16
  %v10 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v13 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v16 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v52 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v55 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v58 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v60 = getelementptr <16 x i32>, ptr addrspace(1) %in, i32 %v1
  %v61 = load <16 x i32>, ptr addrspace(1) %v60
  %v145 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v148 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v151 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v154 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v157 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v160 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v172 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v175 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v178 = load volatile <16 x i32>, ptr addrspace(1) %in
  %v186 = fadd half %v179, 0.0
  %v192 = xor <16 x i32> %v175, %v178
  %v193 = add <16 x i32> %v172, %v192
  %v197 = add <16 x i32> %v160, %v193
  %v198 = xor <16 x i32> %v157, %v197
  %v199 = add <16 x i32> %v154, %v198
  %v200 = xor <16 x i32> %v151, %v199
  %v201 = add <16 x i32> %v148, %v200
  %v202 = xor <16 x i32> %v145, %v201
  %v228 = xor <16 x i32> zeroinitializer, %v202
  %v229 = add <16 x i32> zeroinitializer, %v228
  %v230 = xor <16 x i32> %v61, %v229
  %v231 = add <16 x i32> %v58, %v230
  %v232 = xor <16 x i32> %v55, %v231
  %v233 = add <16 x i32> %v52, %v232
  %v234 = xor <16 x i32> zeroinitializer, %v233
  %v235 = add <16 x i32> zeroinitializer, %v234
  %v236 = xor <16 x i32> zeroinitializer, %v235
  %v237 = add <16 x i32> zeroinitializer, %v236
  %v238 = xor <16 x i32> zeroinitializer, %v237
  %v239 = add <16 x i32> zeroinitializer, %v238
  %v240 = xor <16 x i32> zeroinitializer, %v239
  %v241 = add <16 x i32> zeroinitializer, %v240
  %v242 = xor <16 x i32> zeroinitializer, %v241
  %v243 = add <16 x i32> zeroinitializer, %v242
  %v244 = xor <16 x i32> zeroinitializer, %v243
  %v245 = add <16 x i32> %v16, %v244
  %v246 = xor <16 x i32> %v13, %v245
  %v247 = add <16 x i32> %v10, %v246
  %v248 = xor <16 x i32> zeroinitializer, %v247
  %v249 = add <16 x i32> zeroinitializer, %v248
  %v250 = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %v249)
  %v253 = shl i64 0, 31
  store half %v186, ptr addrspace(1) %v261
  store i64 %v253, ptr addrspace(1) %v262
  store i32 %v250, ptr addrspace(1) %v263
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)

; Group: checker: hazard: `s_set_vgpr_msb` comes too soon after a write to MODE
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -O2 < %s
