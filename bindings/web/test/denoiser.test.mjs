// The denoiser on WebGPU, against Open Image Denoise.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertMatchesOidn, difference, needsData, renderFixture, useBrowser } from "./harness.mjs";

const withPage = useBrowser([], { sharesPage: true });
const inPage = (work, given) => withPage((page) => page.evaluate(work, given));

// SwiftShader is slow. Dawn and the native tests get larger images.
const SMALL = { crop: [290, 170, 37, 15] };

const CASES = [
  ["midframe", { guides: "albedo-normal", quality: "balanced" }],
  ["midframe/denoiser", { guides: "albedo-normal", guideNoise: "prefilter", quality: "fast" }],
];
for (const [entry, chosen] of CASES) {
  test(`${entry} denoises a real render with ${JSON.stringify(chosen)}`, needsData, async (t) => {
    const fixture = renderFixture(chosen, SMALL);
    const { rgb, precision, deviceMs } = await inPage(
      async ([name, render]) => {
        const { Midframe } = await import(name);
        const { options, job } = await (await import("/test/render.mjs")).loadRender(render);
        const { device } = await (await import("/test/gpu.mjs")).watchedDevice(["timestamp-query"]);
        const denoiser = await (await Midframe.create({ device, weights: "/weights" })).createDenoiser(
          options,
        );
        const { output, ...rest } = await denoiser.denoise(job);
        return { rgb: output.data, precision: denoiser.precision, ...rest };
      },
      [entry, fixture.render],
    );
    t.diagnostic(`${precision}: mean error ${assertMatchesOidn(rgb, fixture, precision)}`);
    assert(deviceMs > 0);
  });
}

test("a causal denoiser averages frames, through a larger size, until a reset", async () => {
  const { changes, refusal } = await inPage(async () => {
    const { Midframe } = await import("midframe/denoiser");
    const { watchedDevice, failureOf } = await import("/test/gpu.mjs");
    const { device } = await watchedDevice([]);
    const midframe = await Midframe.create({ device, weights: "/weights" });
    const options = { width: 16, height: 8, quality: "fast" };
    const alone = await midframe.createDenoiser(options);
    const causal = await midframe.createDenoiser({ ...options, temporal: "causal" });
    let seed = 1;
    const random = () => {
      seed = (seed * 16807) % 2147483647;
      return seed / 2147483647;
    };
    const changes = [];
    for (const [width, reset] of [[16], [16], [20], [16, true]]) {
      const input = { data: Float32Array.from({ length: width * 8 * 3 }, random), width, height: 8 };
      const texture = (format) =>
        device.createTexture({ size: [width, 8], format, usage: GPUTextureUsage.TEXTURE_BINDING });
      const passes = {
        depth: texture("depth32float"),
        motion: texture("rg16float"),
        nearPlane: 0.1,
        farPlane: 100,
      };
      const expected = (await alone.denoise({ input })).output.data;
      const { output } = await causal.denoise({ input, ...passes, reset });
      changes.push(Math.max(...output.data.map((value, i) => Math.abs(value / expected[i] - 1))));
    }
    const input = { data: new Float32Array(16 * 8 * 3), width: 16, height: 8 };
    return { changes, refusal: await failureOf(() => causal.denoise({ input })) };
  });
  // A history has the precision of a half.
  assert.deepEqual(
    changes.map((change) => change > 2e-3),
    [false, true, true, false],
    String(changes),
  );
  assert.match(refusal, /^invalid-argument: depth/);
});

