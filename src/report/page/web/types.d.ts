// The data that the Rust files of the folder above put into the page.

type Interval = [number, number];
type Pairs = [string, string][];
/** Its number, its text, and whether it stands out. */
type Line = [number, string, boolean];

type Content =
  | { kind: "prose" | "code" | "diff"; body: string }
  | { kind: "excerpt"; body: Line[] }
  | { kind: "facts"; body: Pairs }
  | { kind: "table"; body: string[][] }
  | { kind: "gates"; body: [string, boolean, Block | null][] }
  | { kind: "turns"; body: [string, Block][] }
  | { kind: "group"; body: Block[] };
type Block = Content & { title: string; note?: string; file?: string; folded?: boolean };

interface Rate {
  group: Record<string, unknown>;
  passes: number;
  trials: number;
  errors: number;
  rate: number | null;
  interval: Interval | null;
}

interface Bar {
  label: string;
  value: string;
  count: number;
  rate: Rate | null;
  exposed: number;
}

interface Chart {
  title: string;
  field: string | null;
  bars: Bar[];
}

interface AtK {
  k: number;
  errors_fail: boolean;
  cases: number;
  pass_at_k: number | null;
  pass_at_k_interval: Interval | null;
  pass_all_k: number | null;
  pass_all_k_interval: Interval | null;
}

interface Score {
  name: string;
  errors: number;
  reward: number | null;
  tokens: number | null;
  cost: number | null;
  format_slips: number | null;
  by_k: AtK[];
}

interface Paired {
  first: string;
  second: string;
  cases: number;
  first_better: number;
  second_better: number;
  difference: number | null;
  interval: Interval | null;
  holm_p: number | null;
}

interface Pairing {
  compared: string;
  within: string;
  pairs: [string, Paired][];
}

interface Figures {
  leaderboard: Bar[];
  scores: Score[];
  pairings: Pairing[];
  charts: Chart[];
  funnel: Chart;
  transforms: Chart;
}

interface List {
  name: string;
  title: string;
  count: number;
  has_files: boolean;
  index: number;
}

interface Facet {
  title: string;
  field: string;
  values: string[];
  places: number[];
}

interface Index {
  facets: Facet[];
  /** What a row is about, what tells it from the others about that, and a line that sums it up. */
  rows: [string, string, string][];
  parts: number[];
  per_part: number;
}

interface Drawing {
  title: string;
  size: [number, number];
  node_size: [number, number];
  nodes: { name: string; label: string; at: [number, number]; is_flow: boolean }[];
  edges: [number, number, number, number][];
  gates: [string, string[]][];
}

interface Run {
  folder: string;
  title: string;
  /** The path from the page to the run folder. */
  way: string;
  finding: string[];
  warning: string | null;
  totals: Pairs;
  figures: Figures;
  lists: List[];
  rejections: { gate: string; reason: string; count: number }[];
  shortfalls: string[];
  errors: Pairs;
  output: Block[];
  models: string[][];
  params: Pairs;
  drawings: Drawing[];
  gates: Pairs;
  bug_types: Pairs;
  /** Each one's folder, and why the page lacks it if it does. */
  children: [string, string | null][];
}

interface Head {
  runs: Run[];
  terms: Pairs;
}

/** What an element may hold. A string is always text. */
type Child = Node | string | null | undefined | false | Child[];
/** The changes that a link makes to the address. Null removes a key. */
type Changes = Record<string, string | null>;

/** One line of a plot of intervals. */
interface Estimate {
  label: Child;
  value: number | null;
  interval: Interval | null;
  detail?: Child;
  exposed?: number;
}
