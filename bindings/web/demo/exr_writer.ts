// Writes parts as scan lines with ZIP, and with all else that their headers had.
import { compressZipBlock } from "hdrify/dist/exr/compressZip.js";
import { type Attributes, EXR_MAGIC, FLAGS, type Part, sampleBytes } from "./exr_header.js";
import { joinBytes } from "./picture.js";

const ZIP = 3;
const ZIP_LINES = 16;
const LONGEST_SHORT_NAME = 31;

const text = (words: string) => new TextEncoder().encode(words);
const ints = (...numbers: number[]) => new Uint8Array(Int32Array.from(numbers).buffer);
const floats = (...numbers: number[]) => new Uint8Array(Float32Array.from(numbers).buffer);

function attributesOf({ attributes, channels, window }: Part): Attributes {
  const { x, y, width, height } = window;
  const result: Attributes = new Map(attributes);
  const set = (name: string, type: string, value: Uint8Array) => result.set(name, { type, value });
  if (!attributes) {
    const list = channels.flatMap(({ name, pixelType }) => [text(`${name}\0`), ints(pixelType, 0, 1, 1)]);
    set("channels", "chlist", joinBytes([...list, text("\0")]));
    for (const name of ["dataWindow", "displayWindow"])
      set(name, "box2i", ints(x, y, x + width - 1, y + height - 1));
    for (const name of ["pixelAspectRatio", "screenWindowWidth"]) set(name, "float", floats(1));
    set("screenWindowCenter", "v2f", floats(0, 0));
  }
  set("compression", "compression", Uint8Array.of(ZIP));
  set("lineOrder", "lineOrder", Uint8Array.of(0));
  set("type", "string", text("scanlineimage"));
  set("chunkCount", "int", ints(Math.ceil(height / ZIP_LINES)));
  for (const name of ["tiles", "dwaCompressionLevel"]) result.delete(name);
  return result;
}

function writeHeader(part: Part): Uint8Array {
  const entries = [...attributesOf(part)];
  const pieces = entries.flatMap(([name, { type, value }]) => [
    text(`${name}\0${type}\0`),
    ints(value.length),
    value,
  ]);
  return joinBytes([...pieces, text("\0")]);
}

function* writeChunks({ window, channels }: Part, prefix: number[]): Generator<Uint8Array> {
  for (let top = 0; top < window.height; top += ZIP_LINES) {
    const rows = Array.from({ length: Math.min(ZIP_LINES, window.height - top) }, (_, i) =>
      channels.map((channel) => {
        const bytes = window.width * sampleBytes(channel);
        return channel.samples.subarray((top + i) * bytes, (top + i + 1) * bytes);
      }),
    );
    const raw = joinBytes(rows.flat());
    const packed = compressZipBlock(raw);
    const stored = packed.length < raw.length ? packed : raw;
    yield joinBytes([ints(...prefix, window.y + top, stored.length), stored]);
  }
}

function hasLongNames({ channels, attributes }: Part): boolean {
  const names = [...channels.map(({ name }) => name), ...(attributes?.keys() ?? [])];
  return names.some((name) => text(name).length > LONGEST_SHORT_NAME);
}

export function encodeExr(parts: Part[]): Uint8Array {
  const isMultiPart = parts.length > 1;
  // The format has channels in order, as those that came from an EXR are.
  for (const part of parts) if (!part.attributes) part.channels.sort((a, b) => (a.name < b.name ? -1 : 1));
  const version = 2 | (isMultiPart ? FLAGS.multiPart : 0) | (parts.some(hasLongNames) ? FLAGS.longNames : 0);
  const start = joinBytes([
    ints(EXR_MAGIC, version),
    ...parts.map(writeHeader),
    text(isMultiPart ? "\0" : ""),
  ]);
  const chunks = parts.flatMap((part, i) => [...writeChunks(part, isMultiPart ? [i] : [])]);
  let end = start.length + 8 * chunks.length;
  const offsets = BigUint64Array.from(chunks, ({ length }) => {
    end += length;
    return BigInt(end - length);
  });
  return joinBytes([start, new Uint8Array(offsets.buffer), ...chunks]);
}
