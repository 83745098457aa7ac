/** An object in Rust, with the operations that the generated types give it. */

type Operations = Record<string, { takes: object; gives: unknown }>;

/** They may be left out if none is needed. */
type Given<Takes> = Record<never, never> extends Takes ? [parameters?: Takes] : [parameters: Takes];

export interface Handle<Own extends Operations> {
  /** Asks on another thread. */
  ask<Name extends keyof Own>(
    operation: Name,
    ...given: Given<Own[Name]["takes"]>
  ): Promise<Own[Name]["gives"]>;
  /** Asks on the event loop: only for what uses no store, no run and none of the user's code. */
  askNow<Name extends keyof Own>(
    operation: Name,
    ...given: Given<Own[Name]["takes"]>
  ): Own[Name]["gives"];
}
