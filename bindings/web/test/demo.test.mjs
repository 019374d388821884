// Drives the demo page, as its own server gives it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import * as harness from "./harness.mjs";

const IS_FULL = Boolean(process.env.MIDFRAME_TEST_FULL);
const { needsData, python, ROOT, SCRATCH } = harness;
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
    globalThis.lastDevice = this;
    kept.push(create.call(this, descriptor));
    return kept.at(-1);
  };
}

/** The tests share one page, as one visitor's files would. */
const withDemo = (body) =>
  withPage(async (page) => {
    page.setDefaultTimeout(300_000);
    if (!(await page.evaluate(() => "kept" in globalThis))) {
      await page.evaluate(keepPipelines);
      await page.selectOption("#quality", "fast");
    }
    await body(page);
  }, url);

let folder;
function pathOf(name) {
  if (!folder) {
    const crop = [290, 170, 37, 21];
    ({ folder } = harness.renderFixture({ guides: "albedo-normal", quality: "fast" }, { crop }));
    python(FILES, "make", folder, ...crop.slice(2));
  }
  return join(folder, name);
}
const file = (name) => readFileSync(pathOf(name));

/** `files` maps names to contents. */
async function drop(page, files) {
  const entries = Object.entries(files).map(([name, bytes]) => [name, new Uint8Array(Buffer.from(bytes))]);
  await page.evaluate((entries) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of entries) dataTransfer.items.add(new File([bytes], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  }, entries);
}

async function choose(page, slot, name) {
  const [chooser] = await Promise.all([
    page.waitForEvent("filechooser", { timeout: 10_000 }),
    page.locator(".slot", { hasText: new RegExp(`^${slot}`) }).click(),
  ]);
  await chooser.setFiles(pathOf(name));
}

async function waitForEnd(page, expected = "Done") {
  const ends = page.locator("#status", { hasText: /Done|Failed|Cancelled/ });
  await ends
    .or(page.locator("#error", { hasText: /./ }))
    .first()
    .waitFor();
  assert.equal(await page.textContent("#status"), expected, await page.textContent("#error"));
  // So that the next wait is for the next run.
  await page.locator("#status").evaluate((status) => status.replaceChildren());
}

let savedCount = 0;
/** Gives a job for `assertAsCommand`, which has the command's arguments. */
async function save(page, extension, ...parameters) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click(`#save-${extension}`)]);
  const name = `saved-${savedCount++}.${extension}`;
  await download.saveAs(pathOf(name));
  return Object.assign([name, ...parameters], { suggested: download.suggestedFilename() });
}

const assertAsCommand = (...jobs) => assert.equal(python(FILES, "compare", folder, ...jobs.map(String)), "");

/** The command would write tiles again, which the comparison cannot read. */
const SAME_PIXELS = { "tiles.exr": "border.exr" };

async function denoiseEach(page, names) {
  const jobs = [];
  for (const name of names) {
    await drop(page, { [name]: file(name) });
    await waitForEnd(page);
    jobs.push(await save(page, name.slice(-3), SAME_PIXELS[name] ?? name));
  }
  return jobs;
}

const pixelsOf = (page, id) => page.locator(id).evaluate((canvas) => canvas.toDataURL());
const failAtOnce = (page) => page.selectOption("#executor", "webnn").then(() => waitForEnd(page, "Failed"));

test("files are chosen by clicks, and 16-bit PNGs give the command's result", needsData, () =>
  withDemo(async (page) => {
    await choose(page, "Albedo", "albedo.png");
    await choose(page, "Normal", "normal.png");
    await page.locator("#normal-name", { hasText: "normal.png" }).waitFor();
    assert.equal(await page.textContent("#status"), "Now choose the render");
    await choose(page, "Render", "render.png");
    await waitForEnd(page);
    assert.equal(await page.textContent("#layers"), 'Layer "RGB", with albedo.png and normal.png');
    assert(await page.isDisabled("#save-exr"));
    const guided = await save(page, "png", "render.png", "--albedo", "albedo.png", "--normal", "normal.png");

    assert.notEqual(await pixelsOf(page, "#after"), await pixelsOf(page, "#before"));
    const { width, height } = await page.locator("#comparison").boundingBox();
    await page.click("#split", { position: { x: width / 4, y: height / 2 } });
    const clip = await page.locator("#after").evaluate((canvas) => getComputedStyle(canvas).clipPath);
    assert.equal(clip, "inset(0px 0px 0px 25%)");

    await page.click("#albedo-remove");
    await waitForEnd(page);
    assert.match(await page.textContent("#notes"), /the normal normal.png is not used/);
    const unguided = await save(page, "png", "render.png");
    const cutout = await denoiseEach(page, ["cutout.png"]);
    assert.match(await page.textContent("#notes"), /normal.png was a guide of the last render/);
    const rarer = await denoiseEach(page, IS_FULL ? ["keyed.png", "palette.png", "bits.png"] : []);
    assertAsCommand(guided, unguided, ...cutout, ...rarer);
  }),
);

