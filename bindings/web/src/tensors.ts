// A runner's inputs and outputs, and the same as the core takes them.
import type { Arguments, Core } from "./core.js";
import { MidframeError } from "./errors.js";
import { type GpuImage, writeImage } from "./images.js";
import { checkList, TENSOR, type TENSOR_INFO } from "./structs.js";

/** In the order of mf_type. Halves come back as their bits, and a bool is a byte. */
const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
} as const;

export type TensorType = keyof typeof ARRAYS;
export const TENSOR_TYPES = Object.keys(ARRAYS) as TensorType[];

/** Dense and row-major. */
export type TensorData =
  Float32Array | Float16Array | Uint16Array | Int8Array | Uint8Array | Int32Array | BigInt64Array;

export interface TensorInfo {
  name: string;
  type: TensorType;
  shape: number[];
  bytes: number;
  /** An input whose elements decide a shape. It is given when the runner is made, and left out of jobs. */
  isFixed: boolean;
  /** Tied by the option `state`. Jobs usually leave it out. */
  isState: boolean;
  /** For each axis whose length depends on the data, the output that holds it. `shape` has the bound. */
  counts: { axis: number; output: string }[];
  /** Whether this is such an output: an int64 scalar, for encode(). */
  isCount: boolean;
}

/** The offset is a multiple of 256, and the buffer has the usage STORAGE. Each output needs its own. */
export interface BufferTensor {
  buffer: GPUBuffer;
  offset?: number;
}

/**
 * For a tensor that is shaped like an image. Channel c of the destination is that of the source times scale[c]
 * plus bias[c], and the source is resampled bilinearly, with antialiasing, where the sizes differ.
 */
export interface ImageTensor<Image> {
  image: Image;
  scale?: number[];
  bias?: number[];
}

export type GpuTensor = BufferTensor | ImageTensor<GpuImage>;

export function describeTensor(core: Core, info: ReturnType<typeof TENSOR_INFO.read>): TensorInfo {
  return {
    name: core.text(info.name),
    type: TENSOR_TYPES[info.type] as TensorType,
    shape: info.extents.slice(0, Math.max(info.rank, 0)),
    bytes: info.bytes,
    isFixed: info.isFixed !== 0,
    isState: info.isState !== 0,
    counts: info.extentNames
      .slice(0, Math.max(info.rank, 0))
      .map((name, axis) => ({ axis, output: core.text(name) }))
      .filter(({ output }) => output !== ""),
    isCount: info.isCount !== 0,
  };
}

export function blankTensor({ type, bytes }: TensorInfo): TensorData {
  return new ARRAYS[type](bytes / ARRAYS[type].BYTES_PER_ELEMENT);
}

export function checkType(data: TensorData, { name, type }: TensorInfo): void {
  const given = data[Symbol.toStringTag];
  if (given === ARRAYS[type].name || (type === "float16" && given === "Float16Array")) return;
  throw new MidframeError("invalid-argument", `'${name}' is ${type}, but is given as a ${given}`);
}

export function writeTensors(args: Arguments, tensors: Record<string, GpuTensor> = {}): [number, number] {
  const list = Object.entries(tensors).map(([name, given]) => {
    if (typeof given !== "object" || given === null || ArrayBuffer.isView(given))
      throw new MidframeError("invalid-argument", `'${name}' is neither { buffer } nor { image }`);
    if (!("image" in given))
      return {
        name: args.text(name),
        offset: given.offset,
        buffer: args.object(given.buffer, GPUBuffer, `the buffer of '${name}'`),
      };
    const scale = given.scale == null ? undefined : checkList(given.scale, "scale");
    while (scale && scale.length < 4) scale.push(1);
    return { name: args.text(name), image: writeImage(args, given.image, name), scale, bias: given.bias };
  });
  return [args.structs(TENSOR, list), list.length];
}
