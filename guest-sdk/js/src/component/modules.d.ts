declare module "pintle:plugin/cluster@1.0.0" {
  const cluster: Pick<import("../contract.ts").Imports, "get" | "select">;
  export default cluster;
}

declare module "pintle:plugin/log@1.0.0" {
  const log: { write: import("../contract.ts").Imports["log"] };
  export default log;
}

declare module "pintle:plugin/entropy@1.0.0" {
  const entropy: Pick<import("../contract.ts").Imports, "bytes">;
  export default entropy;
}

declare module "promise-polyfill" {
  const polyfill: PromiseConstructor & {
    _immediateFn(job: () => void): void;
    _unhandledRejectionFn(reason: unknown): void;
  };
  export default polyfill;
}

/** The build appends it to the bundle. */
declare function __pintleLineTable(): import("./locations.ts").LineTable;
