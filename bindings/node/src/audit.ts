/** Checking an audit export, with no store. */

import { checkKeys } from "./settings.js";
import { root } from "./wire.js";

/** What an export's signature vouches for. */
export interface AuditHead {
  run: string;
  /** How many events the chain has. */
  length: number;
  hash: string;
  publicKey: string;
}

/**
 * Checks an export. `AuditError` names the first broken link.
 *
 * With no `publicKey` any signer is accepted, so whoever rewrote the file can have signed it too.
 */
export async function verifyAudit(
  path: string,
  signer: { publicKey?: string } = {},
): Promise<AuditHead> {
  checkKeys("`verifyAudit`", signer, ["publicKey"]);
  return headOf(await root.ask<WireHead>("verify", { path, public_key: signer.publicKey }));
}

/** @internal */
export type WireHead = Omit<AuditHead, "publicKey"> & { public_key: string };

/** @internal */
export function headOf({ run, length, hash, public_key: publicKey }: WireHead): AuditHead {
  return { run, length, hash, publicKey };
}
