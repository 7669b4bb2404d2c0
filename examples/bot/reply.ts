import type { EventTemplate, NostrEvent } from 'rx-eose'

/**
 * Resuming is at-least-once, so a mention can come again after a restart. The reply depends on the mention alone,
 * with no clock and no randomness: a second one has the same id, and a relay keeps one event for each id. Unlike
 * a list of answered ids, this holds even if the bot dies between publishing and writing the list.
 */
export function replyTo(mention: NostrEvent): EventTemplate {
  // NIP-10: a reply names the root of its thread, and its parent if that is another event.
  const root = mention.tags.find(([name, , , marker]) => name === 'e' && marker === 'root')
  const parent = ['e', mention.id, '', root ? 'reply' : 'root']
  return {
    kind: 1,
    created_at: mention.created_at + 1,
    tags: [...(root ? [root] : []), parent, ['p', mention.pubkey]],
    content: `Your note has ${[...mention.content].length} characters.`,
  }
}
