import type { Browser, Page } from 'playwright-core'

interface TraceEvent {
  readonly name: string
  readonly pid: number
  readonly tid: number
  /** Microseconds by the clock, and on the CPU. */
  readonly dur?: number
  readonly tdur?: number
}

/** The longest main-thread task. On a busy machine the clock also counts time spent waiting for a core. */
export interface LongestTask {
  readonly clockMs: number
  readonly cpuMs: number
}

/** Uses a trace, because the Long Tasks API says nothing of tasks under 50 ms. */
export async function withLongestTask<Result>(page: Page, work: () => Promise<Result>): Promise<[Result, LongestTask]> {
  const browser = page.context().browser() as Browser
  await browser.startTracing(page, { categories: ['disabled-by-default-devtools.timeline', 'blink.user_timing'] })
  await page.evaluate(() => void performance.mark('main thread'))
  const result = await work()
  const { traceEvents }: { traceEvents: TraceEvent[] } = JSON.parse(String(await browser.stopTracing()))

  const mark = traceEvents.find(({ name }) => name === 'main thread')
  const tasks = traceEvents.filter(({ name, pid, tid }) => name === 'RunTask' && pid === mark?.pid && tid === mark.tid)
  if (tasks.length === 0) throw new Error('the trace has no tasks of the main thread')
  const longest = (field: 'dur' | 'tdur'): number =>
    Math.round(tasks.reduce((most, task) => Math.max(most, task[field] ?? 0), 0) / 1000)
  return [result, { clockMs: longest('dur'), cpuMs: longest('tdur') }]
}
