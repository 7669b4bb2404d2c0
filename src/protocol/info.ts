import { isRecord } from './event'

/** A relay's NIP-11 document. It is advice: operators change limits without changing it. */
export interface RelayInfo {
  /** What the operator calls it. */
  readonly name?: string
  /** The URL of its software's project. */
  readonly software?: string
  /** The version of that software. */
  readonly version?: string
  /** The NIPs that it claims. */
  readonly supported_nips?: readonly number[]
  /** The limits that it states. */
  readonly limitation?: {
    /** The highest `limit` that it honours. */
    readonly max_limit?: number
    /** How many subscriptions may be open on one connection. */
    readonly max_subscriptions?: number
    /** The largest message that it takes, in bytes. */
    readonly max_message_length?: number
    readonly [field: string]: unknown
  }
  readonly [field: string]: unknown
}

/** Keeps a document's fields, but drops the ones typed above where they hold something else. */
export function readInfo(document: unknown): RelayInfo | undefined {
  if (!isRecord(document)) return undefined
  const info = { ...document }
  for (const field of ['name', 'software', 'version']) if (typeof info[field] !== 'string') delete info[field]
  if (Array.isArray(info.supported_nips)) info.supported_nips = info.supported_nips.filter(Number.isInteger)
  else delete info.supported_nips
  if (isRecord(info.limitation)) {
    const isUsable = ([field, value]: [string, unknown]): boolean =>
      !field.startsWith('max_') || (Number.isInteger(value) && (value as number) > 0)
    info.limitation = Object.fromEntries(Object.entries(info.limitation).filter(isUsable))
  } else delete info.limitation
  return info
}
