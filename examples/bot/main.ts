// Replies once to every note that mentions its key, whether the note came while it was running or not.
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import Database from 'libsql'
import { decode } from 'nostr-tools/nip19'
import { finalizeEvent, getPublicKey } from 'nostr-tools/pure'
import { type NostrEvent, RelayPool } from 'rx-eose'
import { sqliteStore } from 'rx-eose/store'
import { plainText } from '../plain-text'
import { deliver } from './deliver'
import { Inbox } from './inbox'
import { replyTo } from './reply'

const IDLE_MS = 100

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { 'retry-failed': { type: 'boolean' }, 'retry-ms': { type: 'string', default: '2000' } },
})
const [path, ...urls] = positionals
const retryMs = Number(values['retry-ms'])
const nsec = process.env.BOT_NSEC?.trim()
if (!path || urls.length === 0 || !/^nsec1[a-z0-9]{58}$/.test(nsec ?? '') || !(retryMs >= 0)) {
  console.error(
    'Usage: BOT_NSEC=nsec1... npx tsx examples/bot/main.ts [--retry-failed] [--retry-ms N] DATABASE RELAY_URL...',
  )
  process.exit(2)
}

const secretKey = decode(nsec as `nsec1${string}`).data
const pubkey = getPublicKey(secretKey)
const log = (note: string): void => console.error(plainText(note, 300))

const db = new Database(path)
db.exec('PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL')
const inbox = new Inbox(db, retryMs)
if (values['retry-failed']) log(`Failed mentions to try again: ${inbox.retryFailed()}`)

// The store knows what each relay has been read for, so a restart fetches only the rest.
const pool = new RelayPool()
pool.query(urls, { kinds: [1], '#p': [pubkey] }, { live: true, store: sqliteStore(db) }).subscribe((message) => {
  if (message.type === 'event' && message.event.pubkey !== pubkey) inbox.add(message.event)
  if (message.type === 'status' && message.status.state === 'incomplete')
    log(`${message.relay}: ${message.status.detail}`)
})

async function answer(mention: NostrEvent): Promise<void> {
  console.log(`answering ${mention.id}`)
  await deliver(pool, urls, finalizeEvent(replyTo(mention), secretKey))
}

for (;;) if (!(await inbox.handleNext(answer, log))) await sleep(IDLE_MS)
