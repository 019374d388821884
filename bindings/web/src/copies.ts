// One object's copies on the GPU of images and tensors that are in host memory. They are kept between jobs.
import { MidframeError } from "./errors.js";
import { checked, roundUp, WORD_BYTES } from "./gpu.js";
import { type AnyImage, type GpuImage, type HostImage, isHostImage, type Rect } from "./images.js";
import type { Lifetime } from "./lifetime.js";
import type { CountedResource, Size } from "./network_stages.js";
import type { Runtime } from "./runtime.js";
import { bytesOf } from "./sources.js";

/** WebGPU asks this of the rows that a texture is copied to. */
const ROW_ALIGNMENT = 256;
const TYPES: Record<string, "float32" | "float16" | "unorm8" | undefined> = {
  Float32Array: "float32",
  Float16Array: "float16",
  Uint16Array: "float16",
  Uint8Array: "unorm8",
  Uint8ClampedArray: "unorm8",
};

export function formatOf(image: HostImage, name: string) {
  const { data, width, height, channels = data.length / (width * height) } = image;
  const type = TYPES[data[Symbol.toStringTag]];
  const refuse = (why: string) => new MidframeError("invalid-argument", `the ${name} image ${why}`);
  if (!type)
    throw refuse(`is in a ${data[Symbol.toStringTag]}, which holds neither floats, halves nor bytes`);
  const isWhole = [width, height, channels].every((count) => Number.isInteger(count) && count > 0);
  if (!isWhole || channels > 4 || data.length !== width * height * channels)
    throw refuse(
      `has ${data.length} elements, which are not ${width}x${height} pixels of ${image.channels ?? "1 to 4"} channels`,
    );
  if (type === "unorm8" && channels !== 4) throw refuse("is of bytes, and so needs four channels");
  return { type, channels, pixelBytes: channels * data.BYTES_PER_ELEMENT };
}

export function blankLike(image: HostImage): HostImage {
  const { width, height, data } = image;
  const blank = new (data.constructor as new (length: number) => typeof data)(data.length);
  if (!(globalThis.ImageData && image instanceof ImageData))
    return { data: blank, width, height, channels: formatOf(image, "input").channels };
  const { colorSpace, pixelFormat } = image as ImageData & ImageDataSettings;
  return new ImageData(blank as ImageDataArray, width, height, { colorSpace, pixelFormat });
}

interface Kept {
  resource: GPUBuffer | GPUTexture;
  /** Its size, as text. A job with another shape gets a new resource. */
  shape: string;
  counted: CountedResource;
}

export class Copies {
  readonly #kept = new Map<string, Kept>();

  constructor(
    readonly runtime: Runtime,
    lifetime: Lifetime,
  ) {
    lifetime.onDispose(() => this.forgetAll());
  }

  /** Calls `take`, which uses the methods below, at once. Rejects if WebGPU refuses any of it. */
  async checked<T>(take: () => T): Promise<T> {
    try {
      return await checked(this.runtime.device, take);
    } catch (error) {
      this.forgetAll(); // Some may be invalid.
      throw error;
    }
  }

  /** Gives the GPU's copy of a host image. An image that is on the GPU already is returned as it is. */
  image<Given extends AnyImage | undefined>(name: string, image: Given, uploads = true) {
    if (!image || !isHostImage(image)) return image as Extract<Given, undefined> | GpuImage;
    const { width, height, data } = image;
    const { type, channels, pixelBytes } = formatOf(image, name);
    if (type !== "unorm8") {
      const buffer = this.buffer(name, data.byteLength, uploads ? data : undefined);
      return { buffer, width, height, channels, type };
    }
    const texture = this.#texture(name, image);
    const layout = { bytesPerRow: width * pixelBytes };
    if (uploads)
      this.runtime.device.queue.writeTexture({ texture }, bytesOf(data), layout, { width, height });
    return texture;
  }

  buffer(name: string, bytes: number, content?: ArrayBufferView): GPUBuffer {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer = this.#buffer(name, roundUp(Math.max(bytes, 1), WORD_BYTES), usage);
    if (!content) return buffer;
    const { queue } = this.runtime.device;
    const source = bytesOf(content);
    const whole = source.length - (source.length % WORD_BYTES);
    queue.writeBuffer(buffer, 0, source, 0, whole);
    // An odd number of halves, or bytes, ends in part of a word.
    const last = new Uint8Array(WORD_BYTES);
    last.set(source.subarray(whole));
    if (whole !== source.length) queue.writeBuffer(buffer, whole, last);
    return buffer;
  }

