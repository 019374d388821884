// node contender.mjs OPTIONS_AS_JSON: one program on one subject, in a process of its own. For compare.mjs.
//
// A program's module exports `open(options)`. That gives its `device` and `bind(buffers)`, which gives
// `submit()`, and `runOne()` if the program has a call that also waits for the GPU.
import { writeFileSync } from "node:fs";
import { closeAndExit, installDawn } from "./dawn.mjs";
import { download, median, medianMs, timeDispatches, upload, withLongestPause } from "./measuring.mjs";
import { makeData } from "./subjects.mjs";

const BURST = 10;
const options = JSON.parse(process.argv[2]);
const { arrays, expected, limit } = makeData(options);
installDawn(options.isExperimental);

let start = performance.now();
const program = await (await import(options.module)).open(options);
const { device, bind, adapt = (same) => same } = program;
const openingMs = performance.now() - start;
device.addEventListener("uncapturederror", ({ error }) => {
  console.error(error.message);
  process.exit(1);
});
const buffers = Object.fromEntries(
  Object.entries(adapt(arrays)).map(([name, floats]) => [name, upload(device, floats)]),
);
await device.queue.onSubmittedWorkDone();

const bound = bind(buffers);
async function run(count = 1) {
  for (let i = 0; i < count; ++i) await bound.submit();
  await device.queue.onSubmittedWorkDone();
}
start = performance.now();
await run();
const result = { firstMs: openingMs + performance.now() - start };

if (options.isForPauses) {
  const [, pauseMs] = await withLongestPause(program.settle);
  writeFileSync(options.resultFile, JSON.stringify({ pauseMs: Math.max(program.pauseMs, pauseMs) }));
  await closeAndExit(device);
}
if (program.settle) {
  start = performance.now();
  await program.settle();
  result.settledMs = result.firstMs + performance.now() - start;
}

result.wallMs = await medianMs(bound.runOne ?? run, options.seconds);
if (bound.runOne) result.encodedMs = await medianMs(run, options.seconds / 4);
if (options.seconds > 0 && !options.isTrial)
  result.burstMs = (await medianMs(() => run(BURST), options.seconds / 4)) / BURST;
if (bound.deviceMs) result.deviceMs = await medianMs(bound.deviceMs, options.seconds / 4);
if (options.steps && bound.submitIn) {
  const profiles = [];
  await medianMs(
    async () => void profiles.push(await timeDispatches(device, bound.submitIn)),
    options.seconds / 4,
  );
  result.steps = profiles[0].map((step, i) => ({ ...step, ms: median(profiles.map((all) => all[i].ms)) }));
}

const output = new Float32Array(await download(device, buffers.output, arrays.output.byteLength));
if (expected) {
  const sum = output.reduce(
    (total, value, i) => total + (i % 4 === 3 ? 0 : Math.abs(value - expected[i])),
    0,
  );
  const error = sum / (0.75 * output.length);
  if (!(error < limit)) throw new Error(`the picture is off by ${error} on average`);
} else {
  writeFileSync(options.outputFile, output);
}
result.device = `${device.adapterInfo.device}, ${device.adapterInfo.description}`;
result.matrices = program.describeMatrices?.();
writeFileSync(options.resultFile, JSON.stringify(result));
await closeAndExit(device);
