export type Timer = ReturnType<typeof setTimeout> | undefined

/** How long to wait for a frame that a relay sends straight after another, such as a CLOSED after an EOSE. */
export const MOMENT_MS = 100

export function nowInSeconds(): number {
  return Math.floor(Date.now() / 1000)
}

/** Doubles from a fortieth of the timeout up to twice the timeout. Jitter keeps clients from returning in step. */
export function backoffMs(timeoutMs: number, failures: number): number {
  return Math.min(2 ** (failures - 1) / 40, 2) * timeoutMs * (1 + Math.random() / 4)
}

/** Waits for `promise`, but no longer than `ms`. No timer is left behind. */
export function within<Value>(ms: number, promise: Promise<Value>): Promise<Value | undefined> {
  let timer: Timer
  const deadline = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), ms)
  })
  return Promise.race([promise, deadline]).finally(() => clearTimeout(timer))
}
