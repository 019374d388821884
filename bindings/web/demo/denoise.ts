// The demo's whole use of the package's denoiser.
import type { DenoiserOptions, Midframe } from "midframe";
import type { Picture, Pictures, Rectangle } from "./picture.js";

/** A fraction of what a whole image takes, so that there are tiles to watch at any size. */
const TILED_BYTES_A_PIXEL = 32;

export interface Request {
  pictures: Pictures & { input: Picture };
  quality: NonNullable<DenoiserOptions["quality"]>;
  executor: NonNullable<DenoiserOptions["executor"]>;
  isTiled: boolean;
  signal: AbortSignal;
  onTile(output: Picture, tile: Rectangle, fraction: number): void;
}

const duration = (ms: number) => (ms < 1000 ? `${ms.toFixed(1)} ms` : `${(ms / 1000).toFixed(1)} s`);

export async function denoise(
  midframe: Midframe,
  { pictures, quality, executor, isTiled, signal, onTile }: Request,
): Promise<{ output: Picture; report: Record<string, string> }> {
  const { input, albedo } = pictures;
  // No weights take a normal without an albedo.
  const normal = albedo && pictures.normal;
  const { width, height, content } = input;
  const guides = normal ? "albedo-normal" : albedo ? "albedo" : "none";
  // WebNN does not tile.
  const maxMemoryBytes = isTiled && executor === "webgpu" ? TILED_BYTES_A_PIXEL * width * height : undefined;

  const start = performance.now();
  const options = { width, height, content, guides, quality, executor, maxMemoryBytes, signal } as const;
  const denoiser = await midframe.createDenoiser(options);
  try {
    const ready = performance.now();
    const output = { ...input, data: new Float32Array(input.data.length) };
    const job = { input, albedo, normal, output, signal };
    const { deviceMs, repairedPixels } = await denoiser.denoise(
      isTiled ? { ...job, onTile: (tile, fraction) => onTile(output, tile, fraction) } : job,
    );
    const { vendor, architecture } = midframe.device.adapterInfo;
    const report: Record<string, string> = {
      Image: `${width} × ${height}, ${content === "hdr" ? "HDR" : "sRGB"}`,
      Guides: pictures.normal && !albedo ? "none; a normal needs an albedo" : guides.replace("-", " and "),
      Executor: denoiser.executor === "webnn" ? `WebNN, by ${denoiser.webnnExchange}` : "WebGPU",
      GPU: `${vendor} ${architecture}`,
      Preparing: duration(ready - start),
      Denoising: duration(performance.now() - ready),
    };
    if (deviceMs) report["On the GPU"] = duration(deviceMs);
    if (repairedPixels) report["Repaired pixels"] = String(repairedPixels);
    return { output, report };
  } finally {
    await denoiser.dispose();
  }
}
