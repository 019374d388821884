import { hasOtherColors } from "./exr_header.js";
import { type DecodedPart, decodeExr } from "./exr_reader.js";
import type { Role } from "./picture.js";
import { decodePng, PNG_SIGNATURE, type Png } from "./png.js";

/** The command's code decodes PFM and Radiance HDR itself. Of other files, `bytes` is only their signature. */
export interface DecodedFile {
  name: string;
  bytes: Uint8Array;
  parts?: DecodedPart[];
  png?: Png;
  note?: string;
}

const WAY_ROUND = "Save it as a flat EXR with ZIP, or as a PNG; or give it to the command, midframe denoise.";

async function decodeWithBrowser(file: File): Promise<Png> {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error("it is damaged, or is not an EXR, PFM, Radiance HDR, PNG, JPEG or WebP image");
  });
  const { width, height } = bitmap;
  const canvas = new OffscreenCanvas(width, height).getContext("2d") as OffscreenCanvasRenderingContext2D;
  canvas.drawImage(bitmap, 0, 0);
  bitmap.close();
  const samples = new Uint8Array(canvas.getImageData(0, 0, width, height).data.buffer);
  return { width, height, channels: 4, depth: 8, samples, chunks: new Uint8Array() };
}

async function decode(file: File): Promise<DecodedFile> {
  const { name } = file;
  const bytes = new Uint8Array(await file.arrayBuffer());
  const magic = String.fromCharCode(...bytes.subarray(0, 4));
  const noteIf = (isTagged?: boolean) =>
    isTagged ? `The page takes ${name} for sRGB's colours, and only passes its colour tags on.` : undefined;
  if (/^(P[Ff]\s|#\?)/.test(magic)) return { name, bytes };
  if (/^(II[*+]|MM\0[*+])/.test(magic)) throw new Error("the page has no TIFF decoder");
  if (magic === "v/1\x01") {
    const parts = await decodeExr(bytes);
    const note = noteIf(parts.some(({ attributes }) => hasOtherColors(attributes)));
    return { name, bytes: bytes.slice(0, 4), parts, note };
  }
  const png = magic === "\x89PNG" ? decodePng(bytes) : await decodeWithBrowser(file);
  return { name, bytes: PNG_SIGNATURE, png, note: noteIf(png.hasOtherColors) };
}

export const decodeFile = (file: File): Promise<DecodedFile> =>
  decode(file).catch((error) => {
    throw new Error(
      `Cannot read ${file.name}: ${error instanceof Error ? error.message : error}. ${WAY_ROUND}`,
    );
  });

/** A guide's name ends with its role, apart from a frame's number. */
export function guessRole({ name }: File): Role {
  const word = /([a-z]*)[^a-z]*$/i.exec(name.replace(/\.[^.]*$/, ""))?.[1] ?? "";
  if (/^(albedo|alb)$/i.test(word)) return "albedo";
  return /^(normals?|nrm)$/i.test(word) ? "normal" : "input";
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
