// PNG through a library, since a canvas has only 8 bits, and loses the colour of transparent pixels.
import CRC32 from "crc-32";
import { convertIndexedToRgb, type DecodedPng, decode, encode } from "fast-png";
import { zlibSync } from "fflate";
import { readIcc } from "./icc.js";
import { joinBytes } from "./picture.js";
import {
  afterSignature,
  type Density,
  EXIF_SIGNATURE,
  INCHES_IN_A_METRE,
  orientationOf,
  type Raster,
} from "./raster.js";

export const PNG_SIGNATURE = Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a);
const END_OF_HEADER = 33;
/** Those that stay true when the pixels change. */
const KEPT_CHUNKS = "cHRM cICP cLLI eXIf gAMA iCCP iTXt mDCV oFFs pHYs sRGB tEXt zTXt".split(" ");

export interface Png extends Raster {
  /** Whole chunks, to be saved as they are. */
  chunks: Uint8Array;
  /** The body of the first of each type among them. */
  bodies: Record<string, Uint8Array>;
}

function* chunksOf(file: Uint8Array) {
  const view = new DataView(file.buffer, file.byteOffset, file.length);
  for (let at = PNG_SIGNATURE.length, type = ""; type !== "IEND"; ) {
    const end = at + 12 > file.length ? Number.POSITIVE_INFINITY : at + 12 + view.getUint32(at);
    if (end > file.length) throw new Error("it is truncated");
    type = String.fromCharCode(...file.subarray(at + 4, at + 8));
    yield { type, bytes: file.subarray(at, end), firstNumber: view.getUint32(at + 8) };
    at = end;
  }
}

/** Palettes, transparent colours and depths below 8 bits become plain samples. */
function expand(png: DecodedPng): Pick<DecodedPng, "data" | "channels"> {
  const { data, channels, depth, transparency, palette } = png;
  const opaque = 2 ** depth - 1;
  if (palette || depth < 8) {
    const greyOf = (_: unknown, code: number) =>
      transparency ? [(255 * code) / opaque, code === transparency[0] ? 0 : 255] : [(255 * code) / opaque];
    const colors = palette ?? Array.from({ length: opaque + 1 }, greyOf);
    return { data: convertIndexedToRgb({ ...png, palette: colors }), channels: colors[0]?.length ?? 0 };
  }
  if (!transparency) return png;
  const pixels = data.length / channels;
  const wider = new (depth === 16 ? Uint16Array : Uint8Array)(data.length + pixels);
  for (let i = 0; i < pixels; ++i) {
    const pixel = data.subarray(i * channels, (i + 1) * channels);
    wider.set(pixel, i * (channels + 1));
    wider[i * (channels + 1) + channels] = transparency.every((code, c) => code === pixel[c]) ? 0 : opaque;
  }
  return { data: wider, channels: channels + 1 };
}

function pngDensity(body: Uint8Array | undefined): Density | undefined {
  if (body?.length !== 9) return undefined;
  const view = new DataView(body.buffer, body.byteOffset);
  return { x: view.getUint32(0), y: view.getUint32(4), inches: body[8] ? INCHES_IN_A_METRE : 0 };
}

export async function decodePng(file: Uint8Array): Promise<Png> {
  const chunks = [...chunksOf(file)];
  const find = (wanted: string) => chunks.find(({ type }) => type === wanted);
  if ((find("acTL")?.firstNumber ?? 0) > 1) throw new Error("it is animated");
  const png = decode(file, { checkCrc: true });
  const { data, channels } = expand(png);
  const kept = chunks.filter(({ type }) => KEPT_CHUNKS.includes(type));
  const bodies = Object.fromEntries(
    kept.toReversed().map(({ type, bytes }) => [type, bytes.subarray(8, -4)]),
  );
  const exif = bodies.eXIf && (afterSignature(bodies.eXIf, EXIF_SIGNATURE) ?? bodies.eXIf);
  return {
    ...{ width: png.width, height: png.height, channels },
    depth: png.depth === 16 ? 16 : 8,
    samples: new Uint8Array(data.buffer, data.byteOffset, data.byteLength),
    chunks: joinBytes(kept.map(({ bytes }) => bytes)),
    bodies,
    icc: await readIcc(png.iccEmbeddedProfile?.profile, channels < 3),
    density: pngDensity(bodies.pHYs),
    orientation: await orientationOf(exif),
  };
}

const bigEndian = (number: number) => new Uint8Array(Int32Array.of(number).buffer).reverse();

function chunkOf(start: string, ...rest: Uint8Array[]): Uint8Array {
  const content = joinBytes([new TextEncoder().encode(start), ...rest]);
  return joinBytes([bigEndian(content.length - 4), content, bigEndian(CRC32.buf(content))]);
}

/** `density`, which is per metre if it has a unit, and `profile` are for a picture that has no chunks. */
export function encodePng(
  { width, height, channels, depth, samples, chunks, density }: Omit<Png, "bodies" | "orientation">,
  profile?: Uint8Array,
): Uint8Array {
  const tags = [chunks];
  if (profile) tags.push(chunkOf("iCCPICC profile\0\0", zlibSync(profile)));
  if (density)
    tags.push(
      chunkOf("pHYs", bigEndian(density.x), bigEndian(density.y), Uint8Array.of(density.inches ? 1 : 0)),
    );
  const file = encode({
    width,
    height,
    channels,
    depth,
    data: depth === 16 ? new Uint16Array(samples.buffer) : samples,
  });
  return joinBytes([file.subarray(0, END_OF_HEADER), ...tags, file.subarray(END_OF_HEADER)]);
}
