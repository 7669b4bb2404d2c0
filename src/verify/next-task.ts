/** Lets sockets and the screen have a turn. A timer would not do: Node runs all that are due before it reads a socket. */
export function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    if (typeof setImmediate === 'function') return void setImmediate(resolve)
    // Unlike a timer, a message is neither delayed by 4 ms nor throttled in a hidden tab.
    const { port1, port2 } = new MessageChannel()
    port1.onmessage = () => resolve(port1.close())
    port2.postMessage(0)
  })
}
