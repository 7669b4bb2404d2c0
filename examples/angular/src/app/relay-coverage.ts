import { ChangeDetectionStrategy, Component, computed, input } from '@angular/core'
import type { Axis } from './axis'
import type { Coverage } from './coverage'
import { CoverageBar } from './coverage-bar'
import { RelayName } from './relay-name'
import { counted, hostOf, period, REASONS, verdictOn } from './wording'

@Component({
  selector: 'app-relay-coverage',
  imports: [CoverageBar, RelayName],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <header>
      <h3><app-relay-name [url]="coverage().url" /></h3>
      <span class="badge" [class]="verdict().tone">{{ verdict().label }}</span>
    </header>
    <app-coverage-bar [coverage]="coverage()" [axis]="axis()" />
    @for (gap of coverage().gaps; track $index) {
      <p class="problem">{{ period(gap) }}: the relay {{ reasons[gap.reason] }}.</p>
    }
    <p class="explanation">{{ verdict().explanation }} <span class="muted">{{ tally() }}</span></p>
  `,
  styles: `
    :host { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.3125rem; padding: 0.625rem 1rem; font-size: 0.8125rem; }
    header { display: flex; gap: 0.75rem; align-items: center; justify-content: space-between; }
    h3 { display: flex; min-width: 0; font-size: 0.875rem; }
    p { overflow-wrap: anywhere; }
    span.muted { display: block; font-size: 0.75rem; }
  `,
})
export class RelayCoverage {
  readonly coverage = input.required<Coverage>()
  readonly axis = input.required<Axis>()

  protected readonly period = period
  protected readonly reasons = REASONS
  protected readonly verdict = computed(() => verdictOn(this.coverage()))
  protected readonly tally = computed(() => {
    const { url, status } = this.coverage()
    const invalid = status.rejected > 0 ? [`${counted(status.rejected, 'invalid note')} left out`] : []
    return [hostOf(url), counted(status.events, 'note'), ...invalid].join(' · ')
  })
}
