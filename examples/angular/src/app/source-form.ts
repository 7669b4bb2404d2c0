import { ChangeDetectionStrategy, Component, inject, signal } from '@angular/core'
import { decode } from 'nostr-tools/nip19'
import { Feed } from './feed'

function toHexKey(npub: string): string | undefined {
  try {
    const { type, data } = decode(npub.replace(/^nostr:/, ''))
    return type === 'npub' && data.length === 64 ? data : undefined
  } catch {
    return undefined
  }
}

@Component({
  selector: 'app-source-form',
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <form class="card" (submit)="$event.preventDefault(); submit(relays, author)">
      <label>
        Relays
        <input #relays [value]="initialRelays" placeholder="wss://relay.example, wss://other.example"
          autocapitalize="off" spellcheck="false" aria-describedby="problem"
          [attr.aria-invalid]="problem()?.field === relays" />
      </label>
      <label>
        Author (optional)
        <input #author placeholder="npub1…" autocapitalize="off" autocomplete="off" spellcheck="false"
          aria-describedby="problem" [attr.aria-invalid]="problem()?.field === author" />
      </label>
      <button class="primary" type="submit">Load feed</button>
      @if (problem(); as problem) {
        <p id="problem" role="alert">{{ problem.text }}</p>
      }
    </form>
  `,
  styles: `
    form { display: flex; flex-wrap: wrap; gap: 0.75rem; align-items: end; padding: 0.875rem 1rem 1rem; }
    label { display: grid; flex: 1 1 10rem; gap: 0.25rem; font-size: 0.8125rem; font-weight: 600; }
    label:first-child { flex: 3 1 20rem; }
    p { flex-basis: 100%; color: var(--bad); font-size: 0.875rem; }
  `,
})
export class SourceForm {
  readonly #feed = inject(Feed)
  protected readonly initialRelays = this.#feed.source().relays.join(', ')
  protected readonly problem = signal<{ field: HTMLInputElement; text: string } | undefined>(undefined)

  protected submit(relaysField: HTMLInputElement, authorField: HTMLInputElement): void {
    // A URL needs no check here: a bad one becomes an unreachable relay in the panel.
    const relays = relaysField.value.split(/[\s,]+/).filter(Boolean)
    const npub = authorField.value.trim()
    const author = toHexKey(npub)
    if (relays.length === 0) return this.#refuse(relaysField, 'Enter at least one relay URL.')
    if (npub && !author) return this.#refuse(authorField, 'That is not an npub. Check it, or leave the field empty.')
    this.problem.set(undefined)
    this.#feed.open({ relays, author })
  }

  #refuse(field: HTMLInputElement, text: string): void {
    this.problem.set({ field, text })
    field.focus()
  }
}
