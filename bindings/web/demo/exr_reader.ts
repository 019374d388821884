// Finds the blocks of an EXR's parts, and has a library decompress them. No library alone gives every channel of
// every part with its type, its windows and its attributes.
import { decompressB44 } from "hdrify/dist/exr/decompressB44.js";
import { decompressDwa } from "hdrify/dist/exr/decompressDwa.js";
import { decompressPiz } from "hdrify/dist/exr/decompressPiz.js";
import { decompressPxr24 } from "hdrify/dist/exr/decompressPxr24.js";
import { decompressRleBlock } from "hdrify/dist/exr/decompressRle.js";
import { decompressZip } from "hdrify/dist/exr/decompressZip.js";
import * as header from "./exr_header.js";
import {
  type Attributes,
  Cursor,
  FLAGS,
  type Level,
  type Part,
  required,
  sampleBytes,
} from "./exr_header.js";
import type { Rectangle } from "./picture.js";

/** The samples are held several times over, in 2 GB. */
const MOST_BYTES = 600e6;

type Decompress = typeof decompressDwa;
const rle: Decompress = (block, _width, _channels, bytes) => decompressRleBlock(block, bytes);
/** By the number of the compression: the scan lines of a block, and its decoder. */
const COMPRESSIONS: [number, Decompress][] = [
  [1, (block) => block],
  [1, rle],
  [1, decompressZip],
  [16, decompressZip],
  [32, decompressPiz],
  [16, decompressPxr24],
  [32, decompressB44],
  [32, decompressB44],
  [32, decompressDwa],
  [256, decompressDwa],
];

export interface DecodedPart extends Part {
  name: string;
  attributes: Attributes;
  display: Rectangle;
  pixelAspect: number;
  views: string[];
  dataPrefixes: string[];
  colorTags: ReturnType<typeof header.colorTagsOf>;
}

const compressionOf = (attributes: Attributes) =>
  COMPRESSIONS[required(attributes, "compression").source[0] ?? -1];

/** Gives a block's bytes. Its place is its first line, or a tile's four coordinates. Blocks are asked for in order. */
type FindBlock = (place: number[]) => Uint8Array | undefined;

const findInTable =
  (table: Cursor): FindBlock =>
  (place) => {
    const chunk = new Cursor(table.source, table.offset());
    return place.every((number) => chunk.int() === number) ? chunk.bytes(chunk.int()) : undefined;
  };

/** Passes over the tables, which exrmultipart leaves empty. */
function listBlocks(file: Cursor, parts: DecodedPart[]): Map<string, Uint8Array> {
  const count = parts.reduce((sum, { attributes }) => sum + required(attributes, "chunkCount").int(), 0);
  file.bytes(8 * count);
  const blocks = new Map<string, Uint8Array>();
  for (let i = 0; i < count; ++i) {
    const part = file.int();
    const place = Array.from({ length: parts[part]?.attributes.has("tiles") ? 4 : 1 }, () => file.int());
    blocks.set(`${part} ${place}`, file.bytes(file.int()));
  }
  return blocks;
}

function readBlocks(attributes: Attributes, { window, channels, number }: Level, find: FindBlock): void {
  const compression = compressionOf(attributes);
  if (!compression) throw new Error("the page has no decoder for its compression, which is HTJ2K or newer");
  const [lines, decompress] = compression;
  const tiles = attributes.has("tiles");
  const [blockWidth, blockHeight] = tiles ? header.tileSizeOf(attributes) : [window.width, lines];
  const described = header.channelsOf(attributes);
  const pixelBytes = channels.reduce((sum, channel) => sum + sampleBytes(channel), 0);
  for (let top = 0; top < window.height; top += blockHeight) {
    for (let left = 0; left < window.width; left += blockWidth) {
      const stored = find(tiles ? [left / blockWidth, top / blockHeight, ...number] : [window.y + top]);
      if (!stored) throw new Error("it is truncated or damaged");
      const width = Math.min(blockWidth, window.width - left);
      const height = Math.min(blockHeight, window.height - top);
      const bytes = width * height * pixelBytes;
      const rows = new Cursor(
        stored.length < bytes ? decompress(stored, width, described, bytes, height) : stored,
      );
      for (let y = top; y < top + height; ++y) {
        for (const channel of channels) {
          const size = sampleBytes(channel);
          channel.samples.set(rows.bytes(width * size), (y * window.width + left) * size);
        }
      }
    }
  }
}

