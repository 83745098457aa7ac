/** What an adapter for an agent framework is built from. */

export type { Ending, Job } from "./execution.js";
export { asText } from "./json.js";
export { Adapter, type AdapterOptions, type HoldOptions, type Labels } from "./kit/adapter.js";
export type { Held } from "./kit/held.js";
export type { Entry, Result, Resumption } from "./kit/history.js";
export type { ReviewAnswer } from "./kit/interrupts.js";
export { isFatal, type Notes, notesOn, partsWithNotes } from "./kit/notes.js";
export { fromModel, fromTool, fromUser, type Message, type Turn } from "./kit/turn.js";
export { checkKeys } from "./settings.js";
export type { Offer } from "./tool.js";
