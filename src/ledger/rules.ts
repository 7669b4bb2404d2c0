/**
 * What a page settles. A relay fills a page with its newest matches, so a page settles the seconds newer than its
 * end. Its own last second may go on, and a short page proves nothing, since relays drop events after applying
 * the limit. So a span ends only on `finish`, on a page that crosses its `since`, or on a page with nothing more.
 */
import { hadRoom, hidesEvents, sizesFor, withCut, withPage } from './capacity'
import { giveUp, type Ledger, replace, type Span, settle } from './ledger'
import { readLookup } from './lookup'
import { oweOrderTest, readOrderTest, splitUnordered } from './order'
import { type Circumstances, cursorOf, type Page, timesInRange } from './page'
import { foldGuess, withProgress } from './parallel'
import { exhaust, isFinished, isUncut, MAX_MISSES, NOT_BACK, type Reading, splitBarren, stall } from './reading'
import { retryOfEdge } from './request'
import { readProbe, readTie, tieAt } from './ties'

/** The ledger after a page for one of its spans. */
export function readPage(before: Ledger, span: Span, page: Page, circumstances: Circumstances): Ledger {
  const size = { frames: page.frames, limit: page.request.limit }
  const times = timesInRange(page)
  const more = page.hints.includes('more')
  const saidFinish = page.hints.includes('finish') && !more
  const reading = { ...circumstances, page, size, times, more, saidFinish }
  const ledger: Ledger = {
    ...before,
    capacity: withPage(before.capacity, size),
    inclusive: times.includes(page.request.until ?? -1) || before.inclusive,
  }
  if (span.tie?.step === 'probe') return readProbe(ledger, span, size.limit, circumstances)
  if (span.lists.search !== undefined) {
    if (isFinished(ledger, reading)) return settle(ledger, span, 'finish')
    return giveUp(ledger, span, {
      reason: 'unpageable',
      detail: 'search results are ranked, so only one page can be read',
    })
  }
  if (span.lists.ids) return readLookup(ledger, span, span.lists.ids, reading)
  if (span.expected !== undefined) return readOrderTest(ledger, span, span.expected, reading)
  if (span.stuck) return readPast(ledger, span, span.stuck, reading)
  return checkEdge(ledger, span, reading) ?? readWithin(learnFromEdge(ledger, span, times), span, reading)
}

/** Events older than the last page's show that it was cut off, and that a `finish` on it was false. */
function learnFromEdge(ledger: Ledger, { edge }: Span, times: readonly number[]): Ledger {
  if (!edge || !times.some((time) => time < edge.oldest)) return ledger
  return { ...ledger, capacity: withCut(ledger.capacity, edge), ...(edge.saidFinish && { contradicted: true }) }
}

/**
 * The overlap is a check. If the edge does not come back, the bounds may be exclusive, the event may have been
 * deleted, or the relay may be answering with empty pages. Returns undefined if the page can be read.
 */
function checkEdge(ledger: Ledger, span: Span, reading: Reading): Ledger | undefined {
  const { times } = reading
  const retry = retryOfEdge(span)
  const cameBack = times.includes(span.until)
  if (!span.edge || (cameBack && retry !== 'rewound')) return undefined
  if (retry !== 'none' && times.some((time) => time < span.until)) return undefined
  if (retry !== 'none' && times.length > 0 && !cameBack) {
    // The relay does answer, so the edge was deleted.
    return stall(ledger, span, { ...span, edge: undefined, misses: 0 })
  }
  const misses = (span.misses ?? 0) + 1
  if (misses > MAX_MISSES) return giveUp(ledger, span, NOT_BACK)
  return replace({ ...ledger, inclusive: ledger.inclusive ?? false }, span, { ...span, misses })
}

function readWithin(ledger: Ledger, span: Span, reading: Reading): Ledger {
  const { page } = reading
  if (isFinished(ledger, reading)) return exhaust(ledger, span, reading)

  const times = reading.times.filter((time) => time <= span.until)
  const cursor = cursorOf(times, span.until)
  const hasMoved = times.length > 0 && (cursor < span.until || !(span.edge || span.tie))
  const hasRoom = isUncut(ledger, reading)
  if (hasMoved && hasRoom) return advance(ledger, span, cursor, times, reading)
  if (hasMoved) {
    return (
      splitUnordered(ledger, span, times) ??
      advance(oweOrderTest(ledger, span, cursor, times), span, cursor, times, reading)
    )
  }

  if (!hasRoom && page.times.some((time) => time > (page.request.until ?? Infinity))) {
    return giveUp(ledger, span, { reason: 'protocol', detail: 'the relay ignores until' })
  }
  if (times.length > 0) return readOneSecond(ledger, span, reading)
  // Only the extra second came, which shows that `until` is inclusive. Ask again without it.
  if (reading.times.length > 0 && span.until > 0) return stall(ledger, span, span)
  if (!hasRoom) return splitBarren(ledger, span, reading)
  return span.guess ? foldGuess(ledger, span) : exhaust(ledger, span, reading)
}

function advance(before: Ledger, span: Span, cursor: number, times: readonly number[], reading: Reading): Ledger {
  const { ledger, pace } = withProgress(before, span, cursor, times, reading.size)
  if (cursor < span.since) {
    // A span above its floor hands over to the one below it, which gives the evidence.
    return span.since === span.floor ? settle(ledger, span, 'exhausted') : replace(ledger, span)
  }
  const edge = {
    ...reading.size,
    from: reading.page.request.until ?? Infinity,
    oldest: times.reduce((a, b) => Math.min(a, b)),
    more: reading.more,
    saidFinish: reading.saidFinish,
  }
  return replace(ledger, span, { ...span, until: cursor, edge, misses: 0, pace, guess: false })
}

/** The page holds the span's newest second and nothing older. Either history ends here, or the second is crowded. */
function readOneSecond(ledger: Ledger, span: Span, reading: Reading): Ledger {
  const { size, more } = reading
  if (span.tie) return readTie(ledger, span, { ...size, more }, reading)
  const isLoneEvent = size.frames === 1 && !more && sizesFor(ledger.capacity, size.limit).largest > 1
  if (isLoneEvent && !hidesEvents(ledger.capacity, size.limit)) return exhaust(ledger, span, reading)
  if (span.until > span.floor) return replace(ledger, span, { ...span, stuck: { ...size, more }, misses: 0 })
  if (isUncut(ledger, reading)) return exhaust(ledger, span, reading)
  return replace(ledger, span, tieAt(span, size.limit))
}

/** Reads the page that looked past a second. If anything is older, then the page of that second was cut off. */
function readPast(before: Ledger, span: Span, stuck: NonNullable<Span['stuck']>, reading: Reading): Ledger {
  const hasOlder = reading.times.some((time) => time < span.until)
  const ledger = hasOlder
    ? learnFromEdge({ ...before, capacity: withCut(before.capacity, stuck) }, span, reading.times)
    : before
  const isWhole = !hasOlder && !stuck.more && hadRoom(ledger.capacity, stuck, reading.statedCap)
  const rest: Span = { ...span, until: span.until - 1, edge: undefined, stuck: undefined }
  return readWithin(replace(ledger, span, rest, ...(isWhole ? [] : [tieAt(span, stuck.limit)])), rest, reading)
}
