// What the visitor has chosen. A change gives a new selection, so that one which fails loses nothing.
import { decodeFile, guessRole } from "./files.js";
import { type Files, type Frame, readFrame, type Target } from "./frame.js";
import { GUIDES, type Guide, ROLES, type Role } from "./picture.js";

export interface Selection {
  files: Files;
  /** Guides to do without, although the render may have them among its layers. */
  removed: Guide[];
  notes: string[];
  frame?: Frame;
}

async function withFrame(selection: Selection): Promise<Selection> {
  const { input } = selection.files;
  return { ...selection, frame: input && (await readFrame({ ...selection.files, input })) };
}

/** Without `slot`, each file's name tells its role. */
export async function addFiles(before: Selection, given: File[], slot?: Role): Promise<Selection> {
  const added: Files = {};
  for (const role of ROLES) {
    const [file, second] = given.filter((candidate) => (slot ?? guessRole(candidate)) === role);
    if (file && second) {
      const kind = role === "input" ? "render" : role;
      throw new Error(
        `${file.name} and ${second.name} both look like ${kind}s. Choose each with its own button.`,
      );
    }
    if (file) added[role] = await decodeFile(file);
  }
  if (!added.input || !before.files.input) {
    const removed = before.removed.filter((guide) => !added[guide] && !added.input);
    return withFrame({ files: { ...before.files, ...added }, removed, notes: [] });
  }
  const dropped = GUIDES.flatMap((guide) => (added[guide] ? [] : (before.files[guide]?.name ?? [])));
  const notes = dropped.map((name) => `${name} was a guide of the last render, and is no longer used.`);
  return withFrame({ files: added, removed: [], notes });
}

export function removeGuide({ files, removed }: Selection, guide: Guide): Promise<Selection> {
  return withFrame({ files: { ...files, [guide]: undefined }, removed: [...removed, guide], notes: [] });
}

/** What is to be denoised, and all that the visitor should know of it. */
export function planOf({ frame, removed, notes }: Selection): { targets: Target[]; notes: string[] } {
  const all = new Set([...notes, ...(frame?.warnings ?? [])]);
  const targets = (frame?.targets ?? []).map((target) => {
    const [albedo, normal] = GUIDES.map((guide) => (removed.includes(guide) ? undefined : target[guide]));
    if (normal && !albedo) all.add(`The normal ${normal.origin} is not used, because it needs an albedo.`);
    return { ...target, albedo, normal: albedo && normal };
  });
  return { targets, notes: [...all] };
}
