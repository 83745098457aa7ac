/** What Leeway uses of Standard Schema, which Zod, Valibot, ArkType and others implement. */

import { invalidCall } from "./call.js";

export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validation<Output> | Promise<Validation<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly jsonSchema?: { readonly input: (options: { readonly target: string }) => JsonSchema };
  };
}

export type JsonSchema = Record<string, unknown>;

type Validation<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** @internal */
export async function parse(
  tool: string,
  schema: StandardSchema,
  value: unknown,
): Promise<unknown> {
  const validation = await schema["~standard"].validate(value);
  if (!validation.issues) return validation.value;
  throw invalidCall(tool, validation.issues.map(describe).join("; "));
}

/** Gives nothing if the library writes no JSON Schema, or none for this one. @internal */
export function jsonSchemaOf(schema: StandardSchema | undefined): JsonSchema | undefined {
  try {
    return schema?.["~standard"].jsonSchema?.input({ target: "draft-2020-12" });
  } catch {
    return undefined;
  }
}

function describe({ message, path = [] }: Issue): string {
  const names = path.map((step) => String(typeof step === "object" ? step.key : step));
  return names.length > 0 ? `\`${names.join(".")}\`: ${message}` : message;
}
