export interface RelayUrl {
  /** One spelling for all the ways to write the URL. It names the relay in statuses and reports. */
  readonly key: string
  /** What to dial, or undefined if the text is no relay URL. Some relays need the trailing slash that `key` drops. */
  readonly address: string | undefined
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])(?![^:/])/i

export function parseRelayUrl(input: string): RelayUrl {
  const text = input.trim()
  try {
    const hasScheme = /^[a-z][\w+.-]*:(?!\d)/i.test(text)
    const url = new URL(hasScheme ? text.replace(/^http/i, 'ws') : `${LOOPBACK.test(text) ? 'ws' : 'wss'}://${text}`)
    if (/^wss?:$/.test(url.protocol) && !/\s/.test(text)) {
      url.hash = ''
      const address = url.href
      url.pathname = url.pathname.replace(/\/+/g, '/').replace(/\/$/, '')
      return { key: url.href, address }
    }
  } catch {
    // Relay lists come from other people's events, so a bad URL is a value and not an exception.
  }
  return { key: text, address: undefined }
}
