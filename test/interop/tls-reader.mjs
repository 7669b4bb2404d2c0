// Node reads NODE_EXTRA_CA_CERTS only as it starts, so the TLS tests read their relay from this process.
import { firstValueFrom } from 'rxjs'
import { RelayPool } from '../../dist/index.js'
import { testAuthor } from '../../dist/testing.js'
import { read } from './client.mjs'

const [url, filter] = process.argv.slice(2)
const pool = new RelayPool()
const info = await firstValueFrom(pool.relay(url).info$).finally(() => pool.close())
console.log(JSON.stringify({ info, ...(await read(url, JSON.parse(filter), { signer: testAuthor(1) })) }))
