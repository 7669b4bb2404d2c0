import { provideBrowserGlobalErrorListeners, provideZonelessChangeDetection } from '@angular/core'
import { bootstrapApplication } from '@angular/platform-browser'
import { workerVerifier } from 'rx-eose'
import { App } from './app/app'
import { provideRelayPool } from './app/relay-pool'
import { INITIAL_SOURCE, loadInitialSource } from './app/source'

loadInitialSource().then((source) =>
  bootstrapApplication(App, {
    providers: [
      provideZonelessChangeDetection(),
      provideBrowserGlobalErrorListeners(),
      provideRelayPool(() => ({ verify: workerVerifier(), timeoutMs: 4000 })),
      { provide: INITIAL_SOURCE, useValue: source },
    ],
  }),
)
