// Apart from globals.ts, because the Promise that it imports looks for these as it loads.

function noTimers(): never {
  throw new Error("a plugin has no timers: ask to be called again with out.wakeAt()");
}

Object.assign(globalThis, { setTimeout: noTimers, setInterval: noTimers });
