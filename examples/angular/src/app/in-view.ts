import { afterRenderEffect, Directive, ElementRef, inject, input, output } from '@angular/core'

/** Emits when its element comes near the viewport, and when `recheckOn` changes while it is near. */
@Directive({ selector: '[appInView]' })
export class InView {
  readonly recheckOn = input<unknown>()
  readonly appInView = output()

  constructor() {
    const { nativeElement } = inject<ElementRef<Element>>(ElementRef)
    afterRenderEffect((onCleanup) => {
      // A new observer reports where the element is now, whether it has moved or not.
      this.recheckOn()
      const observer = new IntersectionObserver(
        (entries) => entries.some(({ isIntersecting }) => isIntersecting) && this.appInView.emit(),
        { rootMargin: '400px' },
      )
      observer.observe(nativeElement)
      onCleanup(() => observer.disconnect())
    })
  }
}
