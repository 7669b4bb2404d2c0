/** The error for a caller's mistake: it names the field and the fix. What a relay does is never an error. */
export function mistake(field: string, fix: string): TypeError {
  return new TypeError(`rx-eose: ${field} ${fix}`)
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0
}

/** Checks the options that are amounts. Each may be left out. */
export function checkAmounts<Options>(options: Options, fields: readonly (keyof Options & string)[]): void {
  for (const field of fields) {
    const value = options[field] ?? 1
    // Timers overflow at 2^31 ms, and some waits are multiples of an option.
    if (typeof value !== 'number' || !(value > 0 && value <= 3e8)) {
      throw mistake(field, 'must be a number above 0 and at most 300,000,000')
    }
  }
}
