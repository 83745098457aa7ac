/** What every adapter does: find the run, show it the turn, and let the framework run the tool. */

import { type Call, type CallContext, invalidCall, type Notes, Reply, wireCalls } from "./call.js";
import { afterMiddleware } from "./delivery.js";
import { InvalidCall, Refused } from "./errors.js";
import type { Job, Runner } from "./execution.js";
import { failureOf } from "./flow.js";
import { encode } from "./json.js";
import { login } from "./ledgers.js";
import type { Alarm } from "./records.js";
import { Run } from "./run.js";
import { runningIn } from "./scope.js";
import type { Supervisor } from "./supervisor.js";
import type { Offer } from "./tool.js";
import { root } from "./wire.js";

export type Message =
  | { input: Known & { text: string; attachments: number } }
  | { reply: { text: string; has_calls: boolean } }
  | { result: string };

/** What a framework knows of a message: its name, and whether it added the message itself. */
interface Known {
  name?: string | undefined;
  author?: "runtime" | undefined;
}

/** A message in the user's role. The core says who spoke. */
export function heard(
  content: string | readonly { type: string; text?: unknown }[],
  known: Known = {},
): Message {
  const parts = typeof content === "string" ? [content] : content.map((part) => part.text);
  const texts = parts.filter((part) => typeof part === "string");
  return { input: { text: texts.join("\n"), attachments: parts.length - texts.length, ...known } };
}

/** The text tells who answers it only if it may have calls written in it. */
export function replied(text: string, hasCalls: boolean): Message {
  return { reply: { text: hasCalls ? "" : text, has_calls: hasCalls } };
}

/** A reply of the model, whose calls are about to be made, as JSON. */
export function turnOf(earlier: Message[], thought: string, calls: Call[]): string {
  return `{"earlier":${encode(earlier)},"thought":${encode(thought)},"calls":${wireCalls(calls)}}`;
}

/** A run, while an adapter makes calls in it. */
export class Held {
  constructor(
    readonly run: Run,
    /** What the turn itself raised. */
    public alarm: Alarm | null,
  ) {}

  /**
   * `job` gives nothing for a tool that the framework lacks, which an edit may name. `isApproved`
   * says that a person approved `call` in the framework.
   */
  async call(
    call: Call,
    job: (context: CallContext) => Promise<Job | undefined> | Job | undefined,
    { signal, isApproved }: { signal: AbortSignal | undefined; isApproved?: boolean },
  ): Promise<Reply> {
    const runner: Runner = async (running) => {
      const tool = this.run.supervisor.tools.get(running.context.tool);
      if (tool.offer?.isRemote && running.isGuarded) check(running.context, tool.offer);
      const found = await job(running.context);
      running.isForAFramework = found !== undefined;
      return found ?? tool.job(running.context);
    };
    const amend = isApproved ? (call: Call) => this.#takeApproval(call) : undefined;
    const reply = await this.run.track(this.run.supervise(call, { runner, signal, amend }));
    const { alarm } = this;
    if (reply.alarm || !alarm) return reply;
    return new Reply(reply.result, reply.source, {
      ...reply.notes,
      alarm,
      after: `\n\n${alarm.advice}`,
    });
  }

  /** Those of a turn's calls that need approval, as the middleware will hand them on. */
  async gated(calls: readonly Call[]): Promise<Call[]> {
    const handed: Call[] = [];
    for (const call of calls) {
      const gated = (await this.needsApproval(call)) && (await afterMiddleware(this.run, call));
      if (gated) handed.push(gated);
    }
    return handed;
  }

  /** A call that cannot be judged needs none, and is refused when it is made. */
  async needsApproval(call: Call): Promise<boolean> {
    try {
      const wired = await this.run.supervisor.tools.wire(call);
      return await this.run.handle.ask<boolean>("needs_approval", wired);
    } catch (error) {
      if (error instanceof InvalidCall) return false;
      throw error;
    }
  }

  /** The answer comes from a client, so it counts only for the arguments that were asked about. */
  async #takeApproval(call: Call): Promise<Call> {
    const wired = await this.run.supervisor.tools.wire(call);
    const request = `{"call":${wired},"by":${encode(login())},"may_edit":false}`;
    await this.run.handle.ask("take_approval", request);
    return call;
  }
}

function check({ tool, arguments: values }: CallContext, { jsonSchema: schema }: Offer): void {
  const fault = root.askNow<string | null>("check_arguments", { schema, arguments: values });
  if (fault) throw invalidCall(tool, fault);
}

/** Calls `work` in the run that the user has opened, or else holds the one called `id` for it. */
export async function holding<T>(
  supervisor: Supervisor,
  id: string,
  turn: string | undefined,
  work: (held: Held) => Promise<T>,
): Promise<T> {
  const open = supervisor.currentRun;
  if (open) return following(open, turn, work);
  const parameters = `{"id":${encode(id)},"turn":${turn ?? "null"}}`;
  const handle = await (await supervisor.tools.connect()).make("hold", parameters);
  const run = new Run(supervisor, id, handle);
  try {
    await run.reconcile();
    return await run.enter(() => following(run, turn, work));
  } finally {
    // Once the run rests, a person is asked about whatever is still unknown.
    await run.reconcile().catch(() => {});
    await handle.ask("release");
  }
}

async function following<T>(run: Run, turn: string | undefined, work: (held: Held) => Promise<T>) {
  // An agent that works inside a tool has a transcript of its own.
  const alarm = turn && !runningIn(run) ? await run.handle.ask<Alarm | null>("follow", turn) : null;
  return work(new Held(run, run.raised(alarm)));
}

/** What the model is told beside the message of a call that threw `error`. */
export function notesOn(error: unknown): Notes {
  const alarm = error instanceof Refused ? (error.alarm ?? null) : null;
  return failureOf(error)?.notes ?? { alarm, edited: null, before: "", after: "" };
}

/** A list of content parts, between the notes. */
export function partsWithNotes<Part>(parts: Part[], { before, after }: Notes) {
  const note = (text: string) => (text ? [{ type: "text" as const, text: text.trim() }] : []);
  return [...note(before), ...parts, ...note(after)];
}
