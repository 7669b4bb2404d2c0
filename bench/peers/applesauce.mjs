export { createAddressLoader, createEventLoader, createTagValueLoader } from 'applesauce-loaders/loaders'
export { RelayPool } from 'applesauce-relay'
