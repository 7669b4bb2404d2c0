interface Step {
  run: (() => void) | undefined
  readonly weight: number
}

/** Keeps one relay's events and page ends in order while signatures are checked, so that paging need not wait. */
export class Intake {
  /** The weight of the steps that have not run. */
  backlog = 0
  #steps: Step[] = []

  /** Runs `step`, once it is known, after all that were added before it. */
  add(step: (() => void) | Promise<() => void>, weight = 0): void {
    const entry: Step = { run: undefined, weight }
    const ready = (run: () => void): void => {
      entry.run = run
      this.#drain()
    }
    this.#steps.push(entry)
    this.backlog += weight
    if (typeof step === 'function') ready(step)
    else void step.then(ready)
  }

  clear(): void {
    this.#steps = []
    this.backlog = 0
  }

  #drain(): void {
    for (let step = this.#steps[0]; step?.run; step = this.#steps[0]) {
      this.#steps.shift()
      this.backlog -= step.weight
      step.run()
    }
  }
}
