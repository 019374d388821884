// Times Midframe beside oidn-web and onnxruntime-web on Dawn, taking turns so that all meet the same machine.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { median } from "./measuring.mjs";
import { printSizes } from "./size.mjs";
import { SUBJECTS } from "./subjects.mjs";

const EVERY_KIND = ["denoiser", "upscaler", "model"];
const PROGRAMS = {
  midframe: { module: "./midframe.mjs", kinds: EVERY_KIND },
  "midframe-experimental": { module: "./midframe.mjs", kinds: EVERY_KIND, isExperimental: true },
  "oidn-web": { module: "./peers/oidn_web.mjs", kinds: ["denoiser"] },
  "onnxruntime-web": { module: "./peers/onnxruntime_web.mjs", kinds: ["model"] },
};
const USAGE = `usage: ./dev web bench [SUBJECT...] [PROGRAM...] [OPTION...]
  subjects       ${Object.keys(SUBJECTS).join(" ")}
  programs       ${Object.keys(PROGRAMS).join(" ")}
                 midframe-experimental has Dawn's allow_unsafe_apis, and with it any subgroup matrices
  --steps        also print the time of each of Midframe's dispatches
  --size WxH     of pictures; 1920x1080
  --precision P  auto, fp32 or fp16; onnxruntime-web keeps to the model's own
  --rounds N     3; the first has empty shader caches
  --seconds S    of warm-up, and again of timing; 1
  --fix NAME=V   a peer's setting, which is then not searched; may be repeated
  --build DIR    holds web/package/dist, web/models and share/midframe/weights
"first" runs from importing the program to its first result, with empty shader caches and then with full ones.
"settled" is when Midframe has its fastest kernels, and "pause" the longest that making the object held the thread,
apart from Dawn's parsing of shaders.`;

function readArguments() {
  const text = (value) => ({ type: "string", default: value });
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      help: { type: "boolean" },
      steps: { type: "boolean" },
      fix: { type: "string", multiple: true, default: [] },
      size: text("1920x1080"),
      precision: text("auto"),
      rounds: text("3"),
      seconds: text("1"),
      build: text(resolve(import.meta.dirname, "../../../build")),
    },
  });
  if (values.help || positionals.some((word) => !(word in SUBJECTS || word in PROGRAMS))) {
    console.log(USAGE);
    process.exit(values.help ? 0 : 2);
  }
  const chosen = (table) => {
    const named = Object.keys(table).filter((name) => positionals.includes(name));
    return named.length > 0 ? named : Object.keys(table);
  };
  const [width, height] = values.size.split("x").map(Number);
  return {
    ...values,
    ...{ subjects: chosen(SUBJECTS), programs: chosen(PROGRAMS), width, height },
    rounds: Number(values.rounds),
    seconds: Number(values.seconds),
    dist: resolve(values.build, "web/package/dist"),
    models: resolve(values.build, "web/models"),
    weights: resolve(values.build, "share/midframe/weights"),
  };
}

const options = readArguments();
const scratch = mkdtempSync(join(tmpdir(), "midframe-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

/** `folder` takes the results and the drivers' shader caches. */
function runContender(job, folder) {
  mkdirSync(folder, { recursive: true });
  const files = { resultFile: join(folder, "result.json"), outputFile: join(folder, "output.f32") };
  const { status, signal, stderr } = spawnSync(
    process.execPath,
    [join(import.meta.dirname, "contender.mjs"), JSON.stringify({ ...options, ...job, ...files })],
    {
      env: { ...process.env, MESA_SHADER_CACHE_DIR: folder, __GL_SHADER_DISK_CACHE_PATH: folder },
      encoding: "utf8",
    },
  );
  if (status !== 0) return { failure: `${signal ?? `status ${status}`}\n${stderr.slice(-2000)}` };
  return { ...JSON.parse(readFileSync(files.resultFile)), ...files };
}

/** The peer's fastest settings, found one at a time. */
async function tune(job) {
  const { CHOICES = {} } = await import(job.module);
  const best = Object.fromEntries(Object.entries(CHOICES).map(([name, values]) => [name, values[0]]));
  for (const [name, values] of Object.entries(CHOICES)) {
    const fixed = values.find((value) => options.fix.includes(`${name}=${value}`));
    if (fixed !== undefined) {
      best[name] = fixed;
      continue;
    }
    const times = values.map((value) => {
      const trial = {
        ...job,
        choice: { ...best, [name]: value },
        isTrial: true,
        seconds: options.seconds / 2,
      };
      return runContender(trial, join(scratch, "trials")).wallMs ?? Number.POSITIVE_INFINITY;
    });
    best[name] = values[times.indexOf(Math.min(...times))];
  }
  return best;
}

function relativeError(result, reference) {
  const [found, wanted] = [result, reference].map(
    ({ outputFile }) => new Float32Array(new Uint8Array(readFileSync(outputFile)).buffer),
  );
  const norm = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));
  return norm(found.map((value, i) => value - wanted[i])) / norm(wanted);
}

