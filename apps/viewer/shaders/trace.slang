// A path tracer of a few spheres and boxes under a lamp and a sky. It writes all that a denoiser and an
// upscaler need.

struct Camera {
  float4 position;  // w: the tangent of half the vertical field of view
  float4 forward;
};

// apps/viewer/renderer.cpp has the same.
struct Frame {
  Camera camera;
  Camera previous;
  float2 jitter;
  int2 size;
  float near_plane;
  float far_plane;
  uint seed;
  int samples;
};

[[vk::push_constant]]
ConstantBuffer<Frame> frame;
[[vk::binding(0)]]
[format("rgba16f")]
WTexture2D<float4> color_image;
[[vk::binding(1)]]
[format("rgba8")]
WTexture2D<float4> albedo_image;
[[vk::binding(2)]]
[format("rgba16f")]
WTexture2D<float4> normal_image;
[[vk::binding(3)]]
[format("r32f")]
WTexture2D<float> depth_image;
[[vk::binding(4)]]
[format("rg32f")]
WTexture2D<float2> motion_image;

static const float kPi = 3.14159265;
static const float kMiss = 1e6;
static const int kBounces = 4;
static const float3 kLampCentre = { -3.5, 6, 3 };
static const float kLampRadius = 1.4;
static const float3 kLampRadiance = { 62, 52, 40 };

struct Hit {
  float distance;
  float3 normal;
  float3 albedo;
  float roughness;  // Of a metal; 1 for a matt surface.
};

static uint random_state;

// The PCG hash of Jarzynski and Olano.
float random() {
  random_state = random_state * 747796405 + 2891336453u;
  const uint word = ((random_state >> ((random_state >> 28) + 4)) ^ random_state) * 277803737;
  return float((word >> 22 ^ word) >> 8) / 16777216;
}

float3 random_direction() {
  const float height = 2 * random() - 1;
  const float angle = 2 * kPi * random();
  return float3(sqrt(1 - height * height) * float2(cos(angle), sin(angle)), height);
}

void hit_sphere(float3 origin, float3 direction, float3 centre, float radius, float3 albedo, float roughness,
                inout Hit hit) {
  const float along = dot(centre - origin, direction);
  const float depth = along * along - dot(centre - origin, centre - origin) + radius * radius;
  const float distance = along - sqrt(max(depth, 0));
  if (depth > 0 && distance > 0 && distance < hit.distance)
    hit = { distance, (origin + distance * direction - centre) / radius, albedo, roughness };
}

void hit_box(float3 origin, float3 direction, float3 low, float3 high, float3 albedo, inout Hit hit) {
  const float3 a = (low - origin) / direction;
  const float3 b = (high - origin) / direction;
  const float3 entries = min(a, b);
  const float3 exits = max(a, b);
  const float distance = max(entries.x, max(entries.y, entries.z));
  if (distance > 0 && distance < min(exits.x, min(exits.y, exits.z)) && distance < hit.distance)
    hit = { distance, -float3(sign(direction)) * step(distance, entries), albedo, 1 };
}

Hit trace(float3 origin, float3 direction) {
  Hit hit = { kMiss, float3(0), float3(1), 1 };
  hit_box(origin, direction, { -6, -0.3, -6 }, { 6, 0, 6 }, float3(0), hit);
  const int2 square = int2(floor((origin + hit.distance * direction).xz * 0.999));
  hit.albedo = ((square.x + square.y) & 1) != 0 ? float3(0.72, 0.7, 0.66) : float3(0.28, 0.3, 0.34);
  hit_sphere(origin, direction, { 0, 1, 0 }, 1, { 0.95, 0.76, 0.42 }, 0.25, hit);
  hit_sphere(origin, direction, { -2.1, 0.7, 0.8 }, 0.7, { 0.78, 0.16, 0.12 }, 1, hit);
  hit_sphere(origin, direction, { 1.9, 0.55, 1.3 }, 0.55, { 0.14, 0.36, 0.78 }, 1, hit);
  hit_sphere(origin, direction, { -0.3, 0.35, 2.1 }, 0.35, { 0.88, 0.88, 0.85 }, 1, hit);
  hit_box(origin, direction, { 1.7, 0, -1.7 }, { 2.9, 1.2, -0.5 }, { 0.2, 0.58, 0.3 }, hit);
  // Thin posts, whose edges show what upscaling does.
  [loop]
  for (int post = 0; post < 7; ++post)
    hit_box(origin, direction, { post - 3.06, 0, -3.06 }, { post - 2.94, 2.4, -2.94 }, float3(0.8), hit);
  hit_box(origin, direction, { -3.3, 2.4, -3.2 }, { 3.3, 2.55, -2.8 }, float3(0.8), hit);
  return hit;
}

