import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { beside, execute, newFolder } from "./rig.mjs";

const PACKAGE = beside("../../..");
const { version, peerDependencies } = manifestIn(PACKAGE);
const TARBALL = join(PACKAGE, `leeway-ai-${version}.tgz`);

function manifestIn(folder: string) {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
}

// The run is left open, and the process must still end by itself.
const PROGRAM = `
import { Supervisor } from "leeway-ai";

const supervisor = new Supervisor({ store: "sqlite:///leeway.db", interruptOn: { pay: { when: () => false } } });
const pay = supervisor.tool("pay", { effect: "irreversible" }, (_: { invoice: string }) => process.argv[2]);
supervisor.open("march").then(async (run) => console.log(await run.enter(() => pay({ invoice: "7" }))));
`;

test("the tarball installs in an empty project, where both entries have types and run", async () => {
  const folder = newFolder();
  writeFileSync(join(folder, "package.json"), "{}");
  await execute(folder, ["npm", "install", "--offline", "--no-audit", TARBALL]);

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

// `ai-7/run` installs it beside version 7.
test("the tarball installs beside version 6 of the AI SDK, and the other peers", async () => {
  const folder = newFolder();
  writeFileSync(join(folder, "package.json"), "{}");
  const peers = Object.keys(peerDependencies).map(
    (name) => `${name}@${manifestIn(join(PACKAGE, "node_modules", name)).version}`,
  );
  const flags = ["--prefer-offline", "--no-audit", "--ignore-scripts"];
  await execute(folder, ["npm", "install", ...flags, TARBALL, ...peers]);
  const program = `
    console.log(require("ai/package.json").version[0], typeof require("leeway-ai/ai").supervise);`;
  assert.equal(await execute(folder, [process.execPath, "--eval", program]), "6 function");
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
