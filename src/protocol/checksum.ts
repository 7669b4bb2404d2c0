/**
 * A 32-bit checksum that any one changed character alters. It finds accidents, and is no defence against an attacker.
 * `multiplier` must be odd, and a different one gives an unrelated sum.
 */
export function checksumOf(text: string, from = 0, multiplier = 0x9e3779b1): number {
  let sum = from
  for (let index = 0; index < text.length; index++) {
    sum = Math.imul(sum ^ text.charCodeAt(index), multiplier)
    sum ^= sum >>> 15
  }
  return sum
}
