// work::Epilogue.
import activation;

[vk::constant_id(7)]
const int kActivation = 0;
// work::Epilogue::Residual.
static const int kBeforeActivation = 1;
static const int kAfterActivation = 2;
[vk::constant_id(5)]
const int kResidual = 0;

[ForceInline]
float4 apply_epilogue(float4 sums, float4 residual, float2 parameters) {
  const float4 result = activate(kActivation, kResidual == kBeforeActivation ? sums + residual : sums,
                                 parameters.x, parameters.y);
  return kResidual == kAfterActivation ? result + residual : result;
}
