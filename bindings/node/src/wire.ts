/** Requests to the objects of the native module. */

import { errorOf, type Fault } from "./errors.js";
import { decode, encode } from "./json.js";

/** The user's functions that Rust may call, by name. They may be async. */
export type Callables = Map<string, (argument: never) => unknown>;

/** An answer's value, and the object that the request made, if any. */
export type Made<T> = [T, Handle | undefined];

/** A request's parameters: an object, or its JSON. */
type Parameters = object | string;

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

interface Extras {
  peers?: (Handle | undefined)[];
  callables?: Callables;
}

export class Handle {
  readonly #native: NativeHandle;

  constructor(native: NativeHandle) {
    this.#native = native;
  }

  /** Asks on another thread. */
  async ask<T = void>(operation: string, parameters: Parameters = {}): Promise<T> {
    return (await this.send<T>(operation, parameters))[0];
  }

  async send<T>(operation: string, parameters: Parameters, extras?: Extras): Promise<Made<T>> {
    return read(await this.#native.send(...Handle.#request(operation, parameters, extras)));
  }

  async make(operation: string, parameters: Parameters, extras?: Extras): Promise<Handle> {
    return (await this.send(operation, parameters, extras))[1] as Handle;
  }

  /** Asks on the event loop: only for what uses no store, no run and none of the user's code. */
  askNow<T = void>(operation: string, parameters: Parameters = {}): T {
    return read<T>(this.#native.ask(...Handle.#request(operation, parameters)))[0];
  }

  makeNow(operation: string, parameters: Parameters, extras?: Extras): Handle {
    return read(this.#native.ask(...Handle.#request(operation, parameters, extras)))[1] as Handle;
  }

  static #request(operation: string, parameters: Parameters, { peers, callables }: Extras = {}) {
    return [
      `{"${operation}":${typeof parameters === "string" ? parameters : encode(parameters)}}`,
      peers?.flatMap((peer) => (peer ? [peer.#native] : [])),
      callables && hostOf(callables),
    ] as const;
  }
}

/** Has the free functions, and makes supervisors and detectors. */
export const root = new Handle(load().root());

function read<T>({ json, failed, handle }: NativeAnswer): Made<T> {
  if (failed) throw errorOf(decode<Fault>(json));
  return [decode<T>(json), handle ? new Handle(handle) : undefined];
}

function hostOf(callables: Callables): NativeHost {
  return async (request, reply) => {
    try {
      const [name, argument] = decode<[string, never]>(request);
      reply.resolve(encode(await callables.get(name)?.(argument)));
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
