// The kinds of image that a job takes, and how the core is told of those on the GPU.
import type { Arguments } from "./core.js";
import { MidframeError } from "./errors.js";
import type { Size } from "./network_stages.js";
import { checkNumber, enumValue, IMAGE } from "./structs.js";

export interface Rect extends Size {
  x: number;
  y: number;
}

/**
 * Dense rows, the top one first. A Uint16Array holds the bits of halves. Bytes are RGBA from 0 to 255, as in
 * ImageData, and are not decoded from sRGB.
 */
export interface HostImage extends Size {
  data: Float32Array | Float16Array | Uint16Array | Uint8Array | Uint8ClampedArray;
  /** 1 is grey, 2 reads as (a, b, b), 4 ends with alpha. By default, as many as the data holds. */
  channels?: number;
}

/**
 * An input needs the usage TEXTURE_BINDING, and has a float, depth, or 8- or 10-bit normalised format. An
 * output needs STORAGE_BINDING, and is rgba16float, rgba32float, rgba8unorm or r32float.
 */
export interface TextureImage extends Partial<Rect> {
  texture: GPUTexture;
  mipLevel?: number;
  arrayLayer?: number;
}

/** Needs the usage STORAGE. Pixel (0, 0) starts at offset + y * rowStride + x * pixelStride bytes. */
export interface BufferImage extends Size {
  buffer: GPUBuffer;
  channels: number;
  type?: "float32" | "float16";
  offset?: number;
  x?: number;
  y?: number;
  pixelStride?: number;
  rowStride?: number;
}

export type GpuImage = GPUTexture | TextureImage | BufferImage;
export type AnyImage = HostImage | ImageData | GpuImage;

export function isHostImage(image: AnyImage): image is HostImage | ImageData {
  return ArrayBuffer.isView((image as HostImage | undefined)?.data);
}

function describe(image: GpuImage, name: string): TextureImage | BufferImage {
  if (typeof image === "object" && image !== null) {
    if ("createView" in image) return { texture: image };
    if ("texture" in image || ("buffer" in image && !ArrayBuffer.isView(image))) return image;
  }
  const why = isHostImage(image)
    ? "is in host memory, which encode() cannot take"
    : "is none of ImageData, { data, width, height }, a GPUTexture, { texture } and { buffer }";
  throw new MidframeError("invalid-argument", `the ${name} image ${why}`);
}

export function sizeOf(image: AnyImage, name: string): Size {
  if (isHostImage(image)) return { width: image.width, height: image.height };
  const given = describe(image, name);
  if (!("texture" in given)) return { width: given.width, height: given.height };
  const rest = (side: number, start = 0) => Math.max(side >> (given.mipLevel ?? 0), 1) - start;
  return {
    width: given.width ?? rest(given.texture?.width, given.x),
    height: given.height ?? rest(given.texture?.height, given.y),
  };
}

/** The width and the height, as the core takes them. */
export function sidesOf(size: Size): [number, number] {
  return [checkNumber(size?.width, "i32", "width"), checkNumber(size?.height, "i32", "height")];
}

/** Gives an mf_webgpu_image, or 0 for none. */
export function writeImage(args: Arguments, image: GpuImage | undefined, name: string): number {
  if (image === undefined) return 0;
  const given = describe(image, name);
  if ("texture" in given)
    return args.struct(IMAGE, {
      ...given,
      texture: args.object(given.texture, GPUTexture, `the ${name} texture`),
    });
  return args.struct(IMAGE, {
    ...given,
    buffer: args.object(given.buffer, GPUBuffer, `the ${name} buffer`),
    type: enumValue(["float32", "float16"], given.type, `the ${name} image's type`),
  });
}
