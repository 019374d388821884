// A kernel with its constants, compiled in the background.
import { chore } from "./chores.js";
import { checked } from "./gpu.js";
import { specialize } from "./wgsl/specialize.js";
import { type Module, parse } from "./wgsl/syntax.js";

/**
 * Kernels that are not specialised. NVIDIA's driver would make 4% slower code of Winograd's. The starters have too
 * little dead code to repay specialising, and a first image waits for them.
 */
const KEPT_WHOLE = /^(winograd_conv_f16|starter_(conv|exposure|cell))/;

export class Shader {
  whole?: GPUShaderModule;
  #parsed?: Module;

  constructor(readonly wgsl: string) {}

  parse(): Module {
    this.#parsed ??= parse(this.wgsl);
    return this.#parsed;
  }
}

export interface PipelineRequest {
  label: string;
  layout: GPUPipelineLayout;
  compute: { module: Shader; constants: Record<string, number> };
}

export class Pipeline {
  #code?: string;
  #module?: GPUShaderModule;
  #ready?: GPUComputePipeline;
  #failure?: Error;
  #isDestroyed = false;

  constructor(
    private readonly device: GPUDevice,
    readonly request: PipelineRequest,
  ) {}

  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  async compile(): Promise<void> {
    this.#failure = undefined;
    const { label, compute } = this.request;
    const writing = KEPT_WHOLE.test(label) ? [] : [() => compute.module.parse(), () => this.#write()];
    const stages = [...writing, () => this.#compileAsync()];
    try {
      await Promise.all(
        stages.map((stage) => chore<unknown>(() => this.#ready || this.#isDestroyed || stage())),
      );
    } catch (error) {
      this.#failure = error as Error;
      throw error;
    }
  }

  /** One that is wanted before it has been compiled is compiled at once. */
  get(): GPUComputePipeline {
    if (this.#failure) throw this.#failure;
    this.#ready ??= this.device.createComputePipeline(this.#describe());
    return this.#ready;
  }

  destroy(): void {
    this.#isDestroyed = true;
  }

  #write(): string {
    const { module, constants } = this.request.compute;
    this.#code ??= specialize(module.parse(), constants);
    return this.#code;
  }

  #describe(): GPUComputePipelineDescriptor {
    const { label, layout, compute } = this.request;
    if (KEPT_WHOLE.test(label)) {
      compute.module.whole ??= this.device.createShaderModule({ label, code: compute.module.wgsl });
      this.#module = compute.module.whole;
      return {
        label,
        layout,
        compute: { module: this.#module, entryPoint: "main", constants: compute.constants },
      };
    }
    this.#module ??= this.device.createShaderModule({ label, code: this.#write() });
    return { label, layout, compute: { module: this.#module, entryPoint: "main" } };
  }

  async #compileAsync(): Promise<void> {
    const described = checked(this.device, () => this.#describe());
    const compiled = this.#module && this.device.createComputePipelineAsync(this.#describe());
    compiled?.catch(() => {});
    await described; // The shader's error says more than the pipeline's.
    const ready = await compiled;
    this.#ready ??= ready;
  }
}
