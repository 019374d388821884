// A render and its guides, chosen, read and written by the command's own code.
import { encodeExr } from "./exr_writer.js";
import type { DecodedFile } from "./files.js";
import instantiate from "./frames.js";
import type { Picture, Rectangle, Role } from "./picture.js";
import { encodePng } from "./png.js";

export type Files = Partial<Record<Role, DecodedFile>>;

export interface Codecs {
  read(name: string): DecodedFile | undefined;
  encodeExr: typeof encodeExr;
  encodePng: typeof encodePng;
}

/** A layer to denoise. */
export interface Target {
  layer: string;
  content: "hdr" | "ldr";
  input: Picture;
  albedo?: Picture & { origin: string };
  normal?: Picture & { origin: string };
}

export interface FrameContent {
  targets: [Target, ...Target[]];
  warnings: string[];
  /** The first target as the file has it, with its alpha. It fills `window`, of which `display` is shown. */
  noisy: Picture;
  isOpaque: boolean;
  isPremultiplied: boolean;
  window: Rectangle;
  display: Rectangle;
}

export interface Frame extends FrameContent {
  name: string;
  /** The one that the targets are made for. By default, that which loses nothing of the file. */
  format: "exr" | "png";
  /** Converts packed RGB of the first target to linear Rec. 709, in place. */
  toScreen(rgb: Float32Array): void;
  encode(results: Picture[], format: Frame["format"]): Blob;
}

const explainFlags = (message: string) =>
  / --\w/.test(message) ? `${message}. Flags belong to the command, midframe denoise.` : message;

function orThrow<T>(result: T | string): T {
  if (typeof result === "string") throw new Error(explainFlags(result));
  return result;
}

export async function readFrame(
  { input, albedo, normal }: Files & { input: DecodedFile },
  format: Frame["format"] = input.raster ? "png" : "exr",
): Promise<Frame> {
  const named = new Map<string, DecodedFile>();
  function nameOf(file: DecodedFile | undefined, role: Role): string {
    if (!file) return "";
    // Files from different folders may share a name.
    const name = named.has(file.name) ? `${file.name} (${role})` : file.name;
    named.set(name, file);
    return name;
  }
  const names = [nameOf(input, "input"), nameOf(albedo, "albedo"), nameOf(normal, "normal")] as const;
  const module = await instantiate();
  const codecs = { read: (name: string) => named.get(name), encodeExr, encodePng };
  const content = orThrow(module.read(codecs, ...names, `denoised.${format}`));
  return {
    ...content,
    warnings: content.warnings.map(explainFlags),
    name: input.name,
    format,
    toScreen: module.toScreen,
    encode(results, wanted) {
      const floats = results.map(({ data }) => data);
      const type = wanted === "png" ? "image/png" : "image/x-exr";
      return new Blob([orThrow(module.encode(floats, `denoised.${wanted}`))], { type });
    },
  };
}
