// Abort and dispose leave nothing, by Midframe's own count and by the device's.
import assert from "node:assert/strict";
import { test } from "node:test";
import { useBrowser } from "./harness.mjs";

const withPage = useBrowser([], { sharesPage: true });

/** `scenario` gets a denoiser's options and an input, and gives its failures. */
async function expectNothingLeft(scenario, expected) {
  const found = await withPage((page) =>
    page.evaluate(async (source) => {
      const { Midframe } = await import("midframe");
      const { failureOf, heldKinds, watchedDevice } = await import("/test/gpu.mjs");
      const { device, live } = await watchedDevice();
      device.createComputePipelineAsync = device.compileAndKeep;
      const midframe = await Midframe.create({ device, weights: "/weights" });
      const shared = live();
      const options = { width: 130, height: 66, quality: "fast" };
      const input = { data: new Float32Array(3 * 130 * 66).fill(0.5), width: 130, height: 66 };
      const run = new Function(`return ${source}`)();
      const results = await run({
        midframe,
        device,
        options,
        input,
        failureOf,
        held: () => heldKinds(midframe),
      });
      const before = { kinds: heldKinds(midframe), objects: Math.max(live() - shared, 0) };
      await Promise.all([midframe.dispose(), midframe.dispose()]);
      return {
        results,
        before,
        after: { kinds: heldKinds(midframe, { withShared: true }), objects: live() },
      };
    }, String(scenario)),
  );
  assert.equal(found.results.length, expected.length);
  for (const [i, pattern] of expected.entries()) assert.match(String(found.results[i]), pattern);
  assert.deepEqual(found.before, { kinds: [], objects: 0 });
  assert.deepEqual(found.after, { kinds: [], objects: 0 });
}

test("an abort ends a job between tiles, and the denoiser goes on", () =>
  expectNothingLeft(
    async ({ midframe, options, input, failureOf, held }) => {
      const denoiser = await midframe.createDenoiser(options);
      const controller = new AbortController();
      let tiles = 0;
      const onTile = () => ++tiles && controller.abort();
      const job = { input, onTile, budgetMs: 1, signal: controller.signal };
      const aborted = [failureOf(() => denoiser.denoise(job)), failureOf(() => denoiser.denoise(job))];
      const corner = { data: input.data.subarray(0, 3 * 64), width: 8, height: 8 };
      const { output } = await denoiser.denoise({ input: corner });
      const whileAlive = held();
      await denoiser.dispose();
      return [...(await Promise.all(aborted)), tiles, Math.abs(output.data[100] - 0.5) < 0.1, whileAlive];
    },
    [/^AbortError/, /^AbortError/, /^1$/, /true/, /plans.*device memory.*copies/],
  ));

test("disposing ends the job that runs and those that wait", () =>
  expectNothingLeft(
    async ({ midframe, options, input, failureOf }) => {
      const denoiser = await midframe.createDenoiser(options);
      const onTile = () => denoiser.dispose();
      const jobs = [1, 2].map(() => failureOf(() => denoiser.denoise({ input, onTile, budgetMs: 1 })));
      const results = await Promise.all(jobs);
      await denoiser.dispose();
      return [
        ...results,
        await failureOf(() => denoiser.denoise({ input })),
        await failureOf(() => denoiser.encode()),
      ];
    },
    [/^disposed: the denoiser/, /^disposed/, /^disposed/, /^disposed/],
  ));

test("an abort ends a creation at once, in the download and while pipelines compile", () =>
  expectNothingLeft(
    async ({ midframe, device, options, failureOf }) => {
      const create = (controller) =>
        failureOf(() => midframe.createDenoiser({ ...options, signal: controller.signal }));
      const [early, late] = [new AbortController(), new AbortController()];
      const downloading = create(early);
      early.abort();
      device.createComputePipelineAsync = () => new Promise(() => setTimeout(() => late.abort()));
      return [await downloading, await create(late)];
    },
    [/^AbortError/, /^AbortError/],
  ));

test("disposing of Midframe rejects what is being created", () =>
  expectNothingLeft(
    async ({ midframe, device, options, failureOf }) => {
      const model = await midframe.loadModel("/weights/rt_hdr_small.tza");
      device.createComputePipelineAsync = () => new Promise(() => setTimeout(() => midframe.dispose()));
      const pending = [
        () => midframe.createDenoiser(options),
        () => midframe.createDenoiser({ ...options, model }),
        () => midframe.createRunner({ model, inputs: { input: { shape: [1, 3, 16, 16] } } }),
      ];
      const results = await Promise.all(pending.map(failureOf));
      await midframe.dispose();
      return [...results, await failureOf(() => midframe.createDenoiser(options))];
    },
    [/^disposed/, /^disposed/, /^disposed/, /^disposed: Midframe/],
  ));

test("what an open encoder uses is destroyed only once that has been submitted", () =>
  expectNothingLeft(
    async ({ midframe, device, options }) => {
      const size = { width: 16, height: 16 };
      const model = await midframe.loadModel("/weights/rt_hdr_small.tza");
      const denoiser = await midframe.createDenoiser({ ...options, ...size, model });
      await model.dispose();
      const usage = GPUBufferUsage.STORAGE;
      const [input, output] = [1, 2].map(() => ({
        buffer: device.createBuffer({ size: 1024, usage }),
        ...size,
        channels: 1,
      }));
      const encoder = device.createCommandEncoder();
      denoiser.encode(encoder, { input, output });
      await denoiser.dispose();
      const { pending } = midframe.resources().plans;
      device.pushErrorScope("validation");
      device.queue.submit([encoder.finish()]);
      midframe.submitted();
      for (const { buffer } of [input, output]) buffer.destroy();
      return [pending, await device.popErrorScope()];
    },
    [/^1$/, /^null$/],
  ));
