import { ChangeDetectionStrategy, Component, input, output } from '@angular/core'
import type { Hole } from './coverage'
import { RelayName } from './relay-name'
import { period, REASONS } from './wording'

/** Stands in the feed where gaps begin. */
@Component({
  selector: 'app-gap-marker',
  imports: [RelayName],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <div>
      <b class="problem">Notes may be missing here</b>
      @for (gap of gaps().slice(0, listed); track $index) {
        <p>{{ period(gap) }}: <app-relay-name [url]="gap.relay" /> {{ reasons[gap.reason] }}.</p>
      }
      @if (gaps().length > listed) {
        <p>Coverage lists {{ gaps().length - listed }} more.</p>
      }
    </div>
    <button type="button" (click)="retry.emit()">Retry</button>
  `,
  styles: `
    :host {
      display: flex; gap: 0.75rem; align-items: center; justify-content: space-between; padding: 0.625rem 1rem;
      border-bottom: 1px solid var(--line); background: var(--bad-soft); font-size: 0.8125rem;
    }
    div { min-width: 0; overflow: hidden; }
    app-relay-name { white-space: normal; overflow-wrap: anywhere; }
  `,
})
export class GapMarker {
  readonly gaps = input.required<readonly Hole[]>()
  readonly retry = output()

  protected readonly listed = 3
  protected readonly period = period
  protected readonly reasons = REASONS
}
