import { verifyEvent } from 'nostr-tools/pure'
import type { NostrEvent } from '../protocol/event'

export function verifyInJs(event: NostrEvent): boolean {
  // nostr-tools marks the object that it is given.
  return verifyEvent({ ...event })
}
