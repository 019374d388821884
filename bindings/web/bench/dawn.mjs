// The package outside a browser, on Chromium's own WebGPU library. That reaches GPUs that headless Chromium does not.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { create, globals } from "webgpu";

/** Gives the process `navigator.gpu`. With `isExperimental`, that also offers drafts such as subgroup matrices. */
export function installDawn(isExperimental = false) {
  Object.assign(globalThis, globals);
  // Dawn otherwise rounds timestamps, as a browser does, and withholds f16 on NVIDIA's Vulkan driver.
  const gpu = create([
    "disable-dawn-features=timestamp_quantization",
    `enable-dawn-features=vulkan_enable_f16_on_nvidia${isExperimental ? ",allow_unsafe_apis" : ""}`,
  ]);
  Object.defineProperty(globalThis, "navigator", { value: { gpu, userAgent: "Dawn" }, configurable: true });
}

/** NVIDIA's driver goes on working after a compilation, and may crash if the process ends under an open device. */
export async function closeAndExit(device) {
  device.destroy();
  await device.lost;
  process.exit();
}

/** `dist` is the package's folder of that name, and `weights` holds the .tza files. */
export async function openPackage(dist, weights, options = {}, isDenoiserOnly = false) {
  const [entry, core] = isDenoiserOnly
    ? ["denoiser_only.js", "denoiser.wasm"]
    : ["index.js", "midframe.wasm"];
  const [{ Midframe }, wasm] = await Promise.all([import(join(dist, entry)), readFile(join(dist, core))]);
  return Midframe.create({ wasm, weights: (name) => readFile(join(weights, name)), ...options });
}

export function openOnDawn(dist, weights, isExperimental = false) {
  installDawn(isExperimental);
  return openPackage(dist, weights);
}
