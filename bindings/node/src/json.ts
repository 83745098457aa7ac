/** JavaScript values as JSON, and back, with no integer rounded on the way. */

import { randomUUID } from "node:crypto";
import { inspect } from "node:util";

/** A value as the store gives it back. An integer past 2^53 is a `bigint`. */
export type Json = null | boolean | number | bigint | string | Json[] | { [name: string]: Json };

/** What a `T` is once it has been stored: a `Date`, for one, is a string. */
export type Stored<T> = T extends { toJSON(): infer Form }
  ? Form
  : T extends bigint
    ? number | bigint
    : T extends object
      ? { [Name in keyof T]: Stored<T[Name]> }
      : T;

// Node 20 has no `JSON.rawJSON`, so exact numbers pass through the built-in codec as marked strings.
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");
const MORE_DIGITS_THAN_A_DOUBLE = /\d{16}/;

/** A value of the user's, as the JSON that goes into a request. */
export class Encoded {
  constructor(readonly text: string) {}
}

export function encoded(value: unknown): Encoded {
  return new Encoded(encode(value));
}

/** `value` as JSON, or else as text. */
export function described(value: unknown): Encoded {
  try {
    return encoded(value);
  } catch {
    return encoded(inspect(value));
  }
}

/** Throws a `TypeError` if `value` has no JSON form, or one that would lose its content. */
export function encode(value: unknown): string {
  // Most values are flat, and a replacer costs more than a short value does.
  const isFlat = isPlain(value) ? Object.values(value).every(isLeaf) : isLeaf(value);
  return isFlat ? JSON.stringify(value) : write(value, exact);
}

/** Stricter, since two different calls must never be taken for one. */
export function encodeArguments(value: unknown): string {
  return write(value, (name, member) => {
    if (typeof member === "function" || typeof member === "symbol") {
      throw new TypeError(`\`${name}\` is a ${typeof member}`);
    }
    if (hidesItsContent(member)) {
      throw new TypeError(`\`${name}\` keeps its content private, and has no \`toJSON\``);
    }
    if (isUnsafe(member) && MORE_DIGITS_THAN_A_DOUBLE.test(String(member).replace(".", ""))) {
      throw new TypeError(
        `\`${name}\` is past 2^53, so it may have been rounded: give it as a string or a bigint`,
      );
    }
    return exact(name, member);
  });
}

/** `value` as a model reads it: a string as it is, and anything else as JSON. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : described(value).text;
}

export function decode<T>(json: string): T {
  if (!MORE_DIGITS_THAN_A_DOUBLE.test(json)) return JSON.parse(json);
  let isInString = false;
  const marked = json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') isInString = !isInString;
    const isBig = !isInString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isBig ? `"${MARK}${token}"` : token;
  });
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Not a `Map` or the like, whose entries would be passed over. */
export function isTable(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

export function isPlain(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

function isLeaf(value: unknown): boolean {
  return typeof value === "string" || typeof value === "boolean" || Number.isSafeInteger(value);
}

function write(value: unknown, replacer: typeof exact): string {
  return (JSON.stringify(value, replacer) ?? "null").replace(MARKED, "$1");
}

function exact(name: string, value: unknown): unknown {
  if (typeof value === "bigint") return MARK + value;
  // With an exponent, it is read back as a number and not as a bigint.
  if (isUnsafe(value)) return MARK + value.toExponential();
  const loss = lossOf(value);
  if (loss)
    throw new TypeError(`${name ? `\`${name}\`` : "it"} is ${loss}, which JSON cannot hold`);
  return value;
}

/** Names a value that `JSON.stringify` would silently write as `null` or `{}`. */
function lossOf(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (!isRecord(value)) return undefined;
  const type = Object.prototype.toString.call(value).slice("[object ".length, -1);
  return type === "Object" ? undefined : `of type ${type}`;
}

/** All instances of such a class would be written as `{}`. */
function hidesItsContent(value: unknown): boolean {
  const kind = isRecord(value) && Object.keys(value).length === 0 && Object.getPrototypeOf(value);
  if (!kind || kind === Object.prototype || lossOf(value)) return false;
  return /#\w/.test(String(kind.constructor));
}

function isUnsafe(value: unknown): value is number {
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}
