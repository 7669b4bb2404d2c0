/**
 * Histories, filters and relays for the properties of deployed behaviour. A case is a few small records, from which its
 * events are made, so that a failure prints and shrinks well.
 */
import fc from 'fast-check'
import { type Behaviour, testAuthor } from 'rx-eose/testing'
import { DEPLOYED, EXPIRED } from '../support/deployed'
import { hex, range } from '../support/fixtures'
import { T } from '../support/harness'
import { AUTHORS, idOf, inOrder, matches } from './model'

export const READER = testAuthor(9)
const STRANGER = hex(99)
const PRIVATE_KINDS = [4, 1059]
const PROFILES = 120
const LONG_TOPIC = 'é'.repeat(51)
export const isPrivate = (kind: number) => PRIVATE_KINDS.includes(kind)

const plain = { noNullPrototype: true }
const sometimes = (arbitrary, usual = undefined) => fc.oneof(fc.constant(usual), fc.constant(usual), arbitrary)

/** What the nth event of a stretch has that a note has not. */
const SORTS = {
  notes: () => ({}),
  mixed: (n) => ({ kind: n % 5 < 2 ? 7 : 1, to: n % 7 < 3 ? STRANGER : READER.pubkey }),
  profiles: () => ({ kind: 0 }),
  hinted: () => ({ hint: ['wss://hint.test'] }),
  quoted: () => ({ topic: 'x"y' }),
  // A longer value's next letter sorts it before, among or after the events of the topic that it begins with.
  'longer topics': (n) => ({ topic: ['a', 'a-', 'ae', 'az', 'b'][n % 5], also: n % 3 ? [] : [['t', 'a']] }),
  'odd topics': (n) => ({ topic: ['r&d', LONG_TOPIC, '', 'a'][n % 4] }),
  labels: () => ({ kind: 40_000 }),
  expired: () => ({ isExpired: true }),
  'some expired': (n) => ({ isExpired: n % 5 === 0 }),
  'messages to others': () => ({ kind: 4, to: STRANGER }),
  'some messages': (n) => (n % 5 === 0 ? { kind: 4, to: n % 3 ? STRANGER : READER.pubkey } : {}),
  'wraps to the reader': () => ({ kind: 1059 }),
}
export type Sort = keyof typeof SORTS

/** Stretches of history, newest first. With a step of 0, one shares a second with the end of the one before. */
export const stretchesOf = (sorts: Sort[], steps = [1, 60, 60, 100_000, 0]) =>
  fc.array(
    fc.record(
      {
        sort: fc.constantFrom('notes', 'mixed', ...sorts, ...sorts),
        length: fc.oneof({ weight: 15, arbitrary: fc.constantFrom(1, 5, 19, 25, 45, 60, 110) }, fc.constant(510)),
        step: fc.constantFrom(...steps),
      },
      plain,
    ),
    { minLength: 1, maxLength: 4 },
  )

export function eventsOf(stretches) {
  const events = []
  let [time, profiles] = [T, 0]
  for (const { sort, length, step } of stretches) {
    for (const index of range(length)) {
      const serial = events.length + 1
      const {
        kind = 1,
        to = READER.pubkey,
        topic = 'abc'[serial % 3],
        hint = [],
        also = [],
        isExpired,
      } = SORTS[sort](index)
      if (kind === 0 && ++profiles > PROFILES) break
      time -= step
      events.push({
        id: idOf(serial),
        pubkey: kind === 0 ? hex(1 + ((profiles * 37) % PROFILES)) : AUTHORS[serial % 4],
        created_at: time,
        kind,
        tags: [['p', to, ...hint], ['t', topic], ...also, ...(isExpired ? [EXPIRED] : [])],
        content: '',
        sig: hex(0).repeat(2),
      })
    }
  }
  return events
}