function printRow(label, cells, note = "") {
  console.log(`  ${label.padEnd(22)}${cells.map((cell) => cell.padStart(14)).join("")}  ${note}`.trimEnd());
}

/** Returns whether the program ran and, for a model, agreed with the first. */
function report({ name, job, results, pauses }, first) {
  const failed = [...results, ...pauses].find((result) => result.failure);
  if (failed) {
    printRow(name, [], `FAILED with ${failed.failure}`);
    return false;
  }
  const cell = (some, field, digits) => median(some.map((result) => result[field]))?.toFixed(digits) ?? "";
  const cells = ["wallMs", "burstMs", "deviceMs"].map((field) => cell(results, field, 3));
  cells.push(cell(results.slice(0, 1), "firstMs", 0), cell(results.slice(1), "firstMs", 0));
  cells.push(cell(results.slice(0, 1), "settledMs", 0), cell(pauses, "pauseMs", 0));
  const notes = Object.entries(job.choice).map(([setting, value]) => `${setting} ${value}`);
  if (results[0].encodedMs) notes.push(`one job through encode() ${cell(results, "encodedMs", 3)}`);
  if (job.isExperimental) notes.push(results[0].matrices);
  let agrees = true;
  if (SUBJECTS[job.subject].kind === "model" && results[0] !== first) {
    const error = relativeError(results[0], first);
    agrees = error <= (options.precision === "fp16" ? 2e-2 : 1e-3);
    notes.push(`${agrees ? "" : "FAILED: "}relative error ${error.toExponential(1)} against the first`);
  }
  printRow(name, cells, notes.join(", "));
  for (const [index, { kernel, groups, ms }] of (results.at(-1).steps ?? []).entries())
    console.log(
      `    ${`${index}`.padStart(3)} ${kernel.padEnd(34)}${ms.toFixed(4).padStart(9)}  ${groups.join("x")}`,
    );
  return agrees;
}

async function compare(subject) {
  const { kind } = SUBJECTS[subject];
  const file = join(options.models, kind === "model" ? `${subject}.onnx` : "upscaler.vgf");
  if (kind !== "denoiser" && !existsSync(file))
    return console.log(`${subject}: SKIPPED, for want of ${file}`);
  const rows = [];
  for (const name of options.programs.filter((program) => PROGRAMS[program].kinds.includes(kind))) {
    const job = { ...PROGRAMS[name], subject };
    rows.push({ name, job: { ...job, choice: await tune(job) }, results: [], pauses: [] });
  }
  // The first process to compile a shader also reads the driver's compiler from the disk.
  if (subject === options.subjects[0]) runContender({ ...rows[0]?.job, seconds: 0 }, join(scratch, "trials"));
  for (let round = 0; round < options.rounds; ++round) {
    for (const { name, job, results } of rows) results.push(runContender(job, join(scratch, subject, name)));
  }
  // In a run of their own, since watching for them slows the start.
  for (const { name, job, pauses } of rows.filter((row) => row.name.startsWith("midframe")))
    pauses.push(runContender({ ...job, isForPauses: true }, join(scratch, subject, name, "pauses")));
  const first = rows.map(({ results }) => results[0]).find((result) => !result.failure);
  console.log(
    `${subject}${kind === "model" ? "" : ` at ${options.size}`}${first ? ` on ${first.device}` : ""}`,
  );
  printRow("milliseconds", [
    "one job",
    "one of ten",
    "on device",
    "first, cold",
    "warm",
    "settled, cold",
    "pause",
  ]);
  for (const row of rows) if (!report(row, first)) process.exitCode = 1;
}

for (const subject of options.subjects) await compare(subject);
printSizes(options.dist);
