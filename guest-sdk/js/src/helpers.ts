import { sha256 } from "@noble/hashes/sha2.js";

import { canonicalJson } from "./json.ts";
import type { KubeObject } from "./objects.ts";

// The engine has no TextEncoder, so UTF-8 goes by way of percent-encoding.
export function utf8(text: string): Uint8Array {
  return bytesOf(unescape(encodeURIComponent(text)));
}

export function bytesToText(bytes: Uint8Array): string {
  return decodeURIComponent(escape(binaryOf(bytes)));
}

export function base64(bytes: Uint8Array): string {
  return btoa(binaryOf(bytes));
}

export function bytesOf(binary: string): Uint8Array {
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

function binaryOf(bytes: Uint8Array): string {
  const STRIDE = 4096;
  let binary = "";
  for (let at = 0; at < bytes.length; at += STRIDE) binary += String.fromCharCode(...bytes.subarray(at, at + STRIDE));
  return binary;
}

/** Bytes as hexadecimal digits. */
export function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Sixteen hexadecimal digits that change when the value's JSON does. The order of keys does not count. */
export function hash(value: unknown): string {
  return hex(sha256(utf8(canonicalJson(value))).subarray(0, 8));
}

/** The value of a Secret's key. */
export function secretBytes(secret: KubeObject, key: string): Uint8Array | undefined {
  const encoded: unknown = secret.data?.[key];
  return typeof encoded === "string" ? bytesOf(atob(encoded)) : undefined;
}

/** The value of a Secret's key, which must be UTF-8. */
export function secretText(secret: KubeObject, key: string): string | undefined {
  const bytes = secretBytes(secret, key);
  return bytes && bytesToText(bytes);
}

const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** The milliseconds in a duration such as `1h30m`, or undefined if it is none. */
export function parseDuration(duration: string): number | undefined {
  let total = 0;
  const rest = duration.replace(/(\d+(?:\.\d+)?)(ms|s|m|h)/g, (_, amount: string, unit: keyof typeof UNITS) => {
    total += Number(amount) * UNITS[unit];
    return "";
  });
  return duration === "0" || (duration !== "" && rest === "") ? total : undefined;
}
