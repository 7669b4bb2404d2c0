// npm run bench:lookup [-- cards | growth]. Contenders take turns, and each figure is the median over the turns.
import { fork } from 'node:child_process'
import { availableParallelism } from 'node:os'

const TURNS = 3
const SETTINGS = {
  'no hints': { hints: false },
  'NIP-67 hints': { hints: true },
  'no hints, and the parents on 5 hinted relays': { hints: false, isScattered: true },
}

const range = (length) => Array.from({ length }, (_, index) => index)
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]

function start(file, question) {
  const child = fork(new URL(file, import.meta.url))
  child.send(question)
  return new Promise((resolve, reject) => {
    child.once('close', (code) => reject(new Error(`${file} ended with code ${code}`)))
    child.once('message', (answer) => resolve({ child, answer }))
  })
}

async function withRelays(settings, work) {
  const { child, answer } = await start('lookup-relays.mjs', settings)
  const run = async (job) => {
    const { answer: results } = await start('lookup-contender.mjs', { ...answer, ...job })
    if (job.contender === 'rx-eose' && results.some(({ missed }) => missed !== 0)) throw new Error('events were missed')
    return results
  }
  await work(run).finally(() => child.disconnect())
}

async function cards() {
  const contenders = ['rx-eose', 'applesauce']
  for (const count of [25, 500]) {
    for (const [about, settings] of Object.entries(SETTINGS)) {
      console.log(`\n${count} cards, ${about}`)
      await withRelays({ count, latencyMs: 50, ...settings }, async (run) => {
        const turns = range(TURNS).map(() => ({}))
        for (const turn of turns) for (const contender of contenders) [turn[contender]] = await run({ contender })
        for (const contender of contenders) {
          const typical = (field, unit = 1) => (median(turns.map((turn) => turn[contender][field])) / unit).toFixed(0)
          const cells = [
            `${typical('requests')} REQs`,
            `${typical('bytes', 1000)} kB`,
            `filled ${typical('filledMs')} ms`,
            `ended ${typical('endedMs')} ms`,
            `${typical('cpuMs')} ms CPU`,
            `${typical('missed')} missed`,
          ]
          console.log(`  ${contender.padEnd(12)}${cells.map((cell) => cell.padStart(17)).join('')}`)
        }
      })
    }
  }
}

/** Ten small jobs are timed together, so that both sides meet as many garbage collections. The first turn warms up. */
async function growth() {
  const size = Math.ceil(500 / 3)
  const turn = [...range(10).map((each) => [each * size, (each + 1) * size]), [0, size * 10]]
  console.log(`\nCPU time for ${size * 3} and ${size * 30} lookups`)
  await withRelays({ count: size * 10, hints: false }, async (run) => {
    for (const withStore of [false, true]) {
      const results = await run({ contender: 'rx-eose', withStore, slices: range(TURNS + 1).flatMap(() => turn) })
      const turns = range(TURNS).map((each) => {
        const times = results.slice((each + 1) * turn.length, (each + 2) * turn.length).map(({ cpuMs }) => cpuMs)
        return { large: times.pop(), small: times.reduce((sum, ms) => sum + ms) / 10 }
      })
      const [small, large] = ['small', 'large'].map((field) => median(turns.map((each) => each[field])).toFixed(0))
      const ratio = median(turns.map((each) => each.large / each.small)).toFixed(1)
      console.log(`  ${withStore ? 'with' : 'without'} a store: ${small} and ${large} ms, ${ratio}x`)
    }
  })
}

const parts = { cards, growth }
const [only] = process.argv.slice(2)
if (only && !Object.hasOwn(parts, only)) throw new Error(`${only} is no part: use ${Object.keys(parts).join(', ')}`)
console.log(`Node ${process.version}, ${availableParallelism()} cores`)
for (const [name, run] of Object.entries(parts)) if (!only || only === name) await run()
