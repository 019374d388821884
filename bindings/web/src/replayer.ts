// Submits a runner's jobs. A small model takes longer to encode than to run, so a job like the one before
// skips the core, and has been encoded while the GPU was running that one.
import { CommandList, encodePart, type Part } from "./command_list.js";
import type { Copies } from "./copies.js";
import { MidframeError } from "./errors.js";
import { CLOCK_BYTES, millisecondsOf, PassClock } from "./pass_clock.js";
import type { Recorder, Runtime } from "./runtime.js";
import { bytesOf } from "./sources.js";

/** An output that goes to host memory. */
export interface Download {
  name: string;
  source: GPUBuffer;
  destination: ArrayBufferView;
}

interface Recording {
  key: unknown[];
  parts: Part[];
  /** For the next job. */
  encoded?: GPUCommandBuffer[];
}

/** Adds every name and value in `given` to `key`. */
function flatten(given: unknown, key: unknown[]): unknown[] {
  if (
    typeof given !== "object" ||
    given === null ||
    given instanceof GPUBuffer ||
    given instanceof GPUTexture
  ) {
    key.push(given);
  } else if (Array.isArray(given) || Object.getPrototypeOf(given) === Object.prototype) {
    for (const [name, value] of Object.entries(given)) {
      key.push(name);
      flatten(value, key);
    }
    key.push(flatten);
  } else {
    key.push(Number.NaN); // Its getters could hide a change, so it equals nothing.
  }
  return key;
}

const areEqual = (a: unknown[], b: unknown[]) => a.length === b.length && a.every((one, i) => one === b[i]);

export class Replayer {
  #latest?: Recording;

  constructor(
    readonly runtime: Runtime,
    readonly copies: Copies,
  ) {}

  /** Must follow whatever else the core records for the runner, since that reuses the job's parameters. */
  forget(): void {
    this.#latest = undefined;
  }

  /**
   * Resolves to the time on the GPU once the downloads are filled. `record` must depend on nothing but `job`;
   * without a `job` it is always called.
   */
  async run(job: object | undefined, record: Recorder<void>, downloads: Download[]): Promise<number> {
    const { runtime, copies } = this;
    try {
      const { passes, stagings, mapped } = await runtime.inOwnFrame(() =>
        this.#submit(job, record, downloads),
      );
      const hasResult = await mapped;
      runtime.checkDevice();
      if (!hasResult) throw new MidframeError("device", "the device gave no result, and may be lost");
      const [ticks, ...contents] = stagings.map((staging) => staging.getMappedRange());
      for (const [i, { destination }] of downloads.entries())
        bytesOf(destination).set(new Uint8Array(contents[i] as ArrayBuffer, 0, destination.byteLength));
      const deviceMs = millisecondsOf(ticks as ArrayBuffer, passes);
      for (const staging of stagings) staging.unmap();
      return deviceMs;
    } catch (error) {
      this.forget();
      copies.forgetAll(); // Some may be invalid, or still mapped.
      throw error;
    }
  }

  #submit(job: object | undefined, record: Recorder<void>, downloads: Download[]) {
    const { runtime, copies } = this;
    const { device } = runtime;
    const times = copies.staging("the times", CLOCK_BYTES);
    const targets = downloads.map(({ name, source }) => copies.staging(name, source.size));
    const stagings = [times, ...targets];
    // An evicted plan's buffers are among what the core destroys.
    const key = flatten([job ?? Number.NaN, stagings, runtime.core.binder.destroyedCount], []);
    const repeated = this.#latest && areEqual(this.#latest.key, key) ? this.#latest : undefined;
    const { parts, encoded } = repeated ?? this.#record(key, record);

    const clock = PassClock.of(runtime);
    const encode = (part: Part, index: number) => {
      const encoder = device.createCommandEncoder();
      encodePart(encoder, part, clock?.writesOf(index));
      if (index + 1 < parts.length) return encoder.finish();
      // Either way, the mapping waits for the job.
      if (clock) clock.copyTo(encoder, times, parts.length);
      else encoder.clearBuffer(times);
      for (const [i, { source }] of downloads.entries())
        encoder.copyBufferToBuffer(source, 0, targets[i] as GPUBuffer, 0, source.size);
      return encoder.finish();
    };
    for (const [i, part] of parts.entries()) device.queue.submit([encoded?.[i] ?? encode(part, i)]);
    const mapped = Promise.all(stagings.map((staging) => staging.mapAsync(GPUMapMode.READ))).then(
      () => true,
      () => false,
    );
    // Only a job that has come twice is likely to come again.
    if (repeated) repeated.encoded = parts.map(encode);
    return { passes: parts.length, stagings, mapped };
  }

  #record(key: unknown[], record: Recorder<void>): Recording {
    const list = new CommandList();
    this.runtime.record(list as unknown as GPUCommandEncoder, record);
    this.#latest = { key, parts: list.parts };
    return this.#latest;
  }
}
