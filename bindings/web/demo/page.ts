// The page's elements, and what shows things in them. All text goes in as text, never as markup.
import type { WebnnProbe } from "midframe/denoiser";
import type { Frame } from "./frame.js";
import { GUIDES, type Picture, type Rectangle, toImageData } from "./picture.js";
import { planOf, type Selection } from "./selection.js";

export function find<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

function create(tag: string, textContent: string): HTMLElement {
  return Object.assign(document.createElement(tag), { textContent });
}

export function showError(error?: unknown): void {
  find("error").hidden = error === undefined;
  find("error").textContent = error instanceof Error ? error.message : String(error ?? "");
}

export function showProgress(status: string, fraction: number): void {
  find("status").textContent = status;
  find<HTMLProgressElement>("progress").value = fraction;
}

export function showReport(rows: Record<string, string>): void {
  const cells = Object.entries(rows).flatMap(([name, value]) => [create("dt", name), create("dd", value)]);
  find("report").replaceChildren(...cells);
}

export function showProbe({ availability, fp16Convolution, interop }: WebnnProbe): void {
  find("webnn-summary").textContent = `WebNN ${fp16Convolution.supported ? "works" : "does not work"} here`;
  const findings = { Available: availability, "fp16 convolution": fp16Convolution, Interop: interop };
  const lines = Object.entries(findings).map(([name, { supported, reason }]) =>
    create("li", `${name}: ${supported ? "yes" : "no"}; ${reason}`),
  );
  find("webnn-findings").replaceChildren(...lines);
}

export function showSelection(selection: Selection): void {
  const { targets, notes } = planOf(selection);
  const show = (id: string, text = "") => Object.assign(find(id), { textContent: text, title: text });
  show("input-name", selection.files.input?.name);
  for (const guide of GUIDES) {
    const name = selection.files[guide]?.name ?? targets[0]?.[guide]?.origin;
    show(`${guide}-name`, name);
    find(`${guide}-remove`).hidden = !name;
  }
  const uses = targets.map(({ layer, albedo, normal }) => {
    const guides = [albedo, normal].flatMap((guide) => guide?.origin ?? []).join(" and ");
    return create("li", `Layer "${layer}", with ${guides || "no guides"}`);
  });
  find("layers").replaceChildren(...uses);
  find("notes").replaceChildren(...notes.map((note) => create("li", note)));
}

/** Where a part of the data window lies in the display window, which the canvases show. */
const onCanvas = ({ window, display }: Frame, part: Rectangle): Rectangle => ({
  ...part,
  x: part.x + window.x - display.x,
  y: part.y + window.y - display.y,
});

/** Without `part`, the canvas starts afresh. */
function draw(side: "before" | "after", frame: Frame, picture: Picture, part?: Rectangle): void {
  const canvas = find<HTMLCanvasElement>(side);
  if (!part) Object.assign(canvas, { width: frame.display.width, height: frame.display.height });
  const area = part ?? { x: 0, y: 0, width: picture.width, height: picture.height };
  const { x, y } = onCanvas(frame, area);
  canvas.getContext("2d")?.putImageData(toImageData(picture, frame, area), x, y);
}

export function showSplit(percent: number): void {
  find<HTMLInputElement>("split").valueAsNumber = percent;
  find("comparison").style.setProperty("--percent", String(percent));
}

/** Both sides begin noisy, and all of the side where tiles will appear is in view. */
export function startComparison(frame: Frame): void {
  const { width, height } = frame.display;
  const figure = find("comparison");
  find("welcome").hidden = true;
  figure.hidden = false;
  figure.dataset.state = "running";
  figure.style.setProperty("--aspect", String(width / height));
  // Smoothing an enlarged picture would hide its noise.
  figure.style.setProperty("--scaling", figure.clientWidth > width ? "pixelated" : "auto");
  find("tile").hidden = true;
  showSplit(0);
  draw("before", frame, frame.noisy);
  draw("after", frame, frame.noisy);
}

export function showTile(frame: Frame, output: Picture, tile: Rectangle): void {
  draw("after", frame, output, tile);
  const { x, y, width, height } = onCanvas(frame, tile);
  const across = (pixels: number) => `${(100 * pixels) / frame.display.width}%`;
  const down = (pixels: number) => `${(100 * pixels) / frame.display.height}%`;
  find("tile").hidden = false;
  Object.assign(find("tile").style, {
    left: across(x),
    top: down(y),
    width: across(width),
    height: down(height),
  });
}

/** Without a result, only the noisy side is left. */
export function endComparison(frame: Frame, result?: Picture): void {
  find("tile").hidden = true;
  find("comparison").dataset.state = result ? "done" : "stopped";
  if (result) draw("after", frame, result);
  showSplit(result ? 50 : 100);
}
