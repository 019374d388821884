// The structs of include/midframe, as wasm32 lays them out. Each starts with its size, and only ever grows.
import { MidframeError } from "./errors.js";

/** Pointers and size_t are u32. */
const KINDS = {
  u32: { bytes: 4, lowest: 0, highest: 2 ** 32 - 1 },
  i32: { bytes: 4, lowest: -(2 ** 31), highest: 2 ** 31 - 1 },
  u64: { bytes: 8, lowest: 0, highest: Number.MAX_SAFE_INTEGER },
  i64: { bytes: 8, lowest: Number.MIN_SAFE_INTEGER, highest: Number.MAX_SAFE_INTEGER },
  f32: { bytes: 4 },
  f64: { bytes: 8 },
} as const;

export type Kind = keyof typeof KINDS;
export type Fields = Record<string, Kind | readonly [Kind, number]>;
export type Values<F extends Fields> = { [Name in keyof F]: F[Name] extends Kind ? number : number[] };

export function readNumber(view: DataView, at: number, kind: Kind): number {
  if (kind === "f32") return view.getFloat32(at, true);
  if (kind === "f64") return view.getFloat64(at, true);
  if (kind === "u32") return view.getUint32(at, true);
  return kind === "i32" ? view.getInt32(at, true) : Number(view.getBigInt64(at, true));
}

/** Fails on what JavaScript would silently round or wrap. */
export function checkNumber(value: number, kind: Kind, name: string): number {
  const range = KINDS[kind];
  const fits =
    "lowest" in range
      ? Number.isInteger(value) && value >= range.lowest && value <= range.highest
      : typeof value === "number";
  if (fits) return value;
  const wanted = "lowest" in range ? "a whole number within its range" : "a number";
  throw new MidframeError(
    "invalid-argument",
    `${name} is ${typeof value === "string" ? `"${value}"` : String(value)}, but must be ${wanted}`,
  );
}

export function writeNumber(view: DataView, at: number, kind: Kind, value: number, name: string): void {
  checkNumber(value, kind, name);
  if (kind === "f32") view.setFloat32(at, value, true);
  else if (kind === "f64") view.setFloat64(at, value, true);
  else if (KINDS[kind].bytes === 4) view.setInt32(at, value, true);
  else view.setBigInt64(at, BigInt(value), true);
}

export class Struct<F extends Fields> {
  readonly bytes: number;
  readonly #members: { name: string; kind: Kind; places: number[]; isList: boolean }[] = [];

  constructor(fields: F) {
    let end = 4;
    let alignment = 4;
    for (const [name, field] of Object.entries(fields)) {
      const [kind, count] = typeof field === "string" ? [field, 1] : field;
      const { bytes } = KINDS[kind];
      const start = Math.ceil(end / bytes) * bytes;
      const places = Array.from({ length: count }, (_, i) => start + i * bytes);
      this.#members.push({ name, kind, places, isList: typeof field !== "string" });
      end = start + count * bytes;
      alignment = Math.max(alignment, bytes);
    }
    this.bytes = Math.ceil(end / alignment) * alignment;
  }

  /** Onto zeros, which select each default. */
  write(view: DataView, at: number, values: Partial<Values<F>>): void {
    view.setUint32(at, this.bytes, true);
    for (const { name, kind, places, isList } of this.#members) {
      const given = values[name];
      if (given === undefined) continue;
      const numbers = (isList ? Array.from(given as number[]) : [given]) as number[];
      if (numbers.length > places.length)
        throw new MidframeError("invalid-argument", `${name} has more than ${places.length} entries`);
      for (const [i, value] of numbers.entries()) writeNumber(view, at + (places[i] ?? 0), kind, value, name);
    }
  }

  read(view: DataView, at: number): Values<F> {
    const entries = this.#members.map(({ name, kind, places, isList }) => {
      const numbers = places.map((place) => readNumber(view, at + place, kind));
      return [name, isList ? numbers : numbers[0]];
    });
    return Object.fromEntries(entries);
  }
}

/** The position of a name among those of a C enumeration. */
export function enumValue<Name extends string>(
  names: readonly Name[],
  given: Name | undefined,
  what: string,
) {
  const index = given === undefined ? 0 : names.indexOf(given);
  if (index >= 0) return index;
  throw new MidframeError("invalid-argument", `${what} is '${given}', which is none of ${names.join(", ")}`);
}

const MAX_RANK = 8;

export const DEVICE_OPTIONS = new Struct({
  lookup: "u32",
  device: "u32",
  adapter: "u32",
  common: "u32",
  flags: "u32",
  maxCachedPlans: "u32",
  maxRecordingsInFlight: "u32",
});

