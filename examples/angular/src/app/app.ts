import { ChangeDetectionStrategy, Component } from '@angular/core'
import { CoveragePanel } from './coverage-panel'
import { NoteList } from './note-list'
import { SourceForm } from './source-form'

@Component({
  selector: 'app-root',
  imports: [CoveragePanel, NoteList, SourceForm],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <header>
      <img src="icon.svg" alt="" width="36" height="36" />
      <div>
        <h1>rx-eose</h1>
        <p class="muted">A feed that knows what it is missing</p>
      </div>
    </header>
    <main>
      <app-source-form />
      <app-coverage-panel />
      <app-note-list />
    </main>
  `,
  styles: `
    :host { display: block; max-width: 68rem; margin: 0 auto; padding: 1.25rem 1rem 3rem; }
    header { display: flex; gap: 0.75rem; align-items: center; margin-bottom: 1rem; }
    h1 { font-size: 1.25rem; line-height: 1.2; }
    main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1.25rem; align-items: start; }
    @media (min-width: 52rem) {
      main { grid-template-columns: minmax(0, 1fr) 25rem; }
      app-source-form { grid-column: 1 / -1; }
      app-note-list { grid-area: 2 / 1; }
      app-coverage-panel { grid-area: 2 / 2; position: sticky; top: 1rem; max-height: calc(100vh - 2rem); overflow-y: auto; }
    }
  `,
})
export class App {}
