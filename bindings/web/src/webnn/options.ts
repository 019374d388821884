import { MidframeError } from "../errors.js";
import { checkFields } from "../fields.js";

const CHOICES = {
  exchange: ["auto", "interop", "copy"],
  deviceType: ["gpu", "npu", "cpu"],
  powerPreference: ["high-performance", "default", "low-power"],
} as const;

type Choice<Name extends keyof typeof CHOICES> = (typeof CHOICES)[Name][number];

export interface WebnnOptions {
  /** "interop" keeps tensors on the device, "copy" takes them through the page, "auto" prefers the first. */
  exchange?: Choice<"exchange">;
  /** A hint, "gpu" by default. */
  deviceType?: Choice<"deviceType">;
  /** A hint, "high-performance" by default. */
  powerPreference?: Choice<"powerPreference">;
}

/** Checks the options, and fills in the defaults. */
export function completeOptions(given: WebnnOptions): Required<WebnnOptions> {
  const options = checkFields(given, "webnn", Object.keys(CHOICES).join(" "));
  function choose<Name extends keyof typeof CHOICES>(name: Name): Choice<Name> {
    const choices: readonly string[] = CHOICES[name];
    const chosen = options[name] ?? CHOICES[name][0];
    if (choices.includes(chosen)) return chosen as Choice<Name>;
    throw new MidframeError("invalid-argument", `webnn.${name} is "${chosen}", not ${choices.join(" or ")}`);
  }
  return {
    exchange: choose("exchange"),
    deviceType: choose("deviceType"),
    powerPreference: choose("powerPreference"),
  };
}
