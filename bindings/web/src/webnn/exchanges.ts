// The two ways in which a network's input and output cross between WebGPU and WebNN.
import { checked, roundUp, WORD_BYTES } from "../gpu.js";
import type { NetworkGraph } from "../network_stages.js";
import { byteLength, halves, type MLContext, type MLGraph, type MLTensor } from "./api.js";
import type { Holdings } from "./holdings.js";

export type ExchangeKind = "interop" | "copy";

/** Works on a buffer that has the usages STORAGE, COPY_SRC and COPY_DST, until it resolves. */
type BufferUser = (buffer: GPUBuffer) => Promise<void>;

export interface Exchange {
  readonly kind: ExchangeKind;
  /** One call at a time. */
  run(fillInput: BufferUser, takeOutput: BufferUser): Promise<void>;
}

export interface ExchangeParts {
  device: GPUDevice;
  context: MLContext;
  graph: MLGraph;
  shapes: Pick<NetworkGraph, "inputShape" | "outputShape">;
  holdings: Holdings;
}

export function createReadback(device: GPUDevice, size: number): GPUBuffer {
  return device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
}

/** The bytes are valid only during `read`. */
export async function readThrough(
  device: GPUDevice,
  source: GPUBuffer,
  readback: GPUBuffer,
  read: (bytes: ArrayBuffer) => void,
): Promise<void> {
  await checked(device, () => {
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(source, 0, readback, 0, readback.size);
    device.queue.submit([encoder.finish()]);
  });
  await readback.mapAsync(GPUMapMode.READ);
  try {
    read(readback.getMappedRange());
  } finally {
    readback.unmap();
  }
}

export async function createInteropExchange(parts: ExchangeParts): Promise<Exchange> {
  const { device, context, graph, shapes, holdings } = parts;
  async function createTensor(shape: number[]): Promise<MLTensor> {
    const bytes = byteLength(shape);
    if (bytes % WORD_BYTES !== 0) throw new RangeError("an odd number of halves cannot be bound");
    return holdings.hold("WebNN tensors", bytes, await context.createExportableTensor(halves(shape), device));
  }
  async function lend(tensor: MLTensor, use: BufferUser): Promise<void> {
    const buffer = await context.exportToGPU(tensor);
    try {
      await use(buffer);
    } finally {
      // This hands the tensor back, and frees nothing.
      buffer.destroy();
    }
  }
  const input = await createTensor(shapes.inputShape);
  const output = await createTensor(shapes.outputShape);
  return {
    kind: "interop",
    async run(fillInput, takeOutput) {
      await lend(input, fillInput);
      context.dispatch(graph, { input }, { output });
      await lend(output, takeOutput);
    },
  };
}

export async function createCopyExchange(parts: ExchangeParts): Promise<Exchange> {
  const { device, context, graph, shapes, holdings } = parts;
  async function createTensor(shape: number[], access: object): Promise<MLTensor> {
    const tensor = await context.createTensor({ ...halves(shape), ...access });
    return holdings.hold("WebNN tensors", byteLength(shape), tensor);
  }
  const input = await createTensor(shapes.inputShape, { writable: true });
  const output = await createTensor(shapes.outputShape, { readable: true });

  const inputBytes = byteLength(shapes.inputShape);
  const outputBytes = byteLength(shapes.outputShape);
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const hold = (buffer: GPUBuffer) => holdings.hold("WebNN staging buffers", buffer.size, buffer);
  const { inputBuffer, readback, outputBuffer } = await checked(device, () => ({
    inputBuffer: hold(device.createBuffer({ size: roundUp(inputBytes, WORD_BYTES), usage })),
    readback: hold(createReadback(device, roundUp(inputBytes, WORD_BYTES))),
    outputBuffer: hold(device.createBuffer({ size: roundUp(outputBytes, WORD_BYTES), usage })),
  }));
  const result = new Uint8Array(outputBuffer.size);
  return {
    kind: "copy",
    async run(fillInput, takeOutput) {
      await fillInput(inputBuffer);
      await readThrough(device, inputBuffer, readback, (bytes) =>
        context.writeTensor(input, new Uint8Array(bytes, 0, inputBytes)),
      );
      context.dispatch(graph, { input }, { output });
      await context.readTensor(output, result.subarray(0, outputBytes));
      await checked(device, () => device.queue.writeBuffer(outputBuffer, 0, result));
      await takeOutput(outputBuffer);
    },
  };
}
