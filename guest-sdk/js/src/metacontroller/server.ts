// Gives a hook its requests, whether it exports a function or starts an HTTP server.

import { takeServer } from "./http.ts";
import type { Loose } from "./settings.ts";

export interface Reply {
  status: number;
  body: string;
}

export type Server = (path: string, body: string) => Promise<Reply>;

export function start(file: string, load: (() => unknown) | undefined): Server {
  if (!load) throw new TypeError(`metacontroller.json names ${file}, which the entry module does not list`);
  const exported = load() as Loose | undefined;
  const server = takeServer();
  if (server) return server;
  const hook: unknown = typeof exported === "function" ? exported : exported?.default;
  if (typeof hook !== "function") throw new TypeError(`${file} neither exports a function nor calls http.createServer`);
  return async (url, text) => {
    const request = { method: "POST", url, headers: { "content-type": "application/json" }, body: JSON.parse(text) };
    const { status = 0, body } = ((await hook({ request })) ?? {}) as Loose;
    return { status, body: typeof body === "string" ? body : (JSON.stringify(body) ?? "") };
  };
}
