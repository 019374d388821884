// Runs an ONNX, VGF or TZA model. midframe.h and embed.h explain a job's fields.
import { Copies } from "./copies.js";
import type { Arguments } from "./core.js";
import { MidframeError } from "./errors.js";
import { checkFields } from "./fields.js";
import { type AnyImage, isHostImage, sidesOf, sizeOf } from "./images.js";
import { Lifetime, untilAborted } from "./lifetime.js";
import { Model } from "./model.js";
import type { Size } from "./network_stages.js";
import { OverflowCheck } from "./overflow_check.js";
import { Prewarming } from "./prewarming.js";
import { type Download, Replayer } from "./replayer.js";
import { countIn, trueShape, withoutPadding } from "./run_results.js";
import { type RunnerOptions, writeOptions } from "./runner_options.js";
import { type EncodeOptions, type Runtime, writeTimestamps } from "./runtime.js";
import { RUN_JOB, RUNNER_INFO, TENSOR_INFO } from "./structs.js";
import {
  type BufferTensor,
  blankTensor,
  checkType,
  describeTensor,
  type GpuTensor,
  type ImageTensor,
  type TensorData,
  type TensorInfo,
  writeTensors,
} from "./tensors.js";

export type AnyTensor = TensorData | BufferTensor | ImageTensor<AnyImage>;

export interface RunTensors<Tensor> {
  inputs: Record<string, Tensor>;
  /**
   * One that is left out is dropped. Where run() is given none, it returns each in a new array: all but the
   * state's, or those if there are no others.
   */
  outputs?: Record<string, Tensor>;
  /** Replaces the height and the width of each input that is shaped like an image and leaves both free. */
  size?: Size;
  /** At a cut: this job finds zeros in every state. */
  reset?: boolean;
}

export interface RunResult<Outputs> {
  /** Where a length depends on the data, an array is dense and cut to its shape. A buffer stays padded. */
  outputs: Outputs;
  /** The true shape of each output. */
  shapes: Record<string, number[]>;
  deviceMs: number;
}

const blankTensors = (ports: readonly TensorInfo[]) =>
  Object.fromEntries(ports.map((info) => [info.name, blankTensor(info)]));

function usualOutputs(ports: readonly TensorInfo[]): readonly TensorInfo[] {
  return ports.every(({ isState }) => isState) ? ports : ports.filter((one) => !one.isState && !one.isCount);
}

function isOnHost(tensor: AnyTensor): boolean {
  const { image } = (tensor ?? {}) as Partial<ImageTensor<AnyImage>>;
  return ArrayBuffer.isView(tensor) || Boolean(image && isHostImage(image));
}

export class Runner {
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  readonly #runtime: Runtime;
  readonly #lifetime: Lifetime;
  readonly #handle: number;
  readonly #copies: Copies;
  readonly #replayer: Replayer;
  readonly #overflow: OverflowCheck;
  readonly #prewarming = new Prewarming();
  readonly #preparing = new Set<number[]>();

