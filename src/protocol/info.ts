/** A relay's NIP-11 document. It is advice: operators change limits without changing it. */
export interface RelayInfo {
  readonly name?: string
  readonly software?: string
  readonly version?: string
  readonly supported_nips?: readonly number[]
  readonly limitation?: {
    readonly max_limit?: number
    readonly max_subscriptions?: number
    readonly max_message_length?: number
    readonly [field: string]: unknown
  }
  readonly [field: string]: unknown
}
