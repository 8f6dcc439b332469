import { codeOf, explain } from '../base/errors.js';
import { parseDuration } from '../base/units.js';
import type { Drift } from '../catalog/drift.js';
import { ErrorCode, RpcError } from '../protocol/errors.js';
import { type Members, stringOf } from '../protocol/json.js';
import type { Reply } from '../protocol/message.js';
import { Backoff } from './backoff.js';
import { callFailure, driftRefusal } from './failures.js';
import { LiveTools } from './live-tools.js';
import type { Tenant } from './reach.js';
import type { Call, ClientSession } from './requester.js';
import { callTimeout, type LiveLists, Run } from './run.js';
import type { ServerConfig } from './server-config.js';
import { ServerOutput } from './server-output.js';
import { type Subscriber, Subscriptions } from './subscriptions.js';

/** The least wait between tries to start a server for its subscribers. One that needs a login or room has no backoff. */
const COME_BACK_MS = 2000;

export type InstanceState = 'stopped' | 'starting' | 'running' | 'failed';

/** What an instance needs from the pool around it. */
export interface InstanceHost {
  /** Throws if there is no room for another process. */
  makeRoom(instance: Instance): void;
  changed(instance: Instance, what: 'state' | 'drift' | 'lists'): void;
  /** A notification about the server's resource list or tasks. */
  notified(instance: Instance, method: string, params: Members): void;
  gatewayUrl(): string | undefined;
}

/** One tenant's copy of a server. It starts on first use, stops when idle, and restarts after a crash. */
export class Instance {
  readonly tenant: Tenant;
  readonly output: ServerOutput;
  config: ServerConfig;
  /** Why it last failed, until it runs again. */
  problem: Error | undefined;
  /** Calls in flight, with those that wait for the start. */
  calls = 0;
  /** Tasks that its process must stay up for. */
  readonly holds = new Set<object>();
  lastUsed = Date.now();
  readonly #host: InstanceHost;
  readonly #backoff = new Backoff();
  readonly #subscriptions = new Subscriptions();
  readonly #tools = new LiveTools();
  readonly #closing = new AbortController();
  readonly #retiring = new Map<Run, Promise<void>>();
  #run: Run | undefined;
  #starting: Promise<Run> | undefined;
  #lastListed = 0;
  #timeout: number;
  #comeBackAt = 0;
  /** With `share: session`, whose it is. */
  #owner: ClientSession | undefined;

  constructor(config: ServerConfig, tenant: Tenant, host: InstanceHost) {
    this.config = config;
    this.tenant = tenant;
    this.output = new ServerOutput(config.name, 'info');
    this.#host = host;
    this.#timeout = callTimeout(config.locked);
  }

  get state(): InstanceState {
    return this.#run ? 'running' : this.#starting ? 'starting' : this.problem ? 'failed' : 'stopped';
  }

  get live(): LiveLists | undefined {
    return this.#tools.lists;
  }

  get drift(): Drift[] {
    return this.#tools.drift;
  }

  get busy(): boolean {
    return this.calls > 0 || this.holds.size > 0 || this.#subscriptions.size > 0;
  }

