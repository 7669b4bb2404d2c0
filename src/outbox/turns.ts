import type { Pump } from '../query/run'
import type { Walk } from '../query/walk'

/** Lets at most `max` relays fetch at a time. One that pauses gives up its socket if others may need the turn. */
export function takeTurns(max: number): Pump {
  const fetching = new Set<Walk>()
  return (walks) => {
    for (const walk of fetching) {
      walk.pump()
      if (walk.isBusy) continue
      fetching.delete(walk)
      if (walks.length > max) walk.queue.connection.closeIfIdle()
    }
    if (fetching.size >= max) return
    // The relay that holds an ordered merge up goes first.
    const waiting = walks
      .filter((walk) => !fetching.has(walk))
      .map((walk) => ({ walk, frontier: Math.min(walk.frontier, Number.MAX_VALUE) }))
    for (const { walk } of waiting.sort((a, b) => b.frontier - a.frontier)) {
      if (fetching.size >= max) return
      walk.pump()
      if (walk.isBusy) fetching.add(walk)
    }
  }
}
