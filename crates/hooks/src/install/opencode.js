// Written by `leeway hook install opencode`, and replaced by it. It only passes events to Leeway.
import { spawn } from "node:child_process";

const COMMAND = [];
const TIMEOUT_MS = 60_000;

/** Gives Leeway one event, and resolves to its answer. */
function ask(event, cwd) {
  return new Promise((resolve, reject) => {
    const hook = spawn(COMMAND[0], COMMAND.slice(1), { cwd, timeout: TIMEOUT_MS });
    const printed = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"]) {
      hook[stream].setEncoding("utf8").on("data", (text) => {
        printed[stream] += text;
      });
    }
    const fail = (why) => reject(new Error(`Leeway has failed: ${why}. Tell the user.`));
    hook.on("error", (error) => fail(error.message));
    hook.on("close", (code) => (code === 0 ? resolve(printed.stdout) : fail(printed.stderr)));
    // A hook that has died says so by its exit code.
    hook.stdin.on("error", () => {}).end(JSON.stringify(event));
  }).then((text) => JSON.parse(text || "{}"));
}

export const Leeway = async ({ client, directory }) => {
  const sessions = new Map();
  const running = new Set();
  // opencode does not wait for its events, and Leeway must hear them in order.
  let latest = Promise.resolve();

  function session(id) {
    if (!sessions.has(id)) sessions.set(id, { notes: [], replies: [] });
    return sessions.get(id);
  }

  async function rootOf(id) {
    const own = session(id);
    own.root ??= client.session
      .get({ path: { id } })
      .then(({ data }) => (data?.parentID ? rootOf(data.parentID) : id));
    return own.root;
  }

  function warn(message) {
    if (!process.stdout.isTTY) console.error(message);
    client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
  }

  function send(name, id, fields = {}) {
    const sent = latest.then(async () => {
      const root = await rootOf(id);
      const own = session(id);
      const event = {
        hook_event_name: name === "SessionEnd" && root !== id ? "SubagentStop" : name,
        session_id: root,
        agent_id: root === id ? undefined : id,
        cwd: directory,
        replies: own.replies.splice(0),
        ...fields,
      };
      const answer = await ask(event, directory);
      const specific = answer.hookSpecificOutput ?? {};
      if (specific.additionalContext) own.notes.push(specific.additionalContext);
      const warning = answer.systemMessage ?? answer.stopReason;
      if (warning) warn(warning);
      if (answer.continue === false) client.session.abort({ path: { id } }).catch(() => {});
      return { ...answer, ...specific };
    });
    latest = sent.catch(() => {});
    return sent;
  }

  const tell = (...event) => send(...event).catch((error) => warn(error.message));
  // A failure has no place for a note, which then goes with the next result or denial.
  const withNotes = (id, text) => [text, ...session(id).notes.splice(0)].join("\n\n");
  const call = (tool, id, input) => ({ tool_name: tool, tool_use_id: id, tool_input: input });

  return {
    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (typed.length === 0) return;
      const prompt = typed.map((part) => part.text).join("\n");
      const answer = await tell("UserPromptSubmit", sessionID, { prompt });
      if (answer?.decision === "block") throw new Error(answer.reason);
    },

    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const answer = await send("PreToolUse", sessionID, call(tool, callID, args));
      if (answer.permissionDecision === "deny") {
        throw new Error(withNotes(sessionID, answer.permissionDecisionReason));
      }
      // The tool is given this very object.
      if (answer.updatedInput) {
        for (const name of Object.keys(args)) delete args[name];
        Object.assign(args, answer.updatedInput);
      }
      running.add(callID);
    },

    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      running.delete(callID);
      const blocks = result?.content ?? [];
      const text = result?.output ?? blocks.map((block) => block.text ?? "").join("\n");
      const exit = result?.metadata?.exit;
      const made = call(tool, callID, args);
      if (exit === undefined || exit === 0) {
        await tell("PostToolUse", sessionID, { ...made, tool_response: text });
      } else {
        const error = `${exit === null ? "Interrupted" : `Exit code ${exit}`}\n${text}`;
        await tell("PostToolUseFailure", sessionID, { ...made, error });
      }
      if (session(sessionID).notes.length === 0 || !result) return;
      if (result.output === undefined)
        blocks.push({ type: "text", text: withNotes(sessionID, "") });
      else result.output = withNotes(sessionID, text);
    },

    event: async ({ event: { type, properties } }) => {
      const { part, info, sessionID } = properties ?? {};
      if (part?.state?.status === "error" && running.delete(part.callID)) {
        const { input, error } = part.state;
        const made = call(part.tool, part.callID, input);
        await tell("PostToolUseFailure", part.sessionID, { ...made, error });
      } else if (type === "message.updated" && info.role === "assistant" && info.time.completed) {
        session(info.sessionID).replies.push(info);
      } else if (part?.type === "text" && part.time?.end) {
        session(part.sessionID).said = part.text;
      } else if (type === "permission.asked") {
        await tell("PermissionRequest", sessionID);
      } else if (type === "session.compacted") {
        await tell("PreCompact", sessionID);
      } else if (type === "session.idle") {
        const own = session(sessionID);
        await tell("Stop", sessionID, { last_assistant_message: own.said });
        own.said = undefined;
      }
    },

    dispose: async () => {
      await Promise.all([...sessions.keys()].map((id) => tell("SessionEnd", id)));
    },
  };
};
