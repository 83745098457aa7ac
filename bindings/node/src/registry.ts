/** A supervisor's tools, and its native object, which is made when it is first needed. */

import { invalidCall } from "./call.js";
import { Tool, type ToolOptions } from "./tool.js";
import type { Handle } from "./wire.js";

export class Registry {
  /** Whether any tool has a `reconcile` hook. */
  reconciles = false;
  readonly #make: () => Promise<Handle>;
  readonly #tools = new Map<string, Tool>();
  #connecting: Promise<Handle> | undefined;
  #handle: Handle | undefined;

  constructor(make: () => Promise<Handle>) {
    this.#make = make;
  }

  /** A failure is not kept, so a store that was down is tried again. */
  connect(): Promise<Handle> {
    this.#connecting ??= this.#make()
      .then((handle) => {
        handle.askNow("register", { tools: [...this.#tools.values()].map((tool) => tool.wire()) });
        this.#handle = handle;
        return handle;
      })
      .catch((error) => {
        this.#connecting = undefined;
        throw error;
      });
    return this.#connecting;
  }

  add(tools: Tool[]): void {
    if (tools.length === 0) return;
    this.#handle?.askNow("register", { tools: tools.map((tool) => tool.wire()) });
    for (const tool of tools) {
      this.#tools.set(tool.name, tool);
      this.reconciles ||= tool.options.reconcile !== undefined;
    }
  }

  /** Takes in a framework's tools. What the user has declared of one wins. */
  async adopt<T>(
    offered: [string, T][],
    describe: (tool: T) => Promise<ToolOptions>,
  ): Promise<void> {
    const isNew = ([name]: [string, T]) => !this.find(name)?.jsonSchema;
    const described = await Promise.all(
      offered.filter(isNew).map(async ([name, tool]) => [name, await describe(tool)] as const),
    );
    this.add(
      described.map(([name, options]) => {
        const known = this.find(name);
        return new Tool(name, { ...options, ...known?.options }, known?.code);
      }),
    );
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
