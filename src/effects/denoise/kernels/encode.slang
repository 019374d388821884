// Up to three images to blocked tensors. A workgroup covers kWidth x kHeight pixels.
// With STARTER it is slower but compiles sooner, since one piece of code reads and repairs every image.
import blocked;
import image_read;
import launch;
import launch_images;
import narrow;
import normals;
import repair;
import scale;
import transfer;

[vk::constant_id(2)]
const int kNormalEncodings = 0;  // Two bits an image.
[vk::constant_id(3)]
const int kImageCount = 1;
[vk::constant_id(4)]
const int kTransfers = 0;  // Eight bits an image.
[vk::constant_id(5)]
const int kRepairs = 1;

[[vk::binding(0)]]
RWStructuredBuffer<Quad> output;
[[vk::binding(1)]]
StructuredBuffer<float4> exposure;
[[vk::binding(2)]]
StructuredBuffer<uint> first_image;
[[vk::binding(3)]]
StructuredBuffer<uint> second_image;
[[vk::binding(4)]]
StructuredBuffer<uint> third_image;
// A count, then a bit for each pixel, so that one which several launches meet is counted once.
[[vk::binding(7)]]
RWStructuredBuffer<Atomic<uint>> repairs;

static const int kWidth = 32;
static const int kHeight = 4;
static const int kMostQuads = 4;
// The extra quad spreads a row's pixels over the banks.
groupshared Quad staged[kHeight][kWidth][kMostQuads + 1];

void count_repair(int2 position) {
  const uint index = uint(position.y) * uint(launch.image_size.x) + uint(position.x);
  const uint bit = 1u << (index & 31);
  if ((repairs[1 + (index >> 5)].or(bit) & bit) == 0)
    repairs[0].add(1);
}

Transfer transfer_of(int image) { return { kTransfers >> (8 * image) }; }

[ForceInline]
float3 read<Words : IArray<uint>>(Words words, int image, int2 position) {
  if (image >= kImageCount)
    return 0;
  return read_pixel(words, input_image(image + 1), position, transfer_of(image).is_alpha());
}

[ForceInline]
float3 repaired<Words : IArray<uint>>(Words words, int image, int2 position, float3 pixel) {
  if (kRepairs != 0 && image < kImageCount && is_suspect(pixel)) {
    if (repair(words, input_image(image + 1), launch.image_size, position, transfer_of(image).is_alpha(),
               pixel))
      count_repair(position);
  }
  return pixel;
}

[ForceInline]
float3 encode(int image, float3 pixel) {
  if (image >= kImageCount)
    return 0;
  pixel = decoded_normal(kNormalEncodings >> (2 * image) & 3, pixel);
  return encode_pixel(transfer_of(image), pixel, usable(exposure[0].x), exposure[0].yzw);
}
#ifdef STARTER
struct AnyWords : IArray<uint> {
  int image;

  int getCount() { return 0; }
  __subscript(int index)->uint {
    get { return image == 0 ? first_image[index] : image == 1 ? second_image[index] : third_image[index]; }
  }
};

void encode_in_turn(int2 position, int quads) {
  float3 pixels[3] = {};
  if (all(position < launch.image_size)) {
    [loop]
    for (int image = 0; image < kImageCount; ++image) {
      const AnyWords words = { image };
      pixels[image] = repaired(words, image, position, read(words, image, position));
    }
    pixels = { encode(0, pixels[0]), encode(1, pixels[1]), encode(2, pixels[2]) };
  }
  const float4 packed[kMostQuads] = { float4(pixels[0], pixels[1].x), float4(pixels[1].yz, pixels[2].xy),
                                      float4(pixels[2].z, 0, 0, 0), float4(0) };
  [loop]
  for (int quad = 0; quad < min(quads, kMostQuads); ++quad)
    output[quad_index(output_window(), position, quad)] = Quad(packed[quad]);
}
#endif

[shader("compute")]
[numthreads(kWidth, kHeight, 1)]
void main(uint3 group: SV_GroupID, uint3 local: SV_GroupThreadID, uint index: SV_GroupIndex) {
  const int quads = launch.channel_counts.z;
  if (group.y == 0) {
    const int thread = int(group.x * kWidth * kHeight + index);
    if (is_narrow())
      clear_narrow_border(thread, groups_across(kWidth) * kWidth * kHeight);
    else
      clear_border(output, 0, quads, thread, groups_across(kWidth) * kWidth * kHeight);
    return;
  }
  const int2 row_start = launch.region.xy + int2(group.x * kWidth, group_row(group.y) * kHeight + local.y);
  const int2 position = row_start + int2(local.x, 0);
#ifdef STARTER
  if (is_in_region(position))
    encode_in_turn(position, quads);
#else
  float3 a = 0;
  float3 b = 0;
  float3 c = 0;
  if (is_in_region(position) && all(position < launch.image_size)) {
    a = read(first_image, 0, position);
    b = read(second_image, 1, position);
    c = read(third_image, 2, position);
    a = encode(0, repaired(first_image, 0, position, a));
    b = encode(1, repaired(second_image, 1, position, b));
    c = encode(2, repaired(third_image, 2, position, c));
  }
  staged[local.y][local.x][0] = Quad(float4(a, b.x));
  staged[local.y][local.x][1] = Quad(float4(b.yz, c.xy));
  staged[local.y][local.x][2] = Quad(float4(c.z, 0, 0, 0));
  staged[local.y][local.x][3] = Quad(0);
  GroupMemoryBarrierWithGroupSync();

  // Neighbouring threads write neighbouring pairs or quads, whichever pixel those belong to.
  if (is_narrow()) {
    [ForceUnroll]
    for (int turn = 0; turn < 5; ++turn) {
      const int2 place = narrow_place(turn * kWidth + local.x);
      if (place.x < kWidth && is_in_region(row_start + int2(place.x, 0))) {
        const Quad quad = staged[local.y][place.x][place.y / 2];
        write_narrow(row_start, turn * kWidth + int(local.x), place.y % 2 == 0 ? quad.xy : quad.zw);
      }
    }
    return;
  }
  [ForceUnroll]
  for (int turn = 0; turn < kMostQuads; ++turn) {
    const int within = turn % kBlockQuads * kWidth + int(local.x);
    const int column = within / kBlockQuads;
    const int quad = turn / kBlockQuads * kBlockQuads + within % kBlockQuads;
    const int2 target = row_start + int2(column, 0);
    if (turn < quads && is_in_region(target)) {
      output[quad_index(output_window(), target, quad)] = staged[local.y][column][quad];
    }
  }
#endif
}
