import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Supervisor } from "leeway-ai";
import type { Scenario } from "../scenarios/player.mjs";
import { beside, execute, newFolder, python } from "./rig.mjs";

const PLAYERS = {
  Node: () => [process.execPath, beside("../scenarios/player.mjs")],
  Python: () => [python(), beside("../scenarios/player.py")],
};
const RELAYS = [
  ["Node", "Node"],
  ["Python", "Node"],
  ["Node", "Python"],
] as const;

for (const name of readdirSync(beside("../scenarios")).filter((it) => it.endsWith(".json"))) {
  const path = beside(`../scenarios/${name}`);
  const { attempts, writes }: Scenario = JSON.parse(readFileSync(path, "utf8"));
  for (const [first, later] of RELAYS.slice(0, attempts.length > 1 ? undefined : 1)) {
    test(`${name}, begun in ${first} and resumed in ${later}`, async () => {
      const folder = newFolder();
      writeFileSync(join(folder, "world"), "");
      for (const [place, steps] of attempts.entries()) {
        const command = [...PLAYERS[place === 0 ? first : later](), path, String(place)];
        await execute(folder, command, steps.at(-1)?.dies ? "SIGKILL" : 0);
      }
      assert.equal(readFileSync(join(folder, "world"), "utf8"), "written\n".repeat(writes));
    });
  }
}

test("an integer past 2^53 that Python stored keeps every digit", async () => {
  const folder = newFolder();
  const program = `
import leeway
supervisor = leeway.Supervisor("sqlite:///leeway.db")
pay = supervisor.tool(lambda account: account + 2, name="pay", effect="irreversible", key="account")
with supervisor.run("big"):
    pay(2**53 + 1)`;
  await execute(folder, [python(), "-c", program]);

  const supervisor = new Supervisor({ store: `sqlite:///${folder}/leeway.db` });
  const pay = supervisor.tool(
    "pay",
    { effect: "irreversible", key: "account" },
    (_: { account: bigint | number }): unknown => "paid now",
  );
  await supervisor.run("big", async () => {
    assert.equal(await pay({ account: 2n ** 53n + 1n }), 2n ** 53n + 3n);
    await assert.rejects(pay({ account: 2 ** 53 + 1 }), {
      code: "invalid_arguments",
      message: /`account` is past 2\^53/,
    });
    assert.equal(await pay({ account: 2n ** 53n }), "paid now");
  });
});
