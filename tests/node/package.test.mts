import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { beside, execute, newFolder } from "./rig.mjs";

const PACKAGE = beside("../../..");

// The run is left open, and the process must still end by itself.
const PROGRAM = `
import { Supervisor } from "leeway-ai";

const supervisor = new Supervisor({ store: "sqlite:///leeway.db", interruptOn: { pay: { when: () => false } } });
const pay = supervisor.tool("pay", { effect: "irreversible" }, (_: { invoice: string }) => process.argv[2]);
supervisor.open("march").then(async (run) => console.log(await run.enter(() => pay({ invoice: "7" }))));
`;

test("the tarball installs in an empty project, where both entries have types and run", async () => {
  const folder = newFolder();
  const { version } = JSON.parse(readFileSync(join(PACKAGE, "package.json"), "utf8"));
  writeFileSync(join(folder, "package.json"), "{}");
  const tarball = join(PACKAGE, `leeway-ai-${version}.tgz`);
  await execute(folder, ["npm", "install", "--offline", "--no-audit", tarball]);

  const files = ["main.mts", "main.cts"];
  for (const file of files) writeFileSync(join(folder, file), PROGRAM);
  const types = ["--types", "node", "--typeRoots", join(PACKAGE, "node_modules/@types")];
  await execute(folder, [
    join(PACKAGE, "node_modules/.bin/tsc"),
    "--strict",
    "--module",
    "node16",
    ...types,
    ...files,
  ]);
  assert.equal(await execute(folder, [process.execPath, "main.mjs", "paid"]), "paid");
  assert.equal(await execute(folder, [process.execPath, "main.cjs", "paid again"]), "paid");
});

test("`require` gives the classes that `import` does, and loads the adapters", async () => {
  const program = `
    require("leeway-ai/ai").supervise.call;
    require("leeway-ai/langchain").leewayMiddleware.call;
    import("leeway-ai").then((it) => console.log(it.Refused === require("leeway-ai").Refused));`;
  assert.equal(await execute(PACKAGE, [process.execPath, "--eval", program]), "true");
});

test("the manual's code runs", async () => {
  await execute(newFolder(), [process.execPath, beside("../../manual.mjs")]);
});
