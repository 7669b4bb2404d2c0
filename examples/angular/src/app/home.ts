import { ChangeDetectionStrategy, Component, inject } from '@angular/core'
import { Address } from './address'
import { CostPanel } from './cost-panel'
import { CoveragePanel } from './coverage-panel'
import { Feed } from './feed'
import { Follows } from './follows'
import { NoteList } from './note-list'
import { PeoplePanel } from './people-panel'
import { Relays } from './relays'
import { SOURCE } from './source'

/** One feed. Its query and its lookups end with it, which closes their subscriptions. */
@Component({
  selector: 'app-home',
  imports: [CostPanel, CoveragePanel, NoteList, PeoplePanel],
  providers: [{ provide: SOURCE, useFactory: () => inject(Address).source() }, Relays, Follows, Feed],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <aside>
      @if (source.author) {
        <app-people-panel />
      }
      <app-cost-panel />
      <app-coverage-panel />
    </aside>
    <app-note-list />
  `,
  styles: `
    :host, aside { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.75rem; align-items: start; }
    @media (min-width: 52rem) {
      :host { grid-template-columns: minmax(0, 1fr) 25rem; column-gap: 1.25rem; }
      aside { grid-area: 1 / 2; position: sticky; top: 0.75rem; max-height: calc(100vh - 1.5rem); overflow-y: auto; }
    }
  `,
})
export class Home {
  protected readonly source = inject(SOURCE)
}
