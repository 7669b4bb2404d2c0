/** The request for one span, from its sending to the input that it ends in. */
import type { Circumstances } from '../ledger/input'
import type { Span } from '../ledger/ledger'
import { pageSizeFor } from '../ledger/next'
import { isProbe, listsFor, requestFor } from '../ledger/request'
import type { SyncStep } from '../ledger/steps/step'
import type { Listing } from '../ledger/steps/sync'
import { matcher } from '../protocol/filter'
import { dependsOnSoftware, tagsToOmit } from '../protocol/software'
import { refusalOf, toFailure } from '../relay/fault'
import { type PageNews, type PageOrder, PageRequest, type PageResult } from '../relay/page-request'
import { nowInSeconds } from '../relay/time'
import type { Line } from './line'

/** Once it is cancelled, it dispatches nothing more. */
export interface Flight {
  cancel(): void
}

const NO_SET: Listing = { verdict: 'unusable', missing: [] }

function fetchPage(line: Line, span: Span): Flight {
  const { queue, dispatch } = line
  const { connection } = queue
  const { id, step } = span
  const lists = listsFor(span, tagsToOmit(connection.info, span.lists))
  // Down to the floor, because the span may be extended that far before the page ends.
  const isOwed = matcher({ ...span.lists, since: 'floor' in step ? step.floor : span.since, until: span.until })
  const circumstances = (): Circumstances => ({ info: connection.info, now: nowInSeconds() })
  const release = connection.hold()
  let isCancelled = false

  /** What a page proves can depend on which software sent it, and on which of its `ids` are genuine. */
  const land = ({ page, authFailure, loweredLimit }: PageResult): void => {
    const read = (): void => {
      if (!isCancelled) dispatch({ type: 'page', span: id, page, authFailure, loweredLimit, ...circumstances() })
    }
    const whenVerified = (): void => (span.lists.ids ? line.receiver.whenVerified(read) : read())
    if (connection.info !== undefined || !dependsOnSoftware(span.lists)) whenVerified()
    else void connection.loadInfo().then(whenVerified)
  }
  const onNews = (news: PageNews): void => {
    if (isCancelled) return
    if (news.type === 'events') dispatch({ ...news, part: span, events: news.events.filter(isOwed) })
    else if (news.type === 'done') {
      const { page, readAs, askedForAuth } = news
      if (!isProbe(span)) dispatch({ type: 'answered', hints: page.hints, pubkey: readAs, wasAsked: askedForAuth })
      land(news)
    } else if (news.type === 'failed') {
      const { fault, limit } = news
      const failure = { ...toFailure(fault), refusal: refusalOf(fault), limit, ...circumstances() }
      dispatch(fault.isRelayWide ? { type: 'broken', fault } : { type: 'failed', span: id, ...failure })
    } else dispatch(news)
  }
  const order: PageOrder = {
    lists,
    isProbe: isProbe(span),
    isGuess: step.type === 'page' && step.isGuess,
    request: () => requestFor(line.ledger, { ...span, lists }, queue.allowance.limits, pageSizeFor(span, line.demand)),
    needsAuth: () => line.ledger.identity.isNeeded,
  }
  const request = new PageRequest(queue, order, onNews)
  return {
    cancel() {
      isCancelled = true
      request.cancel()
      release()
    },
  }
}

function fetchSet(line: Line, span: Span<SyncStep>): Flight {
  const { queue } = line
  const abort = new AbortController()
  // A set that was listed without the sign-in that pages needed may lack what only that shows.
  const session = queue.connection.auth?.session
  const isSameReader = (): boolean =>
    !line.ledger.identity.isNeeded || (session !== undefined && session === queue.connection.auth?.session)
  void import('./reconcile')
    .then(({ reconcile }) => reconcile(queue, line.ledger, span, line.receiver.known, abort.signal))
    .catch(() => NO_SET)
    .then((listing) => {
      if (!abort.signal.aborted)
        line.dispatch({ type: 'listing', span: span.id, ...(isSameReader() ? listing : NO_SET) })
    })
  return { cancel: () => abort.abort() }
}

export function fly(line: Line, span: Span): Flight {
  const { step } = span
  return step.type === 'sync' ? fetchSet(line, { ...span, step }) : fetchPage(line, span)
}
