import { ChangeDetectionStrategy, Component, computed, inject, input, output } from '@angular/core'
import { toObservable, toSignal } from '@angular/core/rxjs-interop'
import { type Gap, RelayPool } from 'rx-eose'
import { map, switchMap } from 'rxjs'
import type { Axis } from './axis'
import type { Coverage, OpenGap } from './coverage'
import { CoverageBar } from './coverage-bar'
import { counted, period, REASONS, verdictOn } from './wording'

@Component({
  selector: 'app-relay-coverage',
  imports: [CoverageBar],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <header>
      <h3 #heading tabindex="-1">{{ name() ?? url() }}</h3>
      <span class="badge" [class]="verdict().tone">{{ verdict().label }}</span>
    </header>
    <app-coverage-bar [coverage]="coverage()" [axis]="axis()" />
    <p class="explanation">{{ verdict().explanation }}</p>
    @for (open of coverage().gaps; track open.key) {
      <div class="open-gap">
        <p>
          <b>{{ period(open) }}</b><br />
          {{ reasons[open.gap.reason] }}{{ open.retry === 'failed' ? ', on a retry too' : '' }}.
        </p>
        <!-- The button goes when its gap is filled, so the focus moves to where it can stay. -->
        <button type="button" [disabled]="open.retry === 'running'" [attr.aria-label]="retryLabel(open)"
          (click)="heading.focus(); retry.emit(open.gap)">
          {{ open.retry === 'running' ? 'Retrying…' : 'Retry' }}
        </button>
      </div>
    }
    <p class="muted tally">{{ tally() }}</p>
  `,
  styles: `
    :host { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.4375rem; padding: 0.875rem 1rem; font-size: 0.8125rem; }
    header, .open-gap { display: flex; gap: 0.75rem; align-items: center; justify-content: space-between; }
    h3 { overflow: hidden; font-size: 0.9375rem; text-overflow: ellipsis; white-space: nowrap; }
    p { overflow-wrap: anywhere; }
    .explanation { max-height: 6em; overflow: hidden; }
    .open-gap { padding: 0.5rem 0.5rem 0.5rem 0.75rem; border-radius: 8px; background: var(--bad-soft); }
    .tally { font-size: 0.75rem; }
  `,
})
export class RelayCoverage {
  readonly coverage = input.required<Coverage>()
  readonly axis = input.required<Axis>()
  readonly retry = output<Gap>()

  readonly #pool = inject(RelayPool)
  protected readonly period = period
  protected readonly reasons = REASONS
  protected readonly url = computed(() => this.coverage().url)
  protected readonly verdict = computed(() => verdictOn(this.coverage()))
  protected readonly name = toSignal(
    toObservable(this.url).pipe(
      switchMap((url) => this.#pool.relay(url).info$),
      map((info) => (typeof info?.name === 'string' && info.name) || undefined),
    ),
  )
  protected readonly tally = computed(() => {
    const { status, recovered } = this.coverage()
    return [
      this.name() && this.url(),
      counted(status.events, 'note'),
      recovered > 0 && `${recovered} on retry`,
      status.rejected > 0 && `${status.rejected} rejected`,
    ]
      .filter(Boolean)
      .join(' · ')
  })

  protected retryLabel(open: OpenGap): string {
    return `Retry ${this.name() ?? this.url()}: ${period(open)}`
  }
}
