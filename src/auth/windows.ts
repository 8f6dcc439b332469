export interface Tally {
  count: number;
  remainingMs: number;
}

/** Bounds the memory that callers with many names or addresses can take. */
const MAX_WINDOWS = 100_000;

/** Counts events by name, in periods that start with their first event. */
export class Windows {
  readonly #open = new Map<string, { count: number; endsAt: number }>();

  add(name: string, periodMs: number): Tally {
    const now = performance.now();
    let window = this.#open.get(name);
    if (!window || window.endsAt <= now) {
      window = { count: 0, endsAt: now + periodMs };
      this.#open.delete(name);
      this.#makeRoom(now);
      this.#open.set(name, window);
    }
    window.count += 1;
    return { count: window.count, remainingMs: window.endsAt - now };
  }

  #makeRoom(now: number): void {
    for (const [name, { endsAt }] of this.#open) {
      if (endsAt > now && this.#open.size < MAX_WINDOWS) return;
      this.#open.delete(name);
    }
  }
}
