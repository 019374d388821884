import { decodeExr, type ExrDecodeLayer, encodeExr, init, RGB, RGBA } from "exrs";
import { type Picture, type Pictures, ROLES, type Role } from "./picture.js";

/** The last part of a layer's name, in lower case and without punctuation. The first that is found wins. */
const LAYER_NAMES: Record<Role, RegExp[]> = {
  input: [/^noisyimage$/, /^(combined|beauty|rgba?|ci?|)$/],
  albedo: [/^denois.*albedo/, /albedo|diffusefilter/],
  normal: [/^denois.*normal/, /normals?$|^n[ns]?$/],
};

interface Layer {
  name: string;
  part: ExrDecodeLayer;
  channels: string[];
}

/** Every set of channels that makes a colour or a vector. */
function findLayers(part: ExrDecodeLayer): Layer[] {
  const names = part.channelNamesAlphabetical;
  const prefixes = new Set(names.map((name) => name.slice(0, name.lastIndexOf(".") + 1)));
  return [...prefixes].flatMap((prefix) => {
    const channels = ["RGBA", "RGB", "XYZ", "rgba", "rgb", "xyz"]
      .map((components) => [...components].map((component) => prefix + component))
      .find((wanted) => part.containsChannelNames(wanted));
    return channels ? [{ name: prefix.slice(0, -1) || (part.name ?? ""), part, channels }] : [];
  });
}

function chooseLayer(layers: Layer[], role: Role): Layer | undefined {
  const plain = ({ name }: Layer) => name.toLowerCase().replace(/^.*\.|[^a-z]/g, "");
  return LAYER_NAMES[role].flatMap((pattern) => layers.filter((layer) => pattern.test(plain(layer))))[0];
}

/** The picture for `role`. A render also brings the guides among its layers. */
export async function readExr(bytes: ArrayBuffer, fileName: string, role: Role): Promise<Pictures> {
  await init();
  const { width, height, layers: parts } = decodeExr(new Uint8Array(bytes));
  const layers = parts.flatMap(findLayers);
  if (layers.length === 0) throw new Error("it has no RGB or XYZ channels");
  const pictures: Pictures = {};
  for (const wanted of role === "input" ? ROLES : [role]) {
    const layer = chooseLayer(layers, wanted) ?? (wanted === role ? layers[0] : undefined);
    if (!layer) continue;
    const data = layer.part.getInterleavedPixels(layer.channels) as Picture["data"];
    const channels = layer.channels.length as Picture["channels"];
    if (data.length !== width * height * channels) throw new Error("its data and display windows differ");
    const label = wanted === role ? fileName : layer.name;
    pictures[wanted] = { data, width, height, channels, content: "hdr", label };
  }
  return pictures;
}

export async function writeExr({ data, width, height, channels }: Picture): Promise<Blob> {
  await init();
  const channelNames = channels === 4 ? RGBA : RGB;
  const bytes = encodeExr({
    width,
    height,
    layers: [{ channelNames, interleavedPixels: data, compression: "zip16" }],
  });
  return new Blob([bytes as Uint8Array<ArrayBuffer>], { type: "image/x-exr" });
}
