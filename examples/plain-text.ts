/** Text from a relay could otherwise move the cursor, recolour the terminal or reverse the line. */
export function plainText(text: string, maxLength: number): string {
  const characters = [...text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, ' ')]
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join('')}…` : characters.join('')
}
