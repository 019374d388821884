// A navigator.ml for graphs of one input and one output. It checks each call as the specification does, and
// pywebnn computes. It also refuses unknown options, which a browser would silently ignore.

const OPTIONS = {
  // `deviceType` is Chromium's.
  createContext: ["powerPreference", "accelerated", "deviceType"],
  operand: ["dataType", "shape"],
  tensor: ["dataType", "shape", "readable", "writable"],
  conv2d: ["padding", "strides", "dilations", "groups", "inputLayout", "filterLayout", "bias"],
  maxPool2d: ["windowDimensions", "padding", "strides", "dilations", "layout"],
  resample2d: ["mode", "scales", "axes"],
};

/** How this browser differs from a flawless one. */
let traits;
let serverUrl;
const live = { contexts: new Set(), graphs: new Set(), tensors: new Set() };

const standIn = {
  /** Calls that broke a rule, even where the caller caught the exception. */
  misuses: [],
  /** The names of the calls that build, compute or move data. */
  calls: [],
  live: () => Object.fromEntries(Object.entries(live).map(([kind, set]) => [kind, set.size])),
  loseContexts() {
    for (const context of live.contexts) context.lose("the device was reset");
  },
  /** The next call of that name waits for `resume`. `reached` resolves when it is made. */
  pause(name) {
    const [reached, resumed] = [Promise.withResolvers(), Promise.withResolvers()];
    pauses[name] = () => {
      delete pauses[name];
      reached.resolve();
      return resumed.promise;
    };
    return { reached: reached.promise, resume: resumed.resolve };
  },
};
const pauses = {};

function check(isAllowed, rule) {
  if (isAllowed) return;
  standIn.misuses.push(rule);
  throw new TypeError(rule);
}

function checkOptions(kind, options) {
  for (const name of Object.keys(options)) check(OPTIONS[kind].includes(name), `${kind} has no ${name}`);
}

function byteLength({ dataType, shape }) {
  check(dataType === "float16", "the stand-in has only float16");
  check(
    shape.every((extent) => Number.isInteger(extent) && extent > 0),
    "extents are positive integers",
  );
  return shape.reduce((bytes, extent) => bytes * extent, 2);
}

function bytesOf(source, descriptor) {
  const types = [ArrayBuffer, Uint8Array, Float16Array];
  check(
    types.some((type) => source instanceof type),
    "the view suits the data type",
  );
  check(source.byteLength === byteLength(descriptor), "the data has the tensor's length");
  return new Uint8Array(source.buffer ?? source, source.byteOffset ?? 0, source.byteLength);
}

async function post(path, body) {
  const response = await fetch(`${serverUrl}/${path}`, { method: "POST", body });
  if (!response.ok) throw new DOMException(await response.text(), "OperationError");
  return response;
}

class MLTensor {
  constructor(context, descriptor, device) {
    checkOptions("tensor", descriptor);
    Object.assign(this, descriptor, { context, device, bytes: new Uint8Array(byteLength(descriptor)) });
    live.tensors.add(this);
  }

  destroy() {
    check(!this.isExported, "an exported tensor is handed back before it is destroyed");
    live.tensors.delete(this);
  }
}

class MLContext {
  #loss = Promise.withResolvers();
  #timeline = Promise.resolve();
  #queued = 0;
  lost = this.#loss.promise;

  lose(message) {
    this.isLost = true;
    this.#loss.resolve({ message });
  }

  destroy() {
    live.contexts.delete(this);
    this.lose("destroyed");
  }

  throwIfLost() {
    if (this.isLost) throw new DOMException("Context is lost.", "InvalidStateError");
  }

  async unlessLost(work) {
    const result = await Promise.race([work, this.lost]);
    this.throwIfLost();
    return result;
  }

  /** Nothing happens at once: a caller that does not wait as it should sees old data. */
  #enqueue(step) {
    ++this.#queued;
    this.#timeline = this.#timeline
      .then(step)
      .catch((error) => this.lose(String(error)))
      .finally(() => --this.#queued);
    return this.#timeline;
  }

