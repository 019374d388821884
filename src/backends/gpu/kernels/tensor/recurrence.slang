// work::Recurrence. A workgroup takes one sequence through the launch's steps, with its state in shared
// memory. A pass makes some panels of units: each thread sums a slice of the depth for four units of one
// gate, and then one thread finishes each unit. Within a launch, no thread reads from the output what another
// has written.
import activation;
import elements;
import functions;
import output;

struct Parameters {
  int4 projections;  // The offset and the strides.
  float4 activation_a;
  float4 activation_b;
  int lengths_offset;
  int lengths_stride;
  int steps;
  int batch;
  int directions;
  int hidden;
  int first;
  int end;
  int parts;   // Workgroups that share a sequence.
  int passes;  // Of each.
  int runs_back;
  float clip;
};
#include "declare_launch.slang"

[[vk::binding(1)]]
ByteAddressBuffer projections;
[[vk::binding(2)]]
ByteAddressBuffer matrix_panels;
[[vk::binding(3)]]
ByteAddressBuffer first_states;
[[vk::binding(4)]]
ByteAddressBuffer lengths;
[[vk::binding(5)]]
ByteAddressBuffer vectors;

// op::Recurrence::Cell.
static const int kPlain = 0;
static const int kLstm = 1;
static const int kGru = 2;
static const int kGruResettingFirst = 3;

[vk::constant_id(5)]
const int kInputCount = 4;
[vk::constant_id(7)]
const int kCell = 0;
[vk::constant_id(8)]
const int kSlices = 4;
[vk::constant_id(9)]
const int kCouplesGates = 0;
[vk::constant_id(10)]
const int kGateFunction = 0;
[vk::constant_id(11)]
const int kCandidateFunction = 0;
[vk::constant_id(12)]
const int kOutputFunction = 0;

static const int kThreads = 256;
static const int kPanel = 16;
static const int kLoadsInFlight = 8;

// The state, and after it the reset state of kGruResettingFirst.
groupshared float state[3072];
// [gate][panel][slice][unit]
groupshared float partials[4 * kThreads];

int gate_count() { return kCell == kPlain ? 1 : kCell == kLstm ? 4 : 3; }
int pass_panels() { return kThreads / 4 / kSlices / gate_count(); }

// Where a sequence's units start in each row of the output and of the first states.
struct Sequence {
  int index;
  int direction;
  int length;
  int start;
  bool runs_back;

  int place_of(int turn) { return runs_back ? length - 1 - turn : turn; }
  uint address(int row, int unit) {
    return uint(row * launch.batch * launch.directions * launch.hidden + start + unit) * 4;
  }
  float read(int row, int unit) { return asfloat(stored_word(address(row, unit))); }
  void write(int row, int unit, float value) { store_word(address(row, unit), asuint(value)); }
  float first_state(int row, int unit) { return asfloat(first_states.Load(address(row, unit))); }
  float vector_at(int row, int unit) {
    return asfloat(
        vectors.Load(uint((direction * (kCell == kLstm ? 3 : 1) + row) * launch.hidden + unit) * 4));
  }
};

float4 clipped(float4 x) { return at_most(at_least(x, -launch.clip), launch.clip); }
float4 open_gates(float4 x) {
  return apply(kGateFunction, clipped(x), 0, 0, launch.activation_a.x, launch.activation_b.x);
}
float candidate_of(float x) {
  return apply(kCandidateFunction, clipped(x), 0, 0, launch.activation_a.y, launch.activation_b.y).x;
}

// A GRU that resets first makes its reset gates in a phase of their own.
void multiply(int direction, int first_panel, bool only_resets, int thread) {
  const int slice = thread / 4 % kSlices;
  const int gate = thread / 4 / kSlices / pass_panels();
  const int panel = first_panel + thread / 4 / kSlices % pass_panels();
  const int panels = (launch.hidden + kPanel - 1) / kPanel;
  const bool is_due = (kCell != kGruResettingFirst) | ((gate == 1) == only_resets);
  const int depth = (gate < gate_count()) & (panel < panels) & is_due ? launch.hidden : 0;
  const int weights =
      ((direction * gate_count() + gate) * panels + panel) * launch.hidden * kPanel + thread % 4 * 4;
  const int source = (kCell == kGruResettingFirst) & (gate == 2) ? launch.hidden : 0;
  float4 sum = 0;
  [loop]
  for (int first = slice; first < depth; first += kLoadsInFlight * kSlices) {
    [ForceUnroll]
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const int k = min(first + i * kSlices, depth - 1);
      const float4 next =
          sum + asfloat(matrix_panels.LoadAligned<uint4>(uint(weights + k * kPanel) * 4)) * state[source + k];
      sum = first + i * kSlices < depth ? next : sum;
    }
  }
  [ForceUnroll]
  for (int i = 0; i < 4; ++i) partials[4 * thread + i] = sum[i];
}

