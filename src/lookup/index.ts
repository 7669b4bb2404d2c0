export { lookup } from './lookup'
export type {
  AddressPointer,
  AskOptions,
  EventAnswer,
  EventPointer,
  EventsAnswer,
  Lookup,
  LookupOptions,
  UnreadRelay,
  Verdict,
} from './types'
