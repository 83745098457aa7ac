/** Compiling this file is the test of the types: tsc fails on a line that it was to refuse. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Detector, InvalidSetting } from "leeway-ai";
import { root } from "../../../dist/wire.js";

test("what tsc refuses, Rust refuses too", () => {
  // @ts-expect-error A misspelt setting.
  assert.throws(() => new Detector({ lap: 2 }), InvalidSetting);
  // @ts-expect-error A setting of the wrong type.
  assert.throws(() => new Detector({ firstLevel: "halt" }), InvalidSetting);
  // @ts-expect-error No such operation.
  assert.throws(() => root.askNow("ground_scores", { phi: 0 }), InvalidSetting);
  // @ts-expect-error No such parameter.
  assert.throws(() => root.askNow("ground_score", { phi: 0, psi: 0 }), InvalidSetting);
  // @ts-expect-error The answer is a number.
  const score: string = root.askNow("ground_score", { phi: 0 });
  assert.equal(score, 1);
});
