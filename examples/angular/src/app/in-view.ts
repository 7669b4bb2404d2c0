import { afterNextRender, DestroyRef, Directive, ElementRef, inject, output } from '@angular/core'

/** Emits when its element comes near the viewport, or is near it to begin with. */
@Directive({ selector: '[appInView]' })
export class InView {
  readonly appInView = output()

  constructor() {
    const { nativeElement } = inject<ElementRef<Element>>(ElementRef)
    const destroyRef = inject(DestroyRef)
    afterNextRender(() => {
      const observer = new IntersectionObserver(
        (entries) => entries.some(({ isIntersecting }) => isIntersecting) && this.appInView.emit(),
        { rootMargin: '400px' },
      )
      observer.observe(nativeElement)
      destroyRef.onDestroy(() => observer.disconnect())
    })
  }
}
