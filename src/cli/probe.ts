import { lastValueFrom } from 'rxjs'
import { probe } from '../audit/probe'
import { RelayPool } from '../index'
import { say } from './display'
import { EXIT, UsageError } from './exit'
import { type ConnectionFlags, readPoolOptions, readUrls } from './input/connection'
import { type FilterFlags, readDrafts, toFilters } from './input/filters'
import { resolveNames } from './input/names'
import { printAll } from './output/sink'
import { probeLines } from './views/probe'
import { styleOf, toJson } from './views/text'

/** The flags of `rx-eose probe`. */
export interface ProbeFlags extends Pick<FilterFlags, 'author' | 'kind'>, ConnectionFlags {
  readonly json?: boolean
}

/** Runs `rx-eose probe`, and returns its exit code. */
export async function runProbe(given: string, flags: ProbeFlags): Promise<number> {
  const [url, ...others] = readUrls([given])
  if (!url || others.length > 0) throw new UsageError('probe takes one relay')
  const options = readPoolOptions(flags)
  const [lists = {}] = toFilters(await resolveNames(readDrafts(flags), 0, options, say), { since: 0, until: 0 })
  const pool = new RelayPool(options)
  try {
    // A probe's plain REQs never sign in. A query does if it is asked to, and the socket stays signed in.
    if (options.signer && flags.auth !== 'never') await lastValueFrom(pool.query([url], { ...lists, limit: 1 }))
    const report = await probe(pool.relay(url), lists)
    await printAll(flags.json ? [toJson(report, 2)] : probeLines(report, styleOf(process.stdout)))
    return report.error === undefined ? EXIT.ok : EXIT.incomplete
  } finally {
    pool.close()
  }
}
