import type { EventTemplate, NostrEvent } from 'rx-eose'

/**
 * If the bot dies between publishing a reply and marking the mention, it replies again. The reply depends on the
 * mention alone, with no clock and no randomness: the second has the same id, and a relay keeps one event for each id.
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
