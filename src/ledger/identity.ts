/** Who read matters: what was read as one identity, or as none, settles nothing for another. */
import { owe, withGap } from './edits'
import { askedOf, type Ledger, type Outcome, type Part } from './ledger'
import { open } from './open'
import { oweOutage } from './outages'
import type { Rule } from './rules'

const MAX_RESTARTS = 3

/** What a sign-in would have shown can lie anywhere in a filter, also where pages have settled. */
export function withAuthGap(code: Rule, ledger: Ledger, part: Part, detail: string): Ledger {
  return withGap(code, ledger, askedOf(ledger, part), { reason: 'auth', detail })
}

/** Owes everything again. Span ids go on from the old ledger's, whose pages may still be in flight. */
function reopen({ plan, openedAt, carried, filters, identity, traits, nextId }: Ledger): Ledger {
  const fresh = owe(open(plan, openedAt, undefined, traits.habits, nextId), carried)
  const owing = plan.live ? oweOutage(fresh) : fresh
  return {
    ...owing,
    carried,
    identity,
    filters: owing.filters.map((asked) => ({ ...asked, asOf: filters[asked.filter]?.asOf ?? openedAt })),
  }
}

export function readAs(before: Ledger, pubkey: string, wasAsked: boolean): Outcome {
  const was = before.identity
  const isSame = (was.pubkey ?? pubkey) === pubkey
  const identity = { ...was, pubkey: isSame ? pubkey : '', isNeeded: was.isNeeded || wasAsked }
  if (isSame || !identity.isNeeded || !pubkey) {
    const isNews = identity.pubkey !== was.pubkey || identity.isNeeded !== was.isNeeded
    return { rule: 'same-reader', ledger: isNews ? { ...before, identity } : before }
  }
  const restarts = was.restarts + 1
  if (restarts <= MAX_RESTARTS) {
    return { rule: 'read-again', ledger: reopen({ ...before, identity: { ...identity, pubkey: undefined, restarts } }) }
  }
  const lose = (ledger: Ledger, asked: Part): Ledger =>
    withAuthGap('sign-in-lost', ledger, asked, 'the sign-in keeps getting lost')
  return { rule: 'sign-in-lost', ledger: before.filters.reduce(lose, { ...before, identity }) }
}

/** Only a page can lead to a sign-in, and with `limit: 0` there would be none. */
export function onAuthHint(before: Ledger): Outcome {
  const ledger = { ...before, identity: { ...before.identity, isNeeded: true } }
  return { rule: 'sign-in-wanted', ledger: ledger.spans.length === 0 ? oweOutage(ledger, 0) : ledger }
}
