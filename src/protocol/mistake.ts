import { isRecord } from './event'

/** The error for a caller's mistake: it names the field and the fix. What a relay does is never an error. */
export function mistake(field: string, fix: string): TypeError {
  return new TypeError(`rx-eose: ${field} ${fix}`)
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0
}

/**
 * Checks that every option given is one of those named, since a misspelt one would do nothing, and checks `amounts`.
 * Take defaults from the result. In it a null is undefined, since only that gets the default of a destructuring.
 */
export function checkOptions<Options>(
  options: Options,
  amounts: readonly (keyof Options & string)[],
  others: readonly (keyof Options & string)[] = [],
): Options {
  const names: string[] = [...others, ...amounts]
  if (!isRecord(options)) throw mistake('options', 'must be an object')
  for (const [field, value] of Object.entries(options)) {
    if (value !== undefined && !names.includes(field)) throw mistake(field, `is no option: use ${names.join(', ')}`)
  }
  for (const field of amounts) {
    const value: unknown = options[field] ?? 1
    // Timers overflow at 2^31 ms, and some waits are multiples of an option.
    if (typeof value !== 'number' || !(value > 0 && value <= 3e8)) {
      throw mistake(field, 'must be a number above 0 and at most 300,000,000')
    }
  }
  return Object.fromEntries(names.map((name) => [name, options[name] ?? undefined])) as Options
}
