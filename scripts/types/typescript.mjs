// Writes bindings/node/src/generated from the wire's schema. The package's build calls `generate`.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const PACKAGE = new URL("../../bindings/node/", import.meta.url);
const HEADER = "// Generated from the Rust source by scripts/types/typescript.mjs. Do not edit.\n";

/** The public types, by the definition that each is made from. */
const PUBLIC = {
  Alarm: "Alarm",
  AuditHead: "AuditHead",
  Effect: "Effect",
  LedgerEvent: "Event",
  Review: "Review",
  RunInfo: "RunInfo",
  Verdict: "Verdict",
  Order: "Order",
  Quote: "Quote",
  Requirement: "Requirement",
  Channel: "GivenChannel",
  Reloaded: "Reloaded",
  RuleMatch: "RuleMatch",
  Spend: "Spend",
  Trial: "Trial",
  Level: "Level",
  EffectKind: "EffectKind",
  Calibration: "GivenCalibration",
  Embeddings: "GivenEmbeddingSettings",
  EmulationModel: "GivenModel",
  JudgeSettings: "GivenJudge",
  LoopSettings: "GivenLoopSettings",
  Rule: "GivenRule",
  Limit: "GivenLimit",
  ApprovalSettings: "GivenApprovalsConfig",
  PrivacySettings: "GivenPrivacyConfig",
  Normalize: "GivenNormalize",
};

/** Other definitions whose keys users write in camel case. */
const RESPELLED = [
  "GivenToolSettings",
  "GivenEmulation",
  "GivenInterrupt",
  "GivenSupervisorSettings",
];

export async function generate({ objects, requests, answers }) {
  const definitions = {};
  for (const [name, schema] of Object.entries(requests)) {
    definitions[`Given${name}`] = converted(schema, "Encoded | string");
  }
  for (const [name, schema] of Object.entries(answers)) {
    definitions[name] = converted(schema, "Json");
  }
  delete definitions.Json;
  definitions.Arguments = { tsType: "Record<string, Json>" };
  const spellings = new Map([
    ["lease_secs", "leaseMs"],
    ["keep_key_secs", "keepKeyMs"],
    ["redact_result", "redactResult"],
  ]);
  const forUsers = publicDefinitions(definitions, spellings);

  let handles = "";
  for (const [handle, operations] of Object.entries(objects)) {
    const name = handle.replace(/Handle$/, "Operations");
    definitions[name] = objectOf(
      mapValues(operations, ({ takes, gives }) => {
        for (const key of Object.keys(takes.properties ?? {})) spellings.set(key, camelCase(key));
        const parameters = takes.properties
          ? converted(takes, "Encoded | string")
          : { tsType: "Record<string, never>" };
        const answer = gives.type === "null" ? { tsType: "void" } : converted(gives, "Json");
        return objectOf({ takes: parameters, gives: answer });
      }),
    );
    handles += `export type ${handle} = Handle<${name}>;\n`;
  }
  // As aliases, they can be assigned to a `Record`.
  const wire = (await compiled(definitions)).replace(
    /^export interface (\w+)/gm,
    "export type $1 =",
  );
  const json = 'import type { Encoded, Json } from "../json.js";\n';
  write("wire.ts", `import type { Handle } from "../handle.js";\n${json}\n${wire}${handles}`);
  const differing = JSON.stringify([...spellings].filter(([key, spelling]) => key !== spelling));
  write(
    "public.ts",
    `import type { Json } from "../json.js";\n\n${await compiled(forUsers)}
/** How users spell the names that Rust's errors have. @internal */
export const SPELLINGS = new Map<string, string>(${differing});\n`,
  );
}

