import { ChangeDetectionStrategy, Component, computed, input } from '@angular/core'
import { type Axis, place } from './axis'
import type { Coverage } from './coverage'
import { period } from './wording'

/** Time runs from left to right. Whatever is neither pending nor a gap is settled. */
@Component({
  selector: 'app-coverage-bar',
  changeDetection: ChangeDetectionStrategy.OnPush,
  host: { class: 'settled', role: 'img', '[attr.aria-label]': 'label()' },
  template: `
    @for (part of parts(); track $index) {
      <span [class]="part.kind" [title]="part.title" [style.left.%]="part.left" [style.right.%]="part.right"></span>
    }
  `,
  styles: `
    :host { position: relative; display: block; height: 0.5rem; overflow: hidden; border-radius: 4px; }
    span { position: absolute; inset-block: 0; transition: left 0.3s, right 0.3s; }
  `,
})
export class CoverageBar {
  readonly coverage = input.required<Coverage>()
  readonly axis = input.required<Axis>()

  protected readonly parts = computed(() => {
    const { pending, gaps } = this.coverage()
    return [
      ...pending.map((range) => ({ range, kind: 'pending' })),
      ...gaps.map((range) => ({ range, kind: 'gap' })),
    ].map(({ range, kind }) => ({
      kind,
      title: `${period(range)}: ${kind === 'gap' ? 'gap' : 'still to fetch'}.`,
      ...place(range, this.axis()),
    }))
  })
  protected readonly label = computed(
    () =>
      this.parts()
        .map(({ title }) => title)
        .join(' ') || 'All of its history is read.',
  )
}