test(
  "takes textures, buffers and an odd number of halves, on a device with no feature",
  needsData,
  async () => {
    const fixture = renderFixture({ guides: "albedo-normal", quality: "fast" }, SMALL);
    const results = await inPage(async (render) => {
      const { Midframe } = await import("midframe/denoiser");
      const gpu = await import("/test/gpu.mjs");
      const { options, job } = await (await import("/test/render.mjs")).loadRender(render);
      const { device } = await gpu.watchedDevice();
      const midframe = await Midframe.create({ device, weights: (name) => fetch(`/weights/${name}`) });
      const denoiser = await midframe.createDenoiser(options);
      const images = {
        input: gpu.textureOf(device, job.input),
        albedo: { ...options, buffer: gpu.bufferOf(device, job.albedo.data), channels: 3 },
        normal: { texture: gpu.textureOf(device, job.normal) },
        output: gpu.textureOf(device, job.input),
      };
      const encoder = device.createCommandEncoder();
      let passes = 0;
      const begin = encoder.beginComputePass.bind(encoder);
      encoder.beginComputePass = (descriptor) => ++passes && begin(descriptor);
      denoiser.encode(encoder, images);
      device.queue.submit([encoder.finish()]);
      midframe.submitted();

      const halves = gpu.withChannels(job.input, 3, Float16Array);
      const kept = gpu.withChannels(job.input, 4);
      kept.data.fill(0.25);
      await denoiser.denoise({ ...job, output: kept });
      return {
        passes,
        encoded: await gpu.readTexture(device, images.output),
        ofHalves: Float32Array.from((await denoiser.denoise({ ...job, input: halves })).output.data),
        alphas: [...new Set(kept.data.filter((_, i) => i % 4 === 3))],
      };
    }, fixture.render);
    assert.equal(results.passes, 1);
    assertMatchesOidn(results.encoded, fixture, "fp32");
    assert.equal(results.ofHalves.length % 2, 1);
    assertMatchesOidn(results.ofHalves, fixture, "fp16");
    assert.deepEqual(results.alphas, [0.25]);
  },
);

test("turns ImageData into ImageData, tile by tile", needsData, async () => {
  const [width, height] = [78, 70];
  const fixture = renderFixture(
    { content: "srgb", quality: "fast" },
    { source: "spheres", crop: [200, 150, width, height] },
  );
  const { bytes, isImageData, tiles, assembled } = await inPage(async (render) => {
    const { Midframe } = await import("midframe/denoiser");
    const { watchedDevice, withChannels } = await import("/test/gpu.mjs");
    const { options, job } = await (await import("/test/render.mjs")).loadRender(render);
    const input = new ImageData(
      Uint8ClampedArray.from(withChannels(job.input, 4).data, (x) => 255 * x),
      options.width,
    );
    const { device } = await watchedDevice();
    const denoiser = await (await Midframe.create({ device, weights: "/weights/" })).createDenoiser(options);
    const context = new OffscreenCanvas(options.width, options.height).getContext("2d");
    const seen = [];
    const onTile = (tile, fraction, soFar) => {
      seen.push({ ...tile, fraction });
      context.putImageData(soFar, 0, 0, tile.x, tile.y, tile.width, tile.height);
    };
    const { output } = await denoiser.denoise({ input, onTile, budgetMs: 1 });
    const drawn = context.getImageData(0, 0, options.width, options.height);
    return {
      bytes: [...output.data],
      isImageData: output instanceof ImageData,
      tiles: seen,
      assembled: [...drawn.data],
    };
  }, fixture.render);
  assert(isImageData);
  assert(tiles.length > 2);
  assert.equal(
    tiles.reduce((area, tile) => area + tile.width * tile.height, 0),
    width * height,
  );
  assert(tiles.every(({ fraction }, i) => fraction > (tiles[i - 1]?.fraction ?? 0)));
  assert.equal(tiles.at(-1).fraction, 1);
  assert.deepEqual(assembled, bytes, "each tile was in the output when it was reported");
  const steps = bytes
    .filter((_, i) => i % 4 < 3)
    .map((byte, i) => Math.abs(byte - 255 * Math.min(fixture.expected[i], 1)));
  assert(Math.max(...steps) < 0.6);
});

