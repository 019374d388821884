/** In the order of mf_status, from 1. */
export const ERROR_CODES = [
  "invalid-argument",
  "invalid-model",
  "unsupported",
  "out-of-memory",
  "io",
  "device",
  "busy",
  "cancelled",
  "internal",
  "not-ready",
  "overflow",
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number] | "disposed";

/** Every failure is one of these, apart from an abort, which rejects with its signal's reason. */
export class MidframeError extends Error {
  override readonly name = "MidframeError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
