// oidn-web as a contender; see ../contender.mjs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { SUBJECTS } from "../subjects.mjs";

/** Its defaults are several times slower than its best, so each of these is searched in turn. */
export const CHOICES = {
  kernel: ["direct", "implicit-gemm", "spatial", "subgroup"],
  maxTileSize: [1088, 640, 960, 1920],
};

export async function open({ subject, weights, width, height, precision, choice }) {
  // A browser would make it wait for a frame between its tiles.
  globalThis.requestAnimationFrame = setImmediate;
  const { initUNetFromBuffer } = await import("oidn-web/dist/oidn.js");
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  const limits = `maxBufferSize maxStorageBufferBindingSize maxComputeWorkgroupStorageSize
    maxComputeWorkgroupSizeX maxComputeInvocationsPerWorkgroup`.split(/\s+/);
  const device = await adapter.requestDevice({
    requiredFeatures: ["shader-f16", "subgroups"].filter((name) => adapter.features.has(name)),
    requiredLimits: Object.fromEntries(limits.map((name) => [name, adapter.limits[name]])),
  });
  const network = await initUNetFromBuffer(
    new Uint8Array(readFileSync(join(weights, SUBJECTS[subject].weights))).buffer,
    { device, adapterInfo: adapter.info },
    { aux: true, hdr: true, dynamicTile: false, precision, ...choice },
  );
  function bind(buffers) {
    const [color, albedo, normal] = ["color", "albedo", "normal"].map((name) => ({
      data: buffers[name],
      width,
      height,
    }));
    return {
      async submit() {
        const output = await new Promise((done) => network.tileExecute({ color, albedo, normal, done }));
        buffers.output = output.data;
      },
    };
  }
  // It reads normals as colours.
  const adapt = (arrays) => ({ ...arrays, normal: arrays.normal.map((value) => (value + 1) / 2) });
  return { device, bind, adapt };
}
