// The attributes of an EXR part, which are kept as bytes so that saving loses none.
import type { Rectangle } from "./picture.js";

export const EXR_MAGIC = 20000630;
export const FLAGS = { tiled: 0x200, longNames: 0x400, deep: 0x800, multiPart: 0x1000 };

export type Attributes = Map<string, { type: string; value: Uint8Array }>;

export interface Channel {
  name: string;
  /** 0 is uint32, 1 half and 2 float. */
  pixelType: number;
  /** Rows from the top, little-endian. */
  samples: Uint8Array;
}

export interface Plane {
  window: Rectangle;
  channels: Channel[];
}

/** A plane of a mip map or a rip map, with how often it is halved across and down. */
export interface Level extends Plane {
  number: [number, number];
}

export interface Part extends Plane {
  attributes?: Attributes;
  /** Those below the full size, in the order of the file. */
  levels: Level[];
}

export const allLevelsOf = ({ window, channels, levels }: Part): Level[] => [
  { window, channels, number: [0, 0] },
  ...levels,
];

export const sampleBytes = ({ pixelType }: Pick<Channel, "pixelType">) => (pixelType === 1 ? 2 : 4);

const decoder = new TextDecoder();

/** Reads on through bytes, and fails at their end. */
export class Cursor {
  constructor(
    readonly source: Uint8Array,
    public at = 0,
  ) {}

  get isAtEnd(): boolean {
    return this.at >= this.source.length;
  }

  bytes(count: number): Uint8Array {
    if (count < 0 || this.at + count > this.source.length) throw new Error("it is truncated or damaged");
    this.at += count;
    return this.source.subarray(this.at - count, this.at);
  }

  int(): number {
    return this.#view(4).getInt32(0, true);
  }

  float(): number {
    return this.#view(4).getFloat32(0, true);
  }

  offset(): number {
    return Number(this.#view(8).getBigUint64(0, true));
  }

  /** Up to a zero byte. */
  name(): string {
    const name = decoder.decode(this.bytes(this.source.indexOf(0, this.at) - this.at));
    this.at += 1;
    return name;
  }

  #view(count: number): DataView {
    const { buffer, byteOffset } = this.bytes(count);
    return new DataView(buffer, byteOffset, count);
  }
}

/** Empty after a file's last header. */
export function readAttributes(file: Cursor): Attributes {
  const attributes: Attributes = new Map();
  for (let name = file.name(); name; name = file.name())
    attributes.set(name, { type: file.name(), value: file.bytes(file.int()).slice() });
  return attributes;
}

export function required(attributes: Attributes, name: string): Cursor {
  const found = attributes.get(name);
  if (!found) throw new Error(`its header has no ${name}`);
  return new Cursor(found.value);
}

export const textOf = (attributes: Attributes, name: string) => decoder.decode(attributes.get(name)?.value);

export function windowOf(attributes: Attributes, name: string): Rectangle {
  const box = required(attributes, name);
  const [x, y] = [box.int(), box.int()];
  const [width, height] = [box.int() - x + 1, box.int() - y + 1];
  if (width < 1 || height < 1) throw new Error(`its ${name} is empty`);
  return { x, y, width, height };
}

export function tileSizeOf(attributes: Attributes): [number, number] {
  const tiles = required(attributes, "tiles");
  const size: [number, number] = [tiles.int(), tiles.int()];
  if (Math.min(...size) < 1) throw new Error("its tiles are empty");
  return size;
}

const LEVEL_MODES = { mipMap: 1, ripMap: 2 };

/** The numbers and the sizes of a part's levels below the full size. */
export function levelsOf(attributes: Attributes, whole: Rectangle): Omit<Level, "channels">[] {
  const byte = attributes.get("tiles")?.value[8] ?? 0;
  const [mode, round] = [byte & 15, byte >> 4 ? Math.ceil : Math.floor];
  const halvings = (side: number) => Array.from({ length: round(Math.log2(side)) + 1 }, (_, i) => i);
  const level = (across: number, down: number): Omit<Level, "channels"> => ({
    number: [across, down],
    window: {
      ...whole,
      width: Math.max(round(whole.width / 2 ** across), 1),
      height: Math.max(round(whole.height / 2 ** down), 1),
    },
  });
  if (mode === LEVEL_MODES.mipMap)
    return halvings(Math.max(whole.width, whole.height))
      .map((i) => level(i, i))
      .slice(1);
  if (mode !== LEVEL_MODES.ripMap) return [];
  return halvings(whole.height)
    .flatMap((down) => halvings(whole.width).map((i) => level(i, down)))
    .slice(1);
}

export function channelsOf(attributes: Attributes) {
  const list = required(attributes, "channels");
  const channels = [];
  for (let name = list.name(); name; name = list.name()) {
    const [pixelType, pLinear, xSampling, ySampling] = [list.int(), list.int() & 1, list.int(), list.int()];
    if (pixelType < 0 || pixelType > 2) throw new Error(`its channel ${name} has an unknown type`);
    if (xSampling !== 1 || ySampling !== 1) throw new Error(`its channel ${name} is subsampled`);
    channels.push({ name, pixelType, pLinear, reserved: 0, xSampling, ySampling });
  }
  return channels;
}

export function viewsOf(attributes: Attributes): string[] {
  const views = attributes.has("view") ? [textOf(attributes, "view")] : [];
  const list = new Cursor(attributes.get("multiView")?.value ?? new Uint8Array());
  while (!list.isAtEnd) views.push(decoder.decode(list.bytes(list.int())));
  return views;
}

/** The starts of the channels' names that the file declares to be no colours. */
export function dataPrefixesOf(own: Attributes, first: Attributes): string[] {
  const mattes = [own, first].flatMap((attributes) =>
    [...attributes.keys()]
      .filter((key) => /^cryptomatte\/.*\/name$/.test(key))
      .map((key) => textOf(attributes, key)),
  );
  const part = textOf(own, "name");
  const isMatte = mattes.some((name) => part === name || part.startsWith(`${name}0`));
  if (isMatte || textOf(own, "colorInteropID") === "data") return [""];
  return mattes.flatMap((name) => [`${name}.`, `${name}0`, `${name}1`]);
}

export function colorTagsOf(attributes: Attributes): {
  interopId: string;
  ocioName: string;
  chromaticities?: number[];
} {
  const numbers =
    attributes.get("chromaticities")?.type === "chromaticities" && required(attributes, "chromaticities");
  return {
    interopId: textOf(attributes, "colorInteropID"),
    ocioName: textOf(attributes, "arnold/color_space") || textOf(attributes, "unreal/colorSpace/destination"),
    chromaticities: numbers ? Array.from({ length: 8 }, () => numbers.float()) : undefined,
  };
}
