import { probeWebnn } from "midframe/denoiser";
import { denoise, type Request } from "./denoise.js";
import { save } from "./files.js";
import { type Frame, readFrame } from "./frame.js";
import { openMidframe, withMidframe } from "./gpu.js";
import * as page from "./page.js";
import { GUIDES, type Picture, ROLES, type Role } from "./picture.js";
import { addFiles, planOf, removeGuide, type Selection } from "./selection.js";

const { find } = page;

let selection: Selection = { files: {}, removed: [], notes: [] };
let results: Picture[] | undefined;
let running: AbortController | undefined;
/** Changes are made in the order in which they were asked for, however long a file takes to read. */
let changing = Promise.resolve();

function updateButtons(): void {
  const enabled = {
    denoise: selection.frame && !running,
    cancel: running,
    "save-png": results && !running,
    "save-exr": results && selection.frame?.format === "exr",
  };
  for (const [id, isEnabled] of Object.entries(enabled)) find<HTMLButtonElement>(id).disabled = !isEnabled;
}

function readSettings(): Pick<Request, "quality" | "executor" | "isTiled"> {
  return {
    quality: find<HTMLSelectElement>("quality").value as Request["quality"],
    executor: find<HTMLSelectElement>("executor").value as Request["executor"],
    isTiled: find<HTMLInputElement>("tiled").checked,
  };
}

/** Takes the place of any run in progress. */
async function run(): Promise<void> {
  const { frame } = selection;
  if (!frame) return;
  running?.abort();
  const controller = new AbortController();
  const { signal } = controller;
  running = controller;
  results = undefined;
  updateButtons();
  page.showError();
  page.showReport({});
  page.showProgress("Preparing…", 0);
  page.startComparison(frame);
  const request: Request = {
    ...readSettings(),
    targets: planOf(selection).targets,
    signal,
    onTile(target, output, tile, fraction) {
      if (signal.aborted) return;
      if (target === 0) page.showTile(frame, output, tile);
      page.showProgress(`Denoising… ${Math.round(100 * fraction)}%`, fraction);
    },
  };
  try {
    const { outputs, report } = await withMidframe((midframe) => denoise(midframe, request));
    signal.throwIfAborted();
    results = outputs;
    page.endComparison(frame, outputs[0]);
    page.showReport(report);
    page.showProgress("Done", 1);
  } catch (error) {
    if (running !== controller) return;
    page.endComparison(frame);
    page.showProgress(signal.aborted ? "Cancelled" : "Failed", 0);
    if (!signal.aborted) page.showError(error);
  }
  running = undefined;
  updateButtons();
}

/** A PNG holds straight colour. Where that differs from an EXR's, it is denoised anew, as by the command. */
async function saveAs(format: Frame["format"]): Promise<void> {
  const { frame, files } = selection;
  if (!frame || !results || !files.input) return;
  if (format === frame.format || frame.isOpaque)
    return save(frame.encode(results, format), frame.name, format);
  const chosen = selection;
  const controller = new AbortController();
  running = controller;
  updateButtons();
  page.showProgress("Denoising the straight colour…", 0);
  let status = "Not saved";
  try {
    const straight = await readFrame({ ...files, input: files.input }, format);
    const { targets } = planOf({ ...chosen, frame: straight });
    const request = { ...readSettings(), targets, signal: controller.signal, onTile() {} };
    const { outputs } = await withMidframe((midframe) => denoise(midframe, request));
    save(straight.encode(outputs, format), frame.name, format);
    status = "Saved";
  } catch (error) {
    if (!controller.signal.aborted) page.showError(error);
  }
  if (running !== controller) return;
  page.showProgress(status, 1);
  running = undefined;
  updateButtons();
}

function change(make: (before: Selection) => Promise<Selection>): void {
  const apply = async () => {
    selection = await make(selection);
    page.showSelection(selection);
    page.showError();
    if (!selection.frame) page.showProgress("Now choose the render", 0);
    void run();
  };
  changing = changing.then(apply).catch(page.showError);
}

function take(files: File[], slot?: Role): void {
  if (files.length > 0) change((before) => addFiles(before, files, slot));
}

function onClick(id: string, action: () => unknown): void {
  find(id).addEventListener("click", () => Promise.resolve().then(action).catch(page.showError));
}

for (const role of ROLES) {
  const chooser = find<HTMLInputElement>(`${role}-file`);
  chooser.addEventListener("change", () => {
    const files = [...(chooser.files ?? [])];
    take(files, files.length === 1 ? role : undefined);
    // So that the same file can be chosen again.
    chooser.value = "";
  });
}
for (const guide of GUIDES) onClick(`${guide}-remove`, () => change((before) => removeGuide(before, guide)));
for (const type of ["dragover", "dragleave", "drop"] as const) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take([...(event.dataTransfer?.files ?? [])]);
  });
}
for (const id of ["quality", "executor", "tiled"]) find(id).addEventListener("change", run);
const split = find<HTMLInputElement>("split");
split.addEventListener("input", () => page.showSplit(split.valueAsNumber));
onClick("example", async () => take([new File([await (await fetch("example.exr")).blob()], "example.exr")]));
onClick("denoise", run);
onClick("cancel", () => running?.abort());
for (const format of ["png", "exr"] as const) onClick(`save-${format}`, () => saveAs(format));
openMidframe()
  .then(({ device }) => probeWebnn(device))
  .then(page.showProbe, page.showError);