/** A schema of Rust's, as the generator is to read it. `anyValue` is the type of any JSON. */
function converted(schema, anyValue) {
  const { $ref, "x-handle": handle, "x-callable": takes, default: _, ...rest } = schema;
  const { description } = rest;
  const orNull = rest.type?.includes("null") ? " | null" : "";
  if (handle) return { tsType: handle + orNull };
  if (takes)
    return {
      tsType: `((argument: ${takes.replace(/^Array_of_(.*)/, "$1[]")}) => unknown)${orNull}`,
    };
  if ($ref) {
    const name = $ref.replace("#/requests/", "Given").replace("#/answers/", "");
    return { description, tsType: name };
  }
  if (!["type", "oneOf", "anyOf"].some((key) => key in rest)) {
    return { description, tsType: anyValue };
  }
  const inner = (it) => converted(it, anyValue);
  if (rest.items) return { ...rest, items: inner(rest.items) };
  if (rest.properties) rest.properties = mapValues(rest.properties, inner);
  rest.additionalProperties &&= inner(rest.additionalProperties);
  for (const key of ["oneOf", "anyOf"]) rest[key] &&= rest[key].map(inner);
  return rest;
}

/** With camel case, dates and milliseconds, and with every other definition written in place. */
function publicDefinitions(definitions, spellings) {
  const convert = (schema, isSettings, keepsKeys) => {
    const { tsType, description } = schema;
    if (tsType === "Timestamp") return { description, tsType: "Date" };
    if (String(schema.type) === "number,string") {
      return { description, tsType: "number | bigint | string" };
    }
    if (tsType in definitions) {
      return { ...convert(definitions[tsType], isSettings), description };
    }
    const inner = (it) => convert(it, isSettings);
    const result = { ...schema };
    // A setting is left out, and never null.
    const isKept = (it) => !isSettings || (it.type ?? it) !== "null";
    if (Array.isArray(schema.type)) result.type = schema.type.filter(isKept);
    for (const key of ["oneOf", "anyOf"]) result[key] &&= result[key].filter(isKept).map(inner);
    result.items &&= inner(schema.items);
    result.additionalProperties &&= inner(schema.additionalProperties);
    if (!schema.properties) return result;
    const spell = (key) => (keepsKeys ? key : camelCase(key));
    result.required = schema.required?.map(spell);
    result.properties = {};
    for (const [key, member] of Object.entries(schema.properties)) {
      if (isSettings) spellings.set(key, spell(key));
      // The keys of `signs` are the kinds of alarms.
      const property = convert(member, isSettings, key === "signs");
      if (spell(key).endsWith("Ms")) {
        property.description = property.description?.replace(/\bseconds/, "milliseconds");
      }
      result.properties[spell(key)] = property;
    }
    return result;
  };
  for (const name of RESPELLED) convert(definitions[name], true);
  return mapValues(PUBLIC, (name) => convert(definitions[name], name.startsWith("Given")));
}

function camelCase(key) {
  const inMilliseconds = key === "patience_secs" ? key : key.replace(/_secs$/, "_ms");
  return inMilliseconds.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
}

async function compiled(definitions) {
  const { compile } = createRequire(PACKAGE)("json-schema-to-typescript");
  const options = { additionalProperties: false, bannerComment: "", unreachableDefinitions: true };
  const schema = JSON.parse(JSON.stringify({ type: "object", definitions }));
  const text = await compile(schema, "Unused", options);
  const reference = /\n \*\n \* This interface was referenced by.*\n.*/g;
  return text.replace(reference, "").replace("export interface Unused {}\n", "");
}

function objectOf(properties) {
  return { type: "object", properties, required: Object.keys(properties) };
}

function mapValues(object, convert) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value)]));
}

/** Leaves a file that is up to date alone, since another suite may be reading it. */
function write(name, text) {
  mkdirSync(new URL("src/generated", PACKAGE), { recursive: true });
  const file = new URL(`src/generated/${name}`, PACKAGE);
  if (existsSync(file) && readFileSync(file, "utf8") === HEADER + text) return;
  writeFileSync(file, HEADER + text);
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  await generate(JSON.parse(readFileSync(0, "utf8")));
}
