import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { beside, execute, newFolder } from "./rig.mjs";

const PACKAGE = beside("../../..");
const FLAGS = "--ignoreConfig --noEmit --strict --module node16 --types node";
const TSC = [join(PACKAGE, "node_modules/.bin/tsc"), ...FLAGS.split(" ")];

test("the example adapter runs", async () => {
  await execute(newFolder(), [process.execPath, beside("../../adapter.mjs")]);
});

test("the kit's types refer to nothing that is left out of the package", async () => {
  await execute(PACKAGE, [...TSC, "dist/kit.d.ts"]);
});

test("the adapters compile against the published types alone", async () => {
  // There the package resolves by its name. Any other path out of the folder leads nowhere.
  const folder = beside("../../adapters");
  cpSync(join(PACKAGE, "src/adapters"), folder, { recursive: true });
  const files = readdirSync(folder);
  for (const file of files) {
    const text = readFileSync(join(folder, file), "utf8")
      .replaceAll('"../index.js"', '"leeway-ai"')
      .replaceAll('"../kit.js"', '"leeway-ai/kit"');
    writeFileSync(join(folder, file), text);
  }
  await execute(folder, [...TSC, "--skipLibCheck", ...files]);
});
