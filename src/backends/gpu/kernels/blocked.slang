// Blocked tensors as the portable kernels see them: quads of four channels.
import launch;

#ifdef HALF
typealias Real = half;
#else
typealias Real = float;
#endif
typealias Quad = vector<Real, 4>;

// 1, unless the tensors are laid out for the matrix kernels.
[vk::constant_id(0)]
const int kBlockQuads = 1;

int quad_index(Window window, int2 position, int quad) {
  return (quad / kBlockQuads * window.plane_pitch + window.pixel(position)) * kBlockQuads +
         quad % kBlockQuads;
}

// For one of `threads` threads that share the quads [first_quad, end_quad).
[ForceInline]
void clear_border(RWStructuredBuffer<Quad> output, int first_quad, int end_quad, int thread, int threads) {
  for (int index = thread; index < border_length(); index += threads) {
    int2 position;
    if (!border_pixel(index, position))
      continue;
    for (int quad = first_quad; quad < end_quad; ++quad)
      output[quad_index(output_window(), position, quad)] = Quad(0);
  }
}

// How many workgroups of this width lie across the region.
int groups_across(int width) { return (launch.region.z - launch.region.x + width - 1) / width; }
