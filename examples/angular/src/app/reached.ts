import { afterRenderEffect, Directive, ElementRef, inject, input, output } from '@angular/core'

/** Emits when the reader comes near its element or is past it, and again when `recheckOn` changes. */
@Directive({ selector: '[appReached]' })
export class Reached {
  readonly recheckOn = input<unknown>()
  readonly appReached = output()

  constructor() {
    const { nativeElement } = inject<ElementRef<Element>>(ElementRef)
    afterRenderEffect((onCleanup) => {
      // A new observer reports where the element is now, whether it has moved or not.
      this.recheckOn()
      const observer = new IntersectionObserver(
        (entries) => entries.some(({ isIntersecting }) => isIntersecting) && this.appReached.emit(),
        { rootMargin: '10000000px 0px 400px' },
      )
      observer.observe(nativeElement)
      onCleanup(() => observer.disconnect())
    })
  }
}
