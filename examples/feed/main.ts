// Prints the last day of notes by the people whom a key follows, and whose notes may be missing.
import { parseArgs } from 'node:util'
import { decode, npubEncode } from 'nostr-tools/nip19'
import { RelayPool } from 'rx-eose'
import { lastValueFrom } from 'rxjs'
import { plainText } from '../plain-text'
import { feed } from './feed'

const { values, positionals } = parseArgs({ allowPositionals: true, options: { 'allow-private': { type: 'boolean' } } })
const [npub, ...indexUrls] = positionals
if (!npub?.startsWith('npub1') || indexUrls.length === 0) {
  console.error('Usage: npx tsx examples/feed/main.ts [--allow-private] NPUB INDEX_RELAY_URL...')
  process.exit(2)
}

const pool = new RelayPool()
const { events, report, listsComplete } = await lastValueFrom(
  feed(pool, {
    reader: decode(npub as `npub1${string}`).data,
    indexUrls,
    since: Math.floor(Date.now() / 1000) - 24 * 3600,
    // Relay lists are other people's, so they may not lead to loopback or a private network unless you say so.
    allowPrivate: values['allow-private'],
  }),
).finally(() => pool.close())

for (const { created_at, pubkey, content } of events) {
  const time = new Date(created_at * 1000).toUTCString().slice(5, 22)
  console.log(`${time}  ${npubEncode(pubkey).slice(0, 12)}  ${plainText(content, 80)}`)
}
const isComplete = listsComplete && report?.complete
console.error(`${events.length} notes, ${isComplete ? 'complete' : 'not complete'}`)
if (!listsComplete) console.error('The follow and mute lists may be out of date.')
for (const author of report?.outbox.unread ?? []) console.error(`Not read: ${npubEncode(author)}`)
