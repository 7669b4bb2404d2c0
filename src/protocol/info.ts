import { isRecord } from './event'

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