test("EXRs give the command's result, with all their layers and windows", needsData, () =>
  withDemo(async (page) => {
    const jobs = await denoiseEach(page, ["overscan.exr"]);
    const shown = await page.locator("#after").evaluate(({ width, height }) => [width, height]);
    assert.deepEqual(shown, [29, 15]);
    jobs.push(await save(page, "png", "overscan.exr"), ...(await denoiseEach(page, ["composite.exr"])));
    assert.match(
      await page.textContent("#layers"),
      /^Layer "ViewLayer.Combined", with .*Albedo" and .*Normal"$/,
    );
    assert.match(await page.textContent("#notes"), /not denoised: "Composite.Combined"/);
    const rarer = "border grey two tiles parts rle zips piz half_piz pxr24 b44 b44a dwab".split(" ");
    const names = ["dwaa", ...(IS_FULL ? rarer : [])].map((name) => `${name}.exr`);
    assertAsCommand(...jobs, ...(await denoiseEach(page, names)));
  }),
);

test("levels, pixel aspect, soft edges and bright halves are saved as by the command", needsData, () =>
  withDemo(async (page) => {
    const jobs = await denoiseEach(page, ["mip.exr"]);
    jobs.push(await save(page, "png", "mip.exr"));
    assertAsCommand(...jobs, ...(await denoiseEach(page, ["bright.exr", ...(IS_FULL ? ["rip.exr"] : [])])));
  }),
);

/** Holds the denoised side against the command's result, once that is upright and sRGB. */
async function assertShownAsCommand(page, ...parameters) {
  const rows = JSON.parse(python(FILES, "show", folder, ...parameters));
  const { size, codes } = await page.locator("#after").evaluate((canvas) => ({
    size: [canvas.width, canvas.height],
    codes: [...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data],
  }));
  assert.deepEqual(size, [rows[0].length, rows.length], parameters[0]);
  const errors = rows.flat(2).map((code, i) => Math.abs(code - codes[i + Math.floor(i / 3)]));
  assert(Math.max(...errors) <= 1, `${parameters[0]} is shown off by ${Math.max(...errors)} codes`);
}

test("colour tags and orientations are honoured, on the screen and in what is saved", needsData, () =>
  withDemo(async (page) => {
    const rarer =
      "tables.png grey.png grey.jpg linear.png pq.png interop.exr unreal.exr dcf.jpg aces.hdr".split(" ");
    const jobs = [];
    for (const name of ["turned.png", "turned.jpg", "aces.exr", ...(IS_FULL ? rarer : [])]) {
      const guides = name.startsWith("turned") ? ["stored_albedo.png"] : [];
      const parameters = [name, ...guides.flatMap((guide) => ["--albedo", guide])];
      await drop(page, Object.fromEntries([name, ...guides].map((each) => [each, file(each)])));
      await waitForEnd(page);
      await assertShownAsCommand(page, ...parameters);
      jobs.push(await save(page, "png", ...parameters));
      if (await page.isEnabled("#save-exr")) jobs.push(await save(page, "exr", ...parameters));
    }
    assertAsCommand(...jobs);
  }),
);