  private constructor(runtime: Runtime, lifetime: Lifetime, handle: number) {
    this.#runtime = runtime;
    this.#lifetime = lifetime;
    this.#handle = handle;
    this.#copies = new Copies(runtime, lifetime);
    this.#replayer = new Replayer(runtime, this.#copies);
    lifetime.onDispose(() => this.#replayer.forget());
    const { core } = runtime;
    const { inputCount, outputCount } = core.query(RUNNER_INFO, "mf_runner_get_info", handle);
    const list = (role: string, length: number) =>
      Array.from({ length }, (_, i) =>
        describeTensor(core, core.query(TENSOR_INFO, `mf_runner_get_${role}`, handle, i)),
      );
    this.inputs = list("input", inputCount);
    this.outputs = list("output", outputCount);
    const wrapProbe = (own: Lifetime, probe: number) => new Runner(runtime, own, probe);
    this.#overflow = new OverflowCheck(runtime, lifetime, handle, this.inputs, wrapProbe);
  }

  /** @internal */
  static async create(runtime: Runtime, given: RunnerOptions): Promise<Runner> {
    const options = checkFields(given, "the options", "model precision dimensions inputs state signal");
    const lifetime = new Lifetime("the runner", runtime.lifetime);
    return lifetime.create(options.signal, async (signal) => {
      const blocked = options.precision === "fp16" ? "fp16" : "fp32";
      const kernels = runtime.loadGraphKernels(blocked);
      const model = await Model.handleFor(runtime, options.model, lifetime, signal);
      await untilAborted(kernels, signal);
      let handle = 0;
      await runtime.build(signal, (args) => {
        handle = runtime.core.create(
          "mf_runner_create",
          runtime.handle,
          model,
          writeOptions(args, options, model),
        );
        runtime.own(lifetime, "runners", handle, "mf_runner_release");
      });
      return new Runner(runtime, lifetime, handle);
    });
  }

  /** Makes the plan for another size ahead of time, and gives its outputs. */
  prepare(size: Size, signal?: AbortSignal): Promise<TensorInfo[]> {
    return this.#lifetime.run(signal, async (both) => {
      const { core } = this.#runtime;
      const sides = sidesOf(size);
      let outputs: TensorInfo[] = [];
      const describe = (args: Arguments) => {
        const info = args.struct(TENSOR_INFO, {});
        outputs = this.outputs.map((_, i) => {
          core.check("mf_runner_describe_size", this.#handle, ...sides, i, info, 0);
          return describeTensor(core, TENSOR_INFO.read(core.view, info));
        });
      };
      const forget = () => {
        if (!this.#lifetime.isDisposed) core.call("web_runner_forget_size", this.#handle, ...sides);
      };
      this.#preparing.add(sides);
      await this.#runtime.build(both, describe, forget).finally(() => this.#preparing.delete(sides));
      return outputs;
    });
  }

  /** Submits the work itself. Jobs run in order, and their inputs must stay unchanged until they settle. */
  run<Outputs extends Record<string, AnyTensor> = Record<string, TensorData>>(
    given: RunTensors<AnyTensor> & { outputs?: Outputs; signal?: AbortSignal },
  ): Promise<RunResult<Outputs>> {
    return this.#lifetime.queue(given?.signal, async (signal) => {
      const job = checkFields(given, "the job", "inputs outputs size reset signal");
      const { size } = job;
      const described = size ? await this.prepare(size, signal) : this.outputs;
      const wanted: Record<string, AnyTensor> = job.outputs ?? blankTensors(usualOutputs(described));
      const counts = described.filter(({ isCount }) => isCount);
      const outputs: Record<string, AnyTensor> = { ...blankTensors(counts), ...wanted };
      const unread = counts.find(({ name }) => !ArrayBuffer.isView(outputs[name]));
      if (unread)
        throw new MidframeError("invalid-argument", `run() takes '${unread.name}' only as an array`);
      const { inputs = {} } = job;
      const toGpu = () => ({
        inputs: this.#toGpu("input", inputs, this.inputs, size),
        outputs: this.#toGpu("output", outputs, described),
        size,
        reset: job.reset,
      });
      // In a browser, asking for errors is a round trip to another process.
      const hasCopies = [...Object.values(inputs), ...Object.values(outputs)].some(isOnHost);
      const onGpu = hasCopies ? await this.#copies.checked(toGpu) : toGpu();
      signal.throwIfAborted();
      const downloads = Object.entries(outputs).flatMap(([name, destination]): Download[] => {
        const { buffer } = onGpu.outputs[name] as BufferTensor;
        return ArrayBuffer.isView(destination)
          ? [{ name: `output '${name}'`, source: buffer, destination }]
          : [];
      });
      // The buffers of a state change places, so no job is like the one before.
      const repeatable = this.inputs.some(({ isState }) => isState) ? undefined : onGpu;
      const deviceMs = await this.#replayer.run(repeatable, this.#recorder(onGpu), downloads);
      for (const [name, tensor] of Object.entries(outputs)) {
        const key = `output '${name}'`;
        if ("image" in tensor)
          await this.#copies.readImage(key, tensor.image, [{ x: 0, y: 0, ...sizeOf(tensor.image, key) }]);
      }
      try {
        await this.#overflow.check(described, outputs, onGpu, signal);
        for (const status of counts.map(({ name }) => countIn(outputs, name)))
          if (status < 0) this.#runtime.core.check("web_runner_refuse_data", this.#handle, status);
        const shapes = Object.fromEntries(described.map((info) => [info.name, trueShape(info, outputs)]));
        const results = counts.length > 0 ? { ...wanted } : wanted;
        for (const { name, shape } of described.filter((info) => info.counts.length > 0)) {
          const tensor = results[name];
          if (!ArrayBuffer.isView(tensor)) continue;
          const dense = withoutPadding(tensor, shape, shapes[name] as number[]);
          results[name] = job.outputs ? dense : dense.slice();
        }
        return { outputs: results as Outputs, shapes, deviceMs };
      } catch (error) {
        this.#runtime.core.call("web_runner_take_back", this.#handle);
        throw error;
      }
    });
  }

  /**
   * Adds one compute pass to the encoder. Submit that, then call `submitted()` of Midframe. A size without a
   * plan throws "not-ready", and starts `prepare`.
   */
  encode(encoder: GPUCommandEncoder, given: RunTensors<GpuTensor> & EncodeOptions): void {
    const job = checkFields(given, "the job", "inputs outputs size reset timestampWrites");
    this.#lifetime.check();
    const record = () => {
      const isWanted = ([width, height]: number[]) =>
        width === job.size?.width && height === job.size?.height;
      // A matrix kernel that turned out not to compile would make the host's whole encoder invalid.
      if (this.#runtime.matrices.isCompiling && [...this.#preparing].some(isWanted))
        throw new MidframeError("not-ready", "the kernels for this size are being compiled");
      this.#runtime.encode(encoder, this.#recorder(job));
    };
    this.#prewarming.encode(record, () => this.prepare(job.size as Size));
  }

  /** Aborts its jobs, and resolves once they have ended. May be called more than once. */
  dispose(): Promise<void> {
    return this.#lifetime.dispose();
  }

  #toGpu(
    role: "input" | "output",
    tensors: Record<string, AnyTensor>,
    ports: readonly TensorInfo[],
    size?: Size,
  ) {
    const entries = Object.entries(tensors).map(([name, tensor]): [string, GpuTensor] => {
      const key = `${role} '${name}'`;
      const port = ports.find((candidate) => candidate.name === name);
      if (!port) throw new MidframeError("invalid-argument", `the model has no ${key}`);
      if (!ArrayBuffer.isView(tensor)) {
        const { image } = (tensor ?? {}) as Partial<ImageTensor<AnyImage>>;
        return [
          name,
          image
            ? { ...tensor, image: this.#copies.image(key, image, role === "input") }
            : (tensor as BufferTensor),
        ];
      }
      checkType(tensor, port);
      // At another size only the core knows an input's shape.
      if (size) {
        const place = [...sidesOf(size), ports.indexOf(port)];
        this.#runtime.core.check("web_runner_check_input", this.#handle, ...place, tensor.byteLength);
      } else if (tensor.byteLength !== port.bytes) {
        const why = `has ${tensor.length} elements, but its shape is [${port.shape.join(", ")}]`;
        throw new MidframeError("invalid-argument", `the ${key} ${why}`);
      }
      return [
        name,
        { buffer: this.#copies.buffer(key, tensor.byteLength, role === "input" ? tensor : undefined) },
      ];
    });
    return Object.fromEntries(entries);
  }

  #recorder(job: RunTensors<GpuTensor> & EncodeOptions) {
    return (commands: number, args: Arguments) => {
      this.#replayer.forget();
      const [inputs, inputCount] = writeTensors(args, job.inputs);
      const [outputs, outputCount] = writeTensors(args, job.outputs);
      const timestamps = writeTimestamps(args, job.timestampWrites);
      const [width, height] = job.size ? sidesOf(job.size) : [];
      const given = args.struct(RUN_JOB, {
        inputs,
        inputCount,
        outputs,
        outputCount,
        width,
        height,
        timestamps,
      });
      if (job.reset) args.core.check("mf_runner_reset", this.#handle);
      args.core.check("mf_webgpu_record_run", this.#handle, commands, given);
    };
  }
}