float3 sky(float3 direction) {
  return lerp(float3(0.42, 0.44, 0.48), float3(0.1, 0.2, 0.42), saturate(direction.y * 1.5 + 0.35));
}

// What the lamp sends through a direction, over pi, from one point of it.
float3 lamp_light(float3 position, float3 normal) {
  const float3 towards = kLampCentre + kLampRadius * random_direction() - position;
  const float3 direction = normalize(towards);
  const float facing = dot(direction, normal);
  if (facing <= 0 || trace(position, direction).distance < kMiss)
    return 0;
  return kLampRadiance * facing * kLampRadius * kLampRadius / dot(towards, towards) / 2;
}

float3 follow_path(float3 origin, float3 direction, Hit hit) {
  float3 sum = 0;
  float3 weight = 1;
  [loop]
  for (int bounce = 0; bounce < kBounces; ++bounce) {
    if (hit.distance == kMiss)
      return sum + weight * sky(direction);
    origin += hit.distance * direction + 1e-3 * hit.normal;
    weight *= hit.albedo;
    if (hit.roughness == 1) {
      sum += weight * lamp_light(origin, hit.normal);
      direction = normalize(hit.normal + 0.999 * random_direction());
    } else {
      direction = normalize(reflect(direction, hit.normal) + hit.roughness * random_direction());
      Hit lamp = { kMiss, float3(0), float3(0), 1 };
      hit_sphere(origin, direction, kLampCentre, kLampRadius, kLampRadiance / 2, 1, lamp);
      sum += weight * lamp.albedo;
    }
    hit = trace(origin, direction);
  }
  return sum;
}

// Its rows point right, down and forward.
float3x3 axes_of(Camera camera) {
  const float3 right = normalize(cross(camera.forward.xyz, float3(0, 1, 0)));
  return float3x3(right, cross(camera.forward.xyz, right), camera.forward.xyz);
}

// In pixels.
float focal_length(Camera camera) { return 0.5 * frame.size.y / camera.position.w; }

[shader("compute")]
[numthreads(8, 8, 1)]
void main(uint3 thread: SV_DispatchThreadID) {
  const int2 pixel = int2(thread.xy);
  if (any(pixel >= frame.size))
    return;
  random_state = (thread.y << 16 | thread.x) * 2654435761u + frame.seed * 805459861;
  random();
  const float2 point = pixel + 0.5 + frame.jitter - 0.5 * frame.size;
  const float3 origin = frame.camera.position.xyz;
  const float3 direction = normalize(mul(float3(point, focal_length(frame.camera)), axes_of(frame.camera)));
  const Hit hit = trace(origin, direction);
  float3 color = 0;
  [loop]
  for (int sample = 0; sample < frame.samples; ++sample)
    color += follow_path(origin, direction, hit) / frame.samples;

  const float distance =
      clamp(hit.distance * dot(direction, frame.camera.forward.xyz), frame.near_plane, frame.far_plane);
  const float3 before =
      mul(axes_of(frame.previous), origin + hit.distance * direction - frame.previous.position.xyz);
  color_image.Store(pixel, float4(color, 1));
  albedo_image.Store(pixel, float4(hit.distance < kMiss ? hit.albedo : sky(direction), 1));
  normal_image.Store(pixel, float4(hit.normal, 0));
  depth_image.Store(pixel, frame.far_plane * (distance - frame.near_plane) /
                               (distance * (frame.far_plane - frame.near_plane)));
  motion_image.Store(pixel, point - before.xy / before.z * focal_length(frame.previous));
}
