// What both stages of the upscaler read. ir/nss.h explains the constants and the state, and
// backends/gpu/nss_stages.cpp is the host's side of the parameters.
import halves;
import image_read;
import launch;
import transfer;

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

Layout now() { return { unpacked(launch.region.x), unpacked(launch.channel_counts.x) }; }
Layout before() { return { unpacked(launch.region.z), unpacked(launch.channel_counts.y) }; }
int2 output_size() { return unpacked(launch.region.y); }
int2 network_size() { return unpacked(launch.region.w); }
float2 ratio() { return float2(output_size()) / float2(now().render); }
bool is_reset() { return (launch.channel_counts.z & 1) != 0; }
bool is_reversed() { return (launch.channel_counts.z & 2) != 0; }
bool doubles() { return (launch.channel_counts.z & 4) != 0; }
int chosen_view() { return launch.channel_counts.z >> 3; }
float exposure() {
  return launch.requested_scale != 0 ? launch.requested_scale : usable(measured_exposure[0]);
}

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
float3 read_color(int2 position) {
  return read_pixel(color_words, input_image(0), mirrored(position), false);
}

[ForceInline]
float3 read_repaired_color(int2 position) {
  float3 color = read_color(position);
  if (is_suspect(color))
    repair(color_words, input_image(0), mirrored(position), false, color);
  return color;
}

float3 exposed(float3 color) { return limited(color * exposure()); }

[ForceInline]
float2 read_motion(int2 position) {
  const float2 given = read_pixel(motion_words, input_image(1), mirrored(position), false).xy;
  const float2 moved = given * asfloat(launch.inputs[3].xy);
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