  /**
   * Relays a request and resolves with the server's reply. Rejects with an `RpcError` that names the server.
   * With `tool`, the call is refused if that tool has drifted.
   */
  async request(call: Call, tool?: string): Promise<Reply> {
    const began = Date.now();
    call.timeout ??= this.#timeout;
    this.calls++;
    try {
      for (let mayRetry = true; ; mayRetry = false) {
        const run = this.#run ?? (await this.#start());
        run.calls++;
        try {
          if (run.doubt) await run.doubt.catch(() => run.verify());
          const drift = tool === undefined ? undefined : this.#tools.refused.get(tool);
          if (drift) throw driftRefusal(this.config.name, drift);
          if (call.requester) run.usedBy(call.requester);
          const reply = await run.connection.request(call);
          return run.connection.explainBlocked(reply, began);
        } catch (error) {
          if (!this.#recover(run, error) || !mayRetry) throw error;
        } finally {
          run.finishCall();
        }
      }
    } catch (error) {
      throw callFailure(this.config.name, error, this.#run?.connection.blockedSince(began, explain(error)));
    } finally {
      this.calls--;
      this.lastUsed = Date.now();
    }
  }

  /** Resolves with what ends the subscription. */
  async subscribe(uri: string, subscriber: Subscriber): Promise<() => void> {
    try {
      for (let mayRetry = true; ; mayRetry = false) {
        const run = this.#run ?? (await this.#start());
        try {
          await this.#subscriptions.add(uri, subscriber, run.connection);
          return () => this.#subscriptions.remove(uri, subscriber, this.#run?.connection);
        } catch (error) {
          if (!this.#recover(run, error) || !mayRetry) throw error;
        }
      }
    } catch (error) {
      throw callFailure(this.config.name, error);
    }
  }

  /** Makes it this client's from its start, so that it hears what the server says outside any call. */
  belongTo(client: ClientSession): void {
    this.#owner = client;
  }

  notify(method: string): void {
    this.#run?.connection.notify(method);
  }

  /** Takes on a new lock. The server restarts only if what it runs changed, and calls in flight finish first. */
  reconfigure(config: ServerConfig): void {
    const mustRestart =
      config.identity !== this.config.identity || this.#tools.predate(this.config.locked, config.locked);
    this.config = config;
    this.#timeout = callTimeout(config.locked);
    this.#backoff.reset();
    if (mustRestart) {
      this.#tools.lists = undefined;
      this.stop();
    }
    if (this.#tools.compare(config.locked)) this.#host.changed(this, 'drift');
  }

  /** Does what is due: stopping when idle, checking the tools, or coming back for its subscribers. */
  tick(now: number, driftIntervalMs: number): void {
    const { locked, name } = this.config;
    if (!this.#run) {
      if (this.#subscriptions.size > 0) this.#comeBack(now).catch(() => {});
    } else if (!this.busy && now - this.lastUsed >= parseDuration(locked.spec.idleTimeout)) {
      this.stop();
    } else if (now - this.#lastListed >= driftIntervalMs) {
      this.#lastListed = now;
      this.#run.check(name);
    }
  }

  /** Lets the calls in flight finish, then stops. The next call starts it again. */
  stop(): void {
    if (this.#run) this.#retire(this.#run);
  }

  /** Stops it for good: once its calls have finished or, with `now`, at once. */
  async close(now: boolean): Promise<void> {
    if (now) this.#closing.abort();
    await this.#starting?.catch(() => {});
    this.#closing.abort();
    this.stop();
    await Promise.all([...this.#retiring].map(([run, retired]) => (now ? run.connection.close() : retired)));
  }

  async #comeBack(now: number): Promise<void> {
    if (now < this.#comeBackAt || this.#backoff.remaining() > 0) return;
    this.#comeBackAt = now + COME_BACK_MS;
    await this.#start();
  }

  /** Throws at once if it may not start yet. */
  #start(): Promise<Run> {
    if (this.#starting) return this.#starting;
    const wait = this.#backoff.remaining();
    if (wait > 0) throw new Error(`${explain(this.problem)} It will be started again in ${Math.ceil(wait / 1000)} s.`);
    this.#host.makeRoom(this);
    this.#starting = this.#open().finally(() => {
      this.#starting = undefined;
      this.#host.changed(this, 'state');
    });
    return this.#starting;
  }

  async #open(): Promise<Run> {
    if (this.#closing.signal.aborted) throw new RpcError(ErrorCode.unavailable, 'It has been stopped.');
    const { config } = this;
    let run: Run | undefined;
    let ended: Error | undefined;
    try {
      const { context, pinned } = await config.ready();
      const destination = {
        context: { ...context, signal: this.#closing.signal },
        pinned,
        tenant: this.tenant,
        output: this.output,
        gatewayUrl: this.#host.gatewayUrl(),
      };
      run = await Run.start(destination, config.locked, {
        // One that is finishing its calls no longer says what the server offers.
        listed: (lists) =>
          !(run && this.#retiring.has(run)) && config.identity === this.config.identity && this.#take(lists),
        notification: (method, params) => this.#route(method, params),
        soleClient: () => {
          const client = this.#owner ?? run?.soleClient;
          return client?.uses(config.name) ? client : undefined;
        },
        noise: (text) => this.output.add(text),
        sessionLost: () => run && this.#retire(run),
        closed: (error) => {
          ended = error;
          if (run && run === this.#run) this.#fail(error, run);
        },
      });
      await this.#subscriptions.renew(run.connection);
      if (ended) throw ended;
    } catch (error) {
      await run?.connection.close();
      // A login can arrive at any moment, and says nothing about the server's health.
      if (codeOf(error) !== 'LOGIN_REQUIRED') this.#fail(error as Error);
      throw error;
    }
    if (config.identity !== this.config.identity) {
      await run.connection.close();
      return this.#open();
    }
    this.#backoff.started();
    this.problem = undefined;
    this.#comeBackAt = 0;
    this.#run = run;
    return run;
  }

  /** Gives up a run that a failed request has shown to be useless. Says whether that request may be sent again. */
  #recover(run: Run, error: unknown): boolean {
    if (codeOf(error) === 'UNREACHABLE' && run === this.#run) this.#fail(error as Error, run);
    if (codeOf(error) !== 'SESSION_LOST') return false;
    // The server refused the session, so it has not run the request, and a new session may.
    this.#retire(run);
    return true;
  }

  #fail(error: Error, run?: Run): void {
    this.problem = error;
    this.#backoff.failed();
    if (run) this.#retire(run);
  }

  #retire(run: Run): void {
    if (run !== this.#run) return;
    this.#run = undefined;
    this.holds.clear();
    this.#retiring.set(
      run,
      run.retire().finally(() => this.#retiring.delete(run)),
    );
    this.#host.changed(this, 'state');
  }

  #route(method: string, params: Members): void {
    if (method !== 'notifications/resources/updated') this.#host.notified(this, method, params);
    else this.#subscriptions.announce(stringOf(params.get('uri')) ?? '', params);
  }

  #take(lists: LiveLists): void {
    this.#lastListed = Date.now();
    const { locked } = this.config;
    const differs = this.#tools.take(lists, locked);
    if (this.#tools.compare(locked)) this.#host.changed(this, 'drift');
    if (differs && locked.spec.drift === 'follow') this.#host.changed(this, 'lists');
  }
}
