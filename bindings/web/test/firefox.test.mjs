// The package in Firefox, whose WebGPU is wgpu, on the Vulkan driver of the native tests.
import assert from "node:assert/strict";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { assertMatchesOidn, modelFixtures, needsData, renderFixture, useBrowser } from "./harness.mjs";
import { testTrainedModels } from "./trained_models.mjs";

const IS_FULL = Boolean(process.env.MIDFRAME_TEST_FULL);

/** Playwright needs its own build of Firefox. */
async function launch() {
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: process.env.MIDFRAME_FIREFOX,
    extraPrefsFirefox: { "dom.webgpu.enabled": true, "gfx.webgpu.ignore-blocklist": true },
    // For a busy machine. The harness has its own limit on a hang.
    timeout: 300_000,
    protocolTimeout: 0,
  });
  const [page] = await browser.pages();
  page.addInitScript = page.evaluateOnNewDocument;
  return { newPage: () => page, close: () => browser.close() };
}
const withPage = useBrowser([], { sharesPage: true, launch });
const inPage = (work, given) => withPage((page) => page.evaluate(work, given));

for (const precision of IS_FULL ? ["fp16", "fp32"] : ["fp16"]) {
  test(`Firefox denoises a real render in ${precision}`, needsData, async (t) => {
    const fixture = renderFixture({ guides: "albedo-normal", quality: "fast" }, { crop: [290, 170, 37, 15] });
    const rgb = await inPage(
      async ([render, precision]) => {
        const { Midframe } = await import("midframe/denoiser");
        const { options, job } = await (await import("/test/render.mjs")).loadRender(render);
        const midframe = await Midframe.create({ weights: "/weights" });
        const { output } = await (await midframe.createDenoiser({ ...options, precision })).denoise(job);
        await midframe.dispose();
        return [...output.data];
      },
      [fixture.render, precision],
    );
    t.diagnostic(`mean error ${assertMatchesOidn(rgb, fixture, precision)}`);
  });
}

/** In the page: a job in the smallest slices, beside the same job as a whole, and then an aborted one. */
async function runInSlices(model) {
  const { Midframe } = await import("midframe");
  const { failureOf, watchedDevice } = await import("/test/gpu.mjs");
  const { device, live } = await watchedDevice(["timestamp-query"]);
  const midframe = await Midframe.create({ device });
  const [width, height] = [384, 256];
  // Jobs are compared bit for bit, so the kernels must not change between them.
  const denoiser = await midframe.createDenoiser({
    width,
    height,
    content: "srgb",
    model,
    quickStart: false,
  });
  const data = Float32Array.from({ length: 3 * width * height }, (_, i) => ((i * 7919) % 101) / 101);
  const input = { data, width, height };

  // A slice is the only submission with a compute pass, and its readback is the next buffer to be mapped.
  const slices = { count: 0, inFlight: 0, mostInFlight: 0 };
  const originals = [];
  const wrap = ({ prototype }, name, call) => {
    const original = prototype[name];
    originals.push([prototype, { [name]: original }]);
    prototype[name] = function (...given) {
      return call((...passed) => original.apply(this, passed), ...given);
    };
  };
  // Whatever the machine's load, each slice is said to take 1 ms, and each answer at least 100.
  const late = (answer) => answer.finally(() => new Promise((resolve) => setTimeout(resolve, 100)));
  const ticks = device.createBuffer({ size: 16, usage: GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST });
  device.queue.writeBuffer(ticks, 0, BigUint64Array.of(0n, 1_000_000n));
  wrap(GPUCommandEncoder, "copyBufferToBuffer", (copy, source, ...rest) =>
    copy(source.usage & GPUBufferUsage.QUERY_RESOLVE ? ticks : source, ...rest),
  );
  wrap(GPUQueue, "onSubmittedWorkDone", (wait) => late(wait()));
  let isSlice = false;
  wrap(GPUCommandEncoder, "beginComputePass", (begin, descriptor) => {
    isSlice = true;
    return begin(descriptor);
  });
  wrap(GPUBuffer, "mapAsync", (map, ...given) => {
    if (!isSlice) return map(...given);
    isSlice = false;
    slices.count += 1;
    slices.mostInFlight = Math.max(slices.mostInFlight, ++slices.inFlight);
    return late(map(...given)).finally(() => --slices.inFlight);
  });
  const assembled = new Float32Array(data.length);
  const tiles = [];
  function onTile(tile, fraction, output) {
    tiles.push({ ...tile, fraction });
    for (let y = tile.y; y < tile.y + tile.height; ++y) {
      const start = 3 * (y * width + tile.x);
      assembled.set(output.data.subarray(start, start + 3 * tile.width), start);
    }
  }
  const job = { input, budgetMs: 0.001 };
  await denoiser.denoise({ ...job, onTile });
  const counted = { ...slices };
  const controller = new AbortController();
  const abort = (_, fraction) => fraction > 0.1 && controller.abort();
  const aborted = await failureOf(() =>
    denoiser.denoise({ ...job, onTile: abort, signal: controller.signal }),
  );
  const leftInFlight = slices.inFlight;
  for (const [prototype, methods] of originals) Object.assign(prototype, methods);
  ticks.destroy();
  const { output, deviceMs } = await denoiser.denoise({ input });
  await midframe.dispose();
  return {
    ...{ ...counted, tiles, deviceMs, aborted, leftInFlight, live: live() },
    uncovered: tiles.reduce((area, tile) => area - tile.width * tile.height, width * height),
    isAsWhole: output.data.every((value, i) => value === assembled[i] && value > 0),
  };
}

test("several slices are in flight, since Firefox answers late", async (t) => {
  const found = await inPage(runInSlices, modelFixtures("blur")[0].model);
  t.diagnostic(`${found.count} slices, up to ${found.mostInFlight} in flight`);
  assert(found.mostInFlight > 1 && found.deviceMs > 0);
  assert(found.isAsWhole, "each tile was in the output when it was reported");
  assert.equal(found.uncovered, 0);
  assert(found.tiles.every(({ fraction }, i) => fraction > (found.tiles[i - 1]?.fraction ?? 0)));
  assert.equal(found.tiles.at(-1).fraction, 1);
  assert.match(found.aborted, /^AbortError/);
  assert.deepEqual([found.leftInFlight, found.live], [0, 0]);
});

if (IS_FULL) {
  testTrainedModels((one) =>
    inPage(async (given) => {
      const { Midframe } = await import("midframe");
      return (await import("/test/models.mjs")).runCase(await Midframe.create(), given);
    }, one),
  );
}
