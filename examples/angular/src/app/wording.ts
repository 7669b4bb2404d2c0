import type { Evidence, Reason, TimeRange } from 'rx-eose'
import type { Coverage } from './coverage'

export interface Verdict {
  readonly label: string
  readonly tone: 'good' | 'busy' | 'bad'
  readonly explanation: string
}

const EVIDENCE: Record<Evidence, string> = {
  finish: 'The relay said that it has nothing more.',
  exhausted: 'The relay ran out of results. It sends no hints, so this is an inference.',
  reconciled: 'The relay’s own list of ids agrees with what it sent.',
  filter: 'The filter can match nothing more.',
}

export const REASONS: Record<Reason, string> = {
  tie: 'One second holds more notes than the relay will send',
  auth: 'The relay wants a sign-in',
  refused: 'The relay refused',
  timeout: 'The relay fell silent',
  unreachable: 'The relay could not be reached',
  protocol: 'The relay broke the protocol',
  unpageable: 'The relay’s pages give nothing to continue from',
  aborted: 'Reading stopped early',
}

const TIME = new Intl.DateTimeFormat('en', { timeStyle: 'short' })
const SHORT = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' })
const LONG = new Intl.DateTimeFormat('en', { dateStyle: 'medium' })

export function moment(seconds: number): string {
  const date = new Date(seconds * 1000)
  // A note may claim a time that no calendar has.
  if (Number.isNaN(date.getTime())) return 'the far future'
  const today = new Date()
  if (date.toDateString() === today.toDateString()) return TIME.format(date)
  return (date.getFullYear() === today.getFullYear() ? SHORT : LONG).format(date)
}

export function period({ since, until }: TimeRange): string {
  if (until === undefined) return since > 0 ? `Since ${moment(since)}` : 'All of its history'
  if (since === until) return `At ${moment(since)}`
  return since > 0 ? `${moment(since)} to ${moment(until)}` : `Before ${moment(until)}`
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`
}

export function verdictOn({ status, gaps, isWhole }: Coverage): Verdict {
  const busy = (label: string, explanation: string): Verdict => ({ label, tone: 'busy', explanation })
  switch (status.state) {
    case 'complete':
    case 'limited':
    case 'incomplete': {
      if (status.state === 'incomplete' && gaps.length > 0) {
        return { label: 'Incomplete', tone: 'bad', explanation: `Notes may be missing (${status.detail}).` }
      }
      if (!isWhole) return busy('Behind', 'Its history is read, but new notes are not coming through.')
      const explanation = status.state === 'complete' ? EVIDENCE[status.evidence] : 'A retry filled every gap.'
      return { label: 'Complete', tone: 'good', explanation }
    }
    case 'connecting':
      return busy('Connecting', 'Waiting for the relay to answer.')
    case 'authenticating':
      return busy('Signing in', 'The relay asked who is reading.')
    case 'retrying':
      return busy('Reconnecting', 'The connection broke. What it misses will be fetched when it is back.')
    case 'paging': {
      if (status.behindSince !== undefined) return busy('Catching up', `Reading from ${moment(status.behindSince)} on.`)
      const read = status.reached === undefined ? '' : `Read back to ${moment(status.reached)}. `
      return status.paused ? busy('Waiting', `${read}Scroll for more.`) : busy('Fetching', `${read}Asking for more.`)
    }
  }
}
