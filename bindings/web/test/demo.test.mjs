// Drives the demo page, as its own server gives it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import * as harness from "./harness.mjs";

const { assertMatchesOidn, needsData, python, ROOT, SCRATCH } = harness;
const withPage = harness.useBrowser([], { sharesPage: true });
const FILES = join(import.meta.dirname, "demo_files.py");
const HOSTILE = '<img src=x onerror="throw 1">/../.a';

const serverArguments = ["--port", "0", "--package", harness.installPackage(), "--into", SCRATCH];
const server = spawn(
  "node",
  ["--no-warnings", join(ROOT, "bindings/web/demo/serve.ts"), ...serverArguments],
  {
    stdio: ["pipe", "pipe", "inherit"],
  },
);
after(() => server.kill());
const [greeting] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
const [url] = /http\S+/.exec(greeting);

/** In the page. The browser shares equal pipelines while one is alive, which saves SwiftShader much time. */
function keepPipelines() {
  globalThis.kept ??= [];
  const create = GPUDevice.prototype.createComputePipelineAsync;
  GPUDevice.prototype.createComputePipelineAsync = function (descriptor) {
    kept.push(create.call(this, descriptor));
    return kept.at(-1);
  };
}

/** The tests share one page, as one visitor's files would. */
const withDemo = (body) =>
  withPage(async (page) => {
    page.setDefaultTimeout(300_000);
    if (!(await page.evaluate(() => "kept" in globalThis))) await page.evaluate(keepPipelines);
    await page.selectOption("#quality", "fast");
    await body(page);
  }, url);

function createFiles(options, { source, crop = [290, 170, 37, 21] } = {}) {
  const fixture = harness.renderFixture(
    { guides: "albedo-normal", quality: "fast", ...options },
    { source, crop },
  );
  python(FILES, "make", fixture.folder, ...crop.slice(2));
  return { fixture, file: (name) => readFileSync(join(fixture.folder, name)) };
}

/** `files` maps names to contents. */
async function drop(page, files) {
  const entries = Object.entries(files).map(([name, bytes]) => [name, new Uint8Array(Buffer.from(bytes))]);
  await page.evaluate((entries) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of entries) dataTransfer.items.add(new File([bytes], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  }, entries);
}

async function waitForEnd(page, expected = "Done") {
  await page.locator("#status", { hasText: /Done|Failed|Cancelled/ }).waitFor();
  assert.equal(await page.textContent("#status"), expected, await page.textContent("#error"));
  // So that the next wait is for the next run.
  await page.locator("#status").evaluate((status) => status.replaceChildren());
}

async function save(page, extension) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click(`#save-${extension}`)]);
  await download.saveAs(join(SCRATCH, `saved.${extension}`));
  python(FILES, "read", join(SCRATCH, `saved.${extension}`));
  return { name: download.suggestedFilename(), rgb: harness.readFloats(join(SCRATCH, "saved.f32")) };
}

const pixelsOf = (page, id) => page.locator(id).evaluate((canvas) => canvas.toDataURL());

test(
  "an EXR's layers and three PFMs give Open Image Denoise's result, under any name",
  needsData,
  async () => {
    const { fixture, file } = createFiles();
    const pfms = {
      "a_normal.pfm": file("normal.pfm"),
      "a.pfm": file("render.pfm"),
      "a.albedo.pfm": file("albedo.pfm"),
    };
    for (const [files, shownName, savedName] of [
      [
        { [`${HOSTILE}.exr`]: file("layers.exr") },
        `${HOSTILE}.exr`,
        "_img_src_x_onerror_throw_1_a-denoised.exr",
      ],
      [pfms, "a.pfm", "a-denoised.exr"],
    ]) {
      await withDemo(async (page) => {
        await drop(page, files);
        await waitForEnd(page);
        assert.equal(await page.textContent("#input-name"), shownName);
        assert.equal(await page.locator("img").count(), 0);
        assert.match(await page.textContent("#report"), /albedo and normal.*WebGPU.*Denoising[\d.]+ m?s/);
        const { name, rgb } = await save(page, "exr");
        assert.equal(name, savedName);
        assertMatchesOidn(rgb, fixture, "fp16");
      });
    }
  },
);

