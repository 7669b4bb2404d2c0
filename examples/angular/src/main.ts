import { inject, isDevMode, provideBrowserGlobalErrorListeners, provideZonelessChangeDetection } from '@angular/core'
import { bootstrapApplication } from '@angular/platform-browser'
import { workerVerifier } from 'rx-eose'
import { DEMO, loadDemo } from './app/address'
import { App } from './app/app'
import { Meter } from './app/meter'
import { provideRelayPool } from './app/relay-pool'

/** The store keeps the notes. This keeps the page itself, for opening it offline. */
async function keepPage(): Promise<void> {
  await navigator.serviceWorker.register('offline.js')
  const { active } = await navigator.serviceWorker.ready
  // What was loaded before the worker started has not passed through it.
  const loaded = performance.getEntriesByType('resource').map(({ name }) => name)
  active?.postMessage([document.baseURI, ...loaded.filter((url) => url.startsWith(document.baseURI))])
}

loadDemo().then(async (demo) => {
  await bootstrapApplication(App, {
    providers: [
      provideZonelessChangeDetection(),
      provideBrowserGlobalErrorListeners(),
      provideRelayPool(() => ({ verify: workerVerifier(), WebSocket: inject(Meter).WebSocket })),
      { provide: DEMO, useValue: demo },
    ],
  })
  if (!isDevMode()) await keepPage().catch((error) => console.warn('The page will not open offline.', error))
})
