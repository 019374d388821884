// node size.mjs DIST: what a page loads for each entry, with each file gzipped on its own and nothing minified.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";

/** The file and all that it imports or locates, now or later. */
function reachedFrom(path, reached = new Set()) {
  if (reached.has(path)) return reached;
  reached.add(path);
  if (!path.endsWith(".js")) return reached;
  for (const [, name] of readFileSync(path, "utf8").matchAll(/"(\.\.?\/[^"]+\.(?:js|wasm))"/g))
    reachedFrom(join(dirname(path), name), reached);
  return reached;
}

for (const [entry, file] of Object.entries({
  "midframe/denoiser": "denoiser_only.js",
  midframe: "index.js",
})) {
  const paths = [...reachedFrom(join(process.argv[2], file))];
  const kilobytes = (suffix) => {
    const sizes = paths
      .filter((path) => path.endsWith(suffix))
      .map((path) => gzipSync(readFileSync(path), { level: 9 }).length);
    return Math.round(sizes.reduce((sum, size) => sum + size, 0) / 1000);
  };
  console.log(
    `${entry}: ${kilobytes("")} KB gzipped (WebAssembly ${kilobytes(".wasm")}, JavaScript ${kilobytes(".js")})`,
  );
}
