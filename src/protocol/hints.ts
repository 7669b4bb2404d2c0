/** The NIP-67 hints that an EOSE can carry. */
export type Hint = 'finish' | 'more' | 'auth'

const KNOWN_HINTS: readonly Hint[] = ['finish', 'more', 'auth']

/** Reads the third element of an EOSE. NIP-67: unknown hints are ignored, as is anything that is no array. */
export function readHints(third: unknown): Hint[] {
  return Array.isArray(third) ? KNOWN_HINTS.filter((hint) => third.includes(hint)) : []
}
