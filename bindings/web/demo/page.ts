// The page's elements, and what shows things in them. All text goes in as text, never as markup.
import type { WebnnProbe } from "midframe";
import { type Picture, type Rectangle, toImageData } from "./picture.js";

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

/** Without `part`, the canvas takes the picture's size. */
export function draw(side: "before" | "after", picture: Picture, part?: Rectangle): void {
  const canvas = find<HTMLCanvasElement>(side);
  const { width, height } = picture;
  if (!part) Object.assign(canvas, { width, height });
  const area = part ?? { x: 0, y: 0, width, height };
  canvas.getContext("2d")?.putImageData(toImageData(picture, area), area.x, area.y);
}

export function showSplit(percent: number): void {
  find<HTMLInputElement>("split").valueAsNumber = percent;
  find("comparison").style.setProperty("--percent", String(percent));
}

/** Both sides begin noisy, and all of the side where tiles will appear is in view. */
export function startComparison(picture: Picture): void {
  const figure = find("comparison");
  find("welcome").hidden = true;
  figure.hidden = false;
  figure.style.setProperty("--aspect", String(picture.width / picture.height));
  // Smoothing an enlarged picture would hide its noise.
  figure.style.setProperty("--scaling", figure.clientWidth > picture.width ? "pixelated" : "auto");
  showSplit(0);
  draw("before", picture);
  draw("after", picture);
}

export function outlineTile(picture: Picture, tile?: Rectangle): void {
  find("tile").hidden = !tile;
  if (!tile) return;
  Object.assign(find("tile").style, {
    left: `${(100 * tile.x) / picture.width}%`,
    top: `${(100 * tile.y) / picture.height}%`,
    width: `${(100 * tile.width) / picture.width}%`,
    height: `${(100 * tile.height) / picture.height}%`,
  });
}
