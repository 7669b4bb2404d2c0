import { type Evidence, isSettled, type Reason, type TimeRange } from 'rx-eose'
import type { Coverage } from './coverage'

export interface Verdict {
  readonly label: string
  readonly tone: 'good' | 'busy' | 'bad'
  readonly explanation: string
}

const EVIDENCE: Record<Evidence, string> = {
  finish: 'The relay said that it has nothing more.',
  exhausted: 'The relay sent nothing more when asked again.',
  reconciled: 'The relay’s own list of notes agrees with what it sent.',
  filter: 'There is nothing more to ask for.',
}

/** Each follows the relay's name. */
export const REASONS: Record<Reason, string> = {
  tie: 'has more notes in one second than it will send',
  auth: 'is only for readers who sign in',
  refused: 'refused',
  timeout: 'did not answer',
  unreachable: 'could not be reached',
  protocol: 'sent something that made no sense',
  unpageable: 'would not send older notes',
  aborted: 'is no longer being read',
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
  if (until === undefined) return since > 0 ? `Since ${moment(since)}` : 'All time'
  if (since === until) return `At ${moment(since)}`
  return since > 0 ? `${moment(since)} to ${moment(until)}` : `Before ${moment(until)}`
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`
}

export function hostOf(url: string): string {
  return url.replace(/^wss?:\/\/|\/$/g, '')
}

export function verdictOn({ status, gaps, isWhole }: Coverage): Verdict {
  const busy = (label: string, explanation: string): Verdict => ({ label, tone: 'busy', explanation })
  if (gaps.length > 0) {
    // Other details are written for programmers. That of a refusal is the relay's own message.
    const said = status.state === 'incomplete' && status.reason === 'refused' ? `It said: “${status.detail}”` : ''
    return { label: 'Incomplete', tone: 'bad', explanation: said }
  }
  if (isSettled(status)) {
    return isWhole && status.state === 'complete'
      ? { label: 'Complete', tone: 'good', explanation: EVIDENCE[status.evidence] }
      : busy('Behind', 'Its history is read, but new notes are not coming through.')
  }
  const read = status.reached === undefined ? '' : `Read back to ${moment(status.reached)}. `
  switch (status.state) {
    case 'connecting':
    case 'authenticating':
      return busy('Connecting', 'Waiting for the relay to answer.')
    case 'retrying':
      return busy('Trying again', 'The last attempt failed. Another will follow.')
    case 'paging':
      if (status.behindSince !== undefined) return busy('Catching up', `Reading from ${moment(status.behindSince)} on.`)
      if (status.paused && status.pending.length === 0) return busy('Waiting', 'All of it is here. Scroll for more.')
      return status.paused ? busy('Waiting', `${read}Scroll for more.`) : busy('Fetching', `${read}Asking for more.`)
  }
}
