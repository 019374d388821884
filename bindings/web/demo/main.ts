import { Midframe, probeWebnn } from "midframe";
import { denoise, type Request } from "./denoise.js";
import { writeExr } from "./exr.js";
import { guessRole, readPictures, save, writePng } from "./files.js";
import * as page from "./page.js";
import { type Picture, type Pictures, ROLES, type Role } from "./picture.js";

const { find } = page;
const opening = Midframe.create({ weights: new URL("weights/", location.href) });

let pictures: Pictures = {};
let result: Picture | undefined;
let running: AbortController | undefined;
/** Files are taken in the order in which they were given, however long each takes to read. */
let loading = Promise.resolve();

function updateButtons(): void {
  const enabled = {
    denoise: pictures.input && !running,
    cancel: running,
    "save-png": result,
    "save-exr": result?.content === "hdr",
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
  const { input } = pictures;
  if (!input) return;
  running?.abort();
  const controller = new AbortController();
  const { signal } = controller;
  running = controller;
  result = undefined;
  updateButtons();
  page.showError();
  page.showReport({});
  page.showProgress("Preparing…", 0);
  page.startComparison(input);
  page.outlineTile(input);
  try {
    const { output, report } = await denoise(await opening, {
      ...readSettings(),
      pictures: { ...pictures, input },
      signal,
      onTile(output, tile, fraction) {
        if (signal.aborted) return;
        page.draw("after", output, tile);
        page.outlineTile(input, tile);
        page.showProgress(`Denoising… ${Math.round(100 * fraction)}%`, fraction);
      },
    });
    signal.throwIfAborted();
    result = output;
    page.draw("after", output);
    page.showSplit(50);
    page.showReport(report);
    page.showProgress("Done", 1);
  } catch (error) {
    if (running !== controller) return;
    page.showProgress(signal.aborted ? "Cancelled" : "Failed", 0);
    if (!signal.aborted) page.showError(error);
  }
  running = undefined;
  page.outlineTile(input);
  updateButtons();
}

function checkSizes({ input, albedo, normal }: Pictures): void {
  const size = ({ width, height }: Picture) => `${width} × ${height}`;
  for (const guide of [albedo, normal]) {
    if (input && guide && size(guide) !== size(input)) {
      throw new Error(`${guide.label} is ${size(guide)}, but the render is ${size(input)}`);
    }
  }
}

/** Nothing changes unless every file is good. */
async function load(files: File[], slot?: Role): Promise<void> {
  const roleOf = (file: File) => slot ?? guessRole(file);
  const [render, second] = files.filter((file) => roleOf(file) === "input");
  if (render && second) throw new Error(`${render.name} and ${second.name} both look like renders; give one`);
  // A new render drops the guides of the last one.
  const next = render && pictures.input ? {} : { ...pictures };
  for (const role of ROLES) {
    const file = files.find((candidate) => roleOf(candidate) === role);
    if (file) Object.assign(next, await readPictures(file, role));
  }
  checkSizes(next);
  pictures = next;
  for (const role of ROLES) {
    const label = pictures[role]?.label ?? "";
    Object.assign(find(`${role}-name`), { textContent: label, title: label });
  }
  page.showError();
  void run();
}

function take(files: File[], slot?: Role): void {
  if (files.length > 0) loading = loading.then(() => load(files, slot)).catch(page.showError);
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
for (const type of ["dragover", "dragleave", "drop"] as const) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take([...(event.dataTransfer?.files ?? [])]);
  });
}
const split = find<HTMLInputElement>("split");
split.addEventListener("input", () => page.showSplit(split.valueAsNumber));
onClick("example", async () => take([new File([await (await fetch("example.exr")).blob()], "example.exr")]));
onClick("denoise", run);
onClick("cancel", () => running?.abort());
for (const [extension, write] of Object.entries({ png: writePng, exr: writeExr })) {
  onClick(`save-${extension}`, async () => {
    const picture = result as Picture;
    save(await write(picture), picture.label, extension);
  });
}
opening.then(({ device }) => probeWebnn(device)).then(page.showProbe, page.showError);
