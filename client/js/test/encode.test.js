import assert from "node:assert/strict";
import { test } from "node:test";
import { CUT, encode } from "../src/encode.cjs";
import { snapshot } from "../src/snapshot.js";
import { event } from "./support.js";

/**
 * What arrives of a value, having checked that its neighbours arrive whole.
 * @param {unknown} value
 */
function sent(value) {
  const { payload, timestamp } = JSON.parse(`${encode(event("x", { a: 1, value, z: "end" }))}`);
  assert.deepEqual([payload.a, payload.z, timestamp], [1, "end", event("x").timestamp]);
  return payload.value;
}

test("ordinary values are encoded as JSON.stringify does", () => {
  const shared = { quote: '"\\\n\u2028', 한글: "😀" };
  const value = {
    twice: [shared, shared],
    holes: [undefined, () => {}, null, -0, 1e21, false],
    missing: undefined,
    date: new Date(0),
    url: new URL("http://127.0.0.1/a"),
    secret: { key: "hidden", toJSON: () => "***" },
    ...JSON.parse('{"__proto__": 1}'),
  };
  assert.equal(encode(value), JSON.stringify(value));
});

test("a cycle costs only the reference that closes it", () => {
  const node = { id: 7, self: {} };
  node.self = [node];
  assert.deepEqual(sent(node), { id: 7, self: ["<cycle>"] });
});

test("a BigInt keeps every digit", () => {
  assert.equal(encode({ big: 2n ** 70n }), '{"big":1180591620717411303424}');
});

test("half a surrogate pair becomes the replacement character, also in a key", () => {
  assert.equal(sent("ok😀".slice(0, 3)), "ok\ufffd");
  assert.deepEqual(sent({ ["😀".slice(1)]: "ok😀".slice(0, 3) }), { "\ufffd": "ok\ufffd" });
});

test("what JSON would blank is kept", () => {
  assert.deepEqual(sent([Number.NaN, -Infinity, new Set([1]), new Map([["k", 2]])]), [
    "NaN",
    "-Infinity",
    [1],
    [["k", 2]],
  ]);
  assert.equal(sent(new Uint8Array(5)), "<5 bytes>");
  assert.equal(sent(new RangeError("far")).message, "far");
});

test("a value that throws when read costs only itself", () => {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const getter = Object.defineProperty({}, "bad", { enumerable: true, get: () => assert.fail() });
  const unreadable = "<unreadable>";
  assert.deepEqual(sent([proxy, getter, { toJSON: () => assert.fail() }]), [
    unreadable,
    { bad: unreadable },
    unreadable,
  ]);
});

test("values without end are cut, and marked", () => {
  /** @type {unknown[]} */
  let doubling = [];
  for (let level = 0; level < 40; level++) doubling = [doubling, doubling];
  /** @returns {object} */
  const bottomless = () => ({ toJSON: () => ({ next: bottomless() }) });
  for (const value of [doubling, bottomless(), new Array(2 ** 31), "x".repeat(5e7)]) {
    const json = JSON.stringify(sent(value));
    assert(json.includes(CUT) && json.length < 1_100_000);
  }
});

test("a snapshot is shallow and capped", () => {
  const state = { n: 1, long: "x".repeat(201), list: [1], map: new Map(), set: new Set(), o: {} };
  assert.deepEqual(snapshot(state), {
    n: 1,
    long: "x".repeat(200) + CUT,
    list: "[array(1)]",
    map: "[map(0)]",
    set: "[set(0)]",
    o: "[object]",
  });
  assert.deepEqual([null, 3, [1, 2], "[object]"].map(snapshot), [
    null,
    3,
    "[array(2)]",
    "[object]",
  ]);

  const keys = Array.from({ length: 60 }, (_, place) => `k${place}`);
  /** @param {unknown} value */
  const wide = (value) => snapshot(Object.fromEntries(keys.map((key) => [key, value])));
  assert.equal(/** @type {any} */ (wide(1))["…"], "10 more keys");
  assert.deepEqual(wide("x".repeat(200)), {
    "[truncated]": true,
    keys: [...keys.slice(0, 50), "…"],
  });
});