// Of each gate of the pass's unit `number`. The last gate is repeated.
float4 sums_of(int number) {
  const int4 starts =
      (min(int4(0, 1, 2, 3), gate_count() - 1) * pass_panels() + number / kPanel) * kSlices * kPanel +
      number % kPanel;
  float4 sums = 0;
  [unroll]
  for (int slice = 0; slice < kSlices; ++slice) {
    const int4 at = starts + slice * kPanel;
    sums += float4(partials[at.x], partials[at.y], partials[at.z], partials[at.w]);
  }
  return sums;
}

float finish_lstm(Sequence sequence, int unit, float4 sums, float cell) {
  if (kInputCount > 4)
    sums.xz += float2(sequence.vector_at(0, unit), sequence.vector_at(2, unit)) * cell;
  const float4 gates = open_gates(sums);
  cell = (kCouplesGates != 0 ? 1 - gates.x : gates.z) * cell + gates.x * candidate_of(sums.w);
  sequence.write(launch.steps + 1, unit, cell);
  const float output_gate =
      kInputCount > 4 ? open_gates(sums.y + sequence.vector_at(1, unit) * cell).x : gates.y;
  return output_gate * apply(kOutputFunction, cell, 0, 0, launch.activation_a.z, launch.activation_b.z).x;
}

float finish_gru(Sequence sequence, int unit, float4 inputs, float4 sums) {
  const float4 gates = open_gates(inputs + sums);
  const float candidate =
      candidate_of(inputs.z + (kCell == kGru ? gates.y * (sums.z + sequence.vector_at(0, unit)) : sums.z));
  return candidate + gates.x * (state[unit] - candidate);
}

// The last pass leaves the next step's state, since every product has read the old one by then.
void run_pass(Sequence sequence, int turn, int pass, bool only_resets, bool is_last, int thread) {
  const int units = pass_panels() * kPanel;
  const int unit = pass * units + thread;
  const int place = sequence.place_of(turn);
  const bool is_running = turn < sequence.length;
  const bool has_unit = (thread < units) & (unit < launch.hidden);
  // These loads arrive during the product.
  float4 inputs = 0;
  float cell = 0;
  if (is_running & has_unit) {
    const int4 offsets = launch.projections * int4(1, place, sequence.index, sequence.direction);
    inputs =
        load_floats(projections, 1,
                    { offsets.x + offsets.y + offsets.z + offsets.w + unit, launch.hidden, gate_count() });
    if (kCell == kLstm)
      cell = turn == 0 ? sequence.first_state(1, unit) : sequence.read(launch.steps + 1, unit);
  }
  if (is_running)
    multiply(sequence.direction, pass * pass_panels(), only_resets, thread);
  GroupMemoryBarrierWithGroupSync();

  if (is_running & has_unit) {
    const float4 sums = sums_of(thread);
    if (only_resets) {
      state[launch.hidden + unit] = open_gates(inputs + sums).y * state[unit];
    } else {
      float result;
      if (kCell == kPlain)
        result = open_gates(inputs + sums).x;
      else if (kCell == kLstm)
        result = finish_lstm(sequence, unit, inputs + sums, cell);
      else
        result = finish_gru(sequence, unit, inputs, sums);
      sequence.write(place, unit, result);
      if (turn == sequence.length - 1)
        sequence.write(launch.steps, unit, result);
      if (is_last)
        state[unit] = result;
    }
  } else if (has_unit) {
    sequence.write(turn, unit, 0);
    if (turn == 0) {
      sequence.write(launch.steps, unit, 0);
      if (kCell == kLstm)
        sequence.write(launch.steps + 1, unit, 0);
    }
  }
  if (is_last & is_running & (thread < units)) {
    [loop]
    for (int earlier = thread; earlier < pass * units; earlier += units)
      state[earlier] = sequence.read(place, earlier);
  }
  GroupMemoryBarrierWithGroupSync();
}

[shader("compute")]
[numthreads(kThreads, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
  const int number = int(group_number(group)) / launch.parts;
  if (number >= launch.batch * launch.directions)
    return;
  const int first_pass = int(group_number(group)) % launch.parts;
  const int index = number / launch.directions;
  const int direction = number % launch.directions;
  const int length = int(lengths.Load(uint(launch.lengths_offset + index * launch.lengths_stride) * 4));
  const Sequence sequence = { index, direction, clamp(length, 0, launch.steps), number * launch.hidden,
                              (launch.runs_back != 0) & (direction == launch.directions - 1) };
  if (launch.first < sequence.length) {
    [loop]
    for (int unit = int(thread); unit < launch.hidden; unit += kThreads)
      state[unit] = launch.first == 0 ? sequence.first_state(0, unit)
                                      : sequence.read(sequence.place_of(launch.first - 1), unit);
  }
  GroupMemoryBarrierWithGroupSync();
  // Negative rounds are those that only reset.
  const int first_round = kCell == kGruResettingFirst ? -launch.passes : 0;
  [loop]
  for (int turn = launch.first; turn < launch.end; ++turn) {
    [loop]
    for (int round = first_round; round < launch.passes; ++round) {
      run_pass(sequence, turn, first_pass + (round < 0 ? round + launch.passes : round),
               (kCell == kGruResettingFirst) & (round < 0),
               (round == launch.passes - 1) & (turn + 1 < launch.end), int(thread));
    }
  }
}
