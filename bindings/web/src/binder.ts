// The WebAssembly core's imports for WebGPU, as declared in wasm/page.h, and the table that maps its handles to objects.
import { chore } from "./chores.js";
import { MidframeError } from "./errors.js";
import { Pipeline, type PipelineRequest, Shader } from "./pipeline.js";

export interface Heap {
  bytes(at: number, length: number): Uint8Array<ArrayBuffer>;
  text(at: number, length?: number): string;
  kernelText(name: string): string | undefined;
  answerMapping(request: number, isMapped: boolean): void;
}

/** These kernels serve only jobs that bring a tensor as an image, so no creation waits for them. */
const CONVERSIONS = ["image_to_tensor", "tensor_to_image"];
const CONVERSION_DELAY_MS = 250;

type Method = (...args: unknown[]) => unknown;
type Methods = Record<string, Method | undefined>;

const mappedRanges = new WeakMap<GPUBuffer, ArrayBuffer>();

/** WebGPU gives a range only once for each mapping, and empties it when the buffer is unmapped. */
function mappedRangeOf(buffer: GPUBuffer): ArrayBuffer {
  const earlier = mappedRanges.get(buffer);
  const range = earlier?.byteLength ? earlier : buffer.getMappedRange();
  mappedRanges.set(buffer, range);
  return range;
}

export class Binder {
  /** A hook that may wrap each compilation, for instance to absorb its failure. `compiled()` waits for the result. */
  watchCompilation = (_kernel: string, compiled: Promise<void>) => compiled;
  /** Counts destroyed buffers, textures and query sets. When it changes, recorded commands may be stale. */
  destroyedCount = 0;
  readonly #objects = new Map<number, object>();
  readonly #borrowed = new Map<object, { handle: number; count: number }>();
  /** Pending compilations, each with the name of its kernel. */
  readonly #compilations = new Map<Promise<unknown>, string>();
  /** The core hears of mappings in the order in which it asked for them. */
  #answers: Promise<unknown> = Promise.resolve();
  #latestHandle = 0;
  #failure?: Error;

  /** How many objects the core has made or borrowed, and still has. */
  get objectCount(): number {
    return this.#objects.size;
  }

  /** An object keeps one handle for as long as it is borrowed, so that the core can tell when two are one. */
  borrow(object: object): number {
    const entry = this.#borrowed.get(object) ?? { handle: this.#add(object), count: 0 };
    entry.count += 1;
    this.#borrowed.set(object, entry);
    return entry.handle;
  }

  giveBack(object: object): void {
    const entry = this.#borrowed.get(object);
    if (!entry || --entry.count > 0) return;
    this.#borrowed.delete(object);
    this.#objects.delete(entry.handle);
  }

