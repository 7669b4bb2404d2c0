import { afterEveryRender, DestroyRef, Directive, ElementRef, inject, signal } from '@angular/core'

const MARKS = 50
const topOf = (element: Element): number => element.getBoundingClientRect().top + scrollY

/**
 * Keeps the notes on the screen still while others come and go above them. Not every browser has scroll anchoring, so
 * the page turns it off and this does it everywhere.
 */
@Directive({ selector: '[appKeepPlace]', host: { '(window:scroll)': 'keep()' } })
export class KeepPlace {
  readonly #list = inject<ElementRef<Element>>(ElementRef).nativeElement
  /** The notes from the top of the screen down, and where on the page each was. Any of them may be the next to go. */
  #marks: { readonly note: Element; readonly top: number }[] = []
  #scrolled = 0

  /** The start of the list is above the screen. */
  readonly isScrolled = signal(false)

  constructor() {
    afterEveryRender(() => this.keep())
    const observer = new ResizeObserver(() => this.keep())
    observer.observe(document.body)
    inject(DestroyRef).onDestroy(() => observer.disconnect())
  }

  protected keep(): void {
    const mark = this.#marks.find(({ note }) => note.isConnected)
    const shift = mark ? topOf(mark.note) - mark.top : 0
    // A page that has shrunk may have pulled the screen up with it already.
    const wasPulled = shift < 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 1
    const pixels = Math.trunc(shift)
    if (pixels !== 0) scrollTo(scrollX, (wasPulled ? this.#scrolled : scrollY) + pixels)

    this.#scrolled = scrollY
    this.isScrolled.set(topOf(this.#list) < scrollY)
    const notes = this.isScrolled() ? Array.from(this.#list.querySelectorAll('article')) : []
    const first = notes.findIndex((note) => topOf(note) >= scrollY)
    // Scrolling is by whole pixels, so the fraction is carried over.
    this.#marks = notes.slice(first, first + MARKS).map((note) => ({ note, top: topOf(note) - (shift - pixels) }))
  }
}
