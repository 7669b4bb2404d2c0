import { DestroyRef, inject, type Provider } from '@angular/core'
import { type PoolOptions, RelayPool } from 'rx-eose'

/** One pool for the injector, closed with it. The options are made for each pool, and may call `inject`. */
export function provideRelayPool(options: () => PoolOptions): Provider {
  return {
    provide: RelayPool,
    useFactory: (): RelayPool => {
      const pool = new RelayPool(options())
      inject(DestroyRef).onDestroy(() => pool.close())
      return pool
    },
  }
}
