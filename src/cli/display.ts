import { fstatSync } from 'node:fs'
import { isSettled, type RelayStatus } from '../index'
import { type Gauge, progressFrame, progressLine } from './views/progress'
import { clean, styleOf, wrap } from './views/text'

const FRAME_MS = 125
const LOG_MS = 2000
const RATE_WINDOW_MS = 3000

interface Track {
  status: RelayStatus
  /** When it had how many events, oldest first. */
  readonly marks: [ms: number, events: number][]
  logged?: RelayStatus
}

/** A line on stderr, while no progress is shown. */
export function say(note: string): void {
  process.stderr.write(`${clean(note)}\n`)
}

/** Progress on stderr: redrawn in place on a terminal, and a plain line for each change now and then in a pipe. */
export class Display {
  /** The footer is shown only then. */
  readonly isRedrawn: boolean = false
  readonly #tracks = new Map<string, Track>()
  readonly #footer: () => string
  readonly #isQuiet: boolean
  readonly #timer: NodeJS.Timeout | undefined
  /** The lengths of the lines on the screen. */
  #drawn: number[] = []

  constructor(isQuiet: boolean, usesStdout: boolean, footer: () => string) {
    this.#isQuiet = isQuiet
    this.#footer = footer
    if (isQuiet) return
    // Whatever reads a pipe, such as jq or less, may write to the same terminal, and redrawing would wipe that out.
    const stdout = fstatSync(1)
    const isShared = usesStdout && (stdout.isFIFO() || stdout.isSocket())
    this.isRedrawn = process.stderr.isTTY && process.env.TERM !== 'dumb' && !isShared
    this.#timer = this.isRedrawn ? setInterval(() => this.#draw(), FRAME_MS) : setInterval(() => this.#log(), LOG_MS)
  }

  update(relay: string, status: RelayStatus): void {
    const track = this.#tracks.get(relay) ?? { status, marks: [[performance.now(), 0]] }
    track.status = status
    this.#tracks.set(relay, track)
  }

  /** A line that stays, above the progress. */
  say(text: string): void {
    if (!this.#isQuiet) this.show(wrap(text, 0, styleOf(process.stderr)))
  }

  /** Lines that stay, even with `--quiet`. */
  show(lines: readonly string[]): void {
    this.erase()
    process.stderr.write(`${lines.join('\n')}\n`)
  }

  /** Makes way for other output. The next frame is drawn below it. */
  erase(): void {
    if (this.#drawn.length > 0) process.stderr.write(this.#eraser())
  }

  close(): void {
    clearInterval(this.#timer)
    this.erase()
  }

  #eraser(): string {
    // A window that was made narrower has folded the lines.
    const { width } = styleOf(process.stderr)
    const rows = this.#drawn.reduce((sum, length) => sum + Math.max(1, Math.ceil(length / width)), 0)
    this.#drawn = []
    return rows > 0 ? `\r\x1b[${rows}A\x1b[J` : ''
  }

  #gauge(relay: string, { status, marks }: Track): Gauge {
    const now = performance.now()
    while (now - (marks[1]?.[0] ?? now) > RATE_WINDOW_MS) marks.shift()
    const [then = now, events = 0] = marks[0] ?? []
    marks.push([now, status.events])
    return { relay, status, rate: ((status.events - events) * 1000) / Math.max(now - then, FRAME_MS) }
  }

  #draw(): void {
    const gauges = [...this.#tracks].map(([relay, track]) => this.#gauge(relay, track))
    const style = styleOf(process.stderr)
    const frame = (hasColour: boolean): string[] =>
      progressFrame(gauges, this.#footer(), { ...style, hasColour }, process.stderr.rows || 24)
    process.stderr.write(`${this.#eraser()}${frame(style.hasColour).join('\n')}\n`)
    this.#drawn = frame(false).map(({ length }) => length)
  }

  #log(): void {
    for (const [relay, track] of this.#tracks) {
      const { status, logged } = track
      const gauge = this.#gauge(relay, track)
      const isNews = status.state !== logged?.state || (status.events !== logged.events && !isSettled(status))
      if (isNews) this.show([progressLine(gauge)])
      track.logged = status
    }
  }
}
