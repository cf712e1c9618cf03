/** What is read of the runtime's `TraceItem`: one invocation of the watched Worker. */
export interface TraceItem {
  readonly outcome: string;
  readonly eventTimestamp: number | null;
  readonly event?: object | null;
  readonly scriptName?: string | null;
  readonly entrypoint?: string;
  readonly durableObjectId?: string;
  readonly cpuTime?: number;
  readonly wallTime?: number;
  readonly truncated?: boolean;
  readonly exceptions?: readonly {
    readonly timestamp: number;
    readonly name: string;
    readonly message: string;
    readonly stack?: string;
  }[];
  readonly diagnosticsChannelEvents?: readonly {
    readonly channel: string;
    readonly message: unknown;
  }[];
}

export interface TailEnv {
  /** The collector. Default: `http://127.0.0.1:4111`, which only `wrangler dev` can reach. */
  AGENTS_DEVTOOLS_URL?: string;
  /** The collector's `--token`. */
  AGENTS_DEVTOOLS_TOKEN?: string;
}

/** A Tail Worker's handler: `export default { tail }`. It never rejects. */
export function tail(items: readonly TraceItem[], env: TailEnv): Promise<void>;
