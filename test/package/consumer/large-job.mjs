// Counts the verdicts that come from worker threads. The pool is never closed: the process must end all the same.
import os from 'node:os'
import { RelayPool, report } from 'rx-eose'

// Threads are started for spare cores, and a CI machine may have none.
os.availableParallelism = () => 3

let threadVerdicts = 0
process.on('worker', (worker) => {
  const { emit } = worker
  // A listener of our own would keep the thread referenced.
  worker.emit = (type, message) => {
    if (type === 'message' && Array.isArray(message)) threadVerdicts += message.length
    return emit.call(worker, type, message)
  }
})

new RelayPool()
  .query([process.argv[2]], { kinds: [1] })
  .pipe(report())
  .subscribe(({ events, relays }) => {
    console.log(JSON.stringify({ events, rejected: Object.values(relays)[0].rejected, threadVerdicts }))
  })
