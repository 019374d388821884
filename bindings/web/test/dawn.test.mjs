// The package on Chromium's WebGPU library and the system's Vulkan. Unlike SwiftShader, lavapipe has f16, and keeps
// what it has compiled.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { sizesOf } from "../bench/size.mjs";
import { openOnDawn, openPackage } from "./dawn.mjs";
import {
  assertMatchesOidn,
  BUILD,
  FIXTURES,
  installPackage,
  modelFixtures,
  needsData,
  readFloats,
  renderFixture,
  WEIGHTS,
} from "./harness.mjs";
import { failuresAmong, readerOf } from "./node_cases.mjs";
import { runCase } from "./page/models.mjs";
import { testTrainedModels } from "./trained_models.mjs";

const DIST = join(installPackage(), "dist");
const midframe = await openOnDawn(DIST, WEIGHTS);
after(() => midframe.dispose());

test("the denoiser's first image needs at most 250 KB", () => {
  const { total, wasm } = sizesOf(DIST, "midframe/denoiser");
  assert(wasm > 0 && total <= 250, `${total} KB`);
});

test("Dawn accepts every fp16 kernel", async () => {
  const folder = join(BUILD, "kernels");
  const names = readdirSync(folder).filter((name) => name.endsWith("_f16.wgsl"));
  assert(names.length > 0);
  for (const name of names) {
    const code = readFileSync(join(folder, name), "utf8");
    const { messages } = await midframe.device.createShaderModule({ code }).getCompilationInfo();
    assert.deepEqual(
      messages.map(({ message }) => message),
      [],
      name,
    );
  }
});

test("a real render is right in fp16, before and after the denoiser settles", needsData, async (t) => {
  const fixture = renderFixture({ guides: "albedo-normal" });
  const { width, height, options } = fixture.render;
  const image = (name) => {
    const data = readFloats(join(fixture.folder, `${name}.f32`));
    return [name, { data, width, height }];
  };
  const setPipeline = t.mock.method(GPUComputePassEncoder.prototype, "setPipeline");
  async function check(denoiser) {
    setPipeline.mock.resetCalls();
    const { output } = await denoiser.denoise(Object.fromEntries(["input", "albedo", "normal"].map(image)));
    t.diagnostic(`mean error ${assertMatchesOidn(output.data, fixture, "fp16")}`);
    return setPipeline.mock.calls.some((call) => call.arguments[0].label === "starter_conv_f16");
  }
  const denoiser = await midframe.createDenoiser({ width, height, ...options });
  assert.equal(denoiser.precision, "fp16");
  assert.equal(await check(denoiser), true);
  await denoiser.settle();
  assert.equal(await check(denoiser), false);
  assert.equal(midframe.resources().denoisers.live, 1);
});

/** A small denoiser on a device that has not settled, and a way to encode a job of any size. */
async function startQuickly(t, options) {
  const own = await openPackage(DIST, WEIGHTS, {}, true);
  t.after(() => own.dispose());
  const denoiser = await own.createDenoiser({ width: 16, height: 16, quality: "fast", ...options });
  const setPipeline = t.mock.method(GPUComputePassEncoder.prototype, "setPipeline");
  function usesStarter(width, user = denoiser) {
    const buffers = [1, 2].map(() => own.device.createBuffer({ size: 8192, usage: GPUBufferUsage.STORAGE }));
    const [input, output] = buffers.map((buffer) => ({ buffer, width, height: 16, channels: 1 }));
    setPipeline.mock.resetCalls();
    user.encode(own.device.createCommandEncoder(), { input, output });
    own.submitted();
    return setPipeline.mock.calls.some((call) => call.arguments[0].label.startsWith("starter_"));
  }
  return { own, denoiser, usesStarter };
}

const grey = (level, width = 16) => ({
  data: new Float32Array(3 * width * 16).fill(level),
  width,
  height: 16,
});

test("a denoiser settles by itself, and its prepared sizes stay ready", async (t) => {
  const { own, denoiser, usesStarter } = await startQuickly(t);
  await denoiser.prepare({ width: 48, height: 16 });
  while (usesStarter(48)) await delay(50);
  const later = await own.createDenoiser({ width: 16, height: 16, quality: "fast" });
  const created = own.resources().denoisers.created;
  await later.settle();
  assert.equal(own.resources().denoisers.created, created);
});

test("a denoiser that cannot settle goes on, and says why", async (t) => {
  const { own, denoiser, usesStarter } = await startQuickly(t);
  own.device.createComputePipelineAsync = () => Promise.reject(new Error("out of registers"));
  await assert.rejects(denoiser.settle(), { code: "device", message: /out of registers/ });
  await assert.rejects(denoiser.settle(), { code: "device", message: /out of registers/ });
  assert(usesStarter(16));
  assert.equal(own.resources().denoisers.live, 1);
  assert(usesStarter(16, await own.createDenoiser({ width: 16, height: 16, quality: "fast" })));
});

