// Reads and writes the structs of include/midframe in WebAssembly memory. ./dev web generates layouts.ts.
import { MidframeError } from "./errors.js";
import * as layouts from "./layouts.js";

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
/** Each field's kind, its offset and, for an array, its length. */
export type Fields = Record<string, readonly [Kind, number, number?]>;
export type Values<F extends Fields> = { [Name in keyof F]: F[Name]["length"] extends 2 ? number : number[] };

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

/** Array.from would make an empty list of a number or of a plain object. */
export function checkList(given: Iterable<number>, name: string): number[] {
  if (typeof given?.[Symbol.iterator] === "function") return [...given];
  throw new MidframeError("invalid-argument", `${name} must be a list of numbers`);
}

function writeNumber(view: DataView, at: number, kind: Kind, value: number, name: string): void {
  checkNumber(value, kind, name);
  if (kind === "f32") view.setFloat32(at, value, true);
  else if (kind === "f64") view.setFloat64(at, value, true);
  else if (KINDS[kind].bytes === 4) view.setInt32(at, value, true);
  else view.setBigInt64(at, BigInt(value), true);
}

export class Struct<F extends Fields> {
  readonly bytes: number;
  readonly #members: { name: string; kind: Kind; places: number[]; isList: boolean }[] = [];

  constructor(layout: { bytes: number; fields: F }) {
    this.bytes = layout.bytes;
    for (const [name, [kind, offset, length]] of Object.entries(layout.fields)) {
      const places = Array.from({ length: length ?? 1 }, (_, i) => offset + i * KINDS[kind].bytes);
      this.#members.push({ name, kind, places, isList: length !== undefined });
    }
  }

  /** Onto zeros, which select each default. */
  write(view: DataView, at: number, values: Partial<Values<F>>): void {
    for (const { name, kind, places, isList } of this.#members) {
      const given = name === "structSize" ? this.bytes : values[name];
      if (given === undefined) continue;
      const numbers = isList ? checkList(given as number[], name) : [given as number];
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

export const DEVICE_OPTIONS = new Struct(layouts.mf_webgpu_device_options);
export const RESOURCE_INFO = new Struct(layouts.mf_resource_info);
export const OUTCOME = new Struct(layouts.mf_frame_outcome);
export const TIMESTAMPS = new Struct(layouts.mf_webgpu_timestamps);
export const IMAGE = new Struct(layouts.mf_webgpu_image);
export const DENOISER_OPTIONS = new Struct(layouts.mf_denoiser_options);
export const DENOISER_INFO = new Struct(layouts.mf_denoiser_info);
export const DENOISE_JOB = new Struct(layouts.mf_webgpu_denoise_job);
export const TEMPORAL_FRAME = new Struct(layouts.mf_temporal_frame);
export const RECT = new Struct(layouts.mf_rect);
export const SLICE_REPORT = new Struct(layouts.mf_slice_report);
export const UPSCALER_OPTIONS = new Struct(layouts.mf_upscaler_options);
export const UPSCALE_FRAME = new Struct(layouts.mf_upscale_frame);
export const UPSCALE_JOB = new Struct(layouts.mf_webgpu_upscale_job);
export const DIMENSION = new Struct(layouts.mf_dimension);
export const STATE = new Struct(layouts.mf_state);
export const EXAMPLE_TENSOR = new Struct(layouts.mf_tensor);
export const RUNNER_OPTIONS = new Struct(layouts.mf_runner_options);
export const RUNNER_INFO = new Struct(layouts.mf_runner_info);
export const MODEL_INFO = new Struct(layouts.mf_model_info);
export const TENSOR_INFO = new Struct(layouts.mf_tensor_info);
export const TENSOR = new Struct(layouts.mf_webgpu_tensor);
export const RUN_JOB = new Struct(layouts.mf_webgpu_run_job);
