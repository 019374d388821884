// Runners and the upscaler, against Arm's vectors and ONNX Runtime.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, modelFixtures, needsData, useBrowser } from "./harness.mjs";
import { testTrainedModels } from "./trained_models.mjs";

const withPage = useBrowser([], { sharesPage: true });

/** A case's outputs. */
const runInPage = (one) =>
  withPage((page) =>
    page.evaluate(async (given) => {
      const { Midframe } = await import("midframe");
      const { runCase } = await import("/test/models.mjs");
      const { watchedDevice } = await import("/test/gpu.mjs");
      return runCase(await Midframe.create({ device: (await watchedDevice()).device }), given);
    }, one),
  );

test("Chromium accepts every kernel that needs no feature", async () => {
  const folder = join(BUILD, "kernels");
  // The matrix kernels lack their types until a device is known; matrices.test.mjs runs them.
  const names = readdirSync(folder).filter((name) => name.endsWith(".wgsl") && !/f16|^standard_/.test(name));
  assert(names.length > 0);
  const messages = await withPage((page) =>
    page.evaluate(
      async (kernels) => {
        const device = await (await navigator.gpu.requestAdapter()).requestDevice();
        const check = async ([name, code]) =>
          (await device.createShaderModule({ code }).getCompilationInfo()).messages.map(
            (m) => `${name}: ${m.message}`,
          );
        return (await Promise.all(kernels.map(check))).flat();
      },
      names.map((name) => [name, readFileSync(join(folder, name), "utf8")]),
    ),
  );
  assert.deepEqual(messages, []);
});

// SwiftShader compiles these for minutes, and dawn.test.mjs always runs them.
if (process.env.MIDFRAME_TEST_FULL) testTrainedModels(runInPage);

test(
  "the upscaler follows the CPU's over a sequence, from arrays and from textures",
  needsData,
  async (t) => {
    const [sequence] = modelFixtures("upscaled_sequence");
    const frames = await withPage((page) =>
      page.evaluate(async ({ model, inputs, outputs }) => {
        const { Midframe } = await import("midframe");
        const gpu = await import("/test/gpu.mjs");
        const { load } = await import("/test/models.mjs");
        const { device } = await gpu.watchedDevice();
        const midframe = await Midframe.create({ device });
        const [count, height, width] = inputs[0].shape;
        const upscaler = await midframe.createUpscaler({
          model,
          outputWidth: 2 * width,
          outputHeight: 2 * height,
        });
        const [colors, depths, motions, expected] = await Promise.all(
          [...inputs, ...outputs].map((array) => load(array)),
        );
        const part = (data, i) => data.slice((i * data.length) / count, ((i + 1) * data.length) / count);
        const results = [];
        for (let i = 0; i < count; ++i) {
          const image = (data, channels) => ({ data: part(data, i), width, height, channels });
          const images = { color: image(colors, 3), depth: image(depths, 1), motion: image(motions, 2) };
          const frame = {
            jitter: upscaler.jitter(i, width),
            nearPlane: 0.1,
            farPlane: 100,
            verticalFov: 0.7,
          };
          if (i % 2 === 0) {
            results.push([(await upscaler.upscale({ ...images, ...frame })).output.data, part(expected, i)]);
            continue;
          }
          const textures = Object.entries(images).map(([name, given]) => [
            name,
            gpu.textureOf(device, given),
          ]);
          const output = gpu.textureOf(device, {
            data: [],
            width: 2 * width,
            height: 2 * height,
            channels: 0,
          });
          const encoder = device.createCommandEncoder();
          upscaler.encode(encoder, { ...Object.fromEntries(textures), ...frame, output });
          device.queue.submit([encoder.finish()]);
          midframe.submitted();
          results.push([await gpu.readTexture(device, output), part(expected, i)]);
        }
        await upscaler.dispose();
        return gpu.heldKinds(midframe).length === 0 && results;
      }, sequence),
    );
    assert.equal(frames.length, 4);
    for (const [actual, expected] of frames) {
      const squares = expected.reduce(
        (sum, x, i) => sum + (x / (1 + x) - actual[i] / (1 + actual[i])) ** 2,
        0,
      );
      const decibels = -10 * Math.log10(squares / expected.length);
      t.diagnostic(`${decibels} dB`);
      // The integer network magnifies a rounding that differs. A wrong convention gives about 30.
      assert(decibels > 50);
    }
  },
);

test("a runner takes ImageData at another size, and names what does not fit", async () => {
  const [{ model }] = modelFixtures("negation");
  const found = await withPage((page) =>
    page.evaluate(async (url) => {
      const { Midframe } = await import("midframe");
      const { failureOf } = await import("/test/gpu.mjs");
      const midframe = await Midframe.create();
      const runner = await midframe.createRunner({ model: url, dimensions: { h: 1, w: 1 } });
      const image = new ImageData(Uint8ClampedArray.of(1, 2, 3, 4, 250, 251, 252, 253), 2);
      const output = new ImageData(2, 1);
      const size = { width: 2, height: 1 };
      await runner.run({
        inputs: { x: { image } },
        outputs: { y: { image: output, bias: [1, 1, 1] } },
        size,
      });
      const run = (inputs, more) => failureOf(() => runner.run({ inputs, ...more }));
      return [
        [...output.data],
        await run({ x: new Int32Array(3) }),
        await run({ x: new Float32Array(4) }),
        await run({ x: new Float32Array(3) }, { size }),
        await run({ x: new Float32Array(12) }, { size }),
        await run({ z: new Float32Array(3) }),
        await run({}),
        await failureOf(() => midframe.createRunner({ model: url })),
        await failureOf(async () =>
          (await (await import("midframe/denoiser")).Midframe.create()).loadModel(url),
        ),
      ];
    }, model),
  );
  assert.deepEqual(found[0], [254, 253, 252, 255, 5, 4, 3, 255]);
  const causes = [
    /is float32, but/,
    /has 4 elements/,
    /has 3 elements/,
    /has 12 elements, but its shape is \[1, 3, 1, 2\]/,
    /no input 'z'/,
    /'x' is missing/,
    /'h'/,
    /leaves out ONNX/,
  ];
  for (const [i, cause] of causes.entries()) assert.match(found[i + 1], cause);
});
