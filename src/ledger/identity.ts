/** Who read matters: what was read as one identity, or as none, settles nothing for another. */
import { withFilters, withGap } from './edits'
import type { Input } from './input'
import { activeIn, askedOf, type Identity, type Ledger, type Outcome, type Part } from './ledger'
import { blank, oweAnew, toAsked } from './open'
import { arrivalsFrom, arrivalsOf, oweArrivals } from './outages'
import type { Rule } from './rules'

const MAX_RESTARTS = 3

/** What a sign-in would have shown can lie anywhere in a filter, also where pages have settled. */
export function withAuthGap(code: Rule, ledger: Ledger, part: Part, detail: string): Ledger {
  return withGap(code, ledger, askedOf(ledger, part), { reason: 'auth', detail })
}

/** Owes everything again. Span ids go on from the old ledger's, whose pages may still be in flight. */
function readAgain(before: Ledger, identity: Identity): Outcome {
  const { plan, active, carried, traits, nextId } = before
  const filters = before.filters.map(({ given, filter, addedAt, floor, isResumed, isWithdrawn }) => ({
    ...toAsked(given, filter, addedAt),
    floor,
    isResumed,
    isWithdrawn,
  }))
  const empty = { ...blank(plan, 0, undefined, traits.habits), filters, active, carried, identity, nextId }
  const asked = activeIn(empty)
  const fresh = oweAnew(empty, [...asked, ...carried], asked)
  const ledger = plan.live
    ? oweArrivals(
        fresh,
        asked.flatMap((each) => arrivalsOf(fresh, each)),
      )
    : fresh
  return { rule: 'read-again', ledger: withFilters(ledger, active, (each) => ({ asOf: askedOf(before, each).asOf })) }
}

export function readAs(before: Ledger, pubkey: string, wasAsked: boolean): Outcome {
  const was = before.identity
  const isSame = (was.pubkey ?? pubkey) === pubkey
  const isNeeded = was.isNeeded || wasAsked
  const identity = { ...was, pubkey: isSame ? pubkey : '', signedAs: pubkey || was.signedAs, isNeeded }
  const isAnother = was.signedAs !== '' && was.signedAs !== pubkey
  if (isSame || !pubkey || !(isNeeded || isAnother || before.plan.isEager)) {
    return { rule: 'same-reader', ledger: { ...before, identity } }
  }
  const restarts = was.restarts + 1
  if (restarts <= MAX_RESTARTS) return readAgain(before, { pubkey: undefined, signedAs: '', isNeeded: true, restarts })
  const lose = (ledger: Ledger, asked: Part): Ledger =>
    withAuthGap('sign-in-lost', ledger, asked, 'the sign-in keeps getting lost')
  return { rule: 'sign-in-lost', ledger: activeIn(before).reduce(lose, { ...before, identity }) }
}

/** Any of those events may be one that only this reader is shown, whoever their page was sent as. */
export function onSigned(before: Ledger, pubkey: string): Outcome {
  const { identity } = before
  // A signer that cannot be asked for its key has now shown it, and the store may have claims for that.
  const isNews = activeIn(before).some(({ recalled }) => recalled && recalled.pubkey !== pubkey)
  if (isNews && identity.pubkey === undefined && identity.restarts === 0)
    return readAgain(before, { ...identity, restarts: 1 })
  if (identity.signedAs)
    return readAs({ ...before, identity: { ...identity, pubkey: identity.signedAs } }, pubkey, false)
  return { rule: 'same-reader', ledger: { ...before, identity: { ...identity, signedAs: pubkey } } }
}

/** Someone else is reading from now on. All is read again if it has depended on who that is. */
export function onNewReader(before: Ledger, { isEager, wasPersonal }: Extract<Input, { type: 'reader' }>): Outcome {
  const { identity, gaps, plan } = before
  const ledger = { ...before, plan: { ...plan, isEager } }
  const wasAsked = identity.isNeeded || gaps.some(({ reason }) => reason === 'auth')
  if (!wasPersonal && !identity.signedAs && !wasAsked && !isEager) return { rule: 'same-reader', ledger }
  return readAgain(ledger, { pubkey: undefined, signedAs: '', isNeeded: false, restarts: 0 })
}

/** Only a page can lead to a sign-in, and with `limit: 0` there would be none. */
export function onAuthHint(before: Ledger, part: Pick<Part, 'filter'>): Outcome {
  const ledger = { ...before, identity: { ...before.identity, isNeeded: true } }
  const asked = askedOf(ledger, part)
  const arrivals = ledger.spans.length === 0 ? arrivalsOf(ledger, asked, arrivalsFrom(ledger, asked, 0)) : []
  return { rule: 'sign-in-wanted', ledger: arrivals.length > 0 ? oweArrivals(ledger, arrivals) : ledger }
}
