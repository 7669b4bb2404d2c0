import { ChangeDetectionStrategy, Component, computed, input } from '@angular/core'
import { npubEncode } from 'nostr-tools/nip19'
import type { NostrEvent } from 'rx-eose'
import { moment } from './wording'

@Component({
  selector: 'app-note-card',
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <article [attr.data-id]="note().id">
      <span class="avatar" [style.--from]="hue(0)" [style.--to]="hue(4)"></span>
      <header>
        <b [title]="npub()">{{ npub().slice(0, 10) }}…{{ npub().slice(-4) }}</b>
        @if (isFresh()) {
          <span class="badge good">New</span>
        }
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
    header { display: flex; flex-wrap: wrap; gap: 0 0.5rem; align-items: center; font-size: 0.8125rem; }
    b { font-family: ui-monospace, monospace; font-weight: 600; }
    .muted { margin-left: auto; }
    p { white-space: pre-wrap; overflow-wrap: anywhere; overflow: hidden; }
  `,
})
export class NoteCard {
  readonly note = input.required<NostrEvent>()
  readonly isFresh = input(false)
  protected readonly npub = computed(() => npubEncode(this.note().pubkey))
  protected readonly time = computed(() => moment(this.note().created_at))

  protected hue(offset: number): number {
    return Number.parseInt(this.note().pubkey.slice(offset, offset + 4), 16) % 360
  }
}
