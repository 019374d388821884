// The entry "midframe/oidn-web": the functions of the package oidn-web, with its conventions.
import { Midframe } from "../denoiser_only.js";
import type { Source } from "../sources.js";
import { UNet, type UNetOptions } from "./unet.js";

export type { GPUImageData, GPUImageDataOutput, HDRImageData, Tile, TileJob, UNetOptions } from "./unet.js";
export { UNet };

export interface Backend {
  device: GPUDevice;
  adapterInfo?: GPUAdapterInfo;
}

async function initUNet(weights: Source, backend?: Backend, options: UNetOptions = {}): Promise<UNet> {
  const midframe = await Midframe.create({ device: backend?.device, wasm: options.wasm });
  try {
    return await UNet.create(midframe, weights, options);
  } catch (error) {
    await midframe.dispose();
    throw error;
  }
}

export const initUNetFromBuffer: (
  tza: ArrayBuffer,
  backend?: Backend,
  options?: UNetOptions,
) => Promise<UNet> = initUNet;
export const initUNetFromURL: (url: string, backend?: Backend, options?: UNetOptions) => Promise<UNet> =
  initUNet;
