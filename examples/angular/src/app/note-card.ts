import { ChangeDetectionStrategy, Component, computed, inject, input } from '@angular/core'
import { toObservable, toSignal } from '@angular/core/rxjs-interop'
import type { NostrEvent } from 'rx-eose'
import type { EventsAnswer } from 'rx-eose/lookup'
import { map, switchMap } from 'rxjs'
import { PersonName } from './person-name'
import { Relays } from './relays'
import { counted, moment } from './wording'

const REACTION = 7

/** NIP-25: the last `e` tag is what was reacted to. A count that may be short says so. */
function describeReactions(id: string, { verdict, events }: EventsAnswer): string {
  const own = events.filter(({ tags }) => tags.findLast(([name]) => name === 'e')?.[1] === id)
  const count = new Set(own.map(({ pubkey }) => pubkey)).size
  if (count === 0) return verdict === 'unknown' ? 'Reactions unknown' : ''
  return `${verdict === 'unknown' ? 'At least ' : ''}${counted(count, 'reaction')}`
}

@Component({
  selector: 'app-note-card',
  imports: [PersonName],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <article [attr.data-id]="note().id">
      <span class="avatar" [style.--from]="hue(0)" [style.--to]="hue(4)"></span>
      <header>
        <app-person-name [pubkey]="note().pubkey" />
        @if (isFresh()) {
          <span class="badge good">New</span>
        }
        <span class="muted reactions">{{ reactions() }}</span>
        <span class="muted">{{ time() }}</span>
      </header>
      <!-- Interpolation keeps the content as text. -->
      <p dir="auto">{{ note().content }}</p>
    </article>
  `,
  styles: `
    article { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: 0.125rem 0.75rem; padding: 0.875rem 1rem; }
    .avatar {
      grid-row: span 2; width: 2.25rem; height: 2.25rem; border-radius: 50%;
      background: linear-gradient(135deg, hsl(var(--from) 60% 66%), hsl(var(--to) 55% 44%));
    }
    header { display: flex; flex-wrap: wrap; gap: 0 0.625rem; align-items: center; font-size: 0.8125rem; }
    app-person-name { max-width: 50%; font-size: 0.875rem; font-weight: 600; }
    .reactions { margin-left: auto; }
    p { white-space: pre-wrap; overflow-wrap: anywhere; overflow: hidden; }
  `,
})
export class NoteCard {
  readonly note = input.required<NostrEvent>()
  readonly isFresh = input(false)

  readonly #relays = inject(Relays)
  protected readonly time = computed(() => moment(this.note().created_at))
  protected readonly reactions = toSignal(
    toObservable(this.note).pipe(
      switchMap(({ id }) =>
        this.#relays
          .untilKnown(this.#relays.find.all({ kinds: [REACTION], '#e': [id] }))
          .pipe(map((answer) => describeReactions(id, answer))),
      ),
    ),
  )

  protected hue(offset: number): number {
    return Number.parseInt(this.note().pubkey.slice(offset, offset + 4), 16) % 360
  }
}
