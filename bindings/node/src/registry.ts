/** A supervisor's tools, and its native object, which is made when it is first needed. */

import { type Call, invalidCall, wireCall } from "./call.js";
import type * as wire from "./generated/wire.js";
import { type AnyFunction, type AnyOptions, type Offer, Tool } from "./tool.js";

export class Registry {
  /** Whether any tool has a `reconcile` hook. */
  reconciles = false;
  readonly #make: () => Promise<wire.SupervisorHandle>;
  readonly #tools = new Map<string, Tool>();
  #connecting: Promise<wire.SupervisorHandle> | undefined;
  #handle: wire.SupervisorHandle | undefined;

  constructor(make: () => Promise<wire.SupervisorHandle>) {
    this.#make = make;
  }

  /** A failure is not kept, so a store that was down is tried again. */
  connect(): Promise<wire.SupervisorHandle> {
    this.#connecting ??= this.#make()
      .then((handle) => {
        handle.askNow("register", { tools: declarations([...this.#tools.values()]) });
        this.#handle = handle;
        return handle;
      })
      .catch((error) => {
        this.#connecting = undefined;
        throw error;
      });
    return this.#connecting;
  }

  /** Asks the native object, once it is made. */
  async ask<Name extends keyof wire.SupervisorOperations>(
    operation: Name,
    parameters: wire.SupervisorOperations[Name]["takes"],
  ) {
    return (await this.connect()).ask(operation, parameters);
  }

  /** A function keeps what was declared for its name, where it says nothing itself. */
  add(name: string, options: AnyOptions, code?: AnyFunction): Tool {
    const known = this.find(name);
    const inherits = code && known && !known.code;
    const tool = new Tool(name, inherits ? { ...known.options, ...options } : options, code);
    this.#register([tool]);
    return tool;
  }

  #register(tools: Tool[]): void {
    if (tools.length === 0) return;
    this.#handle?.askNow("register", { tools: declarations(tools) });
    for (const tool of tools) {
      this.#tools.set(tool.name, tool);
      this.reconciles ||= tool.options.reconcile !== undefined;
    }
  }

  /** Takes in a framework's tools. What the user has declared of one wins. */
  async adopt<T>(offered: [string, T][], describe: (tool: T) => Promise<Offer>): Promise<void> {
    const isNew = ([name]: [string, T]) => !this.find(name)?.offer;
    const described = await Promise.all(
      offered.filter(isNew).map(async ([name, tool]) => [name, await describe(tool)] as const),
    );
    this.#register(
      described.map(([name, offer]) => {
        const known = this.find(name);
        return new Tool(name, known?.options ?? {}, known?.code, offer);
      }),
    );
  }

  /** `call` as Rust judges it. */
  async wire(call: Call): Promise<wire.GivenCall> {
    return wireCall(call, await this.find(call.tool)?.received(call.arguments));
  }

  /** Leaves out a call that cannot be read, which is refused when it is made. */
  async wireAll(calls: readonly Call[]): Promise<wire.GivenCall[]> {
    const wired = await Promise.all(calls.map((call) => this.wire(call).catch(() => [])));
    return wired.flat();
  }

  find(name: string): Tool | undefined {
    return this.#tools.get(name);
  }

  get(name: string): Tool {
    const tool = this.find(name);
    if (!tool) throw invalidCall(name, "this process has no such tool");
    return tool;
  }
}

function declarations(tools: Tool[]): Record<string, wire.GivenDeclaration> {
  return Object.fromEntries(tools.map((tool) => [tool.name, tool.declaration]));
}
