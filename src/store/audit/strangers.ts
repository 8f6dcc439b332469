import type { AuditRecord } from './record.js';

const PERIOD_MS = 10_000;
const SINGLE_RECORDS_A_PERIOD = 20;

/** Anybody can be refused without end, so past the first few in a period, refusals are counted into one record. */
export class Strangers {
  readonly #store: (record: AuditRecord) => void;
  #period: NodeJS.Timeout | undefined;
  #seen = 0;
  #firstCounted: AuditRecord | undefined;

  constructor(store: (record: AuditRecord) => void) {
    this.#store = store;
  }

  add(record: AuditRecord): void {
    this.#period ??= setTimeout(() => this.endPeriod(), PERIOD_MS).unref();
    if (++this.#seen <= SINGLE_RECORDS_A_PERIOD) this.#store(record);
    else this.#firstCounted ??= record;
  }

  endPeriod(): void {
    if (this.#firstCounted) this.#store({ ...this.#firstCounted, count: this.#seen - SINGLE_RECORDS_A_PERIOD });
    clearTimeout(this.#period);
    this.#period = undefined;
    this.#seen = 0;
    this.#firstCounted = undefined;
  }
}
