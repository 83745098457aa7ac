// Plays one attempt of a scenario in the working folder: player.mjs SCENARIO ATTEMPT.

import assert from "node:assert/strict";
import { appendFileSync, readFileSync } from "node:fs";
import {
  type Alarm,
  type Check,
  type EffectKind,
  LeewayError,
  Refused,
  type Run,
  Supervisor,
} from "leeway-ai";

type Decision = "approve" | "reject" | "happened" | "same";
type CallStep = { call: string; arguments: Record<string, unknown> };
type Step = { expect?: string; dies?: true } & (
  | CallStep
  | { decide: Decision }
  | ({ check: string } & Omit<Check, "goal">)
  | { person_spoke: true }
);

export interface Scenario {
  goal: string;
  tools: Record<string, { effect: EffectKind; key: string[] }>;
  gated: string[];
  attempts: Step[][];
  writes: number;
}

let dies = false;
let told: Alarm[] = [];

function write(_: Record<string, unknown>): string {
  appendFileSync("world", "written\n");
  if (dies) process.kill(process.pid, "SIGKILL");
  return `receipt ${readFileSync("world", "utf8").split("\n").length - 1}`;
}

async function dispatch(run: Run, step: CallStep): Promise<[string, Alarm | null | undefined]> {
  try {
    const reply = await run.dispatch({ tool: step.call, arguments: step.arguments });
    return [`${reply.source}: ${reply.result}`, reply.alarm];
  } catch (error) {
    if (!(error instanceof LeewayError)) throw error;
    return [error.code, error instanceof Refused ? error.alarm : null];
  }
}

async function call(run: Run, step: CallStep): Promise<string> {
  told = [];
  const [outcome, alarm] = await dispatch(run, step);
  assert.deepEqual(told, alarm && !alarm.ongoing ? [alarm] : []);
  assert.equal((await run.stopped()) !== null, alarm?.level === "stop");
  return told[0] ? `${outcome} (${told[0].level})` : outcome;
}

async function decide(type: Decision): Promise<string> {
  const [review, ...others] = await supervisor.reviews();
  assert(review && others.length === 0);
  if (type === "approve" || type === "reject") await supervisor.decide([review], [{ type }]);
  else await supervisor.resolve(review, { resolution: type, result: "confirmed" });
  return review.kind;
}

async function play(run: Run, step: Step): Promise<string> {
  if ("call" in step) return call(run, step);
  if ("decide" in step) return decide(step.decide);
  if ("check" in step) {
    const { reason, drifting } = await run.check({ ...step, goal: step.check });
    return drifting ? `${reason} (drifting)` : reason;
  }
  const state = (await run.stopped()) ? "stopped" : "running";
  await run.personSpoke();
  return state;
}

const [path = "", attempt] = process.argv.slice(2);
const scenario: Scenario = JSON.parse(readFileSync(path, "utf8"));
const interruptOn = Object.fromEntries(scenario.gated.map((name) => [name, true]));
const supervisor = new Supervisor({
  store: "sqlite:///leeway.db",
  interruptOn,
  onAlarm: (alarm) => told.push(alarm),
});
for (const [name, tool] of Object.entries(scenario.tools)) {
  supervisor.tool(name, tool, tool.effect === "read_only" ? () => "nothing found" : write);
}
await supervisor.run("scenario", { goal: scenario.goal }, async (run) => {
  for (const [place, step] of (scenario.attempts[Number(attempt)] ?? []).entries()) {
    dies = step.dies === true;
    const outcome = await play(run, step);
    assert.equal(outcome, step.expect, `step ${place}: ${outcome}`);
  }
});
