/** The former home of `Run`. */

import { Run as Generic } from "./base-run.js";
import type { Supervisor } from "./supervisor.js";

export type Run = Generic<Supervisor>;
export const Run = Generic<Supervisor>;
