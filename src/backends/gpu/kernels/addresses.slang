// For the matrix kernels, which reach memory by address; see gpu::AddressList.

[ForceInline]
T* pointer<T>(int2 address) { return spirv_asm { result : $$Ptr<T> = OpBitcast $address }; }

int subgroup_index() {
  return int(spirv_asm {
    OpCapability GroupNonUniform;
  result:
    $$uint = OpLoad builtin(SubgroupId: uint);
  });
}
