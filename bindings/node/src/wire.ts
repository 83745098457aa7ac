/** Requests to the objects of the native module. */

import { errorOf, InvalidSetting, messageOf, respelled } from "./errors.js";
import type * as wire from "./generated/wire.js";
import { decode, Encoded, encode, encoded, isTable } from "./json.js";

type Callable = (argument: unknown) => unknown;

type NativeHost = (
  request: string,
  reply: { resolve(json: string): void; reject(message: string): void },
) => void;

interface NativeAnswer {
  json: string;
  failed: boolean;
  handle?: NativeHandle;
}

interface NativeHandle {
  ask(json: string, peers?: NativeHandle[], host?: NativeHost): NativeAnswer;
  send(json: string, peers?: NativeHandle[], host?: NativeHost): Promise<NativeAnswer>;
}

const labels = new Map<string, string>();

class Remote {
  constructor(readonly native: NativeHandle) {}

  async ask(operation: string, parameters = {}): Promise<unknown> {
    return read(await this.native.send(...request(operation, parameters)));
  }

  askNow(operation: string, parameters = {}): unknown {
    return read(this.native.ask(...request(operation, parameters)));
  }
}

/** Has the free functions, and makes supervisors and detectors. */
export const root = new Remote(load().root()) as wire.RootHandle;

function request(operation: string, parameters: object) {
  const peers: NativeHandle[] = [];
  const callables: Callable[] = [];
  const json = `{"${operation}":${write(parameters, "", peers, callables)}}`;
  return [
    json,
    peers.length > 0 ? peers : undefined,
    callables.length > 0 ? hostOf(callables) : undefined,
  ] as const;
}

/** `Encoded` goes in as it is. An object or a function is put in its list, and named by its place. */
function write(value: unknown, name: string, peers: NativeHandle[], callables: Callable[]): string {
  if (value instanceof Encoded) return value.text;
  if (value instanceof Remote) return `{"peer":${peers.push(value.native) - 1}}`;
  if (typeof value === "function") return `{"callable":${callables.push(value as Callable) - 1}}`;
  if (Array.isArray(value)) return `[${value.map((item) => write(item, name, peers, callables))}]`;
  if (isTable(value)) {
    let members = "";
    for (const key of Object.keys(value)) {
      const member = value[key];
      if (member !== undefined)
        members += `${members && ","}${label(key)}${write(member, key, peers, callables)}`;
    }
    return `{${members}}`;
  }
  return exact(name, value).text;
}

/** Requests have the same few keys, and quoting them anew would slow each loop check. */
function label(key: string): string {
  if (!labels.has(key)) labels.set(key, `${JSON.stringify(key)}:`);
  return labels.get(key) as string;
}

/** An argument that holds the user's own values. */
export function exact(name: string, value: unknown): Encoded {
  try {
    return encoded(value);
  } catch (cause) {
    throw new InvalidSetting(respelled(`\`${name}\` is not valid: ${messageOf(cause)}`), { cause });
  }
}

function read({ json, failed, handle }: NativeAnswer): unknown {
  if (failed) throw errorOf(decode(json));
  const answer = decode<object | null>(json);
  if (!handle) return answer;
  return answer ? { ...answer, handle: new Remote(handle) } : new Remote(handle);
}

function hostOf(callables: Callable[]): NativeHost {
  return async (request, reply) => {
    try {
      const { callable, argument } = decode<{ callable: number; argument: unknown }>(request);
      reply.resolve(encode(await callables[callable]?.(argument)));
    } catch (error) {
      reply.reject(String(error));
    }
  };
}

function load(): { root(): NativeHandle } {
  const platform = `${process.platform}-${process.arch}`;
  try {
    return require(`../leeway.${platform}.node`);
  } catch (cause) {
    const advice = "build it there with `npm pack`, and keep it out of any bundle";
    throw new Error(`leeway-ai cannot load its native module for ${platform}: ${advice}`, {
      cause,
    });
  }
}
