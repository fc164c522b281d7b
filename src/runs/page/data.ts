/* What the browser app is given. A `TextId` is a key of `texts`, in this update or an earlier one. */
import type { Tone } from '../notes.js';
import type { Patch } from './patch.js';

type TextId = number;

/** A saved page has the first update of each of its runs. */
export type PageData = PageUpdate[];

export interface PageUpdate {
  overview: Overview;
  /** The traces that are new or have changed. */
  traces: PageTrace[];
  /** The ids of the traces that the run no longer has. */
  gone: string[];
  texts: Record<TextId, string>;
  forgotten: TextId[];
}

export interface Overview {
  title: string;
  services: string[];
  start: number;
  seconds: number;
  spanCount: number;
  running: boolean;
  stoppedEarly: boolean;
  warning?: string;
  notices: readonly string[];
  tiles: Tile[];
  findings: Listed<PageFinding>;
  agents: Listed<CostRow>;
  models: Listed<CostRow>;
}

/** The first rows of a list, and its full length. */
export interface Listed<Row> {
  rows: Row[];
  count: number;
}

export interface Tile {
  label: string;
  value: string;
  note: string;
  tone?: Tone;
}

export interface PageFinding {
  /** Equals `finding` in the notes of its spans. */
  key: string;
  title: string;
  advice?: string;
  waste: string;
}

export interface CostRow {
  name: string;
  calls: number;
  tokens: number;
  /** Its share of the run's cost. */
  share: number;
  cost: string;
}

export interface PageTrace {
  id: string;
  name: string;
  start: number;
  seconds: number;
  usd: number;
  /** As they are shown. Empty if there was no model call. */
  tokens: string;
  cost: string;
  errors: number;
  running?: boolean;
  /** The index of the span that the trace is named after. */
  mainSpan: number;
  /** Each span before its children, as a change to the list that was sent for this trace before. */
  spans: Patch<PageSpan>;
}

export interface PageSpan {
  id: string;
  depth: number;
  name: string;
  kind: 'agent' | 'model' | 'tool' | 'chain' | 'other';
  /** In seconds since the epoch. Its other times count from this. */
  start: number;
  seconds: number;
  firstChunk?: number;
  running?: boolean;
  failed?: boolean;
  /** A middleware or an attempt that failed. The call may still have succeeded. */
  failedAttempt?: boolean;
  cancelled?: boolean;
  /** Whether it is a chat call, and not a duplicate of another span. */
  isTurn?: boolean;
  score?: string;
  /** Set if spanchain inferred the span from the requests. `requested` is a tool whose result was never sent. */
  mark?: 'inferred' | 'requested';
  tokens: string;
  cost: string;
  notes: PageNote[];
  attributes: Attributes;
  context?: PageContext;
  content?: PageContent;
}

/** Alternating names and values. A value that is not a string is `~id`, and its text is JSON. */
export type Attributes = TextId[];

/** The transcript's `Content`. Each message, tool and gap is a text that holds JSON. */
export type PageContent = Record<'input' | 'output' | 'tools' | 'toolGaps', IdList>;

/** Ids of texts. `~id` stands for a stretch of the list, whose text is the JSON of another `IdList`. */
export type IdList = TextId[];

/** A model call's bar in a chart. */
export interface PageContext {
  /** The same for the calls of one conversation. */
  chart: string;
  label: string;
  input: number;
  cached: number;
  parts?: number[];
}

export interface PageNote {
  tone: Tone | 'finding';
  /** A word or two for the span's row. If a finding repeats in a trace, only its first note has a badge. */
  badge?: string;
  /** The key of its finding. */
  finding?: string;
  isCacheMiss?: boolean;
  text: string;
  start: number;
  length?: number;
  attributes: Attributes;
}
