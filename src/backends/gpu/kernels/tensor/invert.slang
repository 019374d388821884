// work::Invert.
import elements;
import selection;

[[vk::binding(1)]]
ByteAddressBuffer targets;

uint target_count() { return uint(launch.own[0].x); }
uint extent() { return uint(launch.own[0].y); }

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const uint position = group_number(group) * kThreads + thread;
  if (position >= target_count())
    return;
  const int low = 2 * place(1, position);
  const uint target = load_int32(targets, low);
  if ((load_int32(targets, low + 1) == 0) & (target < extent()))
    output[place(0, target)].max(position + 1);
}