test("PNGs are denoised as sRGB and compared, and bad files lose nothing", needsData, () =>
  withDemo(async (page) => {
    const { fixture, file } = createFiles({ content: "srgb" }, { source: "spheres" });
    const chosen = ["normal.png", "render.png"].map((name) => join(fixture.folder, name));
    await page.setInputFiles("#input-file", chosen);
    // This takes the place of the run that has just begun.
    await page.setInputFiles("#albedo-file", {
      name: "b.png",
      mimeType: "image/png",
      buffer: file("albedo.png"),
    });
    await page.locator("#report", { hasText: "sRGBGuidesalbedo and normal" }).waitFor();
    await waitForEnd(page);

    assert.notEqual(await pixelsOf(page, "#after"), await pixelsOf(page, "#before"));
    const { width, height } = await page.locator("#comparison").boundingBox();
    await page.click("#split", { position: { x: width / 4, y: height / 2 } });
    const clip = await page.locator("#after").evaluate((canvas) => getComputedStyle(canvas).clipPath);
    assert.equal(clip, "inset(0px 0px 0px 25%)");

    const onePixel = `Pf\n1 1\n-1\n\0\0\0\0`;
    for (const [files, message] of [
      [{ [HOSTILE]: "text" }, `Cannot read ${HOSTILE}: it is damaged, or is not an EXR`],
      [{ "cut.exr": file("layers.exr").subarray(0, 2000) }, "Cannot read cut.exr: "],
      [{ "cut.pfm": file("render.pfm").subarray(0, 2000) }, "Cannot read cut.pfm: it is truncated"],
      [{ "albedo.pfm": onePixel }, "albedo.pfm is 1 × 1, but the render is 37 × 21"],
      [{ "a.pfm": onePixel, "b.pfm": onePixel }, "a.pfm and b.pfm both look like renders"],
    ]) {
      await drop(page, files);
      await page.locator("#error", { hasText: message }).waitFor({ timeout: 10_000 });
    }
    assert.equal(await page.locator("img").count(), 0);

    const { rgb } = await save(page, "png");
    const worst = Math.max(...rgb.map((value, i) => Math.abs(value - fixture.expected[i])));
    assert(worst < 1 / 255, `the saved PNG is off by ${255 * worst} codes`);
    assert(await page.isDisabled("#save-exr"));
  }),
);

test("tiles appear one by one, and a run can be cancelled", () =>
  withDemo(async (page) => {
    const [width, height] = [400, 4];
    const noise = Float32Array.from({ length: width * height }, (_, i) => ((i * 7919) % 101) / 101);
    // Cancelling from the page itself leaves no time for a second tile.
    await page.locator("#status").evaluate((status) => {
      const cancel = () => status.textContent.includes("%") && document.getElementById("cancel").click();
      new MutationObserver(cancel).observe(status, { childList: true });
    });
    await drop(page, {
      "strip.pfm": Buffer.concat([Buffer.from(`Pf\n${width} ${height}\n-1\n`), Buffer.from(noise.buffer)]),
    });
    await waitForEnd(page, "Cancelled");
    const endsChanged = await page.evaluate((width) => {
      const end = (id, x) =>
        document.getElementById(id).getContext("2d").getImageData(x, 0, 16, 1).data.join();
      return [0, width - 16].map((x) => end("before", x) !== end("after", x));
    }, width);
    assert.deepEqual(endsChanged, [true, false]);
    assert(await page.isDisabled("#save-png"));
    assert(await page.isEnabled("#denoise"));
  }));

test("the example loads, and a missing WebNN is explained", () =>
  withDemo(async (page) => {
    await page.reload();
    await page.selectOption("#executor", "webnn");
    await page.click("#example");
    await waitForEnd(page, "Failed");
    assert.equal(await page.textContent("#albedo-name"), "ViewLayer.Denoising Albedo");
    assert.match(await page.textContent("#error"), /WebNN is unavailable: .*navigator\.ml/);
    assert.match(await page.textContent("#webnn-findings"), /^Available: no; .*navigator\.ml/);
  }));

test("JPEG and WebP are read", () =>
  withDemo(async (page) => {
    // This fails at once, which spares a run.
    await page.selectOption("#executor", "webnn");
    for (const [type, grey] of Object.entries({ jpeg: 60, webp: 180 })) {
      const bytes = await page.evaluate(
        async ([type, grey]) => {
          const context = new OffscreenCanvas(8, 8).getContext("2d");
          context.fillStyle = `rgb(${grey} ${grey} ${grey})`;
          context.fillRect(0, 0, 8, 8);
          return (await context.canvas.convertToBlob({ type: `image/${type}` })).bytes();
        },
        [type, grey],
      );
      await drop(page, { [`grey.${type}`]: bytes });
      await waitForEnd(page, "Failed");
      const shown = await page
        .locator("#before")
        .evaluate((canvas) => canvas.getContext("2d").getImageData(4, 4, 1, 1).data[0]);
      assert(Math.abs(shown - grey) <= 2, `${type} shows ${shown}`);
    }
  }));

test("a browser without WebGPU is told so", () =>
  withDemo(async (page) => {
    await page.addInitScript(() => delete Navigator.prototype.gpu);
    await page.reload();
    await page.locator("#error", { hasText: "WebGPU" }).waitFor({ timeout: 10_000 });
  }));

test("the server is on loopback, and gives only the site", async () => {
  const { hostname, port } = new URL(url);
  assert.equal(hostname, "127.0.0.1");
  async function status(path) {
    const [response] = await once(get({ hostname, port, path, agent: false }), "response");
    return response.resume().statusCode;
  }
  assert.equal(await status("/style.css"), 200);
  // The scratch folder's own package.json lies just above the site.
  for (const path of ["/../package.json", "/%2e%2e/package.json", "/weights/..%2f..%2fpackage.json"]) {
    assert.equal(await status(path), 404, path);
  }
});
