// The core on one device: its frames, its submissions, and the standard weights that it has loaded.
import { chore, nextTask } from "./chores.js";
import type { Arguments, Core, FunctionName } from "./core.js";
import { MidframeError } from "./errors.js";
import { checked } from "./gpu.js";
import { type KernelTexts, type Pack, packOf } from "./kernel_texts.js";
import { Lifetime, untilAborted } from "./lifetime.js";
import { Matrices } from "./matrices.js";
import { PlanningPause } from "./planning_pause.js";
import { coreResources, Ledger, type Resources } from "./resources.js";
import { inFolder, loadBytes, type Source } from "./sources.js";
import { checkNumber, DEVICE_OPTIONS, OUTCOME, TIMESTAMPS } from "./structs.js";

export type WeightsSource = string | URL | ((name: string, signal: AbortSignal) => Source | Promise<Source>);

export interface RuntimeOptions {
  weights?: WeightsSource;
  maxCachedPlans?: number;
}

export interface EncodeOptions {
  /** For the one compute pass that is encoded. */
  timestampWrites?: GPUComputePassTimestampWrites;
}

export interface Outcome {
  /** The time on the GPU; 0 where the device lacks timestamp-query. */
  deviceMs: number;
  repairedPixels: number;
  /** 0 where automatic exposure found no light. */
  inputScale: number;
}

/** Adds a recording to the encoder, which is given as its handle. */
export type Recorder<T> = (encoder: number, args: Arguments) => T;

interface Attempt {
  /** Loads what the core asked for in vain. */
  loadMissing?: (signal: AbortSignal) => Promise<void>;
  releases: (() => void)[];
}

const NO_DOT_PRODUCTS = 1;
const NO_INDEX = 2 ** 32 - 1;
const DEFAULT_CACHED_PLANS = 4;
/** Far longer than any frame takes to encode, so the host has forgotten to say that it submitted. */
const PATIENCE_MS = 1000;

export function writeTimestamps(args: Arguments, writes: GPUComputePassTimestampWrites | undefined): number {
  if (!writes) return 0;
  return args.struct(TIMESTAMPS, {
    querySet: args.object(writes.querySet, GPUQuerySet, "the query set"),
    beginningIndex: checkNumber(
      writes.beginningOfPassWriteIndex ?? NO_INDEX,
      "u32",
      "beginningOfPassWriteIndex",
    ),
    endIndex: checkNumber(writes.endOfPassWriteIndex ?? NO_INDEX, "u32", "endOfPassWriteIndex"),
  });
}

export class Runtime {
  readonly lifetime = new Lifetime("Midframe");
  readonly ledger = new Ledger();
  readonly matrices: Matrices;
  readonly maxCachedPlans: number;
  readonly hasDotProducts = navigator.gpu.wgslLanguageFeatures?.has("packed_4x8_integer_dot_product");
  /** The mf_device, or 0 once it has gone. */
  handle: number;
  /** A denoiser has compiled the fastest kernels, so later ones gain nothing by starting on others. */
  hasSettled = false;
  /** A quick start has given the page an image, so later denoisers wait for the fastest kernels. */
  hasGivenImage = false;
  readonly #weightsSource?: WeightsSource;
  readonly #weights = new Map<string, number>();
  /** Set while `build` is calling `make`. */
  #attempt?: Attempt;
  // A browser orders everything after a submission, so for the core a frame has finished once it is submitted.
  #frame = 0;
  #firstUnsubmitted?: number;
  readonly #waiting: (() => void)[] = [];
  #loss?: string;

