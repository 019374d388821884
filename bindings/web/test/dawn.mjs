// Dawn, for the tests that run outside a browser.
export * from "../bench/dawn.mjs";

// Dawn polls through this whenever it waits, which would keep a core busy.
globalThis.setImmediate = (poll) => setTimeout(poll, 1);
