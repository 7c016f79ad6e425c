// What html.c and html_text.c write. All text is printable.

interface Report {
  pid: string;
  program: string;
  /** Lines, of which the first is the command. */
  title: string;
  /** The path that the command was given, or "" if it read a process. */
  recording: string;
  isDiff: boolean;
  /** If not, the sites are the categories. */
  hasStacks: boolean;
  /** The command's. scale is 0 for any unit, and otherwise 1 for B, 2 for KiB and so on. */
  options: { view: string; metric: string; filter: string; top: number; scale: number };
  metrics: Metric[];
  notes: string[];
  totals: { label: string; text: string }[];
  timeline: { ms: number; live: number; committed: number }[];
  tables: TextTable[];
}

interface Metric {
  /** As --metric spells it. */
  name: string;
  title: string;
  heading: string;
  /** The metric that best explains this one. */
  companion: string;
  isCount: boolean;
  /** Until the reader chooses a metric, committed bytes count too in a table of all metrics. */
  ranksWithCommitted: boolean;
  /** The sum over all stacks, with those that --filter dropped. */
  whole: number;
}

interface TextTable {
  view: string;
  whole: number;
  columns: TextColumn[];
}

interface TextColumn {
  title: string;
  kind: "bytes" | "count" | "bytes-error" | "count-error" | "share" | "name" | "word";
  optional: boolean;
  cells: (number | string | null)[];
}

// TypeScript 4.8 lacks this.
declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: string);
}
