export { viaProxy } from './via-proxy'