const nobody = (count: number) => range(count).map((index) => hex(1000 + index))
const LISTS = {
  all: {},
  notes: { kinds: [1] },
  'one author': { authors: [AUTHORS[0]] },
  authors: { authors: AUTHORS },
  'notes by authors': { authors: AUTHORS.slice(1), kinds: [1, 7] },
  '400 authors': { authors: [...nobody(396), ...AUTHORS], kinds: [1] },
  '260 authors, any kind': { authors: [AUTHORS[0], ...nobody(258), AUTHORS[1]] },
  mentions: { '#p': [READER.pubkey] },
  'mentions by authors': { authors: AUTHORS.slice(1), '#p': [READER.pubkey] },
  'replies by authors': { authors: AUTHORS, kinds: [1], '#p': [READER.pubkey] },
  '60 mentioned': { kinds: [1, 7], '#p': [...nobody(59), READER.pubkey] },
  topics: { kinds: [1], '#t': ['a', 'x"y'] },
  'one topic': { '#t': ['a'] },
  'odd topics': { '#t': ['r&d', LONG_TOPIC, 'b'] },
  'odd topics by authors': { authors: AUTHORS.slice(1), '#t': ['r&d', LONG_TOPIC, ''] },
  'two tags': { '#p': [READER.pubkey], '#t': ['a', 'b'] },
  inbox: { kinds: [1, 4, 1059], '#p': [READER.pubkey] },
  'notes and messages': { kinds: [1, 4] },
  messages: { kinds: PRIVATE_KINDS },
  profiles: { kinds: [0], authors: range(PROFILES).map((index) => hex(index + 1)) },
  '30 ids': { ids: range(30).map((index) => idOf(1 + index * 3)) },
  '200 ids': { ids: range(200).map((index) => idOf(1 + index)) },
  'ids and a tag': { ids: range(70).map((index) => idOf(1 + index * 2)), '#t': ['a'] },
}
export type Lists = keyof typeof LISTS
export const ALL_LISTS = Object.keys(LISTS) as Lists[]

/** `from` and `to` say how far down the history the bounds are, in per cent. */
export const questionsOf = (lists: Lists[]) =>
  fc.record(
    {
      lists: fc.constantFrom(...lists),
      limit: sometimes(fc.constantFrom(1, 10, 40, 130)),
      from: sometimes(fc.constantFrom(50, 80, 99)),
      to: sometimes(fc.constantFrom(0, 20, 50)),
    },
    plain,
  )

export function filterOf({ lists, limit, from, to }, events) {
  const timeAt = (share) => events[Math.floor((events.length * share) / 100)].created_at
  return {
    ...LISTS[lists],
    ...(from !== undefined && { since: timeAt(from) }),
    ...(to !== undefined && { until: timeAt(to) }),
    ...(limit && { limit }),
  }
}

const isExpired = ({ tags }) => tags.some(([name]) => name === EXPIRED[0])
const isTo = ({ tags }, pubkey) => tags[0][1] === pubkey
const keepsMessages = (event, reader) => isPrivate(event.kind) && !isTo(event, reader)
const keepsWraps = (event, reader) => event.kind === 1059 && !isTo(event, reader)
const allows = (event, pubkeys) => !keepsMessages(event, pubkeys[0])

/** A relay's behaviour, with the model's own account of it. */
interface Quirk {
  readonly behaviour: Behaviour
  /** Whether the event is kept from this reader, who is undefined if anonymous. */
  readonly keeps?: (event, reader: string | undefined) => boolean
  /** Whether a client with a signer can tell that it has to sign in. */
  readonly invites?: (filter, policy: string, hasHints: boolean) => boolean
}

const onConnect = { unauthenticated: 'serve' } as const
const byKinds = ({ kinds }, policy, hasHints) =>
  // After a `finish`, no REQ may be spent on drawing a challenge.
  hasHints ? Boolean(kinds?.every(isPrivate)) : (kinds?.some(isPrivate) ?? policy === 'eager')

/**
 * What needs a name is only here under that name: tags that are not found, `ids` with a tag, the scans of tags, and
 * silence for broad filters. From a nameless relay, each looks just like an ordinary answer.
 */
export const QUIRKS = {
  strfry: { behaviour: DEPLOYED.strfry, keeps: keepsMessages, invites: byKinds },
  strfryAsShipped: { behaviour: DEPLOYED.strfryAsShipped, keeps: keepsMessages },
  nostream: { behaviour: DEPLOYED.nostream, keeps: isExpired },
  khatru: { behaviour: DEPLOYED.khatru },
  khatruOnBadger: { behaviour: DEPLOYED.khatruOnBadger },
  khatruOnSqlite: { behaviour: DEPLOYED.khatruOnSqlite },
  cagliostr: {
    behaviour: DEPLOYED.cagliostr,
    keeps: (event, reader) => isExpired(event) || keepsWraps(event, reader),
    invites: ({ kinds }, policy) => policy === 'eager' || Boolean(kinds?.includes(1059)),
  },
  nostrRsRelay: { behaviour: DEPLOYED.nostrRsRelay },
  nosflare: { behaviour: DEPLOYED.nosflare },

  expiry: { behaviour: { hiddenAfterLimit: isExpired }, keeps: isExpired },
  privateKinds: { behaviour: { privateKinds: PRIVATE_KINDS }, keeps: keepsMessages, invites: byKinds },
  members: {
    behaviour: { visibility: { allows, afterLimit: true }, auth: onConnect },
    keeps: keepsMessages,
    invites: (_, policy) => policy === 'eager',
  },
  setsHide: { behaviour: { setsHideAfterLimit: true } },
  setsList: { behaviour: { setsListHidden: true } },
  shortLists: { behaviour: { dislikes: ({ authors = [], ids = [] }) => authors.length + ids.length > 150 } },
  hashOrder: { behaviour: { idsInHashOrder: true } },
  unordered: { behaviour: { unorderedReplaceables: true } },
  pinned: { behaviour: { pinned: { ids: [idOf(24)] } } },
} satisfies Record<string, Quirk>
export type QuirkName = keyof typeof QUIRKS

