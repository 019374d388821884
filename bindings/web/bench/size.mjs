// node size.mjs DIST: what a page loads before its first result on a device with f16 and no matrices, with each
// file gzipped on its own.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";

/** The file and all that it imports at once or locates. */
function reachedFrom(path, reached = new Set()) {
  if (reached.has(path)) return reached;
  reached.add(path);
  if (!path.endsWith(".js")) return reached;
  for (const [, name] of readFileSync(path, "utf8").matchAll(/(?<!import\()"(\.\.?\/[^"]+\.(?:js|wasm))"/g))
    reachedFrom(join(dirname(path), name), reached);
  return reached;
}

const ENTRIES = {
  "midframe/denoiser": ["denoiser_only.js", "images", "start_fp16"],
  "midframe/denoiser, once settled": ["denoiser_only.js", "images", "start_fp16", "exposure", "fp16"],
  "midframe, for a model": ["index.js", "images", "start_fp16", "fp32", "graphs"],
};

const kilobytes = (paths) =>
  Math.round(paths.reduce((sum, path) => sum + gzipSync(readFileSync(path), { level: 9 }).length, 0) / 1000);

/** In kilobytes. */
export function sizesOf(dist, entry) {
  const [file, ...packs] = ENTRIES[entry];
  const code = [...reachedFrom(join(dist, file))];
  const kernels = packs.map((pack) => join(dist, `kernels/${pack}.js`));
  const [wasm, scripts] = [".wasm", ".js"].map((end) => kilobytes(code.filter((path) => path.endsWith(end))));
  return { total: kilobytes([...code, ...kernels]), wasm, scripts, kernels: kilobytes(kernels) };
}

export function printSizes(dist) {
  for (const entry of Object.keys(ENTRIES)) {
    const { total, wasm, scripts, kernels } = sizesOf(dist, entry);
    console.log(
      `${entry}: ${total} KB gzipped (WebAssembly ${wasm}, JavaScript ${scripts}, kernels ${kernels})`,
    );
  }
}

if (process.argv[1] === import.meta.filename) printSizes(process.argv[2]);
