// oidn-web's UNet on a Midframe denoiser.
import type { Denoiser, Midframe, Model } from "../denoiser_only.js";
import { MidframeError } from "../errors.js";
import { checked } from "../gpu.js";
import type { GpuImage, Rect } from "../images.js";
import type { Source } from "../sources.js";
import { PixelPasses } from "./pixel_pass.js";
import { TileGrid } from "./tile_grid.js";

export interface UNetOptions {
  aux?: boolean;
  hdr?: boolean;
  /** Of the tiles that `progress` hears of. By default 512. */
  maxTileSize?: number;
  /** Only targetTileTimeMs counts: how long the GPU should take between two calls of `progress`. */
  dynamicTile?:
    | boolean
    | { minTileSize?: number; initialTileSize?: number; targetTileTimeMs?: number; adjustmentStep?: number };
  engine?: "auto" | "wgsl" | "webnn";
  precision?: "auto" | "fp16" | "fp32";
  /** These two have no effect. Midframe chooses its kernels, and tells the network from its weights. */
  kernel?: string;
  modelSpec?: unknown;
  /** As for Midframe.create. */
  wasm?: Source;
}

/** Four floats a pixel. */
export interface HDRImageData {
  data: Float32Array;
  width: number;
  height: number;
}

export interface GPUImageData {
  data: GPUBuffer | GPUTexture;
  width: number;
  height: number;
}

/** The buffer is the UNet's, and the next job of this size writes it again. */
export interface GPUImageDataOutput extends GPUImageData {
  data: GPUBuffer;
}

export type Tile = Rect;
type HostImage = ImageData | HDRImageData;
type Image = HostImage | GPUImageData;
type OutputOf<T> = T extends GPUImageData ? GPUImageDataOutput : T;

export interface TileJob<T extends Image> {
  color: T;
  /** Normals run from 0 to 1, or as bytes from 0 to 255. */
  albedo?: ImageData | GPUImageData;
  normal?: ImageData | GPUImageData;
  /** For images on the GPU: denoises the alpha, and leaves the colour. */
  denoiseAlpha?: boolean;
  done: (output: OutputOf<T>) => void;
  /** `tileData` is undefined for images on the GPU. */
  progress?: (
    output: OutputOf<T>,
    tileData: OutputOf<T> | undefined,
    tile: Tile,
    index: number,
    count: number,
  ) => void;
}

/** The first plan only has the kernels compiled. */
const FIRST_SIDE = 16;
const DEFAULT_TILE_SIDE = 512;
const PIXEL_BYTES = 16;

const isOnHost = (image: Image): image is HostImage => ArrayBuffer.isView(image.data);

const asGpuImage = ({ data, width, height }: GPUImageData): GpuImage =>
  "createView" in data ? { texture: data, width, height } : { buffer: data, width, height, channels: 4 };

/** The caller may change its arrays as soon as tileExecute returns. */
const asInput = (image: Image) =>
  isOnHost(image)
    ? { data: image.data.slice(), width: image.width, height: image.height }
    : asGpuImage(image);

const signedOnHost = ({ data, width, height }: HostImage) => ({
  data: Float32Array.from(data, (code) => (2 * code) / 255 - 1),
  width,
  height,
});

/** How a pass declares an image, and reads its pixel. */
const readerOf = ({ data }: GPUImageData): [[string, GPUBuffer | GPUTexture], string] =>
  "createView" in data
    ? [["var color: texture_2d<f32>", data], "textureLoad(color, pixel, 0)"]
    : [["var<storage> color: array<vec4f>", data], "color[index]"];

const writerOf = (name: string, buffer: GPUBuffer): [string, GPUBuffer] => [
  `var<storage, read_write> ${name}: array<vec4f>`,
  buffer,
];

/** oidn-web brings the geometric mean of the luminance to middle grey, which differs from Midframe's exposure. */
function exposureOf({ data }: { data: ArrayLike<number> }): number {
  const MIDDLE_GREY = 0.18;
  const FLOOR = 1e-4;
  let [sum, count] = [0, 0];
  for (let i = 0; i < data.length; i += 4) {
    const stops = Math.log2(
      FLOOR + 0.212671 * (data[i] ?? 0) + 0.71516 * (data[i + 1] ?? 0) + 0.072169 * (data[i + 2] ?? 0),
    );
    if (!Number.isFinite(stops)) continue;
    sum += stops;
    count += 1;
  }
  return MIDDLE_GREY / 2 ** (sum / (count || 1));
}

