// Real renders, Open Image Denoise's results for them, and the limits on the difference.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { FIXTURES, ROOT } from "./paths.mjs";

/** Runs Python in the main environment, and returns what it prints. */
export function python(...parameters) {
  return execFileSync(join(ROOT, "dev"), ["exec", "python", "-B", ...parameters], {
    encoding: "utf8",
    maxBuffer: 2 ** 26,
  });
}

export const readFloats = (path) => new Float32Array(new Uint8Array(readFileSync(path)).buffer);

let fixtureCount = 0;

/**
 * A crop of a real render, with what Open Image Denoise makes of it under the denoiser's `options`.
 * Give the result's `render` to `loadRender` in the page. `source` is "cycles" (HDR) or "spheres" (sRGB).
 */
export function renderFixture(options = {}, { source = "cycles", crop = [290, 170, 61, 45] } = {}) {
  const name = `render-${fixtureCount++}`;
  const folder = join(FIXTURES, name);
  python(join(import.meta.dirname, "oracle.py"), folder, JSON.stringify({ source, crop, ...options }));
  const expected = readFloats(join(folder, "expected.f32"));
  const [, , width, height] = crop;
  return { render: { url: `/fixtures/${name}`, width, height, options }, folder, expected };
}

/** Open Image Denoise's own measure. */
export function difference(actual, expected) {
  assert.equal(actual.length, expected.length);
  let mean = 0;
  let outliers = 0;
  expected.forEach((wanted, i) => {
    const distance = Math.abs(actual[i] - wanted);
    const error = distance / (Math.abs(actual[i]) + Math.abs(wanted) + 0.01);
    mean += error / expected.length;
    if (!Number.isFinite(actual[i]) || (distance > 0.02 && error > 0.05)) ++outliers;
  });
  return { mean, outliers };
}

function meanErrorLimit({ quality = "high" }, precision) {
  if (precision === "fp32") return 0.0001;
  return quality === "high" ? 0.001 : 0.002;
}

/** `actual` is packed RGB, computed in `precision`. Returns the mean error. */
export function assertMatchesOidn(actual, fixture, precision) {
  const { mean, outliers } = difference(actual, fixture.expected);
  const limit = meanErrorLimit(fixture.render.options, precision);
  assert(mean <= limit, `the mean error is ${mean}, over ${limit}`);
  assert.equal(outliers, 0);
  return mean;
}

/** Writes the cases of one function of model_fixtures.py, and describes them. */
export const modelFixtures = (...given) =>
  JSON.parse(python(join(import.meta.dirname, "model_fixtures.py"), FIXTURES, ...given));