/** Software as it comes, or with a cap that the operator has lowered, so that short histories fill its pages. */
export const named = (name: QuirkName) =>
  fc.record({ quirks: fc.constant([name]), cap: fc.constantFrom(undefined, 50, 100), statesCap: fc.boolean() }, plain)

export const nameless = (always: QuirkName[], perhaps: QuirkName[] = []) =>
  fc.record(
    {
      quirks: fc.subarray(perhaps).map((some) => [...always, ...some]),
      cap: fc.constantFrom(50, 100),
      statesCap: fc.boolean(),
      hints: fc.constantFrom(false, false, true, 'more-only', 'finish-only'),
      negentropy: fc.constantFrom('notice', 'answers'),
      order: fc.constantFrom('descending', 'descending', 'ascending'),
      exclusiveBounds: sometimes(fc.constant('both')),
    },
    plain,
  )

export function relayOf({ quirks: names, cap, statesCap, ...rest }) {
  const quirks: Quirk[] = names.map((name) => QUIRKS[name])
  const behaviour = Object.assign({}, ...quirks.map((quirk) => quirk.behaviour), rest)
  // The relays that had exclusive bounds are older than NIP-77.
  if (behaviour.negentropy === 'answers') behaviour.exclusiveBounds = undefined
  // The one with profiles in no order is older than NIP-67, and a relay that sends hints is spared that test.
  if (behaviour.unorderedReplaceables) behaviour.hints = false
  if (cap) {
    const { limitation } = behaviour.info ?? {}
    const isStated = statesCap || limitation?.max_limit
    Object.assign(behaviour, {
      cap,
      info: { ...behaviour.info, limitation: { ...limitation, ...(isStated && { max_limit: cap }) } },
      // khatru sends a quarter of its maximum for a larger limit, and no store has a maximum this low.
      ...(behaviour.overCap?.sends && { overCap: undefined }),
    })
  }
  return {
    behaviour,
    keeps: (event, reader) => quirks.some((quirk) => quirk.keeps?.(event, reader)),
    invites: (filter, policy) => quirks.some((quirk) => quirk.invites?.(filter, policy, Boolean(behaviour.hints))),
  }
}

/**
 * A run of hidden events that fills the largest page looks just like the end, unless the relay says `more` or the
 * client has a reason to ask for a NIP-77 set. So does a second with so many that a full page shows under 20 others.
 * No client could detect either, so both are shortened.
 */
export function withinReach(events, { behaviour, keeps }, filters, asksForSets: boolean, cap: number) {
  const hasSets = behaviour.negentropy === 'answers' && (asksForSets || behaviour.info?.software)
  if (hasSets || behaviour.hints === true || behaviour.hints === 'more-only') return events
  // Private kinds may be asked for apart from the others, and nostream takes no tag beside `ids` or another tag.
  const views = filters.flatMap(({ kinds, ...rest }) => [
    { ...rest, kinds },
    { ...rest, kinds, ...((rest.ids || rest['#p']) && { '#t': undefined }) },
    { ...rest, kinds: (kinds ?? PRIVATE_KINDS).filter(isPrivate) },
    { ...rest, kinds: kinds?.filter((kind) => !isPrivate(kind)) },
  ])
  return views.reduce((kept, view) => {
    let run = 0
    const inSecond = {}
    return kept.filter((event) => {
      if (!matches(view, event)) return true
      run = keeps(event, undefined) ? run + 1 : 0
      if (run === 0) return true
      inSecond[event.created_at] = (inSecond[event.created_at] ?? 0) + 1
      return run <= cap - 5 && inSecond[event.created_at] <= cap - 25
    })
  }, inOrder(events))
}
