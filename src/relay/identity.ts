import type { Connection } from './connection'
import type { Signer } from './settings'
import { nowInSeconds, within } from './time'

/** The relays of a query share one question. It is asked anew later, since an extension can change accounts in place. */
const asking = new WeakMap<Signer, Promise<string | undefined>>()

/**
 * The public key as which this relay would be read, or ''. A signer that cannot be asked for it is known by its
 * signature on the socket, or, if `maySign`, on a sign-in for no relay, which is sent nowhere.
 */
export async function identify({ settings, policy, auth }: Connection, maySign: boolean): Promise<string> {
  const { signer, timeoutMs } = settings
  if (!signer || policy === 'never') return ''
  if (!signer.getPublicKey && (auth?.session || !maySign)) return auth?.session?.pubkey ?? ''
  const ask = async (): Promise<string> =>
    signer.getPublicKey?.() ??
    (await signer.signEvent({ kind: 22242, created_at: nowInSeconds(), tags: [], content: '' })).pubkey
  const answer =
    asking.get(signer) ??
    within(timeoutMs, ask())
      .catch(() => undefined)
      .finally(() => asking.delete(signer))
  asking.set(signer, answer)
  const pubkey = await answer
  return typeof pubkey === 'string' ? pubkey : ''
}