export class UNet {
  readonly #midframe: Midframe;
  readonly #model: Model;
  readonly #options: UNetOptions;
  readonly #denoiser: Denoiser;
  readonly #passes: PixelPasses;
  readonly #disposal = new AbortController();
  readonly #buffers = new Map<string, GPUBuffer>();
  #alphaDenoiser?: Promise<Denoiser>;
  #queue: Promise<unknown> = Promise.resolve();

  private constructor(midframe: Midframe, model: Model, options: UNetOptions, denoiser: Denoiser) {
    this.#midframe = midframe;
    this.#model = model;
    this.#options = options;
    this.#denoiser = denoiser;
    this.#passes = new PixelPasses(midframe.device);
  }

  /** @internal */
  static async create(midframe: Midframe, weights: Source, options: UNetOptions): Promise<UNet> {
    if (!((options.maxTileSize ?? 1) >= 1))
      throw new MidframeError("invalid-argument", "maxTileSize must be positive");
    const model = await midframe.loadModel(weights);
    return new UNet(midframe, model, { ...options }, await UNet.#createDenoiser(midframe, model, options));
  }

  static #createDenoiser(midframe: Midframe, model: Model, { aux, hdr, engine, precision }: UNetOptions) {
    return midframe.createDenoiser({
      ...{ width: FIRST_SIDE, height: FIRST_SIDE, model, precision },
      // Without hdr, the network gets the numbers as they are.
      content: hdr ? "hdr" : "srgb",
      guides: aux ? "albedo-normal" : "none",
      executor: engine === "webnn" ? "webnn" : "webgpu",
    });
  }

  getDevice(): GPUDevice {
    return this.#midframe.device;
  }

  getRuntimeInfo() {
    const { engine = "auto", aux } = this.#options;
    const { executor, precision } = this.#denoiser;
    const gpuEngine = executor === "webnn" ? "webnn" : "wgsl";
    return { configuredEngine: engine, gpuEngine, precision, inputChannels: aux ? 9 : 3 } as const;
  }

  /** Gives a function that aborts the job, after which no callback is called. Later failures are unhandled rejections. */
  tileExecute<T extends Image>(given: TileJob<T>): () => void {
    const job = given as unknown as TileJob<Image>;
    const { color, albedo, normal } = job;
    this.#disposal.signal.throwIfAborted();
    if ([albedo, normal].some((guide) => Boolean(guide) !== Boolean(this.#options.aux))) {
      const why = this.#options.aux
        ? "with aux, albedo and normal are both required"
        : "albedo and normal need aux";
      throw new MidframeError("invalid-argument", why);
    }
    if (
      [albedo, normal].some(
        (guide) => guide && (guide.width !== color.width || guide.height !== color.height),
      )
    )
      throw new MidframeError("invalid-argument", "the images differ in size");
    const controller = new AbortController();
    const signal = AbortSignal.any([controller.signal, this.#disposal.signal]);
    const work = isOnHost(color)
      ? this.#hostWork(job, color, signal)
      : () => this.#runOnGpu(job, color, signal);
    // Jobs share the output's buffer, so one ends before the next begins.
    const result = this.#queue.then(() => (signal.aborted ? undefined : work()));
    this.#queue = result.catch(() => {});
    void result.then(
      (output) => signal.aborted || job.done(output as Image & GPUImageDataOutput),
      (error) => signal.aborted || Promise.reject(error),
    );
    return () => controller.abort();
  }

  dispose(): void {
    this.#disposal.abort(new MidframeError("disposed", "the UNet has been disposed of"));
    for (const buffer of this.#buffers.values()) buffer.destroy();
    void this.#midframe.dispose();
  }

  /** The parts of a Midframe job that do not depend on where the images are. */
  #common(
    { color, albedo, progress }: TileJob<Image>,
    signal: AbortSignal,
    report: (tile: Tile) => [unknown, unknown],
  ) {
    const { maxTileSize = DEFAULT_TILE_SIDE, dynamicTile } = this.#options;
    const grid = new TileGrid(color.width, color.height, Math.floor(maxTileSize));
    const onTile = (finished: Rect) => {
      for (const [tile, index] of grid.cover(finished)) {
        signal.throwIfAborted();
        progress?.(...(report(tile) as [GPUImageDataOutput, undefined]), tile, index, grid.count);
      }
    };
    const budgetMs = typeof dynamicTile === "object" ? dynamicTile?.targetTileTimeMs : undefined;
    return { albedo: albedo && asInput(albedo), signal, budgetMs, onTile: progress && onTile };
  }

  #hostWork(job: TileJob<Image>, color: HostImage, signal: AbortSignal): () => Promise<Image> {
    const { hdr } = this.#options;
    const blank = (width: number, height: number): HostImage =>
      hdr ? { data: new Float32Array(4 * width * height), width, height } : new ImageData(width, height);
    const output = blank(color.width, color.height);
    const input = { data: color.data.slice(), width: color.width, height: color.height };
    for (let i = 3; i < input.data.length; i += 4) input.data[i] = hdr ? 1 : 255;
    const common = this.#common(job, signal, (tile) => {
      const part = blank(tile.width, tile.height);
      for (let row = 0; row < tile.height; ++row) {
        const start = 4 * ((tile.y + row) * output.width + tile.x);
        part.data.set(output.data.subarray(start, start + 4 * tile.width), 4 * row * tile.width);
      }
      return [output, part];
    });
    const given = job.normal && isOnHost(job.normal) ? signedOnHost(job.normal) : undefined;
    return async () => {
      const normal = given ?? (await this.#signed(job.normal));
      await this.#denoiser.denoise({
        ...common,
        normal,
        input,
        output,
        inputScale: hdr ? exposureOf(input) : 1,
      });
      return output;
    };
  }