  /** Brings rectangles of an output back from its copy. */
  async readImage(name: string, image: AnyImage, rects: Rect[]): Promise<void> {
    if (!isHostImage(image) || rects.length === 0) return;
    const { pixelBytes } = formatOf(image, name);
    const top = Math.min(...rects.map(({ y }) => y));
    const height = Math.max(...rects.map((rect) => rect.y + rect.height)) - top;
    const rowBytes = image.width * pixelBytes;
    const source = this.#kept.get(name)?.resource as GPUBuffer | GPUTexture;
    const isTexture = "createView" in source;
    const pitch = isTexture ? roundUp(rowBytes, ROW_ALIGNMENT) : rowBytes;
    const skipped = isTexture ? 0 : (top * rowBytes) % WORD_BYTES;
    const bytes = roundUp(skipped + height * pitch, WORD_BYTES);
    const copy = (encoder: GPUCommandEncoder, buffer: GPUBuffer) =>
      isTexture
        ? encoder.copyTextureToBuffer({ texture: source, origin: [0, top] }, { buffer, bytesPerRow: pitch }, [
            image.width,
            height,
          ])
        : encoder.copyBufferToBuffer(source, top * rowBytes - skipped, buffer, 0, bytes);
    await this.#read(bytes, copy, (rows) => {
      const destination = bytesOf(image.data);
      for (const rect of rects) {
        for (let y = rect.y; y < rect.y + rect.height; ++y) {
          const start = skipped + (y - top) * pitch + rect.x * pixelBytes;
          destination.set(
            rows.subarray(start, start + rect.width * pixelBytes),
            y * rowBytes + rect.x * pixelBytes,
          );
        }
      }
    });
  }

  /** Where `name` can be copied to and mapped. */
  staging(name: string, bytes: number): GPUBuffer {
    return this.#buffer(`staging for ${name}`, bytes, GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST);
  }

  forgetAll(): void {
    for (const name of this.#kept.keys()) this.#forget(name);
  }

  async #read(
    bytes: number,
    copy: (encoder: GPUCommandEncoder, buffer: GPUBuffer) => void,
    use: (content: Uint8Array) => void,
  ): Promise<void> {
    const { device } = this.runtime;
    const [staging, mapped] = await this.checked(() => {
      const room = Math.max(bytes, (this.#kept.get("")?.resource as GPUBuffer | undefined)?.size ?? 0);
      const buffer = this.#buffer("", room, GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST);
      const encoder = device.createCommandEncoder();
      copy(encoder, buffer);
      device.queue.submit([encoder.finish()]);
      const isMapped = buffer.mapAsync(GPUMapMode.READ, 0, bytes).then(
        () => true,
        () => false,
      );
      return [buffer, isMapped] as const;
    });
    if (!(await mapped)) throw new MidframeError("device", "the device gave no result, and may be lost");
    try {
      use(new Uint8Array(staging.getMappedRange(0, bytes)));
    } finally {
      staging.unmap();
    }
  }

  #buffer(name: string, size: number, usage: number): GPUBuffer {
    return this.#keep(name, `${size} bytes`, size, () =>
      this.runtime.device.createBuffer({ label: name, size, usage }),
    );
  }

  #texture(name: string, { width, height }: Size): GPUTexture {
    const { TEXTURE_BINDING, STORAGE_BINDING, COPY_SRC, COPY_DST } = GPUTextureUsage;
    const usage = TEXTURE_BINDING | STORAGE_BINDING | COPY_SRC | COPY_DST;
    return this.#keep(name, `${width}x${height}`, 4 * width * height, () =>
      this.runtime.device.createTexture({ label: name, size: [width, height], format: "rgba8unorm", usage }),
    );
  }

  #keep<Resource extends Kept["resource"]>(
    name: string,
    shape: string,
    bytes: number,
    create: () => Resource,
  ) {
    const kept = this.#kept.get(name);
    if (kept?.shape === shape) return kept.resource as Resource;
    this.#forget(name);
    const resource = create();
    this.#kept.set(name, { resource, shape, counted: this.runtime.ledger.count("copies", bytes) });
    return resource;
  }

  #forget(name: string): void {
    const kept = this.#kept.get(name);
    kept?.resource.destroy();
    kept?.counted.noteDestroyed();
    this.#kept.delete(name);
  }
}
