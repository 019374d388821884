// JavaScript ignores a misspelt option, and a job would then run without it.
import { MidframeError } from "./errors.js";

/** `names` has spaces between them. Gives a copy without what is null. */
export function checkFields<T extends object>(given: T, what: string, names: string): T {
  if (typeof given !== "object" || given === null)
    throw new MidframeError("invalid-argument", `${what} must be an object with some of: ${names}`);
  const known = names.split(" ");
  const entries = Object.entries(given).filter(([, value]) => value !== null && value !== undefined);
  for (const [name] of entries) {
    if (!known.includes(name))
      throw new MidframeError("invalid-argument", `${what} cannot have '${name}', but only: ${names}`);
  }
  return Object.fromEntries(entries) as T;
}

export function checkSignal(signal: AbortSignal | undefined): void {
  if (signal && typeof signal.throwIfAborted !== "function")
    throw new MidframeError("invalid-argument", "the signal is not an AbortSignal");
}
