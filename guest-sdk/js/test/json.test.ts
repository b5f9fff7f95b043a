import assert from "node:assert/strict";
import { test } from "node:test";

import { hash, parseDuration, parseJson, s, secretText, stringifyJson } from "pintle-sdk";

test("any integer of 64 bits keeps its digits, beside text that looks like one", () => {
  const numbers = [1000000n, 2n ** 53n - 1n, 2n ** 53n, 2n ** 53n + 1n, -(2n ** 63n)];
  for (let seed = 1n, bits = 1; bits <= 256; bits++) {
    seed = BigInt.asUintN(64, seed * 6364136223846793005n + 1442695040888963407n);
    numbers.push(BigInt.asIntN((bits % 64) + 1, seed));
  }
  for (const number of numbers) {
    const text = `{"n":${number},"k${number}":["${number}","\\"${number}","bigint0:1",{"deep":${number}},0.25]}`;
    assert.equal(stringifyJson(parseJson(text)), text);
  }
});

test("only an integer that a number cannot hold is a bigint", () => {
  assert.deepEqual(parseJson("[9007199254740991, 9007199254740993, 1.5e300]"), [2 ** 53 - 1, 2n ** 53n + 1n, 1.5e300]);
});

test("what JSON cannot hold is refused", () => {
  for (const size of [NaN, new Map(), new Set(), Promise.resolve()]) {
    assert.throws(() => stringifyJson({ size }), /size is .*, which JSON cannot hold/);
  }
});

const spec = s.object({
  size: s.int64().optional(),
  ratio: s.number().default(0.5),
  ports: s.array(s.object({ number: s.integer(), protocol: s.enum(["TCP", "UDP"]).default("TCP") })),
});

test("decoding fills in defaults", () => {
  const decoded = spec.decode({ size: 3, ports: [{ number: 80 }], other: 1 }, "spec");
  assert.deepEqual(decoded, { size: 3n, ratio: 0.5, ports: [{ number: 80, protocol: "TCP" }] });
});

test("an error names the field and not its value", () => {
  const cases = [
    [{ size: "hunter2" }, "spec.size: expected an integer of 64 bits"],
    [{ ports: [{}] }, "spec.ports[0].number: is required"],
    [{ ports: [{ number: 2 ** 31 }] }, "spec.ports[0].number: expected an integer of 32 bits"],
    [{ ports: [{ number: 1, protocol: "x" }] }, "spec.ports[0].protocol: expected one of TCP, UDP"],
  ];
  for (const [value, message] of cases) assert.throws(() => spec.decode(value, "spec"), { message });
});

test("a hash ignores the order of keys", () => {
  assert.deepEqual([hash({ a: 1, b: "é" }), hash({ b: "é", a: 1 })], ["09ad9fd2fb648cb2", "09ad9fd2fb648cb2"]);
});

test("durations and Secrets are read as Kubernetes writes them", () => {
  assert.deepEqual(["1h30m0.5s", "", "5", "1d"].map(parseDuration), [5_400_500, undefined, undefined, undefined]);
  assert.equal(secretText({ data: { key: Buffer.from("é😀").toString("base64") } }, "key"), "é😀");
});
