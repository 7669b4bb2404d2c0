// Serves the events of some cards on loopback, and sends back the cards with what each should come to show.
import { once } from 'node:events'
import { TestRelay } from 'rx-eose/testing'

const [{ count, hints, isScattered, latencyMs }] = await once(process, 'message')
const range = (length) => Array.from({ length }, (_, index) => index)
const hex = (number) => (Math.imul(number + 1, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0').repeat(8)

let serial = 1e6
function made(kind, pubkey, tags, content) {
  const id = hex(++serial)
  return { id, pubkey, created_at: 1_700_000_000 - ((serial * 7919) % 1e6), kind, tags, content, sig: id + id }
}

// One card in ten has no profile, another has no parent, and a card has from 0 to 10 reactions.
const cards = range(count).map((card) => {
  const [pubkey, id] = [hex(card), hex(1e5 + card)]
  const parent = made(1, hex(card + 1), [], 'n'.repeat(140))
  return {
    pubkey,
    id,
    parent: parent.id,
    profiles: card % 10 === 3 ? [] : [made(0, pubkey, [], 'p'.repeat(300))],
    parents: card % 10 === 7 ? [] : [parent],
    reactions: range((card * 7) % 11).map((fan) => made(7, hex(fan), [['e', id]], '+')),
  }
})

const serve = (events) => new TestRelay({ events, hints, latencyMs }).listen()
const common = cards.flatMap(({ profiles, parents, reactions }) => [profiles, isScattered ? [] : parents, reactions])
const urls = await Promise.all(range(3).map(() => serve(common.flat())))
const far = await Promise.all(
  range(isScattered ? 5 : 0).map((relay) =>
    serve(cards.flatMap(({ parents }, at) => (at % 5 === relay ? parents : []))),
  ),
)

process.on('disconnect', () => process.exit())
process.send({
  urls,
  cards: cards.map(({ profiles, parents, reactions, ...card }, at) => ({
    ...card,
    relays: isScattered ? [far[at % 5]] : [],
    events: profiles.length + parents.length + reactions.length,
  })),
})
