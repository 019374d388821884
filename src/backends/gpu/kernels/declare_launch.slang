// Included after a definition of Parameters, which is 128 bytes at most.
#ifdef WGSL
[[vk::binding(8)]]
ConstantBuffer<Parameters> launch;
#else
[[vk::push_constant]]
ConstantBuffer<Parameters> launch;
#endif
