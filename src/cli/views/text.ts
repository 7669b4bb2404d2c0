import { npubEncode } from 'nostr-tools/nip19'
import type { Filter } from '../../index'
import { listsOf } from '../../protocol/filter'

/** How a stream can show text. */
export interface Style {
  readonly hasColour: boolean
  /** In columns. Infinity in a pipe. */
  readonly width: number
}

const COLOURS = { red: 31, green: 32, yellow: 33, dim: 2 } as const

/** A colour's name. */
export type Colour = keyof typeof COLOURS

/** One cell of a table. */
export interface Cell {
  readonly text: string
  readonly colour?: Colour | undefined
  readonly isNumber?: boolean
}

/** Control characters, line separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu
/** Those of them that `JSON.stringify` lets through. */
const UNSAFE_IN_JSON = /[\u007f-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g

/** The style for a stream, by its kind and the environment. */
export function styleOf({ isTTY, columns }: NodeJS.WriteStream): Style {
  const { NO_COLOR, TERM } = process.env
  return { hasColour: Boolean(isTTY) && !NO_COLOR && TERM !== 'dumb', width: isTTY ? columns || 80 : Infinity }
}

/** Text that cannot steer a terminal. */
export function clean(text: string): string {
  return text.replace(UNSAFE, ' ')
}

/** JSON that cannot steer a terminal either, and that parses to the same value. */
export function toJson(value: unknown, indent?: number): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  return JSON.stringify(value, undefined, indent).replace(UNSAFE_IN_JSON, escaped)
}

/** Cleaned, and coloured if the stream allows. */
export function paint(text: string, colour: Colour | undefined, { hasColour }: Style): string {
  return colour && hasColour ? `\x1b[${COLOURS[colour]}m${clean(text)}\x1b[0m` : clean(text)
}

/** At most `width` characters. The middle goes, since URLs often differ only at their ends. */
export function shorten(text: string, width: number): string {
  if (text.length <= width) return text
  const head = Math.ceil((width - 1) / 2)
  return `${text.slice(0, head)}…${text.slice(text.length - (width - 1 - head))}`
}

/** The widest text in each column. */
function widthsOf(rows: readonly (readonly Cell[])[]): number[] {
  const widths: number[] = []
  for (const row of rows)
    for (const [at, { text }] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, text.length)
  return widths
}

/** The length of a table's lines. */
export function tableWidth(rows: readonly (readonly Cell[])[]): number {
  return widthsOf(rows).reduce((sum, width) => sum + width + 2, -2)
}

/** One line for each row, in aligned columns. */
export function table(rows: readonly (readonly Cell[])[], style: Style): string[] {
  const widths = widthsOf(rows)
  const padded = ({ text, isNumber }: Cell, at: number): string =>
    isNumber ? text.padStart(widths[at] ?? 0) : at === widths.length - 1 ? text : text.padEnd(widths[at] ?? 0)
  return rows.map((row) =>
    row
      .map((cell, at) => paint(padded(cell, at), cell.text ? cell.colour : undefined, style))
      .join('  ')
      .trimEnd(),
  )
}

/** Cleaned text in indented lines that fit the stream, broken between words. */
export function wrap(text: string, indent: number, { width }: Style): string[] {
  const lines: string[] = []
  for (const word of clean(text).split(/ +/)) {
    const last = lines.at(-1)
    if (last !== undefined && last.length + word.length < width) lines[lines.length - 1] = `${last} ${word}`
    else lines.push(' '.repeat(indent) + word)
  }
  return lines
}

/** With thousands marked. */
export function digits(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',')
}

/** Such as `1 event` or `1,200 events`. */
export function counted(count: number, noun: string): string {
  return `${digits(count)} ${noun}${count === 1 ? '' : 's'}`
}

/** In UTC, in a form that `--since` and `--until` take. */
export function isoTime(seconds: number): string {
  const date = new Date(seconds * 1000)
  return date.getUTCFullYear() <= 9999 ? date.toISOString().replace('.000', '') : String(seconds)
}

/** Whose eyes a relay was read with. */
export function identity(pubkey: string | undefined): string {
  return pubkey ? `read as ${npubEncode(pubkey)}` : 'read anonymously'
}

/** A filter in words. */
export function describeFilter(filter: Filter): string {
  const { since, until, limit, search } = filter
  const lists = listsOf(filter).map(([field, values]) =>
    values.length > 3
      ? `${digits(values.length)} ${field}`
      : `${field} ${values.map((value) => String(value).replace(/^([0-9a-f]{8})[0-9a-f]{56}$/, '$1…')).join(',')}`,
  )
  const time =
    since !== undefined && since === until
      ? `at ${isoTime(since)}`
      : [since && `from ${isoTime(since)}`, until !== undefined && `to ${isoTime(until)}`].filter(Boolean).join(' ')
  const parts = [
    ...lists,
    search && `search ${search}`,
    time || 'at any time',
    limit !== undefined && `newest ${limit}`,
  ]
  return (lists.length > 0 || search ? parts : ['any event', ...parts]).filter(Boolean).join(', ')
}
