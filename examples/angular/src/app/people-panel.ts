import { ChangeDetectionStrategy, Component, computed, inject, signal } from '@angular/core'
import { Follows } from './follows'
import { Meter } from './meter'
import { Panel } from './panel'
import { PersonName } from './person-name'
import { NOT_A_KEY, readKey } from './source'

/** Each name that is shown is fetched. */
const AT_A_TIME = 12

@Component({
  selector: 'app-people-panel',
  imports: [Panel, PersonName],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <app-panel heading="People">
      <span gist class="muted">Following {{ followed() }}</span>
      <div class="body">
        @switch (follows.list()?.verdict) {
          @case ('absent') { <p>This author follows nobody, as far as these relays know.</p> }
          @case ('unknown') { <p class="problem">A relay could not be read, so follows may be missing.</p> }
        }
        <ul>
          @for (person of follows.people().slice(0, shown()); track person.pubkey) {
            <li>
              <button type="button" [attr.aria-pressed]="person.isFollowed"
                [title]="person.isFollowed ? 'Unfollow' : 'Follow'" (click)="set(person.pubkey, !person.isFollowed)">
                <span aria-hidden="true">{{ person.isFollowed ? '✓' : '+' }}</span>
                <span class="unseen">Follow</span> <app-person-name [pubkey]="person.pubkey" />
              </button>
            </li>
          }
          @if (follows.people().length > shown()) {
            <li><button type="button" (click)="showMore()">More…</button></li>
          }
        </ul>
        <form (submit)="$event.preventDefault(); add(key)">
          <input #key aria-label="Someone to follow" placeholder="npub1…" autocapitalize="off" autocomplete="off"
            spellcheck="false" aria-describedby="follow-problem" [attr.aria-invalid]="isWrong()" />
          <button type="submit">Follow</button>
        </form>
        @if (isWrong()) {
          <p id="follow-problem" class="problem" role="alert">{{ notAKey }}</p>
        }
        <p class="muted">Changes stay in this browser.</p>
      </div>
    </app-panel>
  `,
  styles: `
    .body { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.5rem; padding: 0.75rem 1rem; font-size: 0.8125rem; }
    ul, form, li button { display: flex; gap: 0.375rem; align-items: center; }
    ul { flex-wrap: wrap; }
    li button { position: relative; max-width: 11rem; padding: 0 0.75rem; border-radius: 2rem; }
    [aria-pressed='true'] { border-color: transparent; background: var(--good-soft); color: var(--good); }
  `,
})
export class PeoplePanel {
  readonly #meter = inject(Meter)
  protected readonly follows = inject(Follows)
  protected readonly notAKey = NOT_A_KEY
  protected readonly shown = signal(AT_A_TIME)
  protected readonly isWrong = signal(false)
  protected readonly followed = computed(() => this.follows.people().filter(({ isFollowed }) => isFollowed).length)

  protected set(pubkey: string, isFollowed: boolean): void {
    this.#meter.begin(isFollowed ? 'Follow' : 'Unfollow')
    this.follows.set(pubkey, isFollowed)
  }

  protected showMore(): void {
    this.#meter.begin('More people')
    this.shown.update((count) => count + AT_A_TIME)
  }

  protected add(field: HTMLInputElement): void {
    const pubkey = readKey(field.value)
    this.isWrong.set(!pubkey)
    if (!pubkey) return field.focus()
    field.value = ''
    this.set(pubkey, true)
  }
}
