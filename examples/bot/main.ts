// Replies once to every note that mentions its key, whether the note came while it was running or not.
import { decode } from 'nostr-tools/nip19'
import { finalizeEvent, getPublicKey } from 'nostr-tools/pure'
import { iterate, RelayPool } from 'rx-eose'
import { plainText } from '../plain-text'
import { loadCheckpoint, saveCheckpoint } from './checkpoint-file'
import { deliver } from './deliver'
import { replyTo } from './reply'

const [path, ...urls] = process.argv.slice(2)
const nsec = process.env.BOT_NSEC
if (!path || urls.length === 0 || !nsec?.startsWith('nsec1')) {
  console.error('Usage: BOT_NSEC=nsec1... npx tsx examples/bot/main.ts CHECKPOINT_FILE RELAY_URL...')
  process.exit(2)
}

const secretKey = decode(nsec as `nsec1${string}`).data
const pubkey = getPublicKey(secretKey)
const pool = new RelayPool()
const options = { live: true, checkpoints: true, resume: await loadCheckpoint(path) }

// The loop takes one message at a time, so a checkpoint is saved only after the replies that it covers.
for await (const message of iterate(pool, urls, { kinds: [1], '#p': [pubkey] }, options)) {
  if (message.type === 'checkpoint') await saveCheckpoint(path, message.checkpoint)
  if (message.type === 'status' && message.status.state === 'incomplete') {
    console.error(`${message.relay}: ${plainText(message.status.detail, 200)}`)
  }
  if (message.type === 'event' && message.event.pubkey !== pubkey) {
    const isAccepted = await deliver(pool, urls, finalizeEvent(replyTo(message.event), secretKey))
    console.log(`${isAccepted ? 'replied to' : 'every relay refused the reply to'} ${message.event.id}`)
  }
}
