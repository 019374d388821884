// The C++ core as a WebAssembly instance, and the arguments of calls into it.
import { Binder, type Heap } from "./binder.js";
import { ERROR_CODES, MidframeError } from "./errors.js";
import { type Fields, type Kind, readNumber, type Struct, type Values } from "./structs.js";

type CoreFunction = (...args: (number | bigint | boolean)[]) => number;
export type FunctionName = `mf_${string}` | `web_${string}` | "malloc" | "free" | "_initialize";

/** What the C library imports and has no use for here. Any other import fails the instantiation. */
const UNUSED_IMPORTS = /^(fd_|__syscall_|environ_get$|clock_time_get$|emscripten_notify_memory_growth$)/;
const NOT_IMPLEMENTED = 52;
const decoder = new TextDecoder();
const encoder = new TextEncoder();

export class Core implements Heap {
  readonly binder = new Binder();
  /** Gives a model's handle, or 0. */
  findWeights: (name: string) => number = () => 0;
  kernelText: (name: string) => string | undefined = () => undefined;
  #exports: WebAssembly.Exports = {};
  #view = new DataView(new ArrayBuffer(0));

  static async instantiate(module: WebAssembly.Module): Promise<Core> {
    const core = new Core();
    const imports: Record<string, WebAssembly.ModuleImports> = {};
    for (const { module: group, name } of WebAssembly.Module.imports(module))
      if (UNUSED_IMPORTS.test(name)) imports[group] = { ...imports[group], [name]: () => NOT_IMPLEMENTED };
    const describeEmptyEnvironment = (count: number, bytes: number) => {
      for (const at of [count, bytes]) core.view.setUint32(at, 0);
      return 0;
    };
    Object.assign(imports.wasi_snapshot_preview1 ?? {}, { environ_sizes_get: describeEmptyEnvironment });
    imports.page = {
      ...core.binder.imports(core),
      hasKernel: (name: number) => core.kernelText(core.text(name)) !== undefined,
      findWeights: (name: number) => core.findWeights(core.text(name)),
    };
    core.#exports = (await WebAssembly.instantiate(module, imports)).exports;
    core.call("_initialize");
    return core;
  }

  /** Growing the memory detaches all views of it, so none is kept across a call. */
  get view(): DataView<ArrayBuffer> {
    const { buffer } = this.#exports.memory as WebAssembly.Memory;
    if (this.#view.buffer !== buffer) this.#view = new DataView(buffer);
    return this.#view;
  }

  bytes(at: number, length: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.view.buffer, at, length);
  }

  text(at: number, length = new Uint8Array(this.view.buffer, at).indexOf(0)): string {
    return decoder.decode(this.bytes(at, length));
  }

  number(at: number, kind: Kind): number {
    return readNumber(this.view, at, kind);
  }

  answerMapping(request: number, isMapped: boolean): void {
    this.call("web_answer_mapping", request, isMapped);
  }

  call(name: FunctionName, ...args: Parameters<CoreFunction>): number {
    return (this.#exports[name] as CoreFunction)(...args);
  }

  /** For a function that returns a status. */
  check(name: FunctionName, ...args: Parameters<CoreFunction>): void {
    const status = this.call(name, ...args);
    if (status !== 0)
      throw new MidframeError(ERROR_CODES[status - 1] ?? "internal", this.text(this.call("mf_last_error")));
  }

  withArguments<T>(use: (args: Arguments) => T): T {
    const args = new Arguments(this);
    try {
      return use(args);
    } finally {
      args.free();
    }
  }

  /** As `withArguments`, for calls that reach WebGPU. Its exceptions explain any failure of the core's. */
  onWebGpu<T>(use: (args: Arguments) => T): T {
    try {
      return this.withArguments(use);
    } finally {
      this.binder.check();
    }
  }

  /** For a function whose last parameter receives a handle. */
  create(name: FunctionName, ...leading: number[]): number {
    return this.withArguments((args) => {
      const place = args.allocate(4);
      this.check(name, ...leading, place);
      return this.number(place, "u32");
    });
  }

  /** For a function whose last parameter is a struct that it fills. */
  query<F extends Fields>(struct: Struct<F>, name: FunctionName, ...leading: Parameters<CoreFunction>) {
    return this.withArguments((args) => {
      const place = args.struct(struct, {});
      this.check(name, ...leading, place);
      return struct.read(this.view, place);
    });
  }
}

/** Memory and handles that last until `free`. */
export class Arguments {
  readonly #allocations: number[] = [];
  readonly #borrowed: object[] = [];

  constructor(readonly core: Core) {}

  allocate(bytes: number): number {
    const at = bytes < 2 ** 31 ? this.core.call("malloc", Math.max(bytes, 1)) : 0;
    if (at === 0) throw new MidframeError("out-of-memory", `WebAssembly has no room for ${bytes} more bytes`);
    this.#allocations.push(at);
    this.core.bytes(at, bytes).fill(0);
    return at;
  }

  bytes(source: Uint8Array): number {
    const at = this.allocate(source.length);
    this.core.bytes(at, source.length).set(source);
    return at;
  }

  text(text: string): number {
    return this.bytes(encoder.encode(`${text}\0`));
  }

  struct<F extends Fields>(struct: Struct<F>, values: Partial<Values<F>>): number {
    return this.structs(struct, [values]);
  }

  structs<F extends Fields>(struct: Struct<F>, list: Partial<Values<F>>[]): number {
    const at = this.allocate(struct.bytes * list.length);
    for (const [i, values] of list.entries()) struct.write(this.core.view, at + i * struct.bytes, values);
    return at;
  }

  object<T extends object>(object: T, type: new () => T, name: string): number {
    if (Object.prototype.toString.call(object) !== `[object ${type.name}]`)
      throw new MidframeError("invalid-argument", `${name} is not a ${type.name}`);
    this.#borrowed.push(object);
    return this.core.binder.borrow(object);
  }

  free(): void {
    for (const at of this.#allocations.splice(0)) this.core.call("free", at);
    for (const object of this.#borrowed.splice(0)) this.core.binder.giveBack(object);
  }
}
