// Writes a blocked tensor with PlanValue::narrow_channels. Only the register-fed matrix kernels read one.
import blocked;
import launch;

[vk::constant_id(22)]
const int kNarrowChannels = 0;

#if defined(HALF) && !defined(WGSL)
[[vk::binding(0)]]
RWStructuredBuffer<half2> narrow_output;

bool is_narrow() { return kNarrowChannels != 0; }

// `pair` counts pairs of channels along the row, from the first of `start`.
void write_narrow(int2 start, int pair, half2 channels) {
  narrow_output[output_window().pixel(start) * (kNarrowChannels / 2) + pair] = channels;
}
#else
bool is_narrow() { return false; }
void write_narrow(int2 start, int pair, vector<Real, 2> channels) {}
#endif

// The pixel of such a pair, and which of its pairs it is.
int2 narrow_place(uint pair) {
  const uint pairs = uint(max(kNarrowChannels / 2, 1));
  return int2(pair / pairs, pair % pairs);
}

void clear_narrow_border(int thread, int threads) {
  for (int index = thread; index < border_length(); index += threads) {
    int2 position;
    if (!border_pixel(index, position))
      continue;
    for (int pair = 0; 2 * pair < kNarrowChannels; ++pair) write_narrow(position, pair, Real(0));
  }
}