  async #runOnGpu(job: TileJob<Image>, color: GPUImageData, signal: AbortSignal): Promise<Image> {
    const { width, height } = color;
    // Tiles appear among the noise.
    const output = await this.#fill("output", color, "texel");
    const normal = await this.#signed(job.normal);
    if (!job.denoiseAlpha) {
      const common = this.#common(job, signal, () => [output, undefined]);
      await this.#denoiser.denoise({
        ...common,
        input: asGpuImage(color),
        normal,
        output: asGpuImage(output),
        inputScale: 1,
      });
      return output;
    }
    // oidn-web filters transparency as a grey picture, with no transfer function.
    this.#alphaDenoiser ??= UNet.#createDenoiser(this.#midframe, this.#model, {
      ...this.#options,
      hdr: false,
    });
    const denoiser = await this.#alphaDenoiser;
    signal.throwIfAborted();
    const noisy = await this.#fill("noisy transparency", color, "vec4f(1 - texel.a)");
    const clean = await this.#fill("transparency", color, "vec4f(1 - texel.a)");
    const merge = (): [unknown, unknown] => {
      const bindings = [writerOf("clean", clean.data), writerOf("output", output.data)];
      this.#passes.run(width, height, bindings, "output[index].a = 1 - clean[index].r;");
      return [output, undefined];
    };
    await denoiser.denoise({
      ...this.#common(job, signal, merge),
      input: asGpuImage(noisy),
      normal,
      output: asGpuImage(clean),
    });
    signal.throwIfAborted();
    merge();
    return output;
  }

  async #signed(normal: Image | undefined) {
    if (!normal || isOnHost(normal)) return normal && signedOnHost(normal);
    return asGpuImage(await this.#fill("normal", normal, "2 * texel - 1"));
  }

  /** Writes a WGSL expression of each `texel` of the image to the buffer of this name. */
  #fill(name: string, image: GPUImageData, value: string): Promise<GPUImageDataOutput> {
    const { width, height } = image;
    const [source, texel] = readerOf(image);
    return checked(this.getDevice(), () => {
      const data = this.#buffer(name, PIXEL_BYTES * width * height);
      const body = `let texel = ${texel}; filled[index] = ${value};`;
      this.#passes.run(width, height, [source, writerOf("filled", data)], body);
      return { data, width, height };
    });
  }

  #buffer(label: string, size: number): GPUBuffer {
    this.#disposal.signal.throwIfAborted();
    const kept = this.#buffers.get(label);
    if (kept?.size === size) return kept;
    kept?.destroy();
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer = this.getDevice().createBuffer({ label, size, usage });
    this.#buffers.set(label, buffer);
    return buffer;
  }
}
