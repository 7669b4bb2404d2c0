import { createRequire } from 'node:module'

const load = process.argv[2] === 'require' ? createRequire(import.meta.url) : (name) => import(name)
const { memoryStore } = await load('rx-eose/store')
const { signedEvents, storeConformance } = await load('rx-eose/testing')

for (const { run } of storeConformance({ seeds: [1] })) await run(memoryStore())
const [event] = await signedEvents(1)
const store = memoryStore()
await store.add(event)
const forged = await store.add({ ...event, content: 'forged' }).catch((error) => error.message)
console.log(JSON.stringify({ kept: (await store.query({})).length, forged }))
