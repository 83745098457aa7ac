import assert from "node:assert/strict";
import { test } from "node:test";
import { beside, execute, newFolder } from "./rig.mjs";

for (const how of ["generateText", "streamText", "createAgent"]) {
  test(`${how}, killed and started again, pays once`, async () => {
    const [folder, command] = [newFolder(), [process.execPath, beside("restarts.mjs"), how]];
    assert.equal(await execute(folder, [...command, "dies"], "SIGKILL"), "paying 120 for inv-7");
    assert.match(await execute(folder, command), /^\W*receipt.*inv-7\W*(\n|$)/);
  });
}