/** Each tally is live, created, destroyed, pending and peak. */
export const RESOURCE_INFO = new Struct({
  kind: "u32",
  isShared: "i32",
  objects: ["u64", 5],
  bytes: ["u64", 5],
});

export const OUTCOME = new Struct({ frame: "u64", seconds: "f64", repairedPixels: "u64", inputScale: "f32" });

export const TIMESTAMPS = new Struct({
  querySet: "u32",
  beginningOfPassWriteIndex: "u32",
  endOfPassWriteIndex: "u32",
});

export const IMAGE = new Struct({
  texture: "u32",
  mipLevel: "u32",
  arrayLayer: "u32",
  x: "i32",
  y: "i32",
  width: "i32",
  height: "i32",
  buffer: "u32",
  offset: "u64",
  channels: "i32",
  type: "i32",
  pixelStride: "i64",
  rowStride: "i64",
});

export const DENOISER_OPTIONS = new Struct({
  width: "i32",
  height: "i32",
  content: "i32",
  guides: "i32",
  guideNoise: "i32",
  quality: "i32",
  precision: "i32",
  alpha: "i32",
  repair: "i32",
  maxMemoryBytes: "u64",
  model: "u32",
  weightsDirectory: "u32",
});

export const DENOISER_INFO = new Struct({
  weights: "u32",
  precision: "i32",
  tileWidth: "i32",
  tileHeight: "i32",
  tileCount: "i32",
  memoryBytes: "u64",
  stepCount: "u32",
});

export const DENOISE_JOB = new Struct({
  input: "u32",
  albedo: "u32",
  normal: "u32",
  output: "u32",
  inputScale: "f32",
  exposure: "u32",
  timestamps: "u32",
});

export const SLICE_REPORT = new Struct({
  recordedTiles: "u32",
  recordedTileCount: "u32",
  finishedTiles: "u32",
  finishedTileCount: "u32",
  fraction: "f64",
  isFinished: "i32",
  expectedSeconds: "f64",
});

export const UPSCALER_OPTIONS = new Struct({
  model: "u32",
  outputWidth: "i32",
  outputHeight: "i32",
  maxRenderWidth: "i32",
  maxRenderHeight: "i32",
  minRenderWidth: "i32",
  minRenderHeight: "i32",
  historyPrecision: "i32",
});

export const UPSCALE_FRAME = new Struct({
  jitter: ["f32", 2],
  motionScale: ["f32", 2],
  exposure: "f32",
  nearPlane: "f32",
  farPlane: "f32",
  verticalFov: "f32",
  depthFlags: "u32",
  reset: "i32",
  view: "i32",
});

export const UPSCALE_JOB = new Struct({
  color: "u32",
  depth: "u32",
  motion: "u32",
  output: "u32",
  frame: "u32",
  exposure: "u32",
  timestamps: "u32",
});

export const EXAMPLE_TENSOR = new Struct({
  name: "u32",
  type: "i32",
  rank: "i32",
  shape: ["i64", MAX_RANK],
  data: "u32",
  buffer: "u32",
  offset: "u32",
  bytes: "u32",
});

export const RUNNER_OPTIONS = new Struct({
  precision: "i32",
  flags: "u32",
  dimensions: "u32",
  dimensionCount: "u32",
  inputs: "u32",
  inputCount: "u32",
});

export const RUNNER_INFO = new Struct({
  inputCount: "u32",
  outputCount: "u32",
  memoryBytes: "u64",
  stepCount: "u32",
});

export const MODEL_INFO = new Struct({
  format: "u32",
  topology: "u32",
  inputChannels: "i32",
  outputChannels: "i32",
  layerCount: "u32",
  parameters: "u64",
  multiplyAddsPerPixel: "f64",
  inputCount: "u32",
  outputCount: "u32",
  operatorCount: "u32",
  opset: "i32",
});

export const TENSOR_INFO = new Struct({
  name: "u32",
  type: "i32",
  rank: "i32",
  shape: ["i64", MAX_RANK],
  extentNames: ["u32", MAX_RANK],
  isFixed: "i32",
  bytes: "u32",
});

export const TENSOR = new Struct({
  name: "u32",
  buffer: "u32",
  offset: "u64",
  image: "u32",
  scale: ["f32", 4],
  bias: ["f32", 4],
});

export const RUN_JOB = new Struct({
  inputs: "u32",
  inputCount: "u32",
  outputs: "u32",
  outputCount: "u32",
  width: "i32",
  height: "i32",
  firstStep: "u32",
  stepCount: "u32",
  timestamps: "u32",
});
