// Small needs of WebGPU that several parts share.
import { MidframeError } from "./errors.js";
import { MATRIX_FEATURES } from "./matrix_adapters.js";

/** WebGPU copies and binds whole words. */
export const WORD_BYTES = 4;

export const roundUp = (value: number, multiple: number): number => Math.ceil(value / multiple) * multiple;

/** Turns what WebGPU refuses of `work` into a rejection. `work` is called at once. */
export async function checked<T>(device: GPUDevice, work: () => T): Promise<T> {
  const filters = ["validation", "internal", "out-of-memory"] as const;
  for (const filter of filters) device.pushErrorScope(filter);
  let result: T;
  let scopes: Promise<(GPUError | null)[]>;
  try {
    result = work();
  } finally {
    scopes = Promise.all(filters.map(() => device.popErrorScope().catch(() => null)));
  }
  const [memory, ...others] = await scopes;
  if (memory) throw new MidframeError("out-of-memory", memory.message);
  const refusal = others.find(Boolean);
  if (refusal) throw new MidframeError("device", refusal.message);
  return result;
}

/** With every feature that Midframe uses, and the largest buffers that the adapter has. */
export async function openDevice(wantsMatrices: boolean): Promise<GPUDevice> {
  if (!globalThis.navigator?.gpu)
    throw new MidframeError("unsupported", "this browser has no WebGPU, or the page is not a secure context");
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new MidframeError("unsupported", "WebGPU finds no adapter");
  const { maxBufferSize, maxStorageBufferBindingSize, maxTextureDimension2D } = adapter.limits;
  const isOffered = (name: GPUFeatureName) => adapter.features.has(name);
  const matrices = wantsMatrices && MATRIX_FEATURES.every(isOffered) ? MATRIX_FEATURES : [];
  const wanted = new Set<GPUFeatureName>(["shader-f16", "timestamp-query", ...matrices]);
  const opened = adapter.requestDevice({
    requiredFeatures: [...wanted].filter(isOffered),
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize, maxTextureDimension2D },
  });
  return opened.catch((cause: Error) => {
    throw new MidframeError("device", `WebGPU gave no device: ${cause.message}`, { cause });
  });
}
