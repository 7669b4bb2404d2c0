import { mistake } from '../protocol/mistake'
import type { EventStore } from './event-store'

export function checkStore(store: EventStore): void {
  if (store?.glue) return
  throw mistake(
    'store',
    "must be a store: call memoryStore(), indexedDbStore(name), sqliteStore(db) or eventStore(yours) of 'rx-eose/store'",
  )
}
