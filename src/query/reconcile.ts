/**
 * NIP-77, as the last way into a crowded second and as a cross-check of what was paged. It only ever adds events,
 * gaps or evidence. This module is loaded when it is first needed.
 */
import { ASSUMED_CAP, largestPage } from '../paging/capacity'
import { giveUp, type Ledger, replace, type Span, settle, toFilter, withGap } from '../paging/ledger'
import type { NostrEvent } from '../protocol/event'
import { type Filter, matcher } from '../protocol/filter'
import { compareSets, type Difference } from '../relay/negentropy'
import type { RequestQueue } from '../relay/queue'

type Edit = (ledger: Ledger, span: Span) => Ledger
type Compare = (filter: Filter, ours: readonly NostrEvent[], enough?: number) => Promise<Difference | undefined>

const IDS_PER_REQUEST = 100

/** Owes the listed ids. Each stays in a gap until it has been found, since a relay can list what it does not serve. */
function oweIds(before: Ledger, span: Span, ids: readonly string[]): Ledger {
  const { part, since, until, arrivals } = span
  const length = Math.max(1, Math.min(IDS_PER_REQUEST, largestPage(before.capacity) || IDS_PER_REQUEST))
  let ledger = before
  for (let start = 0; start < ids.length; start += length) {
    // The other lists stay, because a relay's word that an id matches them is not enough.
    const range = { part, since, until, arrivals, lists: { ...span.lists, ids: ids.slice(start, start + length) } }
    ledger = replace(ledger, undefined, { ...range, floor: since })
    ledger = withGap(ledger, range, {
      reason: 'protocol',
      detail: 'the relay lists events by NIP-77 that it does not send',
    })
  }
  return ledger
}

/** khatru can cut a set at its cap in silence. A set is whole if the relay can be seen to give a larger one. */
async function isWhole(
  compare: Compare,
  ledger: Ledger,
  span: Span,
  size: number,
  ours: readonly NostrEvent[],
): Promise<boolean> {
  const largest = largestPage(ledger.capacity)
  if (size < Math.max(largest, ASSUMED_CAP)) return true
  // A set that was cut has lost its oldest part, which a set of that part alone then shows.
  const oldest = ours.reduce((time, event) => Math.min(time, event.created_at), Infinity)
  const tail = ours.filter((event) => event.created_at === oldest)
  if (tail.length < ours.length && size === ours.length) {
    return (
      (
        await compare(
          { ...toFilter(span), until: oldest + 1 },
          ours.filter((event) => event.created_at <= oldest + 1),
        )
      )?.missing.length === 0
    )
  }
  for (const lists of [span.lists, {}]) {
    const broader = await compare({ ...lists, limit: size + 1 }, [], size + 1)
    if (broader && broader.size > size) return true
  }
  // With nothing larger to show, the set passes only if it exceeds the cap on pages and the relay has nothing else.
  const isRound = size % 100 === 0 || size % largest === 0 || (size & (size - 1)) === 0
  return size > largest && !isRound && ledger.useful <= 1
}

/** Talks to the relay, and returns what that does to the ledger. `unavailable` is the outcome without evidence. */
export async function reconcile(
  queue: RequestQueue,
  before: Ledger,
  asked: Span,
  known: readonly NostrEvent[],
  unavailable: Edit,
  signal: AbortSignal,
): Promise<Edit> {
  // Ids that were listed and then not served would only be listed again.
  if (asked.reconcile === 'tie' && asked.lists.ids) return unavailable
  const compare: Compare = (filter, ours, enough) => compareSets(queue, filter, ours, signal, enough)
  const isTie = asked.reconcile === 'tie'
  const matches = matcher(toFilter(asked))
  const ours = isTie ? [] : [...new Map(known.filter(matches).map((event) => [event.id, event])).values()]
  const difference = await compare(toFilter(asked), ours)
  if (!difference) return unavailable
  const { missing, unlisted, size } = difference
  // A crowded second filled a page, so a smaller set is not the set of that second.
  const isShort = unlisted > 0 || (isTie && (size < (asked.tie?.best?.frames ?? 1) || before.inclusive !== true))
  const isEvidence = !isShort && (await isWhole(compare, before, asked, size, ours))

  return (current, span) => {
    const ledger = oweIds(current, span, missing)
    if (isTie) return isEvidence ? settle(ledger, span, 'exhausted') : unavailable(ledger, span)
    if (!isEvidence && missing.length > 0) {
      return giveUp(ledger, span, {
        reason: 'protocol',
        detail: 'paging missed events, and the NIP-77 set may be cut short too',
      })
    }
    if (!isEvidence) return unavailable(ledger, span)
    const reconciled = Object.assign([...ledger.reconciled], { [span.part]: ledger.reconciled[span.part] ?? true })
    return { ...replace(ledger, span), reconciled }
  }
}
