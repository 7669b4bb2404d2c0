import { type Evidence, isSettled, type RelayStatus } from 'rx-eose'
import { plainText } from '../plain-text'

const EVIDENCE: Record<Evidence, string> = {
  finish: 'the relay said so',
  exhausted: 'it ran out of results',
  reconciled: 'its NIP-77 set agrees',
  filter: 'the filter proves it',
}

export function outcome(status: RelayStatus): string {
  if (status.state === 'complete') return `complete (${status.evidence}): ${EVIDENCE[status.evidence]}`
  if (status.state === 'incomplete') return `incomplete (${status.reason}): ${plainText(status.detail, 60)}`
  return status.state
}

export function progressLine(name: string, status: RelayStatus): string {
  const reached = isSettled(status) ? undefined : status.reached
  const time = reached === undefined ? '' : `, back to ${new Date(reached * 1000).toUTCString().slice(5)}`
  return `  ${name}  ${String(status.events).padStart(5)} events  ${status.state}${time}`
}

/** Numbers are set right and text left, as the first row under the heading has them. */
export function table(heading: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const widths = heading.map((title, column) => Math.max(title.length, ...rows.map((row) => `${row[column]}`.length)))
  const line = (cells: readonly (string | number)[]): string =>
    widths
      .map((width, column) => `${cells[column]}`[typeof rows[0]?.[column] === 'number' ? 'padStart' : 'padEnd'](width))
      .join('  ')
      .trimEnd()
  return [heading, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n')
}
