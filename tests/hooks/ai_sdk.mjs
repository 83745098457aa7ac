// An agent on the Vercel AI SDK that knows nothing of Leeway. Its arguments are an API, a URL and a task.
import { execSync } from "node:child_process";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { jsonSchema, stepCountIs, streamText, tool } from "ai";

const [api, url, prompt] = process.argv.slice(2);
const settings = { baseURL: `${url}/v1`, apiKey: "none" };
const model = {
  chat: () => createOpenAI(settings).chat("scripted"),
  responses: () => createOpenAI(settings).responses("gpt-5"),
  messages: () => createAnthropic(settings)("scripted"),
  gemini: () => createGoogleGenerativeAI(settings)("scripted"),
}[api]();
const shell = tool({
  inputSchema: jsonSchema({ type: "object", properties: { command: { type: "string" } } }),
  execute: async ({ command }) => `Ran it. ${execSync(command)}`,
});
const onError = ({ error }) => {
  console.error(error);
  process.exitCode = 1;
};

const reply = streamText({ model, prompt, tools: { shell }, stopWhen: stepCountIs(20), onError });
for await (const text of reply.textStream) process.stdout.write(text);