test("names tell guides from renders, and bad files lose nothing", needsData, () =>
  withDemo(async (page) => {
    const render = `${HOSTILE}_normal_lens.pfm`;
    const guides = { "a_normal.0001.pfm": file("normal.pfm"), "a.albedo.pfm": file("albedo.pfm") };
    await drop(page, { ...guides, [render]: file("render.pfm") });
    await waitForEnd(page);
    assert.equal(await page.textContent("#input-name"), render);
    const onePixel = `Pf\n1 1\n-1\n\0\0\0\0`;
    for (const [files, message] of [
      [{ [HOSTILE]: "text" }, `Cannot read ${HOSTILE}: it is damaged, or is not an EXR`],
      [{ "cut.exr": file("layers.exr").subarray(0, 2000) }, "Cannot read cut.exr: it is truncated"],
      [{ "cut.png": file("render.png").subarray(0, 2000) }, "Cannot read cut.png: it is truncated"],
      [{ "cut.pfm": file("render.pfm").subarray(0, 2000) }, /cut.pfm: .*truncated/],
      [{ "a.exr": file("htj2k32.exr") }, /HTJ2K.*Save it as a flat EXR with ZIP/],
      [{ "a.tif": file("render.tif") }, /no TIFF decoder.*midframe denoise/],
      [{ "nobeauty.exr": file("nobeauty.exr") }, /nobeauty.exr: .*its layers are/],
      [{ "albedo.pfm": onePixel }, "albedo.pfm: the albedo is 1x1, but the image's size is 37x21"],
      [{ "a.pfm": onePixel, "b.pfm": onePixel }, "a.pfm and b.pfm both look like renders"],
      [{ "a_alb.pfm": onePixel, "b_alb.pfm": onePixel }, "both look like albedos"],
    ]) {
      await drop(page, files);
      const told = page.locator("#error", { hasText: message }).waitFor({ timeout: 10_000 });
      await told.catch(async () => assert.fail(`${message}, but: ${await page.textContent("#error")}`));
    }
    assert.equal(await page.locator("img").count(), 0);
    const job = await save(page, "exr", "render.pfm", "--albedo", "albedo.pfm", "--normal", "normal.pfm");
    assert.equal(job.suggested, "_img_src_x_onerror_throw_1_a_normal_lens-denoised.exr");
    assertAsCommand(job);
  }),
);

test("tiles appear one by one, and a cancelled run is not called denoised", () =>
  withDemo(async (page) => {
    const [width, height] = [400, 4];
    const noise = Float32Array.from({ length: width * height }, (_, i) => ((i * 7919) % 101) / 101);
    // Cancelling from the page itself leaves no time for a second tile.
    await page.evaluate(() => {
      document.getElementById("error").replaceChildren();
      const status = document.getElementById("status");
      const cancel = (_, observer) => {
        if (!status.textContent.includes("%")) return;
        observer.disconnect();
        document.getElementById("cancel").click();
      };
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
    assert(await page.isHidden(".tag.right"));
    assert(await page.isDisabled("#save-png"));
    assert(await page.isEnabled("#denoise"));
  }));

test("a lost device is replaced", { skip: !IS_FULL && "every kernel compiles again" }, () =>
  withDemo(async (page) => {
    await page.evaluate(() => lastDevice.destroy());
    assertAsCommand(...(await denoiseEach(page, ["grey.exr"])));
  }),
);

test("a changed setting runs again, and its failure is in view on a phone", () =>
  withDemo(async (page) => {
    await page.setViewportSize({ width: 375, height: 667 });
    await failAtOnce(page);
    assert.match(await page.textContent("#error"), /WebNN is unavailable: .*navigator\.ml/);
    assert.match(await page.textContent("#webnn-findings"), /^Available: no; .*navigator\.ml/);
    assert(await page.isHidden(".tag.right"));
    await page.locator("#denoise").scrollIntoViewIfNeeded();
    assert((await page.evaluate(() => scrollY)) > 0);
    for (const id of ["#error", "#comparison", "#progress", "#cancel"]) {
      const { x, y, width, height } = await page.locator(id).boundingBox();
      assert(x >= 0 && y >= 0 && x + width <= 375 && y + height <= 667, id);
    }
  }));

// WebNN is still chosen, and its failure spares a run.
test("the example, JPEG and WebP are read", () =>
  withDemo(async (page) => {
    const afterReading = (name) => page.locator("#input-name", { hasText: name }).waitFor();
    await page.evaluate(() => document.getElementById("example").click());
    await afterReading("example.exr");
    assert.equal(await page.textContent("#albedo-name"), '"ViewLayer.Denoising Albedo"');
    await page.click("#normal-remove");
    await page.locator("#layers", { hasText: /Albedo"$/ }).waitFor();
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
      await afterReading(`grey.${type}`);
      const shown = await page
        .locator("#before")
        .evaluate((canvas) => canvas.getContext("2d").getImageData(4, 4, 1, 1).data[0]);
      assert(Math.abs(shown - grey) <= 2, `${type} shows ${shown}`);
    }
  }));

test("a browser without WebGPU is told what to do", () =>
  withDemo(async (page) => {
    await page.addInitScript(() => delete Navigator.prototype.gpu);
    await page.reload();
    await page
      .locator("#error", { hasText: /needs WebGPU.*Chrome.*Firefox.*Safari/ })
      .waitFor({ timeout: 10_000 });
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
