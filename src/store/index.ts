export type { EventStore, StoreAddOptions, StoreQueryOptions } from './event-store'
export { memoryStore } from './memory'
export type { Claim, ClaimKey, ClaimUpdate, Evictions, Receipt, Selection, Store } from './store'
