/** Something that happened in an agent. Every event of the Agents SDK has this shape. */
export interface AgentEvent {
  type: string;
  agent?: string | undefined;
  name?: string | undefined;
  payload: unknown;
  /** Epoch milliseconds. */
  timestamp: number;
}

export interface Observability {
  emit(event: AgentEvent): void;
}

export interface DevtoolsOptions {
  /** The collector. Default: `AGENTS_DEVTOOLS_URL`, else `http://127.0.0.1:4111`. */
  endpoint?: string | undefined;
  /** The collector's `--token`. Default: `AGENTS_DEVTOOLS_TOKEN`. */
  token?: string | undefined;
  /**
   * If false, events go to `base` only. Default: true, unless `AGENTS_DEVTOOLS` is `0`, `false`,
   * `no` or `off`.
   */
  enabled?: boolean | undefined;
  /** Gets each event first, unchanged. Default: the SDK's diagnostics channels; null for none. */
  base?: Observability | null | undefined;
  /**
   * If false, prompts, replies, tools' arguments and results, and the texts of errors stay in the
   * Worker. Default: true only for a collector on loopback.
   */
  captureContent?: boolean | undefined;
  /**
   * Returns the state, of which a shallow snapshot is sent with each `state:update`, whatever
   * `captureContent` says.
   */
  captureState?: (() => unknown) | undefined;
  /** How long an event waits for others to be sent with. Default: 250. */
  flushIntervalMs?: number | undefined;
  /** The most events in one request. That many are sent without waiting. Default: 50. */
  maxBatch?: number | undefined;
  /** The most events that wait. The oldest make room, and are counted. Default: 10,000. */
  maxQueue?: number | undefined;
  /** After this many failed requests in a row, only a new event prompts another. Default: 5. */
  maxFailures?: number | undefined;
}

/**
 * The hook for an agent: `override observability = devtools()`. It reports the SDK's events, and
 * the model calls that the agent makes by `fetch`. Neither it nor `emit` throws.
 */
export function devtools(options?: DevtoolsOptions): Observability;
