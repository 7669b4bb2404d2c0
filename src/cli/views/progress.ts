import { isSettled, type RelayStatus } from '../../index'
import { stateCell } from './report'
import { type Cell, clean, counted, digits, isoTime, paint, type Style, shorten, table, tableWidth } from './text'

/** A relay at one moment. */
export interface Gauge {
  readonly relay: string
  readonly status: RelayStatus
  /** Events a second, lately. */
  readonly rate: number
}

const MIN_URL_WIDTH = 16

/** How far back: with parallel paging the oldest event runs ahead of what is settled. */
function depthOf(status: RelayStatus): string {
  const time = isSettled(status) ? status.oldest : (status.reached ?? status.oldest)
  return time === undefined ? '' : isoTime(time).slice(0, 16).replace('T', ' ')
}

function cellsOf({ relay, status, rate }: Gauge): Cell[] {
  const depth = depthOf(status)
  return [
    { text: relay },
    stateCell(status),
    { text: counted(status.events, 'event'), isNumber: true },
    { text: depth && `back to ${depth}` },
    { text: isSettled(status) ? '' : `${digits(rate)}/s`, isNumber: true },
  ]
}

/** A relay's progress as a line for a log. */
export function progressLine(gauge: Gauge): string {
  const [, ...facts] = cellsOf(gauge).map(({ text }) => text)
  return clean(`${gauge.relay} ${facts.filter(Boolean).join(', ')}`)
}

/**
 * The live display. It is erased by counting lines, so it never fills the width or the height: URLs are shortened,
 * then columns go from the right, and relays that are still working come before those that are done.
 */
export function progressFrame(gauges: readonly Gauge[], footer: string, style: Style, height: number): string[] {
  const width = style.width - 1
  const room = Math.max(1, height - 2)
  const byWork = (a: Gauge, b: Gauge): number => Number(isSettled(a.status)) - Number(isSettled(b.status))
  const shown = gauges.length > room ? [...gauges].sort(byWork).slice(0, room) : gauges
  let rows = shown.map(cellsOf)
  const urlWidth = (): number => width - 2 - tableWidth(rows.map((row) => row.slice(1)))
  while (urlWidth() < MIN_URL_WIDTH && (rows[0]?.length ?? 0) > 1) rows = rows.map((row) => row.slice(0, -1))
  const urls = shown.map(({ relay }) => (relay.length > urlWidth() ? relay.replace(/^wss?:\/\/|\/$/g, '') : relay))
  const fitted = rows.map((row, at) => [{ text: shorten(urls[at] ?? '', Math.max(1, urlWidth())) }, ...row.slice(1)])
  const more = gauges.length > room ? `, ${counted(gauges.length - room, 'more relay')}` : ''
  return [...table(fitted, style), paint(`${footer}${more}`.slice(0, width), 'dim', style)]
}