  /** Rejects if a pipeline that is being compiled fails. */
  async compiled(isWanted = (_kernel: string) => true): Promise<void> {
    await Promise.all([...this.#compilations].map(([compiled, kernel]) => isWanted(kernel) && compiled));
  }

  /** The core keeps a pipeline that has failed, and would give it to the next plan as if it were sound. */
  recompileFailures(isWanted: (kernel: string) => boolean): void {
    for (const object of this.#objects.values())
      if (object instanceof Pipeline && object.hasFailed && isWanted(object.request.label))
        track(this.#compilations, object.request.label, object.compile());
  }

  /** Calls `look` when the core has heard of the mappings that it has asked for so far, and of no later one. */
  afterMappings<T>(look: () => T | Promise<T>): Promise<T> {
    const seen = this.#answers.then(look);
    this.#answers = seen.catch(() => {});
    return seen;
  }

  /** Throws the first exception of WebGPU's since the last check. */
  check(): void {
    const cause = this.#failure;
    this.#failure = undefined;
    if (cause) throw new MidframeError("device", `WebGPU refused a call: ${cause.message}`, { cause });
  }

  /** An exception would tear through the core, so it is kept for `check`, and the core gets null. */
  imports(heap: Heap): WebAssembly.ModuleImports {
    const guard =
      (call: (...args: number[]) => unknown) =>
      (...args: number[]) => {
        try {
          return call(...args);
        } catch (error) {
          this.#failure ??= error as Error;
          return 0;
        }
      };
    return Object.fromEntries(
      Object.entries(this.#functions(heap)).map(([name, call]) => [name, guard(call)]),
    );
  }

  #functions(heap: Heap) {
    const device = (handle: number) => this.#get<GPUDevice>(handle);
    const buffer = (handle: number) => this.#get<GPUBuffer>(handle);
    const pass = (handle: number) => this.#get<GPUComputePassEncoder>(handle);
    const property = (handle: number, path: number) =>
      heap
        .text(path)
        .split(".")
        .reduce<unknown>((object, name) => (object as Methods | undefined)?.[name], this.#get(handle));
    const parse = (json: number) => this.#withObjects(JSON.parse(heap.text(json))) as unknown[];

    return {
      release: (handle: number) => {
        const object = this.#get<Partial<GPUBuffer>>(handle);
        this.#objects.delete(handle);
        if (!object.destroy) return;
        object.destroy();
        this.destroyedCount += 1;
      },
      number: (handle: number, path: number) => Number(property(handle, path) ?? 0),
      equals: (handle: number, path: number, text: number) => property(handle, path) === heap.text(text),
      hasFeature: (handle: number, name: number) => device(handle).features.has(heap.text(name)),
      invoke: (handle: number, method: number, json: number) => {
        const object = this.#get<Methods>(handle);
        const made = (object[heap.text(method)] as Method).apply(object, parse(json));
        return made ? this.#add(made) : 0;
      },
      createBindGroup: (handle: number, layout: number, at: number, count: number) => {
        const numbers = new Float64Array(heap.bytes(at, 0).buffer, at, 4 * count);
        const entries = Array.from({ length: count }, (_, i) => {
          const [binding = 0, object = 0, offset, size = 0] = numbers.subarray(4 * i);
          const resource =
            size < 0 ? this.#get<GPUTextureView>(object) : { buffer: buffer(object), offset, size };
          return { binding, resource };
        });
        return this.#add(device(handle).createBindGroup({ layout: this.#get(layout), entries }));
      },
      createShader: (kernel: number, additions: number) =>
        this.#add(new Shader(heap.text(additions) + heap.kernelText(heap.text(kernel)))),
      createPipeline: (handle: number, json: number) =>
        this.#add(this.#compile(device(handle), parse(json)[0] as PipelineRequest)),
      writeBuffer: (handle: number, target: number, offset: number, data: number, length: number) =>
        device(handle).queue.writeBuffer(buffer(target), offset, heap.bytes(data, length)),
      mapBuffer: (handle: number, request: number) => {
        const isMapped = buffer(handle)
          .mapAsync(GPUMapMode.READ)
          .then(
            () => true,
            () => false,
          );
        void this.afterMappings(async () => heap.answerMapping(request, await isMapped));
      },
      readMapped: (handle: number, destination: number, length: number) =>
        heap.bytes(destination, length).set(new Uint8Array(mappedRangeOf(buffer(handle)), 0, length)),
      setPipeline: (handle: number, pipeline: number) =>
        pass(handle).setPipeline(this.#get<Pipeline>(pipeline).get()),
      setBindGroup: (handle: number, index: number, group: number, offset: number) =>
        pass(handle).setBindGroup(index, this.#get<GPUBindGroup>(group), offset < 0 ? [] : [offset]),
      dispatch: (handle: number, x: number, y: number, z: number) => pass(handle).dispatchWorkgroups(x, y, z),
    };
  }

  #compile(device: GPUDevice, request: PipelineRequest): Pipeline {
    const pipeline = new Pipeline(device, request);
    if (CONVERSIONS.includes(request.label)) this.#compileWhenIdle(pipeline).catch(() => {});
    else track(this.#compilations, request.label, this.watchCompilation(request.label, pipeline.compile()));
    return pipeline;
  }

  /** A browser has few threads for compiling, and the first job follows at once. */
  async #compileWhenIdle(pipeline: Pipeline): Promise<void> {
    await chore(() => Promise.allSettled(this.#compilations.keys()));
    await new Promise((resolve) => setTimeout(resolve, CONVERSION_DELAY_MS));
    await pipeline.compile();
  }

  /** JSON.parse takes several times as long with a reviver. */
  #withObjects(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    const fields = value as Record<string, unknown>;
    if (fields.$) return this.#get(fields.$ as number);
    for (const key of Object.keys(fields)) fields[key] = this.#withObjects(fields[key]);
    return fields;
  }

  #add(object: object): number {
    // A page that records for weeks would run out of 32-bit numbers.
    do this.#latestHandle = (this.#latestHandle % 2 ** 30) + 1;
    while (this.#objects.has(this.#latestHandle));
    this.#objects.set(this.#latestHandle, object);
    return this.#latestHandle;
  }

  #get<T>(handle: number): T {
    return this.#objects.get(handle) as T;
  }
}

function track(pending: Map<Promise<unknown>, string>, kernel: string, promise: Promise<unknown>): void {
  const forget = () => pending.delete(promise);
  pending.set(promise, kernel);
  promise.then(forget, forget);
}
