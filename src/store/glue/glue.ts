import { applyStored } from '../../ledger/steps/stored'
import type { Glue } from '../../query/keeper'
import { WalkRecorder } from './recorder'
import { holdingsFor, recall, takeStored } from './requests'
import { Session } from './session'

export const glue: Glue = {
  keep(store) {
    const session = new Session(store)
    return {
      get warning() {
        return session.warning
      },
      get isFull() {
        return session.isFull
      },
      apply: applyStored,
      fly: (walk, { step, ...span }) =>
        step.type === 'stored'
          ? takeStored(session, walk, { ...span, step })
          : recall(session, walk, { ...span, step }),
      holdingsFor: (walk, span) => holdingsFor(session, walk, span),
      recorderFor: (connection, dispatch) => new WalkRecorder(session, connection, dispatch),
      close: () => session.close(),
    }
  },
}
