import { ChangeDetectionStrategy, Component, computed, inject, input } from '@angular/core'
import { toObservable, toSignal } from '@angular/core/rxjs-interop'
import { npubEncode } from 'nostr-tools/nip19'
import { switchMap } from 'rxjs'
import { Relays } from './relays'

/** Each one asks for itself. The lookup merges what is asked together into one request. */
@Component({
  selector: 'app-person-name',
  changeDetection: ChangeDetectionStrategy.OnPush,
  host: { class: 'name', dir: 'auto', '[title]': 'npub()' },
  template: `{{ name() ?? npub().slice(0, 11) + '…' }}`,
})
export class PersonName {
  readonly pubkey = input.required<string>()

  readonly #relays = inject(Relays)
  protected readonly npub = computed(() => npubEncode(this.pubkey()))
  protected readonly name = toSignal(toObservable(this.pubkey).pipe(switchMap((key) => this.#relays.nameOf(key))))
}
