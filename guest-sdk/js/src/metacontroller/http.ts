// Stands in for Node's `http` in an imported hook: as much as reading one request and answering it takes.

import { base64, bytesOf, bytesToText, hex, utf8 } from "../helpers.ts";
import type { Server } from "./server.ts";

type Listener = (...values: never[]) => unknown;
type Handler = (request: Request, response: Response) => unknown;

/** Stands in for a `Buffer`. */
class Chunk extends Uint8Array {
  static concat(chunks: Uint8Array[]): Chunk {
    return new Chunk(chunks.length === 1 ? chunks[0]! : chunks.flatMap((chunk) => [...chunk]));
  }

  static byteLength(text: string): number {
    return utf8(text).length;
  }

  override toString(encoding?: string): string {
    return encoding === "base64" ? base64(this) : encoding === "hex" ? hex(this) : bytesToText(this);
  }
}

class Request {
  readonly method = "POST";
  readonly url: string;
  readonly headers: Record<string, string>;
  readonly #listeners: [string, Listener][] = [];
  #chunk: Chunk | string;

  constructor(url: string, body: string) {
    this.url = url;
    this.#chunk = new Chunk(utf8(body));
    this.headers = { host: "hook", "content-type": "application/json", "content-length": `${this.#chunk.length}` };
  }

  on(event: string, listener: Listener): this {
    this.#listeners.push([event, listener]);
    return this;
  }

  once = this.on;

  setEncoding(): this {
    this.#chunk = String(this.#chunk);
    return this;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Chunk | string> {
    yield this.#chunk;
  }

  async deliver(): Promise<void> {
    const listeners = (event: string) =>
      this.#listeners.flatMap(([name, listener]) => (name === event ? listener : []));
    for (const listener of listeners("data")) listener(this.#chunk as never);
    await Promise.all(listeners("end").map((listener) => listener()));
  }
}

class Response {
  statusCode = 200;
  readonly #finish: (status: number, body: string) => void;
  #body = "";

  constructor(finish: (status: number, body: string) => void) {
    this.#finish = finish;
  }

  setHeader(): this {
    return this;
  }

  writeHead(status: number): this {
    this.statusCode = status;
    return this;
  }

  write(part: unknown): boolean {
    this.#body += String(part);
    return true;
  }

  end(part: unknown = ""): void {
    this.#finish(this.statusCode, this.#body + String(part));
  }
}

let latest: Handler[] | undefined;

export function createServer(handler?: Handler): object {
  const handlers = (latest = handler ? [handler] : []);
  const server = {
    listen: () => server,
    on(event: string, listener: Handler) {
      if (event === "request") handlers.push(listener);
      return server;
    },
  };
  return server;
}

export default { createServer };

/** The server that has been created since this was last called. */
export function takeServer(): Server | undefined {
  const handlers = latest;
  latest = undefined;
  return (
    handlers &&
    ((path, text) =>
      new Promise((resolve, reject) => {
        const request = new Request(path, text);
        const response = new Response((status, body) => resolve({ status, body }));
        Promise.all([...handlers.map(async (handler) => handler(request, response)), request.deliver()]).catch(reject);
      }))
  );
}

const node = globalThis as Record<string, unknown>;
node.Buffer ??= { concat: Chunk.concat, byteLength: Chunk.byteLength, from: fromText };
node.process ??= { env: {}, on() {} };

function fromText(text: string, encoding?: string): Chunk {
  return new Chunk(encoding === "base64" ? bytesOf(atob(text)) : utf8(text));
}
