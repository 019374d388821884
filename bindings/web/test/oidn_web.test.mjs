// One script, run against oidn-web and against midframe/oidn-web, on Dawn.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { download, upload } from "../bench/measuring.mjs";
import { installDawn } from "./dawn.mjs";
import { installPackage, needsData, readFloats, renderFixture, WEIGHTS } from "./harness.mjs";

globalThis.ImageData = class {
  constructor(width, height) {
    Object.assign(this, { width, height, data: new Uint8ClampedArray(4 * width * height) });
  }
};
installDawn();

const DIST = join(installPackage(), "dist");
const LIBRARIES = [await import("oidn-web/dist/oidn.js"), await import(join(DIST, "hosts/oidn_web.js"))];
// oidn-web makes its tiles square, and fills them with whatever lies beyond the image.
const [WIDTH, HEIGHT] = [48, 48];
const adapter = await navigator.gpu.requestAdapter();
const device = await adapter.requestDevice();
after(() => device.destroy());

function open({ initUNetFromBuffer }, name, options) {
  const weights = new Uint8Array(readFileSync(join(WEIGHTS, `${name}_small.tza`))).buffer;
  const wasm = readFileSync(join(DIST, "denoiser.wasm"));
  return initUNetFromBuffer(weights, { device, adapterInfo: adapter.info }, { ...options, wasm });
}

let folder;
/** RGBA floats, with an alpha that is noise. */
function pixelsOf(name, convert = (value) => value) {
  folder ??= renderFixture(
    { guides: "albedo-normal", quality: "fast" },
    { crop: [290, 170, WIDTH, HEIGHT] },
  ).folder;
  const rgb = readFloats(join(folder, `${name}.f32`));
  const at = (i) => (i % 4 === 3 ? Math.min(rgb[3 * (i >> 2)], 1) : convert(rgb[3 * (i >> 2) + (i % 4)]));
  return Float32Array.from({ length: 4 * WIDTH * HEIGHT }, (_, i) => at(i));
}

const image = (data) => ({ data, width: WIDTH, height: HEIGHT });
const asBytes = (floats) => image(Uint8ClampedArray.from(floats, (value) => 255 * value));
const asBuffer = (floats) => image(upload(device, floats));

function asTexture(floats) {
  const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST;
  const texture = device.createTexture({ size: [WIDTH, HEIGHT], format: "rgba16float", usage });
  // Node 22 has no Float16Array. These values are positive, and the smallest become 0.
  const halves = Uint16Array.from(new Uint32Array(floats.buffer), (bits) =>
    Math.max((bits >> 13) - (112 << 10), 0),
  );
  device.queue.writeTexture({ texture }, halves, { bytesPerRow: 8 * WIDTH }, [WIDTH, HEIGHT]);
  return image(texture);
}

const guides = (make) => ({
  // Midframe clamps an albedo, as Open Image Denoise does, and oidn-web does not.
  albedo: make(pixelsOf("albedo", (value) => Math.min(value, 1))),
  normal: make(pixelsOf("normal", (value) => value / 2 + 0.5)),
});

/** What a user's callbacks can see. The picture is as a screen would show it. */
async function observe(unet, job, isHdr) {
  const kind = (given) =>
    given && `${given.constructor.name} of ${given.data[Symbol.toStringTag]} ${given.width}x${given.height}`;
  const calls = [];
  const progress = (output, tileData, tile, ...counts) =>
    calls.push([kind(output), kind(tileData), { ...tile }, ...counts]);
  const output = await new Promise((done) => calls.push(typeof unet.tileExecute({ ...job, progress, done })));
  const { data } = output;
  const values = ArrayBuffer.isView(data)
    ? data
    : new Float32Array(await download(device, data, 16 * WIDTH * HEIGHT));
  const shown = (value, i) => (isHdr && i % 4 < 3 ? (value / (1 + value)) ** (1 / 2.2) : value);
  const picture = Float32Array.from(values, data instanceof Uint8ClampedArray ? (code) => code / 255 : shown);
  return { calls: [...calls, kind(output)], picture };
}

const HDR = ["rt_hdr_alb_nrm", { hdr: true, aux: true }];
const CASES = {
  "HDR buffers": [...HDR, () => ({ color: asBuffer(pixelsOf("input")), ...guides(asBuffer) })],
  "HDR arrays": [...HDR, () => ({ color: image(pixelsOf("input")), ...guides(asBytes) })],
  ImageData: ["rt_ldr", {}, () => ({ color: asBytes(pixelsOf("input", (value) => value ** (1 / 2.2))) })],
};
if (process.env.MIDFRAME_TEST_FULL) {
  CASES["HDR textures"] = [...HDR, () => ({ color: asTexture(pixelsOf("input")), ...guides(asTexture) })];
  CASES.alpha = [
    ...HDR,
    () => ({ color: asBuffer(pixelsOf("input")), ...guides(asBuffer), denoiseAlpha: true }),
  ];
}

for (const [name, [weights, options, makeJob]] of Object.entries(CASES)) {
  test(`${name}: the same callbacks and picture as from oidn-web`, needsData, async (t) => {
    const seen = [];
    for (const library of LIBRARIES) {
      const unet = await open(library, weights, options);
      seen.push(await observe(unet, makeJob(), options.hdr));
      unet.dispose();
    }
    const [theirs, ours] = seen;
    assert.deepEqual(ours.calls, theirs.calls);
    const squares = ours.picture.reduce((sum, value, i) => sum + (value - theirs.picture[i]) ** 2, 0);
    const psnr = -10 * Math.log10(squares / (3 * WIDTH * HEIGHT));
    t.diagnostic(`${psnr.toFixed(1)} dB`);
    assert(psnr >= 55, `${psnr} dB`);
  });
}

test(
  "tiles make up the picture, an abort silences a job, and wrong guides are refused",
  needsData,
  async () => {
    const unet = await open(LIBRARIES[1], "rt_ldr", { maxTileSize: 20 });
    const color = asBytes(pixelsOf("input"));
    const never = () => assert.fail("an aborted job called back");
    unet.tileExecute({ color, done: never, progress: never })();
    const abort = unet.tileExecute({
      color,
      done: never,
      progress: (...given) => (given[3] ? never() : abort()),
    });

    const pieced = new ImageData(WIDTH, HEIGHT);
    const counts = [];
    function progress(_, { data, width, height }, { x, y }, index, count) {
      counts.push(`${index}/${count}`);
      for (let row = 0; row < height; ++row)
        pieced.data.set(data.subarray(4 * row * width, 4 * (row + 1) * width), 4 * ((y + row) * WIDTH + x));
    }
    assert.deepEqual(await new Promise((done) => unet.tileExecute({ color, progress, done })), pieced);
    assert.equal(counts.join(" "), "0/9 1/9 2/9 3/9 4/9 5/9 6/9 7/9 8/9");
    assert.throws(() => unet.tileExecute({ color, albedo: color, normal: color, done: never }), /need aux/);
    unet.tileExecute({ color, done: never });
    unet.dispose();
    await delay(50);
  },
);
