// Stands in for an encoder, and keeps what the core records so that it can be encoded again and again.

interface Dispatch {
  pipeline: GPUComputePipeline;
  groups: { index: number; group: GPUBindGroup; offsets: number[] }[];
  x: number;
  y: number;
  z: number;
}

/** A command buffer's worth: transfers, and then one pass. */
export interface Part {
  transfers: ((encoder: GPUCommandEncoder) => void)[];
  dispatches: Dispatch[];
}

/** The GPU starts on this many while the rest are submitted. Each later part is twice as long. */
const FIRST_DISPATCHES = 16;

/** Has the methods of an encoder and of a compute pass that the core calls in a recording without a readback. */
export class CommandList {
  readonly [Symbol.toStringTag] = "GPUCommandEncoder";
  readonly parts: Part[] = [{ transfers: [], dispatches: [] }];
  #pipeline?: GPUComputePipeline;
  #groups: Dispatch["groups"] = [];

  clearBuffer(buffer: GPUBuffer, offset: number, size: number): void {
    this.#partWithAtMost(0).transfers.push((encoder) => encoder.clearBuffer(buffer, offset, size));
  }

  copyBufferToBuffer(source: GPUBuffer, from: number, target: GPUBuffer, to: number, size: number): void {
    this.#partWithAtMost(0).transfers.push((encoder) =>
      encoder.copyBufferToBuffer(source, from, target, to, size),
    );
  }

  beginComputePass(): this {
    return this;
  }

  setPipeline(pipeline: GPUComputePipeline): void {
    this.#pipeline = pipeline;
  }

  /** The core sets every group for every dispatch, so a part may start anywhere. */
  setBindGroup(index: number, group: GPUBindGroup, offsets: number[]): void {
    this.#groups.push({ index, group, offsets });
  }

  dispatchWorkgroups(x: number, y: number, z: number): void {
    const { dispatches } = this.#partWithAtMost(FIRST_DISPATCHES * 2 ** (this.parts.length - 1) - 1);
    dispatches.push({ pipeline: this.#pipeline as GPUComputePipeline, groups: this.#groups, x, y, z });
    this.#groups = [];
  }

  end(): void {}

  #partWithAtMost(dispatches: number): Part {
    if ((this.parts.at(-1) as Part).dispatches.length > dispatches)
      this.parts.push({ transfers: [], dispatches: [] });
    return this.parts.at(-1) as Part;
  }
}

export function encodePart(
  encoder: GPUCommandEncoder,
  { transfers, dispatches }: Part,
  timestampWrites?: GPUComputePassTimestampWrites,
): void {
  for (const transfer of transfers) transfer(encoder);
  const pass = encoder.beginComputePass({ label: "Midframe", timestampWrites });
  let current: GPUComputePipeline | undefined;
  for (const { pipeline, groups, x, y, z } of dispatches) {
    if (pipeline !== current) pass.setPipeline(pipeline);
    current = pipeline;
    for (const { index, group, offsets } of groups) pass.setBindGroup(index, group, offsets);
    pass.dispatchWorkgroups(x, y, z);
  }
  pass.end();
}
