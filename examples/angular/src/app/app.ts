import { ChangeDetectionStrategy, Component, computed, inject } from '@angular/core'
import { Address } from './address'
import { Home } from './home'
import { SourceForm } from './source-form'

@Component({
  selector: 'app-root',
  imports: [Home, SourceForm],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    @if (sources().length > 0) {
      <button type="button" class="primary skip" (click)="skip()">Skip to the notes</button>
    }
    <header>
      <img src="icon.svg" alt="" width="36" height="36" />
      <div>
        <h1>rx-eose</h1>
        <p class="muted">A feed that knows what it is missing</p>
      </div>
    </header>
    <main>
      <app-source-form />
      <!-- A list of one, so that another source gets a new feed. -->
      @for (source of sources(); track source.relays + ' ' + source.author) {
        <app-home />
      }
      @if (!address.fields().relays) {
        <p class="card muted empty"><b>No relays yet.</b> Enter a relay above to read its notes.</p>
      }
    </main>
  `,
  styles: `
    :host { display: block; max-width: 68rem; margin: 0 auto; padding: 1.25rem 1rem 3rem; }
    header { display: flex; gap: 0.75rem; align-items: center; margin-bottom: 1rem; }
    .skip { position: fixed; top: 0.375rem; left: 0.375rem; z-index: 2; }
    .skip:not(:focus) { translate: 0 -4rem; }
    h1 { font-size: 1.25rem; line-height: 1.2; }
    main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.75rem; }
    .empty { padding: 2rem 1rem; text-align: center; }
  `,
})
export class App {
  protected readonly address = inject(Address)
  protected readonly sources = computed(() => {
    const source = this.address.source()
    return source ? [source] : []
  })

  /** Their heading stays on the screen, so the keyboard gets to Retry from anywhere without scrolling. */
  protected skip(): void {
    document.getElementById('notes')?.focus()
  }
}