test("a denoiser that fails to settle by itself warns once, and tries again ever more rarely", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const { own, usesStarter } = await startQuickly(t);
  const tries = () => own.resources().denoisers.created - 1;
  own.device.createComputePipelineAsync = () => Promise.reject(new Error("out of registers"));
  let images = 0;
  for (; tries() < 4; ++images) {
    assert(images < 400, "it has given up");
    assert(usesStarter(16));
    await delay(25);
  }
  assert(images >= 8, `${images} images`);
  delete own.device.createComputePipelineAsync;
  for (; usesStarter(16); ++images) {
    assert(images < 2000, "it has given up");
    await delay(25);
  }
  assert.equal(warn.mock.callCount(), 1);
  assert.match(warn.mock.calls[0].arguments[1].message, /out of registers/);
});

test("after one image, later denoisers start on the fastest kernels", async (t) => {
  const { own, denoiser, usesStarter } = await startQuickly(t);
  await denoiser.denoise({ input: grey(1) });
  await denoiser.dispose();
  assert(!usesStarter(16, await own.createDenoiser({ width: 16, height: 16, quality: "fast" })));
});

test("a size that a job has planned for stays ready after the move, and after smaller ones", async (t) => {
  const { denoiser, usesStarter } = await startQuickly(t);
  await denoiser.denoise({ input: grey(1, 112) });
  for (const width of [17, 18, 19, 20]) await denoiser.prepare({ width, height: 16 });
  await denoiser.settle();
  assert(!usesStarter(112));
});

test("a held exposure gives way to a fade-in after the move, and the page's own does not", async (t) => {
  const { denoiser } = await startQuickly(t);
  const scaleOf = async (level, inputScale) =>
    (await denoiser.denoise({ input: grey(level), inputScale })).inputScale;
  const dark = await scaleOf(1e-5);
  await denoiser.settle();
  assert.equal(await scaleOf(2e-5, dark), dark);
  const bright = await scaleOf(1, dark);
  assert(Math.abs(bright / 0.18 - 1) < 0.01, `${bright}`);
  assert.equal(await scaleOf(1, 20000), 20000);
});

test("scaleUse says whether a scale gives way to a fade-in", async (t) => {
  const { denoiser } = await startQuickly(t);
  const scaleOf = async (level, job) => (await denoiser.denoise({ input: grey(level), ...job })).inputScale;
  const dark = await scaleOf(1e-5);
  assert.equal(await scaleOf(1, { inputScale: dark, scaleUse: "fixed" }), dark);
  const bright = await scaleOf(1, { inputScale: 20000, scaleUse: "held" });
  assert(Math.abs(bright / 0.18 - 1) < 0.01, `${bright}`);
  await assert.rejects(scaleOf(1, { scaleUse: "kept" }), { code: "invalid-argument", message: /scaleUse/ });
});

test("the first kernels measure and repair an image as the fastest ones do", async (t) => {
  const own = await openPackage(DIST, WEIGHTS);
  t.after(() => own.dispose());
  const [width, height] = [37, 19];
  const denoiser = await own.createDenoiser({ width, height, guides: "albedo-normal", quality: "fast" });
  const image = (lowest, broken, flaw) => {
    const data = Float32Array.from(
      { length: 3 * width * height },
      (_, i) => lowest + ((i * 7919) % 101) / 101,
    );
    return { data: data.fill(flaw, 3 * broken, 3 * broken + 1), width, height };
  };
  const job = {
    input: image(-0.05, 40, 1e30),
    albedo: image(0, 300, NaN),
    normal: image(-0.5, 702, Infinity),
  };
  const first = await denoiser.denoise(job);
  await denoiser.settle();
  const settled = await denoiser.denoise(job);
  assert.deepEqual([first.repairedPixels, settled.repairedPixels], [3, 3]);
  assert(Math.abs(first.inputScale / settled.inputScale - 1) < 1e-5);
  assert(first.output.data.every((value, i) => Math.abs(value - settled.output.data[i]) < 0.01));
});

test("a pair of numbers in any other form is refused", async (t) => {
  const { denoiser } = await startQuickly(t, { temporal: "causal" });
  const job = { input: grey(1), depth: grey(1), motion: grey(0) };
  for (const name of ["jitter", "motionScale"]) {
    for (const wrong of [0.5, [0.5], [0.5, 0, 0], { x: 0.5, y: 0 }, ["0.5", 0]]) {
      const refusal = { code: "invalid-argument", message: new RegExp(name) };
      await assert.rejects(denoiser.denoise({ ...job, [name]: wrong }), refusal);
    }
  }
  await denoiser.denoise({ ...job, jitter: Float32Array.of(0.5, 0), motionScale: [1, -1] });
});

test("a misspelt option of WebNN is refused", async () => {
  const options = { width: 16, height: 16, executor: "auto", webnn: { device: "npu" } };
  await assert.rejects(midframe.createDenoiser(options), { message: /webnn cannot have 'device'/ });
});

test("a quick start can be declined", async (t) => {
  assert(!(await startQuickly(t, { quickStart: false })).usesStarter(16));
});

testTrainedModels((one) => runCase(midframe, one, readerOf(FIXTURES)));

test("ONNX's node tests that pass natively pass here too", async () => {
  // The native tests run them all on the same kernels; these show what only Dawn's compiler refuses.
  const cases = modelFixtures("node_tests", process.env.MIDFRAME_TEST_FULL ? "1" : "7");
  assert(cases.length > 0);
  assert.deepEqual(await failuresAmong(midframe, cases, FIXTURES), []);
});
