// What both stages of the upscaler read. ../nss.h explains the constants and the state.
import finite;
import halves;
import image_read;
import repair;
import scale;

// ../on_gpu.cpp is the host's side of this. A size is two numbers of 16 bits.
struct Parameters {
  int4 color;
  int4 motion;
  int4 depth_or_output;
  int2 image_size;
  float2 motion_scale;
  int render_size;
  int output_size;
  int old_render_size;
  int network_size;
  int history_size;
  int old_history_size;
  int flags;
  float exposure;
  float2 old_jitter;
  int2 sample_shift;
  float depth_tolerance;
  float depth_power;
  float closeness_at_far;
  float closeness_range;
};

#include "declare_launch.slang"

ImageLayout color_image() { return { launch.color, 0 }; }
ImageLayout motion_image() { return { launch.motion, 1 }; }
ImageLayout depth_image() { return { launch.depth_or_output, 2 }; }
ImageLayout output_image() { return { launch.depth_or_output, 0 }; }

[vk::constant_id(21)]
const int kHistoryWords = 2;

[[vk::binding(1)]]
StructuredBuffer<uint> color_words;
[[vk::binding(2)]]
StructuredBuffer<uint> motion_words;
[[vk::binding(3)]]
StructuredBuffer<uint> third_words;
[[vk::binding(4)]]
StructuredBuffer<float> measured_exposure;
[[vk::binding(5)]]
StructuredBuffer<uint2> state;
[[vk::binding(6)]]
RWStructuredBuffer<uint> next_state;

static const float kOutputStep = 0.003937007859349251;
static const float kLargestColor = 1e12;
static const float kLargestResult = 1e36;
static const int kHistoryExponent = 14;
static const float kStillMotion = 0.01;
static const float kLongestMotion = 32768;

int2 unpacked(int word) { return { word & 0xFFFF, word >> 16 }; }

// The planes of one frame's state.
struct Layout {
  int2 render;
  int2 history;

  int2 padded() { return (render + 7) & ~7; }
  int index(int2 position) { return position.y * padded().x + position.x; }
  int closeness() { return history.x * history.y * kHistoryWords; }
  int notes() { return closeness() + padded().x * padded().y; }
  int feedback() { return notes() + padded().x * padded().y; }
};

Layout now() { return { unpacked(launch.render_size), unpacked(launch.history_size) }; }
Layout before() { return { unpacked(launch.old_render_size), unpacked(launch.old_history_size) }; }
int2 output_size() { return unpacked(launch.output_size); }
int2 network_size() { return unpacked(launch.network_size); }
float2 ratio() { return float2(output_size()) / float2(now().render); }
bool is_reset() { return (launch.flags & 1) != 0; }
bool is_reversed() { return (launch.flags & 2) != 0; }
bool doubles() { return (launch.flags & 4) != 0; }
int chosen_view() { return launch.flags >> 3; }
float exposure() { return launch.exposure != 0 ? launch.exposure : usable(measured_exposure[0]); }

int2 clamped(int2 position, int2 size) { return clamp(position, 0, size - 1); }
bool is_inside(int2 position, int2 size) { return all(uint2(position) < uint2(size)); }
int2 mirrored(int2 position) { return max(min(position, 2 * now().render - 1 - position), 0); }

float largest(float3 color) { return max(color.r, max(color.g, color.b)); }
float smallest(float3 color) { return min(color.r, min(color.g, color.b)); }
float3 limited(float3 color) { return clamp(color, -kLargestColor, kLargestColor); }
// As the network sees a colour: without its negative components.
float3 tone_mapped(float3 color) { return max(color, 0) / (1 + largest(max(color, 0))); }

// As it is stored, and so perhaps broken.
[ForceInline]
float3 read_color(int2 position) { return read_pixel(color_words, color_image(), mirrored(position), false); }

[ForceInline]
float3 read_repaired_color(int2 position) {
  float3 color = read_color(position);
  if (is_suspect(color))
    repair(color_words, color_image(), launch.image_size, mirrored(position), false, color);
  return color;
}

float3 exposed(float3 color) { return limited(color * exposure()); }

[ForceInline]
float2 read_motion(int2 position) {
  const float2 given = read_pixel(motion_words, motion_image(), mirrored(position), false).xy;
  const float2 moved = given * launch.motion_scale;
  return select(bool2(is_finite(moved.x), is_finite(moved.y)), clamp(moved, -kLongestMotion, kLongestMotion),
                float2(0));
}

uint state_word(int index) {
  const uint2 pair = state[index >> 1];
  return (index & 1) != 0 ? pair.y : pair.x;
}

[ForceInline]
float3 history_texel(int index) {
  if (kHistoryWords == 3)
    return asfloat(uint3(state_word(3 * index), state_word(3 * index + 1), state_word(3 * index + 2)));
  const uint2 words = state[index];
  return float3(unpackHalf2x16ToFloat(words.x), unpackHalf2x16ToFloat(words.y).x) *
         asfloat(words.y & 0xFFFF0000);
}

int2 offset_in(uint notes) { return int2(notes >> 16 & 3, notes >> 18 & 3) - 1; }
float4 unsigned_bytes(uint word) { return float4(word >> uint4(0, 8, 16, 24) & 255); }
float4 dequantized(float4 unsigned_byte) { return (unsigned_byte - 1) * kOutputStep; }
static const uint kSignBits = 0x80808080;
