// Builds the package. LEEWAY_NATIVE names a library that is built already, such as a debug one.
// LEEWAY_FEATURES names Cargo features, and LEEWAY_PROFILE a Cargo profile.

import { execFileSync } from "node:child_process";
import { copyFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { generate } from "../../scripts/types/typescript.mjs";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));

function run(program, ...args) {
  const stdio = ["ignore", "pipe", "inherit"];
  return execFileSync(program, args, { encoding: "utf8", stdio, maxBuffer: 2 ** 28 });
}

function buildNative() {
  const format = "--message-format=json-render-diagnostics";
  const features = `--features=${process.env.LEEWAY_FEATURES ?? ""}`;
  const profile = `--profile=${process.env.LEEWAY_PROFILE ?? "release"}`;
  const lines = run("cargo", "build", "--locked", profile, features, format).trim().split("\n");
  const artifacts = lines.map((line) => JSON.parse(line)).filter((it) => it.filenames);
  return artifacts.find((it) => it.target.name === "leeway_node").filenames[0];
}

function compile(...flags) {
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...flags], {
    stdio: ["ignore", 2, 2],
  });
}

const library = process.env.LEEWAY_NATIVE ?? buildNative();
const native = `leeway.${process.platform}-${process.arch}.node`;
// Writing over a library that is loaded would crash whoever has it.
rmSync(native, { force: true });
copyFileSync(library, native);
copyFileSync("../../LICENSE", "LICENSE");

const { json } = createRequire(import.meta.url)(`./${native}`)
  .root()
  .ask('{"schema":{}}');
await generate(JSON.parse(json));

rmSync("dist", { recursive: true, force: true });
compile();
// A framework's two entries are separate copies, and an adapter must load the one that its user
// did. So the adapters alone are also built as ES modules, over the same CommonJS core.
compile("--module", "esnext", "--moduleResolution", "bundler", "--outDir", "dist/modules");
renameSync("dist/modules/adapters", "dist/esm");
rmSync("dist/modules", { recursive: true });
writeFileSync("dist/esm/package.json", '{ "type": "module" }\n');
