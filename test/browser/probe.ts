/** Runs in the page: one query, with a record of who verified it, or with a NIP-77 check. */
import { events, RelayPool, type Report, report, workerVerifier } from 'rx-eose'
import { lastValueFrom, map, toArray } from 'rxjs'

export interface ProbeOptions {
  readonly url: string
  readonly useWorker: boolean
  /** The id of an event whose verdict is turned round on its way back from a worker. */
  readonly overrule?: string
}

export interface ProbeResult {
  readonly ids: string[]
  readonly workerVerdicts: number
  readonly wasmOnMainThread: 'unused' | 'loaded' | 'refused'
  readonly totalMs: number
}

declare global {
  var probe: (options: ProbeOptions) => Promise<ProbeResult>
  var reconcile: (url: string) => Promise<Report>
}

function watchWorkers(overrule: string | undefined, onVerdicts: (count: number) => void): void {
  globalThis.Worker = class extends Worker {
    readonly #batches: { id: string }[][] = []

    constructor(url: string | URL) {
      super(url)
      this.addEventListener('message', ({ data }: MessageEvent<unknown>) => {
        if (!Array.isArray(data)) return
        const index = this.#batches.shift()?.findIndex(({ id }) => id === overrule) ?? -1
        if (index >= 0) data[index] = !data[index]
        onVerdicts(data.filter((verdict) => typeof verdict === 'boolean').length)
      })
    }

    override postMessage(message: string): void {
      this.#batches.push(JSON.parse(message))
      super.postMessage(message)
    }
  }
}

function watchWasm(onOutcome: (outcome: 'loaded' | 'refused') => void): void {
  WebAssembly.instantiate = new Proxy(WebAssembly.instantiate, {
    apply(target, self, args): Promise<unknown> {
      const result: Promise<unknown> = Reflect.apply(target, self, args)
      result.then(
        () => onOutcome('loaded'),
        () => onOutcome('refused'),
      )
      return result
    },
  })
}

globalThis.probe = async ({ url, useWorker, overrule }) => {
  let workerVerdicts = 0
  let wasmOnMainThread: ProbeResult['wasmOnMainThread'] = 'unused'
  watchWorkers(overrule, (count) => {
    workerVerdicts += count
  })
  watchWasm((outcome) => {
    wasmOnMainThread = outcome
  })

  const start = performance.now()
  const pool = new RelayPool({ verify: useWorker ? workerVerifier() : true })
  const ids = await lastValueFrom(
    pool.query([url], { kinds: [1] }).pipe(
      events(),
      map(({ id }) => id),
      toArray(),
    ),
  )
  const totalMs = performance.now() - start
  pool.close()
  return { ids, workerVerdicts, wasmOnMainThread, totalMs }
}

globalThis.reconcile = (url) =>
  lastValueFrom(new RelayPool().query([url], { kinds: [1] }, { reconcile: true }).pipe(report()))
