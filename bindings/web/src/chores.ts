// Work that would hold up the page if it were done all at once.

/** Chores share a task for this long. */
const TURN_MS = 8;
const waiting: (() => void)[] = [];
const { setImmediate } = globalThis as { setImmediate?: (resume: () => void) => void };

/** Unlike a timer, a message is not delayed in a hidden tab. */
export function nextTask(): Promise<void> {
  // Node would load its HTTP client to deliver a message.
  if (setImmediate) return new Promise((resume) => setImmediate(resume));
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

async function workThrough(): Promise<void> {
  while (waiting.length > 0) {
    await nextTask();
    const end = performance.now() + TURN_MS;
    do {
      waiting[0]?.();
      waiting.shift();
    } while (waiting.length > 0 && performance.now() < end);
  }
}

/** Calls `work` in a later task, after the chores before it. */
export function chore<T>(work: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve) => {
    const run = async () => work();
    if (waiting.push(() => resolve(run())) === 1) void workThrough();
  });
}
