import type { Requester } from './requester.js';

/** A server may go on with a call that was cancelled or timed out. For this long, a message could still be its. */
const ABANDONED_MS = 60_000;

/** Decides whose a server's message is, where the transport does not say. It answers only where that is certain. */
export class Attribution {
  /** When each caller last left a call unanswered. */
  readonly #abandoned = new Map<string, number>();

  abandon(requester: Requester): void {
    this.#abandoned.set(requester.callerId, Date.now());
  }

  /** Of the requests in flight, one that leads to the client which the message is for. */
  choose(inFlight: Requester[]): Requester | undefined {
    const [first] = inFlight;
    if (!first || inFlight.some(({ callerId }) => callerId !== first.callerId)) return undefined;
    for (const [callerId, time] of this.#abandoned) {
      if (Date.now() - time > ABANDONED_MS) this.#abandoned.delete(callerId);
      else if (callerId !== first.callerId) return undefined;
    }
    // A parked call is waiting for an answer, so a running call of the same key is the one that speaks.
    const running = inFlight.filter((requester) => !requester.parked);
    const candidates = running.length > 0 ? running : inFlight;
    const last = candidates.at(-1);
    return candidates.every((each) => each === last || (each.session && each.session === last?.session))
      ? last
      : undefined;
  }
}
