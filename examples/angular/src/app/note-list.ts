import { ChangeDetectionStrategy, Component, computed, inject } from '@angular/core'
import { Feed } from './feed'
import { InView } from './in-view'
import { NoteCard } from './note-card'
import { counted } from './wording'

type Stage = 'no-relays' | 'error' | 'loading' | 'more' | 'unread' | 'empty' | 'end' | 'end-with-gaps'

@Component({
  selector: 'app-note-list',
  imports: [InView, NoteCard],
  changeDetection: ChangeDetectionStrategy.OnPush,
  template: `
    <section class="card" aria-labelledby="notes">
      <header class="card-title">
        <h2 id="notes">Notes</h2>
        <span class="muted">{{ count() }}, newest first</span>
      </header>
      <ol>
        @for (note of view().events; track note.id) {
          <li><app-note-card [note]="note" [isFresh]="view().fresh.has(note.id)" /></li>
        }
      </ol>
      <div [recheckOn]="view().events.length" (appInView)="feed.more()"></div>
      <footer>
        <div role="status">
          @switch (stage()) {
            @case ('no-relays') { <b>No relays yet</b> Enter a relay URL above to read its notes. }
            @case ('error') { <b class="problem">The feed stopped</b> {{ view().error }} }
            @case ('loading') { <span class="spinner"></span> Loading notes… }
            @case ('unread') { <b class="problem">No notes could be read</b> The coverage panel says what went wrong. }
            @case ('empty') { <b>No notes here</b> The relays hold none that match. New ones will appear as they come. }
            @case ('end') { <b>That is everything</b> Every relay was read to the end. }
            @case ('end-with-gaps') { <b>End of what could be read</b> Some notes may be missing. See the coverage panel. }
          }
        </div>
        @if (stage() === 'error' || stage() === 'unread') {
          <button type="button" (click)="feed.open(feed.source())">Try again</button>
        } @else if (!view().ended && view().events.length > 0) {
          <button type="button" (click)="feed.more()">Show older notes</button>
        }
      </footer>
    </section>
  `,
  styles: `
    li { border-bottom: 1px solid var(--line); }
    footer, [role='status'] { display: grid; gap: 0.25rem; justify-items: center; text-align: center; }
    /* Anchored to the end of the list, the page would follow it down and load all of history. */
    ol ~ * { overflow-anchor: none; }
    footer { gap: 0.75rem; padding: 2rem 1rem; color: var(--muted); }
    b { color: var(--text); }
    .problem { color: var(--bad); }
    .spinner {
      width: 1.5rem; height: 1.5rem; border: 3px solid var(--line); border-top-color: var(--good); border-radius: 50%;
      animation: turn 0.8s linear infinite;
    }
    @keyframes turn { to { rotate: 1turn; } }
  `,
})
export class NoteList {
  protected readonly feed = inject(Feed)
  protected readonly view = this.feed.view
  protected readonly count = computed(() => counted(this.view().events.length, 'note'))
  protected readonly stage = computed((): Stage => {
    const { events, loading, ended, error } = this.view()
    const isWhole = this.feed.coverage().every((relay) => relay.isWhole)
    if (this.feed.source().relays.length === 0) return 'no-relays'
    if (error) return 'error'
    if (!ended) return loading || events.length === 0 ? 'loading' : 'more'
    if (events.length === 0) return isWhole ? 'empty' : 'unread'
    return isWhole ? 'end' : 'end-with-gaps'
  })
}
