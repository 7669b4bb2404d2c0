/** The part of the WebSocket API that rx-eose uses. Browsers' `WebSocket`, Node's and `ws` all fit. */
export interface WebSocketLike {
  addEventListener(type: 'open' | 'close' | 'error', listener: (event: unknown) => void): void
  addEventListener(type: 'message', listener: (event: { data: unknown }) => void): void
  send(data: string): void
  close(): void
  /** `ws` only: drops the connection without waiting for the relay to answer the close. */
  terminate?(): void
}

/** A WebSocket class, for a pool's `WebSocket` option. */
export type WebSocketConstructor = new (url: string) => WebSocketLike

/** The part of `fetch` that rx-eose uses, for NIP-11. */
export type Fetch = (url: string, init: RequestInit) => Promise<Response>
