import { MAX_SECONDS } from '../../protocol/filter-input'
import { type Typed, tidy, wrong } from './text'

const DAY = 86_400
const UNITS: readonly [RegExp, number][] = [
  [/^(s|secs?|seconds?)$/, 1],
  [/^(m|mins?|minutes?)$/, 60],
  [/^(h|hrs?|hours?)$/, 3600],
  [/^(d|days?)$/, DAY],
  [/^(w|weeks?)$/, 7 * DAY],
  [/^(mo|months?)$/, 30 * DAY],
  [/^(y|years?)$/, 365 * DAY],
]
const DURATION = /^(\d+(?:\.\d+)?)\s*([a-z]+)$/i
const ISO =
  /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[t ](\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(z|utc|[+-]\d\d(?::?\d\d)?)?)?$/i
const DAY_AND_MONTH = /^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b/
const FORMS = 'use 2024-01-31, 2024-01-31T12:00:00Z, Unix seconds or 7d'

function secondsOf(text: string, typed: Typed): number | undefined {
  const [, amount, unit = ''] = DURATION.exec(text) ?? []
  if (unit === 'M') throw wrong(typed, `is ambiguous: write ${amount}min for minutes or ${amount}mo for months`)
  const seconds = UNITS.find(([name]) => name.test(unit.toLowerCase()))?.[1]
  return seconds && Number(amount) * seconds
}

/** Seconds, from a number or from a length such as `30s` or `2d`. */
export function readDuration(typed: Typed): number {
  const text = tidy(typed.text)
  const seconds = /^\d+(\.\d+)?$/.test(text) ? Number(text) : secondsOf(text, typed)
  if (seconds === undefined) throw wrong(typed, 'is no length of time: use seconds, or 30s, 10min, 2d')
  return seconds
}

function readUnix(text: string, typed: Typed): number {
  const [, year, month = '01', day = '01'] = /^(19[7-9]\d|20\d\d)(?:(0[1-9]|1[0-2])([0-3]\d)?)?$/.exec(text) ?? []
  if (year)
    throw wrong(typed, `is ambiguous: a date, or Unix seconds in 1970? For the date write ${year}-${month}-${day}`)
  if (Number(text) > MAX_SECONDS) throw wrong(typed, 'looks like milliseconds: use Unix seconds')
  return Number(text)
}

function readIso(match: RegExpExecArray, bound: 'since' | 'until', typed: Typed): number {
  const [, year = '', month = '', day = '', hour, minute = '00', second = '00', zone = 'z'] = match
  const two = (digits: string): string => digits.padStart(2, '0')
  const civil = `${year}-${two(month)}-${two(day)}T${two(hour ?? '0')}:${minute}:${second}`
  const asUtc = new Date(`${civil}Z`)
  const offset = /^[+-]/.test(zone) ? `${zone.slice(0, 3)}:${zone.slice(3).replace(':', '') || '00'}` : 'Z'
  const time = Date.parse(civil + offset) / 1000
  // Date rolls 30 February over into March.
  if (!(time >= 0) || !asUtc.toISOString().startsWith(civil))
    throw wrong(typed, 'is no date on the calendar since 1970')
  return hour === undefined && bound === 'until' ? time + DAY - 1 : time
}

/**
 * Unix seconds, from a date, Unix seconds or an age counted back from `now`. Dates are UTC unless they name an offset,
 * and a day given as `until` counts in full.
 */
export function readTime(typed: Typed, bound: 'since' | 'until', now: number): number {
  const text = tidy(typed.text)
  if (/^\d+$/.test(text)) return readUnix(text, typed)
  const age = /^now$/i.test(text) ? 0 : secondsOf(text.replace(/^-|\s+ago$/gi, ''), typed)
  if (age !== undefined) return Math.max(0, now - Math.round(age))
  const iso = ISO.exec(text)
  if (iso) return readIso(iso, bound, typed)
  if (DAY_AND_MONTH.test(text))
    throw wrong(typed, 'is ambiguous: countries differ on whether day or month comes first. Write YYYY-MM-DD')
  throw wrong(typed, `is no time: ${FORMS}`)
}