test("plans for a larger size when it meets one, and writes the page's timestamps", needsData, async () => {
  const fixture = renderFixture({ quality: "fast" }, SMALL);
  const results = await inPage(async (render) => {
    const { Midframe } = await import("midframe/denoiser");
    const gpu = await import("/test/gpu.mjs");
    const { options, job } = await (await import("/test/render.mjs")).loadRender(render);
    const { device } = await gpu.watchedDevice(["timestamp-query"]);
    const midframe = await Midframe.create({ device, weights: "/weights" });
    const small = { ...options, width: 16, height: 16, quickStart: false };
    const [waiting, encoding] = await Promise.all([
      midframe.createDenoiser(small),
      midframe.createDenoiser(small),
    ]);
    const querySet = device.createQuerySet({ type: "timestamp", count: 2 });
    const timestampWrites = { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 };
    const images = { input: gpu.textureOf(device, job.input), output: gpu.textureOf(device, job.input) };
    const encoder = device.createCommandEncoder();
    const first = await gpu.failureOf(() => encoding.encode(encoder, images));
    const waited = (await waiting.denoise(job)).output.data;
    encoding.encode(encoder, { ...images, timestampWrites });
    const times = device.createBuffer({
      size: 16,
      usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC,
    });
    encoder.resolveQuerySet(querySet, 0, 2, times, 0);
    const forgotten = await gpu.failureOf(() => waiting.denoise(job));
    device.queue.submit([encoder.finish()]);
    midframe.submitted();
    const [start, end] = new BigUint64Array(await gpu.readBuffer(device, times));
    return {
      first,
      forgotten,
      waited,
      encoded: await gpu.readTexture(device, images.output),
      isTimed: end > start,
    };
  }, fixture.render);
  assert.match(results.first, /^not-ready/);
  assert.match(results.forgotten, /^busy: .*submitted\(\)/);
  assertMatchesOidn(results.waited, fixture, "fp32");
  assert.equal(difference(results.encoded, results.waited).mean, 0);
  assert(results.isTimed);
});

test("keeps its prepared sizes when another fails or is aborted", async () => {
  const [invalid, aborted, refused, encoded] = await inPage(async () => {
    const { Midframe } = await import("midframe/denoiser");
    const { failureOf, textureOf, watchedDevice } = await import("/test/gpu.mjs");
    const { device } = await watchedDevice();
    const midframe = await Midframe.create({ device, weights: "/weights" });
    const denoiser = await midframe.createDenoiser({ width: 16, height: 16, quality: "fast" });
    const size = { width: 40, height: 16 };
    await denoiser.prepare(size);
    await denoiser.settle();
    const tall = { width: 16, height: 40 };
    const found = [await failureOf(() => denoiser.prepare({ width: 0, height: 16 }))];
    found.push(await failureOf(() => denoiser.prepare(tall, AbortSignal.abort())));
    const { createBuffer } = device;
    device.createBuffer = () => {
      throw new Error("no such thing");
    };
    found.push(await failureOf(() => denoiser.prepare(tall)));
    device.createBuffer = createBuffer;
    const picture = { data: new Float32Array(3 * 40 * 16), channels: 3, ...size };
    const images = { input: textureOf(device, picture), output: textureOf(device, picture) };
    return [...found, await failureOf(() => denoiser.encode(device.createCommandEncoder(), images))];
  });
  assert.match(invalid, /^invalid-argument/);
  assert.match(aborted, /abort/i);
  assert.match(refused, /^device/);
  assert.match(encoded, /^no failure/);
});

test("an abort between tiles leaves an input that is also the output as it was", async () => {
  const [failure, hadChanged, isWhole] = await inPage(async () => {
    const { Midframe } = await import("midframe/denoiser");
    const { failureOf, watchedDevice } = await import("/test/gpu.mjs");
    const midframe = await Midframe.create({ device: (await watchedDevice()).device, weights: "/weights" });
    const size = { width: 400, height: 4 };
    const denoiser = await midframe.createDenoiser({ ...size, quality: "fast", maxMemoryBytes: 1 });
    const noise = Float32Array.from({ length: 3 * 400 * 4 }, (_, i) => ((i * 7919) % 101) / 101);
    const image = { data: noise.slice(), ...size };
    const isNoise = () => image.data.every((value, i) => value === noise[i]);
    const controller = new AbortController();
    let hadChanged = false;
    function onTile() {
      hadChanged = !isNoise();
      controller.abort();
    }
    const job = { input: image, output: image, signal: controller.signal, onTile };
    return [await failureOf(() => denoiser.denoise(job)), hadChanged, isNoise()];
  });
  assert.match(failure, /abort/i);
  assert(hadChanged && isWhole);
});

const withOwnPage = useBrowser();

test("settles after a failed download of the fastest kernels", async () => {
  const [failure, second] = await withOwnPage(async (page) => {
    await page.route("**/kernels/fp32.js*", (route) => route.abort());
    await page.evaluate(async () => {
      const { Midframe } = await import("midframe/denoiser");
      const { failureOf, watchedDevice } = await import("/test/gpu.mjs");
      const midframe = await Midframe.create({ device: (await watchedDevice()).device, weights: "/weights" });
      const options = { width: 16, height: 16, quality: "fast" };
      const denoiser = await midframe.createDenoiser(options);
      globalThis.settle = () => failureOf(() => denoiser.settle());
    });
    const failure = await page.evaluate("settle()");
    await page.unrouteAll();
    return [failure, await page.evaluate("settle()")];
  });
  assert.match(failure, /^io: .*kernels did not load/);
  assert.match(second, /^no failure/);
});

