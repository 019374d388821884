// work::Epilogue.
import activation;
import elements;
import function_names;

[vk::constant_id(7)]
const int kActivation = 0;
// work::Epilogue::Residual.
static const int kBeforeActivation = 1;
static const int kAfterActivation = 2;
[vk::constant_id(5)]
const int kResidual = 0;

[ForceInline]
float4 apply_epilogue(float4 sums, float4 residual, float2 parameters) {
  const float4 x = kResidual == kBeforeActivation ? sums + residual : sums;
  const float4 result = (kActivation == kGelu) & (type_of(0) == kFloat16)
                            ? short_gelu(x)
                            : activate(kActivation, x, parameters.x, parameters.y);
  return kResidual == kAfterActivation ? result + residual : result;
}
