import { readExr } from "./exr.js";
import { readPfm } from "./pfm.js";
import { type Picture, type Pictures, type Role, toImageData, toLinear } from "./picture.js";

/** What the codes of an integer file stand for. */
const DECODINGS: Record<Role, (value: number) => number> = {
  input: (value) => value,
  albedo: toLinear,
  normal: (value) => 2 * value - 1,
};

function createCanvas(width: number, height: number): OffscreenCanvasRenderingContext2D {
  return new OffscreenCanvas(width, height).getContext("2d") as OffscreenCanvasRenderingContext2D;
}

async function readWithBrowser(file: File, role: Role): Promise<Picture> {
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => {
    throw new Error("it is damaged, or is not an EXR, PFM, PNG, JPEG or WebP image");
  });
  const { width, height } = bitmap;
  const canvas = createCanvas(width, height);
  canvas.drawImage(bitmap, 0, 0);
  bitmap.close();
  const codes = canvas.getImageData(0, 0, width, height).data;
  const values = Float32Array.from({ length: 256 }, (_, code) => DECODINGS[role](code / 255));
  const data = new Float32Array(codes).map((code) => values[code] as number);
  return { data, width, height, channels: 4, content: "srgb", label: file.name };
}

export async function readPictures(file: File, role: Role): Promise<Pictures> {
  try {
    const magic = await file.slice(0, 3).text();
    if (magic === "v/1") return await readExr(await file.arrayBuffer(), file.name, role);
    if (/^P[Ff]\s/.test(magic)) return { [role]: readPfm(await file.arrayBuffer(), file.name) };
    return { [role]: await readWithBrowser(file, role) };
  } catch (error) {
    throw new Error(`Cannot read ${file.name}: ${error instanceof Error ? error.message : error}`);
  }
}

export function guessRole({ name }: File): Role {
  if (/(^|[^a-z])(albedo|alb)([^a-z]|$)/i.test(name)) return "albedo";
  return /(^|[^a-z])(normals?|nrm)([^a-z]|$)/i.test(name) ? "normal" : "input";
}

export function writePng(picture: Picture): Promise<Blob> {
  const { width, height } = picture;
  const context = createCanvas(width, height);
  context.putImageData(toImageData(picture, { x: 0, y: 0, width, height }), 0, 0);
  return context.canvas.convertToBlob();
}

/** Long enough for the browser to have begun the download. */
const LINK_LIFETIME_MS = 60_000;

export function save(blob: Blob, sourceName: string, extension: string): void {
  const stem = sourceName.replace(/\.[^.]*$/, "").replace(/[^\p{L}\p{N}_-]+/gu, "_");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = `${stem}-denoised.${extension}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), LINK_LIFETIME_MS);
}