test("names the cause of each failure, and stays usable", async () => {
  const failures = await inPage(async () => {
    const { Midframe } = await import("midframe/denoiser");
    const { failureOf, textureOf, watchedDevice } = await import("/test/gpu.mjs");
    const { device } = await watchedDevice();
    const midframe = await Midframe.create({ device, weights: "/weights" });
    const options = { width: 16, height: 16, quality: "fast" };
    const create = (more) => () => midframe.createDenoiser({ ...options, ...more });
    const withWeights = (weights) => async () =>
      (await Midframe.create({ device, weights })).createDenoiser(options);
    const denoiser = await create()();
    const input = { data: new Float32Array(3 * 256).fill(Number.NaN, 0, 1), width: 16, height: 16 };
    const destroyed = textureOf(device, { ...input, channels: 3 });
    destroyed.destroy();
    const withThrowing = (method, work) => () => {
      const real = device[method];
      device[method] = () => {
        throw new TypeError("no such thing");
      };
      return work().finally(() => Object.assign(device, { [method]: real }));
    };
    const cases = [
      [withWeights(undefined), /^io: rt_hdr_small.tza is needed/],
      [withWeights("/nowhere?v=1"), /^io: .*nowhere\/rt_hdr_small.tza\?v=1: the server answered 404/],
      [withWeights(() => new TextEncoder().encode("<!doctype html>")), /^invalid-model: rt_hdr_small.tza: /],
      [() => Midframe.create({ device: {} }), /^invalid-argument: the device is not a GPUDevice/],
      [create({ guide: "albedo" }), /^invalid-argument: the options cannot have 'guide'/],
      [create({ signal: new AbortController() }), /^invalid-argument: the signal is not/],
      [() => denoiser.denoise(), /^invalid-argument: the job must be an object/],
      [create({ width: 1.5 }), /^invalid-argument: width is 1.5/],
      [create({ width: 2 ** 32 + 16 }), /^invalid-argument: width is 4294967312/],
      [create({ width: 16384, height: 16384 }), /^unsupported: .*can bind at most/],
      [create({ content: "rgb" }), /^invalid-argument: content is 'rgb', which is none of hdr/],
      [create({ precision: "fp16" }), /^unsupported: .*does not compute in fp16/],
      [() => denoiser.denoise({ input: input.data }), /^invalid-argument: the input image is none of/],
      [
        () => denoiser.denoise({ input: { ...input, width: 15 } }),
        /^invalid-argument: the input image has 768/,
      ],
      [() => denoiser.denoise({ input, albedo: input }), /^invalid-argument: .*created without one/],
      [() => denoiser.denoise({ input, budgetMs: Number.NaN }), /^invalid-argument: the budget/],
      [
        () => denoiser.denoise({ input: destroyed }),
        /^invalid-argument: an input on the GPU needs an output/,
      ],
      [() => denoiser.denoise({ input: destroyed, output: input }), /^device: .*[Dd]estroyed texture/],
      [() => denoiser.denoise({ input, onTile: () => JSON.parse("") }), /^SyntaxError/],
      [() => denoiser.encode(device.createCommandEncoder(), { input, output: input }), /in host memory/],
      [withThrowing("createBindGroup", () => denoiser.denoise({ input })), /^device: .*no such thing/],
      [withThrowing("createBuffer", create()), /^device: .*no such thing/],
      ...[1, 2].map(() => [
        withThrowing("createBuffer", () => denoiser.prepare({ width: 32, height: 32 })),
        /^device/,
      ]),
      [async () => (await denoiser.denoise({ input })).repairedPixels, /^no failure: 1$/],
      [() => device.destroy() ?? denoiser.denoise({ input }), /^device: .*lost/],
    ];
    const found = [];
    for (const [work, pattern] of cases) found.push([await failureOf(work), pattern]);
    return found;
  });
  for (const [failure, pattern] of failures) assert.match(failure, pattern);
});
