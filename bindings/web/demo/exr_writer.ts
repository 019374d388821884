// Writes parts with ZIP, and with all else that their headers had. Only a part with levels stays tiled.
import { compressZipBlock } from "hdrify/dist/exr/compressZip.js";
import * as header from "./exr_header.js";
import { type Attributes, EXR_MAGIC, FLAGS, type Part, type Plane, sampleBytes } from "./exr_header.js";
import { joinBytes, type Rectangle } from "./picture.js";

const ZIP = 3;
const ZIP_LINES = 16;
const LONGEST_SHORT_NAME = 31;

const text = (words: string) => new TextEncoder().encode(words);
const ints = (...numbers: number[]) => new Uint8Array(Int32Array.from(numbers).buffer);
const floats = (...numbers: number[]) => new Uint8Array(Float32Array.from(numbers).buffer);

/** The further fields serve a part without attributes, and are empty or 0 where unknown. */
export interface SavedPart extends Part {
  pixelAspect: number;
  whiteLuminance: number;
  comments: string;
}

const isTiled = ({ levels }: Part) => levels.length > 0;

function attributesOf(part: SavedPart, chunkCount: number): Attributes {
  const { attributes, channels } = part;
  const { x, y, width, height } = part.window;
  const result: Attributes = new Map(attributes);
  const set = (name: string, type: string, value: Uint8Array) => result.set(name, { type, value });
  if (!attributes) {
    for (const name of ["dataWindow", "displayWindow"])
      set(name, "box2i", ints(x, y, x + width - 1, y + height - 1));
    set("pixelAspectRatio", "float", floats(part.pixelAspect));
    set("screenWindowWidth", "float", floats(1));
    set("screenWindowCenter", "v2f", floats(0, 0));
    if (part.whiteLuminance) set("whiteLuminance", "float", floats(part.whiteLuminance));
    if (part.comments) set("comments", "string", text(part.comments));
  }
  // Halves may have become floats.
  const before = attributes ? header.channelsOf(attributes) : [];
  const list = channels.flatMap(({ name, pixelType }, i) => [
    text(`${name}\0`),
    ints(pixelType, before[i]?.pLinear ?? 0, 1, 1),
  ]);
  set("channels", "chlist", joinBytes([...list, text("\0")]));
  set("compression", "compression", Uint8Array.of(ZIP));
  set("lineOrder", "lineOrder", Uint8Array.of(0));
  set("type", "string", text(isTiled(part) ? "tiledimage" : "scanlineimage"));
  set("chunkCount", "int", ints(chunkCount));
  if (!isTiled(part)) result.delete("tiles");
  result.delete("dwaCompressionLevel");
  return result;
}

function writeHeader(part: SavedPart, chunkCount: number): Uint8Array {
  const pieces = [...attributesOf(part, chunkCount)].flatMap(([name, { type, value }]) => [
    text(`${name}\0${type}\0`),
    ints(value.length),
    value,
  ]);
  return joinBytes([...pieces, text("\0")]);
}

/** `block` is counted from the plane's corner, and may reach beyond it. */
function packBlock({ window, channels }: Plane, block: Rectangle): Uint8Array {
  const width = Math.min(block.width, window.width - block.x);
  const rows = Array.from({ length: Math.min(block.height, window.height - block.y) }, (_, i) =>
    channels.map((channel) => {
      const start = (block.y + i) * window.width + block.x;
      return channel.samples.subarray(start * sampleBytes(channel), (start + width) * sampleBytes(channel));
    }),
  );
  const raw = joinBytes(rows.flat());
  const packed = compressZipBlock(raw);
  return packed.length < raw.length ? packed : raw;
}

function* writeChunks(part: Part, prefix: number[]): Generator<Uint8Array> {
  const [width, height] =
    part.attributes && isTiled(part) ? header.tileSizeOf(part.attributes) : [part.window.width, ZIP_LINES];
  for (const level of header.allLevelsOf(part)) {
    for (let y = 0; y < level.window.height; y += height) {
      for (let x = 0; x < level.window.width; x += width) {
        const place = isTiled(part) ? [x / width, y / height, ...level.number] : [level.window.y + y];
        const stored = packBlock(level, { x, y, width, height });
        yield joinBytes([ints(...prefix, ...place, stored.length), stored]);
      }
    }
  }
}

function hasLongNames({ channels, attributes }: Part): boolean {
  const names = [...channels.map(({ name }) => name), ...(attributes?.keys() ?? [])];
  return names.some((name) => text(name).length > LONGEST_SHORT_NAME);
}

export function encodeExr(parts: SavedPart[]): Uint8Array {
  const isMultiPart = parts.length > 1;
  // The format has channels in order, as those that came from an EXR are.
  for (const part of parts) if (!part.attributes) part.channels.sort((a, b) => (a.name < b.name ? -1 : 1));
  const layout = isMultiPart ? FLAGS.multiPart : parts.some(isTiled) ? FLAGS.tiled : 0;
  const version = 2 | layout | (parts.some(hasLongNames) ? FLAGS.longNames : 0);
  const written = parts.map((part, i) => ({ part, own: [...writeChunks(part, isMultiPart ? [i] : [])] }));
  const start = joinBytes([
    ints(EXR_MAGIC, version),
    ...written.map(({ part, own }) => writeHeader(part, own.length)),
    text(isMultiPart ? "\0" : ""),
  ]);
  const chunks = written.flatMap(({ own }) => own);
  let end = start.length + 8 * chunks.length;
  const offsets = BigUint64Array.from(chunks, ({ length }) => {
    end += length;
    return BigInt(end - length);
  });
  return joinBytes([start, new Uint8Array(offsets.buffer), ...chunks]);
}
