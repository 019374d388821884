// The part of WebNN (https://www.w3.org/TR/webnn/) that is used here. TypeScript has no types for it.

export interface MLDescriptor {
  dataType: "float16";
  shape: readonly number[];
}

export interface MLOperand {
  readonly shape: readonly number[];
}

export interface MLTensor {
  destroy(): void;
}

export interface MLGraph {
  destroy(): void;
}

export interface MLGraphBuilder {
  input(name: string, descriptor: MLDescriptor): MLOperand;
  constant(descriptor: MLDescriptor, bytes: Uint8Array): MLOperand;
  conv2d(input: MLOperand, filter: MLOperand, options: { padding: number[]; bias: MLOperand }): MLOperand;
  relu(input: MLOperand): MLOperand;
  maxPool2d(input: MLOperand, options: { windowDimensions: number[]; strides: number[] }): MLOperand;
  resample2d(input: MLOperand, options: { mode: "nearest-neighbor"; scales: number[] }): MLOperand;
  concat(inputs: MLOperand[], axis: number): MLOperand;
  build(outputs: Record<string, MLOperand>): Promise<MLGraph>;
}

export interface MLContext {
  readonly lost: Promise<{ message?: string }>;
  opSupportLimits(): { conv2d?: Record<string, { dataTypes?: string[] } | undefined> };
  createTensor(descriptor: MLDescriptor & { readable?: boolean; writable?: boolean }): Promise<MLTensor>;
  writeTensor(tensor: MLTensor, bytes: Uint8Array): void;
  readTensor(tensor: MLTensor, bytes: Uint8Array): Promise<void>;
  dispatch(graph: MLGraph, inputs: Record<string, MLTensor>, outputs: Record<string, MLTensor>): void;
  destroy(): void;
  // Older browsers lack these two.
  createExportableTensor(descriptor: MLDescriptor, device: GPUDevice): Promise<MLTensor>;
  /** The specification returns the buffer, and earlier drafts a promise of it. */
  exportToGPU(tensor: MLTensor): GPUBuffer | Promise<GPUBuffer>;
}

interface WebnnGlobals {
  navigator?: { ml?: { createContext(options: object): Promise<MLContext> } };
  MLGraphBuilder: new (context: MLContext) => MLGraphBuilder;
}

export const webnn = globalThis as unknown as WebnnGlobals;

export function halves(shape: readonly number[]): MLDescriptor {
  return { dataType: "float16", shape };
}

export function byteLength(shape: readonly number[]): number {
  return shape.reduce((bytes, extent) => bytes * extent, 2);
}
