// Prints what each step starts or leaves behind: timers, sockets, threads and globals.
import { createHook } from 'node:async_hooks'
import { createRequire } from 'node:module'

const [format, url] = process.argv.slice(2)
const load = format === 'require' ? createRequire(import.meta.url) : (name) => import(name)
const started = new Set()
const aMoment = () => new Promise((resolve) => setImmediate(resolve))
createHook({
  init: (_, type) => /Timeout|TCP|TLS|UDP|GETADDRINFO|WORKER|PROCESS/.test(type) && started.add(type),
}).enable()

async function effectsOf(step) {
  const globals = new Set(Reflect.ownKeys(globalThis))
  started.clear()
  await step()
  await aMoment()
  return [
    ...started,
    ...Reflect.ownKeys(globalThis)
      .filter((key) => !globals.has(key))
      .map(String),
  ]
}

// RxJS is the user's own, and its CommonJS build is not ours to answer for.
await load('rxjs')
let sdk
let pool
let query
const effects = {
  importing: await effectsOf(async () => {
    ;[sdk] = await Promise.all(['rx-eose', 'rx-eose/server', 'rx-eose/testing'].map((name) => load(name)))
  }),
  constructing: await effectsOf(() => {
    pool = new sdk.RelayPool({ verify: sdk.workerVerifier() })
    query = pool.query([url], { kinds: [1] }, { live: true, maxDurationMs: 60_000 }).pipe(sdk.timeline())
    sdk.outbox(pool).query([url], { authors: ['0'.repeat(64)] })
    pool.relay(url).req({ kinds: [1] })
  }),
  subscribing: await effectsOf(() => query.subscribe()),
}
pool.close()
console.log(JSON.stringify(effects))
