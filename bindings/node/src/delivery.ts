/** Taking a call through the middleware to the journal, and its result back to the caller. */

import type { Call, Reply } from "./call.js";
import { Refused } from "./errors.js";
import { noteLeavingACall, type Runner } from "./execution.js";
import { type CallingRun, Flow } from "./flow.js";
import type * as wire from "./generated/wire.js";
import { aroundTool, isOwn, type Middleware } from "./middleware.js";
import { runningIn } from "./scope.js";
import { Tracer } from "./tracing.js";

type Run = CallingRun & { supervisor: { middleware: readonly Middleware<unknown>[] } };

export interface Route {
  runner: Runner;
  signal?: AbortSignal | undefined;
  /** The call as Rust judges it, if that is known already. */
  wired?: wire.GivenCall | undefined;
  /** Has the last word on the call, after the middleware. */
  amend?: ((call: Call) => Promise<Call>) | undefined;
}

export function deliver(run: Run, call: Call, route: Route): Promise<Reply> {
  const work = (span?: wire.SpanHandle) => withTicket(run, call, route, span);
  return Tracer.get()?.around(run.id, call, route.signal, work) ?? work();
}

/** If a call ends in an error, its caller has no result, so a retry gets the recorded one. */
async function withTicket(
  run: Run,
  call: Call,
  route: Route,
  span?: wire.SpanHandle,
): Promise<Reply> {
  const ticket = run.handle.askNow("ticket", { span });
  try {
    const reply = await supervise(run, call, route, ticket);
    // A caller that has given up may be listening no more.
    route.signal?.throwIfAborted();
    return reply;
  } catch (error) {
    noteLeavingACall(error);
    await ticket.ask("give_up", { for_good: false });
    throw error;
  }
}

async function supervise(
  run: Run,
  call: Call,
  route: Route,
  ticket: wire.TicketHandle,
): Promise<Reply> {
  const { middleware, tools } = run.supervisor;
  const { runner, signal, amend } = route;
  const amended = async (call: Call) => tools.wire(amend ? await amend(call) : call);
  if (middleware.length === 0) {
    return new Flow(run, signal).execute(route.wired ?? (await amended(call)), runner, ticket);
  }
  const parent = runningIn(run)?.permit;
  const counter = run.handle.askNow("tries", {
    call: route.wired ?? (await tools.wire(call)),
    parent,
  });
  const handler = aroundTool(middleware, async (request) => {
    let worked = false;
    try {
      const flow = new Flow(run, request.signal);
      const reply = await flow.execute(await amended(request), runner, ticket, counter);
      worked = true;
      return reply;
    } finally {
      counter.askNow("note", { worked });
    }
  });
  return handler({ ...call, run, signal });
}

/** `call` as the user's own middleware would hand it on, if it would. Nothing is run. */
export async function afterMiddleware(run: Run, call: Call): Promise<Call | undefined> {
  let reached: Call | undefined;
  const stop = async ({ tool, arguments: values, id }: Call): Promise<Reply> => {
    reached ??= { tool, arguments: values, id };
    throw new Refused(`\`${tool}\` was not run: it waits for approval`);
  };
  const trial = aroundTool(run.supervisor.middleware.filter(isOwn), stop);
  // A failure comes again when the call is made, and is reported then.
  await trial({ ...call, run, signal: undefined }).catch(() => {});
  return reached;
}
