import { DestroyRef, inject, type Provider } from '@angular/core'
import { takeUntilDestroyed } from '@angular/core/rxjs-interop'
import { type PoolOptions, RelayPool } from 'rx-eose'
import { filter, fromEvent, merge } from 'rxjs'

/** One pool for the injector, closed with it. The options are made for each pool, and may call `inject`. */
export function provideRelayPool(options: () => PoolOptions): Provider {
  return {
    provide: RelayPool,
    useFactory: (): RelayPool => {
      const pool = new RelayPool(options())
      merge(fromEvent(window, 'online'), fromEvent(document, 'visibilitychange').pipe(filter(() => !document.hidden)))
        .pipe(takeUntilDestroyed())
        .subscribe(() => pool.reconnect())
      inject(DestroyRef).onDestroy(() => pool.close())
      return pool
    },
  }
}
