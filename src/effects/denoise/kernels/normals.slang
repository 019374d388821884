// The normal encodings of effects/denoise/transfer.h.
import finite;

static const int kUnormNormal = 1;
static const int kOctahedralNormal = 2;

float3 decoded_normal(int encoding, float3 stored) {
  if (encoding == 0)
    return stored;
  const bool is_unorm = (encoding & kUnormNormal) != 0;
  [ForceUnroll]
  for (int c = 0; c < 3; ++c) stored[c] = clean(stored[c], is_unorm ? 0 : -1, 1);
  const float3 normal = is_unorm ? 2 * stored - 1 : stored;
  if ((encoding & kOctahedralNormal) == 0)
    return any(stored != 0) ? normal : float3(0);
  const float z = 1 - abs(normal.x) - abs(normal.y);
  const float2 fold = max(-z, 0);
  return normalize(float3(normal.xy + select(normal.xy >= 0, -fold, fold), z));
}
