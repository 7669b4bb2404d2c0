import { ChangeDetectionStrategy, Component, computed, inject } from '@angular/core'
import { axisFor } from './axis'
import { Clock } from './clock'
import { Feed } from './feed'
import { RelayCoverage } from './relay-coverage'
import { counted, moment } from './wording'

@Component({
  selector: 'app-coverage-panel',
  imports: [RelayCoverage],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <details class="card" [open]="hasRoom">
      <summary class="card-title">
        <h2>Coverage</h2>
        @if (gaps() > 0) {
          <span class="badge bad">{{ counted(gaps(), 'gap') }}</span>
        }
        <span class="muted">{{ whole() }} of {{ feed.coverage().length }} complete</span>
      </summary>
      <ul>
        @for (relay of feed.coverage(); track relay.url) {
          <li><app-relay-coverage [coverage]="relay" [axis]="axis()" (retry)="feed.retry($event)" /></li>
        }
      </ul>
      <footer class="muted">
        <span><i class="settled"></i> Settled</span>
        <span><i class="pending"></i> Still to fetch</span>
        <span><i class="gap"></i> Gap</span>
        @if (oldest(); as oldest) {
          <p>Bars run from before {{ oldest }} to now.</p>
        }
      </footer>
    </details>
  `,
  styles: `
    summary { gap: 0.5rem; align-items: center; cursor: pointer; outline-offset: -2px; }
    summary::after { content: ''; width: 0.4rem; height: 0.4rem; border: solid var(--muted); border-width: 0 2px 2px 0; rotate: 45deg; }
    details:not([open]) summary { border-bottom: 0; }
    details[open] summary::after { rotate: 225deg; }
    h2 { margin-right: auto; }
    li { border-bottom: 1px solid var(--line); }
    footer { display: flex; flex-wrap: wrap; gap: 0.25rem 1rem; padding: 0.75rem 1rem; font-size: 0.75rem; }
    i { display: inline-block; width: 1rem; height: 0.625rem; border-radius: 2px; }
    p { flex-basis: 100%; }
  `,
})
export class CoveragePanel {
  readonly #clock = inject(Clock)
  protected readonly feed = inject(Feed)
  /** On a phone the panel is above the notes, and would push them off the screen. */
  protected readonly hasRoom = matchMedia('(min-width: 52rem)').matches
  protected readonly counted = counted
  protected readonly gaps = computed(() => this.feed.coverage().flatMap(({ gaps }) => gaps).length)
  protected readonly axis = computed(() => axisFor(this.feed.coverage(), this.#clock.now()))
  protected readonly whole = computed(() => this.feed.coverage().filter(({ isWhole }) => isWhole).length)
  protected readonly oldest = computed(() => {
    const { oldest } = this.axis()
    return oldest === undefined ? undefined : moment(oldest)
  })
}