  constructor(
    readonly core: Core,
    readonly device: GPUDevice,
    readonly kernels: KernelTexts,
    options: RuntimeOptions,
    closeDevice: () => unknown,
  ) {
    this.maxCachedPlans = options.maxCachedPlans || DEFAULT_CACHED_PLANS;
    this.#weightsSource = options.weights;
    this.matrices = new Matrices(this);
    this.handle = core.withArguments((args) => {
      const given = args.struct(DEVICE_OPTIONS, {
        device: args.object(device, GPUDevice, "the device"),
        flags: this.hasDotProducts ? 0 : NO_DOT_PRODUCTS,
        maxCachedPlans: this.maxCachedPlans,
      });
      core.binder.borrow(device);
      return core.create("web_adopt_device", given);
    });
    core.findWeights = (name) => {
      if (!this.#weights.has(name) && this.#attempt)
        this.#attempt.loadMissing = (signal) => this.#loadWeights(name, signal);
      return this.#weights.get(name) ?? 0;
    };
    core.kernelText = (name) => {
      const [text, pack] = [kernels.find(name), packOf(name)];
      if (text === undefined && pack && this.#attempt)
        this.#attempt.loadMissing = (signal) => untilAborted(kernels.load(pack), signal);
      return text;
    };
    this.lifetime.onDispose(() => {
      core.call("mf_device_release", this.handle);
      core.binder.giveBack(device);
      this.handle = 0;
      closeDevice();
    });
    // Weakly, or a device that outlives Midframe would keep the core's memory.
    const runtime = new WeakRef(this);
    device.lost.then(Runtime.#noteLoss.bind(undefined, runtime));
  }

  static #noteLoss(runtime: WeakRef<Runtime>, { message }: GPUDeviceLostInfo): void {
    const alive = runtime.deref();
    if (alive) alive.#loss = message;
  }

  checkDevice(): void {
    if (this.#loss !== undefined) throw new MidframeError("device", `the device was lost: ${this.#loss}`);
  }

  /** Loads the kernels that a runner or an upscaler is likely to need. A missing one makes planning start again. */
  loadGraphKernels(...packs: Pack[]): Promise<void> {
    const { matrices, int8Matrices } = this.matrices.report;
    if (matrices.isAvailable || int8Matrices.isAvailable) packs.push("graph_matrices");
    const loading = this.kernels.load("graphs", ...packs);
    loading.catch(() => {}); // The caller may fail before it waits.
    return loading;
  }

  loadModel(bytes: Uint8Array): number {
    return this.core.withArguments((args) =>
      this.core.create("mf_model_load_memory", args.bytes(bytes), bytes.length),
    );
  }

  /**
   * Calls `make` until it has all the weights and kernels that it asks for, then waits for what it has started.
   * If a matrix kernel fails, what `make` gave to `own` is released, and it is called again for the portable ones.
   * `onRefusal` hears of a failure even after an abort, when nobody waits any more.
   * `mayUse` spares the call the wait for other kernels that are being compiled, and their failures.
   */
  async build(
    signal: AbortSignal,
    make: (args: Arguments) => void,
    onRefusal = () => {},
    mayUse?: (kernel: string) => boolean,
  ): Promise<void> {
    for (;;) {
      const { isSound, releases } = await this.#plan(signal, make, mayUse);
      isSound.then(
        (holds) => holds || onRefusal(),
        // Nothing is built for an invalid size, though a cached plan may seem to hold it.
        (error) => error?.code === "invalid-argument" || onRefusal(),
      );
      const holds = await untilAborted(isSound, signal);
      this.checkDevice();
      if (holds) return;
      for (const release of releases) release();
    }
  }

  /** For an encoder that the host submits. */
  encode<T>(encoder: GPUCommandEncoder, record: Recorder<T>): T {
    const result = this.record(encoder, record);
    this.#firstUnsubmitted ??= this.#frame;
    return result;
  }

  submitted(): void {
    this.#firstUnsubmitted = undefined;
    for (const resume of this.#waiting.splice(0)) resume();
    if (this.handle !== 0) this.#beginFrame();
  }

  /**
   * Records and submits, once no encoder of the host is open. `readOutcome` names the function that gives the
   * recording's outcome, followed by its first arguments.
   */
  async submit<T>(record: Recorder<T>, ...readOutcome: [FunctionName, ...number[]]): Promise<[T, Outcome]> {
    while (this.#firstUnsubmitted !== undefined) await this.#hostSubmission();
    let frame = 0;
    const read = () => this.core.query(OUTCOME, ...readOutcome);
    let answered: Promise<ReturnType<typeof read>> | undefined;
    const result = await checked(this.device, () => {
      const encoder = this.device.createCommandEncoder();
      const recorded = this.record(encoder, record, true);
      frame = this.#frame;
      this.device.queue.submit([encoder.finish()]);
      this.#beginFrame();
      read(); // Which asks for the mapping.
      answered = this.core.binder.afterMappings(read);
      return recorded;
    }).finally(() => answered?.catch(() => {})); // Even after a refusal, the object must outlive the reading.
    const outcome = await (answered as NonNullable<typeof answered>);
    this.checkDevice();
    if (outcome.frame < frame)
      throw new MidframeError("device", "the device gave no result, and may be lost");
    const { repairedPixels, inputScale } = outcome;
    return [result, { deviceMs: 1000 * outcome.deviceSeconds, repairedPixels, inputScale }];
  }

  /** Calls `work`, which must submit all that it records, once no encoder of the host is open. */
  async inOwnFrame<T>(work: () => T): Promise<T> {
    while (this.#firstUnsubmitted !== undefined) await this.#hostSubmission();
    this.checkDevice();
    return checked(this.device, () => {
      const frame = this.#frame;
      const result = work();
      if (frame !== this.#frame) this.#beginFrame();
      return result;
    });
  }

  record<T>(encoder: GPUCommandEncoder, record: Recorder<T>, wantsOutcome = false): T {
    this.checkDevice();
    this.core.call("web_want_outcomes", this.handle, wantsOutcome);
    this.#beginFrame();
    return this.core.onWebGpu((args) => record(args.object(encoder, GPUCommandEncoder, "the encoder"), args));
  }

  /** Hands the handle to `lifetime`, and counts it. */
  own(lifetime: Lifetime, kind: string, handle: number, release: FunctionName): number {
    const counted = this.ledger.count(kind, 0, lifetime === this.lifetime);
    let isHeld = true;
    const releaseOnce = () => {
      if (!isHeld) return;
      isHeld = false;
      this.core.call(release, handle);
      counted.noteDestroyed();
    };
    lifetime.onDispose(releaseOnce);
    this.#attempt?.releases.push(releaseOnce);
    return handle;
  }

  resources(): Resources {
    const live = this.core.binder.objectCount;
    // Once the device has gone, so has the core's ledger; whatever it still had would be in the binder.
    const leftOver = { live, created: live, destroyed: 0, pending: 0, peak: live, bytes: 0, isShared: true };
    const ofCore = this.handle !== 0 ? coreResources(this.core, this.handle) : { "shared objects": leftOver };
    return { ...ofCore, ...this.ledger.snapshot() };
  }

  /** Calls `make`, each time in a task of its own, until it has neither paused nor lacked anything. */
  async #plan(signal: AbortSignal, make: (args: Arguments) => void, mayUse?: (kernel: string) => boolean) {
    const pause = new PlanningPause(this.core);
    try {
      for (;;) {
        signal.throwIfAborted();
        const attempt: Attempt = { releases: [] };
        this.#attempt = attempt;
        const planned = checked(this.device, () => pause.during(() => this.core.onWebGpu(make)));
        this.#attempt = undefined;
        const made = Promise.all([planned, this.#uploadWeights()]);
        if (!attempt.loadMissing && !pause.isPaused)
          return { isSound: this.#isSound(made, mayUse), releases: attempt.releases };
        made.catch(() => {});
        const { failureCount } = this.matrices;
        await attempt.loadMissing?.(signal);
        await nextTask();
        // The steps may be laid out for matrices that have been dropped since.
        if (failureCount !== this.matrices.failureCount) pause.clear();
      }
    } finally {
      pause.release();
    }
  }

  /** Uploads the weights of the plans that have just been made, a layer at a time. */
  async #uploadWeights(): Promise<void> {
    const { core, device } = this;
    const uploads = core.call("web_uploads_take", this.handle);
    const uploadLayer = () => core.onWebGpu(() => core.check("web_uploads_run_next", uploads));
    const count = core.call("web_uploads_count", uploads);
    const layers = Array.from({ length: count }, () => chore(() => checked(device, uploadLayer)));
    void chore(() => core.call("web_uploads_release", uploads));
    await Promise.all(layers);
  }

  /** False if what was made may hold a matrix kernel that has failed. */
  async #isSound(made: Promise<unknown>, mayUse?: (kernel: string) => boolean): Promise<boolean> {
    const failuresBefore = this.matrices.failureCount;
    const isUnchanged = () => this.matrices.failureCount === failuresBefore;
    const compiled = this.core.binder.compiled(mayUse).catch((cause: Error) => {
      throw new MidframeError("device", `a kernel did not compile: ${cause.message}`, { cause });
    });
    try {
      await Promise.all([made, compiled]);
    } catch (error) {
      if ((error as MidframeError)?.code !== "device" || isUnchanged()) throw error;
    }
    return isUnchanged();
  }

  /** Recordings must be submitted in the order in which they were made. */
  #hostSubmission(): Promise<void> {
    return new Promise((resolve, reject) => {
      const why = "submit the encoder that was given to encode(), and call submitted()";
      const timer = setTimeout(() => reject(new MidframeError("busy", why)), PATIENCE_MS);
      this.#waiting.push(() => resolve(clearTimeout(timer)));
    });
  }

  #beginFrame(): void {
    const finished = (this.#firstUnsubmitted ?? this.#frame + 1) - 1;
    this.core.check("mf_device_begin_frame", this.handle, BigInt(++this.#frame), BigInt(finished));
  }

  async #loadWeights(name: string, signal: AbortSignal): Promise<void> {
    const from = this.#weightsSource;
    if (from === undefined)
      throw new MidframeError("io", `${name} is needed; give Midframe.create the folder of the weights`);
    const source = typeof from === "function" ? from(name, signal) : inFolder(from, name);
    const bytes = await loadBytes(await untilAborted(Promise.resolve(source), signal), signal);
    signal.throwIfAborted();
    if (this.#weights.has(name)) return;
    try {
      this.#weights.set(
        name,
        this.own(this.lifetime, "standard weights", this.loadModel(bytes), "mf_model_release"),
      );
    } catch (error) {
      throw error instanceof MidframeError
        ? new MidframeError(error.code, `${name}: ${error.message}`)
        : error;
    }
  }
}