/** hdrify's PIZ takes all channels to be of one size, and its PXR24 is right only for halves. */
function needsOtherLibrary({ attributes, channels }: DecodedPart): boolean {
  const decompress = compressionOf(attributes)?.[1];
  const sizes = new Set(channels.map(sampleBytes));
  return decompress === decompressPiz ? sizes.size > 1 : decompress === decompressPxr24 && sizes.has(4);
}

async function readAsFloats(bytes: Uint8Array, parts: DecodedPart[]): Promise<void> {
  if (parts.some(({ levels }) => levels.length > 0))
    throw new Error("the page's decoder for its compression would lose the levels of its mip map");
  const exrs = await import("exrs");
  await exrs.init();
  const { layers } = exrs.decodeExr(bytes);
  for (const [i, { channels }] of parts.entries()) {
    for (const { name, pixelType, samples } of channels) {
      const floats = layers[i]?.getInterleavedPixels([name]) as Float32Array;
      if (pixelType === 0 && floats.some((id) => id >= 2 ** 24))
        throw new Error(`the page's decoder would round the integers of ${name}`);
      const Samples = pixelType === 0 ? Uint32Array : pixelType === 1 ? Float16Array : Float32Array;
      new Samples(samples.buffer as ArrayBuffer).set(floats);
    }
  }
}

export async function decodeExr(bytes: Uint8Array): Promise<DecodedPart[]> {
  const file = new Cursor(bytes, 4);
  const flags = file.int();
  if (flags & FLAGS.deep) throw new Error("it has deep parts");
  const isMultiPart = (flags & FLAGS.multiPart) !== 0;
  const first = header.readAttributes(file);
  const headers = [first];
  while (isMultiPart && headers.at(-1)?.size) headers.push(header.readAttributes(file));
  let total = 0;
  const allocate = (attributes: Attributes, window: Rectangle) =>
    header.channelsOf(attributes).map(({ name, pixelType }) => {
      const size = window.width * window.height * sampleBytes({ pixelType });
      total += size;
      if (total > MOST_BYTES)
        throw new Error(`its samples exceed the page's limit of ${MOST_BYTES / 1e6} MB`);
      return { name, pixelType, samples: new Uint8Array(size) };
    });
  const parts = (isMultiPart ? headers.slice(0, -1) : headers).map((attributes): DecodedPart => {
    const window = header.windowOf(attributes, "dataWindow");
    return {
      ...{ attributes, window, channels: allocate(attributes, window) },
      levels: header
        .levelsOf(attributes, window)
        .map((level) => ({ ...level, channels: allocate(attributes, level.window) })),
      pixelAspect: required(attributes, "pixelAspectRatio").float(),
      name: header.textOf(attributes, "name"),
      display: header.windowOf(attributes, "displayWindow"),
      views: header.viewsOf(attributes),
      dataPrefixes: header.dataPrefixesOf(attributes, first),
      colorTags: header.colorTagsOf(attributes),
    };
  });
  if (parts.length === 0) throw new Error("it has no parts");
  if (parts.some(needsOtherLibrary)) return readAsFloats(bytes, parts).then(() => parts);
  const blocks = isMultiPart ? listBlocks(file, parts) : undefined;
  for (const [i, part] of parts.entries()) {
    const find: FindBlock = blocks ? (place) => blocks.get(`${i} ${place}`) : findInTable(file);
    for (const level of header.allLevelsOf(part)) readBlocks(part.attributes, level, find);
  }
  return parts;
}
