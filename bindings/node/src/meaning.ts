/** One JSON form for the values that a schema gives a tool. */

import { encodeArguments, isPlain } from "./json.js";

/** What the tool receives, as JSON. Nothing if that is just what `given` says, or cannot be told. */
export function meaningOf(converted: unknown, given: Record<string, unknown>): string | undefined {
  if (!isPlain(converted)) return undefined;
  try {
    const members = Object.entries(converted).map(([name, value]) => {
      try {
        return [name, settled(value)];
      } catch (error) {
        if (!(name in given)) throw error;
        return [name, given[name]];
      }
    });
    const json = encodeArguments(Object.fromEntries(members));
    return json === encodeArguments(given) ? undefined : json;
  } catch {
    return undefined;
  }
}

/** An instance of a class may hide what tells it from another, so only known ones are read. */
function settled(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(settled);
  if (value instanceof Set || value instanceof Map) {
    const items = [...value].map(settled).map((item) => [encodeArguments(item), item] as const);
    return items.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, item]) => item);
  }
  if (isPlain(value)) {
    return Object.fromEntries(Object.entries(value).map(([name, it]) => [name, settled(it)]));
  }
  if (Object(value) === value && !(value instanceof Date || value instanceof URL)) {
    throw new TypeError("it has no plain form");
  }
  return value;
}
