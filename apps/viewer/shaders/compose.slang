// What was traced on the left and the result on the right, tone-mapped to sRGB at the window's size.

// apps/viewer/renderer.cpp has the same.
struct View {
  int2 size;
  int2 traced_size;
  int2 result_size;
  int split;
  int is_data;  // The result is shown as it is.
};

[[vk::push_constant]]
ConstantBuffer<View> view;
[[vk::binding(0)]]
[format("rgba8")]
WTexture2D<float4> screen;
[[vk::binding(1)]]
Texture2D<float4> traced;
[[vk::binding(2)]]
Texture2D<float4> result;

// Narkowicz's fit of the ACES curve, then sRGB.
float3 tone_map(float3 x) {
  const float3 linear = saturate(x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14));
  return select(linear <= 0.0031308, 12.92 * linear, 1.055 * pow(linear, 1 / 2.4) - 0.055);
}

[shader("compute")]
[numthreads(8, 8, 1)]
void main(uint3 thread: SV_DispatchThreadID) {
  const int2 pixel = int2(thread.xy);
  if (any(pixel >= view.size))
    return;
  const float3 before = traced.Load(int3(pixel * view.traced_size / view.size, 0)).xyz;
  const float3 after = result.Load(int3(pixel * view.result_size / view.size, 0)).xyz;
  const float3 shown = pixel.x < view.split ? tone_map(0.7 * before)
                       : view.is_data != 0  ? after
                                            : tone_map(0.7 * after);
  screen.Store(pixel, float4(pixel.x + 1 == view.split && view.split < view.size.x ? 1 : shown, 1));
}
