import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { useBrowser } from "./harness.mjs";
import { createProject, onlyInFull, serveProject } from "./vite_project.mjs";

const withPage = useBrowser();

// These fetch every kind of file that the package has.
const MAIN = `
  import { Midframe } from "midframe";
  import { Midframe as Smaller } from "midframe/denoiser";
  import { initUNetFromURL } from "midframe/oidn-web";
  globalThis.outcome = (async () => {
    for (const entry of [Midframe, Smaller]) {
      const midframe = await entry.create();
      await midframe.loadModel("/rt_ldr_small.tza");
      await midframe.dispose();
    }
    return typeof initUNetFromURL;
  })().catch(String);`;

test("a Vite project loads the package, in development and once built", onlyInFull, async () => {
  const folder = createProject("rt_ldr_small.tza");
  writeFileSync(join(folder, "index.html"), '<!doctype html><script type="module" src="main.js"></script>');
  writeFileSync(join(folder, "main.js"), MAIN);
  for (const isBuilt of [false, true]) {
    const read = async (page) => (await page.waitForFunction(() => globalThis.outcome)).jsonValue();
    assert.equal(await withPage(read, await serveProject(isBuilt)), "function");
  }
});
