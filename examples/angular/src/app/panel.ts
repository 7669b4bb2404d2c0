import { ChangeDetectionStrategy, Component, input } from '@angular/core'

/** A card that folds away to its heading and its `gist`. */
@Component({
  selector: 'app-panel',
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <details class="card" [open]="hasRoom">
      <summary class="card-title">
        <h2>{{ heading() }}</h2>
        <ng-content select="[gist]" />
      </summary>
      <ng-content />
    </details>
  `,
  styles: `
    summary { gap: 0.5rem; cursor: pointer; outline-offset: -2px; }
    summary::after { content: ''; width: 0.4rem; height: 0.4rem; border: solid var(--muted); border-width: 0 2px 2px 0; rotate: 45deg; }
    details:not([open]) summary { border-bottom: 0; }
    details[open] summary::after { rotate: 225deg; }
    h2 { margin-right: auto; }
  `,
})
export class Panel {
  readonly heading = input.required<string>()
  /** On a phone the panels are above the notes, and would push them off the screen. */
  protected readonly hasRoom = matchMedia('(min-width: 52rem)').matches
}