  #checkUsable(tensor) {
    this.throwIfLost();
    check(tensor.context === this && live.tensors.has(tensor), "the tensor is alive, and this context's");
    check(!tensor.isExported, "an exported tensor is unusable until its GPUBuffer is destroyed");
  }

  opSupportLimits() {
    const limits = (name) => ({ dataTypes: name === traits.noFp16 ? ["float32"] : ["float32", "float16"] });
    return { conv2d: Object.fromEntries(["input", "filter", "bias", "output"].map((n) => [n, limits(n)])) };
  }

  async createTensor(descriptor) {
    this.throwIfLost();
    return new MLTensor(this, descriptor);
  }

  async createExportableTensor(descriptor, device) {
    this.throwIfLost();
    check(device instanceof GPUDevice, "an exportable tensor has a device");
    if (byteLength(descriptor) > traits.maxExportedBytes) throw new TypeError("Tensor size is too large.");
    return new MLTensor(this, descriptor, device);
  }

  writeTensor(tensor, source) {
    standIn.calls.push("writeTensor");
    this.#checkUsable(tensor);
    check(tensor.writable, "a tensor that is written is writable");
    const bytes = bytesOf(source, tensor).slice();
    void this.#enqueue(() => tensor.bytes.set(bytes));
  }

  async readTensor(tensor, destination) {
    standIn.calls.push("readTensor");
    this.#checkUsable(tensor);
    check(tensor.readable, "a tensor that is read is readable");
    const bytes = bytesOf(destination, tensor);
    await this.unlessLost(this.#enqueue(() => bytes.set(tensor.bytes)));
  }

  dispatch(graph, inputs, outputs) {
    standIn.calls.push("dispatch");
    check(graph.context === this && live.graphs.has(graph), "the graph is alive, and this context's");
    const bind = (tensors, { name, dataType, shape }) => {
      check(`${Object.keys(tensors)}` === name, "tensors have the graph's names");
      const tensor = tensors[name];
      this.#checkUsable(tensor);
      check(tensor.dataType === dataType && `${tensor.shape}` === `${shape}`, "tensors fit the graph");
      return tensor;
    };
    const [input, output] = [bind(inputs, graph.input), bind(outputs, graph.output)];
    check(input !== output, "no tensor is bound twice");
    void this.#enqueue(async () => {
      await pauses.dispatch?.();
      const result = await (await post(graph.id, input.bytes)).bytes();
      if (!traits.computesNothing) output.bytes.set(result);
    });
  }

  /** Returns the buffer itself where no work is queued, and else a promise, so both forms are met. */
  exportToGPU(tensor) {
    standIn.calls.push("exportToGPU");
    this.#checkUsable(tensor);
    check(tensor.device, "a tensor that is exported is exportable");
    return this.#queued === 0
      ? this.#lend(tensor)
      : this.unlessLost(this.#timeline).then(() => this.#lend(tensor));
  }

  #lend(tensor) {
    const { device } = tensor;
    const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
    const size = tensor.bytes.length;
    const buffer = device.createBuffer({ size, usage: STORAGE | COPY_SRC | COPY_DST });
    device.queue.writeBuffer(buffer, 0, tensor.bytes);
    tensor.isExported = true;
    buffer.destroy = () => {
      delete buffer.destroy;
      const readback = device.createBuffer({ size, usage: MAP_READ | COPY_DST });
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(buffer, readback);
      device.queue.submit([encoder.finish()]);
      buffer.destroy();
      tensor.isExported = false;
      void this.#enqueue(async () => {
        await readback.mapAsync(GPUMapMode.READ);
        if (!traits.dropsExportedWrites) tensor.bytes.set(new Uint8Array(readback.getMappedRange()));
        readback.destroy();
      });
    };
    return buffer;
  }
}

/** It only records. pywebnn checks shapes and types when it builds. */
class MLGraphBuilder {
  #calls = [];
  #hasBuilt = false;

  constructor(context) {
    context.throwIfLost();
    this.context = context;
  }

  #record(op, operands, options = {}) {
    check(!this.#hasBuilt, "a builder builds once");
    check(
      operands.every((operand) => operand?.builder === this),
      "operands are this builder's",
    );
    if (op in OPTIONS) checkOptions(op, options);
    const inputs = operands.map(({ index }) => index);
    return { builder: this, index: this.#calls.push({ op, inputs, options }) - 1 };
  }

  input(name, descriptor) {
    checkOptions("operand", descriptor);
    if (byteLength(descriptor) > traits.maxTensorBytes) throw new TypeError("The tensor is too large.");
    return this.#record("input", [], { name, ...descriptor });
  }

  constant(descriptor, source) {
    checkOptions("operand", descriptor);
    return this.#record("constant", [], { ...descriptor, bytes: bytesOf(source, descriptor).toBase64() });
  }

  conv2d(input, filter, { bias, ...options } = {}) {
    return this.#record("conv2d", bias ? [input, filter, bias] : [input, filter], options);
  }

  relu(input) {
    return this.#record("relu", [input]);
  }

  maxPool2d(input, options) {
    return this.#record("maxPool2d", [input], options);
  }

  resample2d(input, options) {
    return this.#record("resample2d", [input], options);
  }

  concat(inputs, axis) {
    return this.#record("concat", inputs, { axis });
  }

  async build(outputs) {
    standIn.calls.push("build");
    const [[name, operand]] = Object.entries(outputs);
    check(!this.#hasBuilt && operand.builder === this, "a builder builds once, from its own operands");
    this.#hasBuilt = true;
    if (traits.refusesBuilds) throw new DOMException("The compiler failed.", "OperationError");
    const { context } = this;
    const recording = JSON.stringify({ calls: this.#calls, output: operand.index });
    const compile = async () => {
      await pauses.build?.();
      return (await post("build", recording)).json();
    };
    const { id, ...output } = await (traits.buildsOutliveContext ? compile() : context.unlessLost(compile()));
    const input = this.#calls.find(({ op }) => op === "input").options;
    const graph = {
      id,
      context,
      input,
      output: { name, ...output },
      destroy: () => live.graphs.delete(graph),
    };
    live.graphs.add(graph);
    return graph;
  }
}

async function createContext(options = {}) {
  checkOptions("createContext", options);
  standIn.contextOptions = options;
  const context = new MLContext();
  live.contexts.add(context);
  return context;
}

export function install(url, browserTraits) {
  [serverUrl, traits] = [url, browserTraits];
  for (const name of traits.lacks ?? []) delete MLContext.prototype[name];
  Object.defineProperty(navigator, "ml", { value: { createContext } });
  globalThis.MLGraphBuilder = MLGraphBuilder;
  return standIn;
}
