const MAX_RESTARTS = 3

/** Who a relay was read as. NIP-42: after a sign-in that the relay asked for, all read without it is read again. */
export class Reader {
  /** The public key as which every page was read, '' if there is none, or undefined before the first page. */
  readAs: string | undefined
  /** The relay has asked for a sign-in, so an anonymous page is not good enough. */
  needsAuth = false
  #restarts = 0

  constructor(readAs: string | undefined) {
    this.readAs = readAs
  }

  /** What to do about a page. `doubt` is for a sign-in that is lost too often to start again each time. */
  judge(readAs: string, askedForAuth: boolean): 'read' | 'restart' | 'doubt' {
    this.needsAuth ||= askedForAuth
    const isSame = (this.readAs ?? readAs) === readAs
    this.readAs = isSame ? readAs : ''
    if (isSame || !this.needsAuth || !readAs) return 'read'
    if (++this.#restarts > MAX_RESTARTS) return 'doubt'
    this.readAs = undefined
    return 'restart'
  }
}
