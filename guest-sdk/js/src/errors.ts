import type { ReadFailure } from "./contract.ts";

/** Ends a call on purpose. No child is changed, and the parent shows the reason and the message. */
export class PluginError extends Error {
  /** One word in camel case. */
  readonly reason: string;
  /** The host calls again with back-off, rather than when an input changes. */
  readonly transient: boolean;

  constructor(reason: string, message: string, options: { transient?: boolean } = {}) {
    super(message);
    this.reason = reason;
    this.transient = options.transient ?? false;
  }
}

/** A field has a value that the plugin cannot use. A policy that throws it refuses the request. */
export class InvalidError extends PluginError {
  constructor(field: string, problem: string) {
    super("InvalidSpec", `${field}: ${problem}`);
  }
}

const READ_REASONS = { denied: "ReadDenied", "unknown-kind": "UnknownKind", malformed: "MalformedRead" };

/** The host refused a read. */
export class ReadError extends PluginError {
  readonly kind: ReadFailure["tag"];

  constructor(kind: ReadFailure["tag"], message: string) {
    super(READ_REASONS[kind], message);
    this.kind = kind;
  }
}
