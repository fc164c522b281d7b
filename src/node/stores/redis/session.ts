import { setMaxListeners } from 'node:events';
import { isIP } from 'node:net';
import { within } from '../../../core/clock.js';
import redis from './client.cjs';

/** The commands that we use on both a single server and a Cluster. */
interface Commands {
  get(key: string): Promise<unknown>;
  pSetEx(key: string, milliseconds: number, value: string): Promise<unknown>;
  unlink(key: string): Promise<unknown>;
  eval(script: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

/** A server that holds some of the keys. */
interface Shard {
  scan(cursor: string, options: { MATCH: string; COUNT: number }): Promise<{ cursor: string; keys: string[] }>;
}

export interface Server {
  readonly commands: Commands;
  shards(): Promise<Shard[]>;
}

export interface Address {
  host: string;
  port: number;
}

/** Node cannot exit while a socket is connecting, so this is also the most that an unreachable host delays an exit. */
const CONNECT_SECONDS = 2;

/**
 * One connection to a server, or one to each master of a Cluster, up to its first failure. The client's own
 * reconnecting is off, since its timers would hold the process open.
 */
export class Session {
  readonly ready: Promise<Server>;
  /** Every socket gets this signal, including those that the client does not expose. */
  readonly #controller = new AbortController();
  readonly #socket = { reconnectStrategy: false, signal: this.#controller.signal } as const;
  #client: { destroy(): void } | undefined;
  #nodes: () => (Address & { client?: { unref(): void } })[] = () => [];

  /** `members` are the Cluster's last known nodes, because the server at `url` may be the one that failed. */
  constructor(url: string, members: readonly Address[]) {
    setMaxListeners(0, this.#controller.signal);
    const connected = members.length > 0 ? this.#joinCluster(url, members) : this.#connect(url);
    this.ready = within(CONNECT_SECONDS, 'Redis', connected, { ref: false });
    this.ready.catch(() => this.end());
  }

  get ended(): boolean {
    return this.#controller.signal.aborted;
  }

  /** Empty for a single server. */
  get members(): Address[] {
    return this.#nodes().map(({ host, port }) => ({ host, port }));
  }

  /** A Cluster opens connections as commands need them, so call this after each command. */
  unref(): void {
    for (const { client } of this.#nodes()) client?.unref();
  }

  end(): void {
    if (this.ended) return;
    try {
      this.#client?.destroy();
    } catch {
      // Version 5 of the client throws if it has closed by itself.
    }
    this.#controller.abort();
  }

  async #connect(url: string): Promise<Server> {
    const client = redis.createClient({
      url,
      RESP: 2,
      socket: { ...this.#socket, ...serverName(new URL(url).hostname) },
    });
    this.#client = client;
    client.on('error', () => this.#client === client && this.#lost());
    client.unref();
    await client.connect();
    const hello = await client.sendCommand<unknown[]>(['HELLO', '2']);
    if (hello[hello.indexOf('mode') + 1] !== 'cluster') return { commands: client, shards: async () => [client] };
    client.destroy();
    return this.#joinCluster(url, []);
  }

  async #joinCluster(url: string, members: readonly Address[]): Promise<Server> {
    const { protocol, hostname, username, password } = new URL(url);
    const cluster = redis.createCluster({
      RESP: 2,
      rootNodes: [
        { url, socket: serverName(hostname) },
        ...members.map((member) => ({ socket: { ...member, ...serverName(member.host) } })),
      ],
      nodeAddressMap(address) {
        const [, host = '', port] = /^(.*):(\d+)$/.exec(address) ?? [];
        return { host, port: Number(port), ...serverName(host) };
      },
      minimizeConnections: true,
      defaults: {
        username: decodeURIComponent(username) || undefined,
        password: decodeURIComponent(password) || undefined,
        socket: protocol === 'rediss:' ? { ...this.#socket, tls: true } : this.#socket,
      },
    });
    this.#client = cluster;
    this.#nodes = () => [...cluster.masters, ...cluster.replicas];
    // An unreachable root node emits `error`, and the client then tries the next one.
    cluster.on('error', () => {}).on('node-error', () => this.#lost());
    await cluster.connect();
    return { commands: cluster, shards: () => Promise.all(cluster.masters.map((node) => cluster.nodeClient(node))) };
  }

  /** Deferred, so that pending commands fail with the real cause and not with our ending of the session. */
  #lost(): void {
    setImmediate(() => this.end());
  }
}

/** Node sends SNI only if asked to, and hosted Redis is often routed by it. SNI must not be an IP address. */
function serverName(host: string): object {
  return isIP(host) || host.startsWith('[') ? {} : { servername: host };
}
