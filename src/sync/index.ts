export { sync } from './sync'
export type { RefusedEvent, SyncMessage, SyncOptions, SyncReport, SyncStatus, SyncVerdict } from './types'
