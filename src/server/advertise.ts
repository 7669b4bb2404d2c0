/** Returns a copy of a NIP-11 document with 67 in its `supported_nips`, as NIP-67 asks. */
export function advertiseNip67<Info extends object>(info: Info): Info & { supported_nips: number[] } {
  const listed: number[] = 'supported_nips' in info && Array.isArray(info.supported_nips) ? info.supported_nips : []
  return { ...info, supported_nips: [...new Set([...listed, 67])].sort((a, b) => a - b) }
}
