// The data that a page carries: what src/output/page writes, and the scripts here read.
//
// The build makes one file of index.html. It replaces each line that is just
//     <link rel="stylesheet" href="NAME.css" />   or   <script src="NAME.js"></script>
// with that file's text, puts a Content-Security-Policy after the <meta charset> line, and puts
//     <script id="profile" type="application/octet-stream">BASE64</script>
// before the first script. The policy allows those very scripts and stylesheets, by their hashes,
// and data: images. So there is no eval, fetch, worker, event attribute or style attribute;
// setting element.style works.
//
// BASE64 holds one gzip stream. In that are a line of JSON, which is a `Profile<Packed>`, a line
// feed, and the bytes of the columns.
//
// All text is printable UTF-8: sonde has spelled control characters and invalid bytes as \xNN.
// It may still look like markup, and must only ever become text.

/**
 * A column of `count` whole numbers, none negative, in `planes` runs of `count` bytes: all their
 * lowest bytes, then the next ones. `offset` counts from the byte after the line feed. So
 *     value[i] = sum over p < planes of bytes[offset + p * count + i] * 256 ** p
 * and all are 0 if there are no planes. If `delta` is set, add value[i - 1] to each in turn.
 */
interface Packed {
  offset: number;
  count: number;
  planes: number;
  delta: boolean;
  /** The greatest value. With `delta`, it may need more bytes than there are planes. */
  most: number;
}

/** Unpacked. Only weights need more than 32 bits. */
type Column = Uint8Array | Uint16Array | Uint32Array | Float64Array;

interface Profile<C = Column> {
  /** The command that was profiled, or else the recording's name. */
  title: string;
  /** For a header: such as ["recording", "perf.data"] and ["host", "build7"]. */
  facts: [string, string][];
  /** As `sonde report` prints them: such as ["lost", "0"]. A heading of "" continues the line before. */
  trust: [string, string][];
  /** Those that have samples; none in an empty recording. Their weights must not be added up. */
  events: ProfileEvent[];
  threads: ProfileThread[];
  modules: ProfileModule[];
  /** Function 0 stands for the root, and is named "all". */
  functions: {
    /** With parameters and template arguments. */
    name: string[];
    /** Without them; "" if that is the same. */
    shortName: string[];
    module: C;
    /** 1 if it stands for the inlined copies of a function, else 0. */
    inlined: C;
    /** Of the stacks that end in it, an index of STATES: 0 but for the last frames of waits. */
    state: C;
    /** 1 if it is of the kernel or a runtime, so that a wait in it counts for its caller. */
    isMeansOfWaiting: C;
  };
  /**
   * The call tree of all events and threads, in preorder: node 0 is the root, of depth 0, and the
   * parent of any other is the last node before it that is one less deep. Siblings are distinct
   * functions, sorted by name.
   */
  stacks: { depth: C; function: C };
  /** The paths of source files. File 0 is "". */
  files: string[];
  /** Where samples were taken, with the innermost function there. Line 0 stands for not known. */
  lines: { file: C; number: C; function: C };
  samples: Samples<C>;
  /** Null if the recording has no times, and in a difference. */
  time: ProfileTime | null;
  /** Empty without --source. */
  sources: SourceExcerpt[];
  memory: Memory | null;
  exceptions: Exceptions | null;
  difference: Difference | null;
}

interface ProfileEvent {
  name: string;
  /** Of its weights. */
  unit: "nanoseconds" | "events" | "samples";
  /** It has running and waiting time. The time of a wait is its end, and its weight its length. */
  isWallClock: boolean;
  samples: number;
  weight: number;
  /** If not, each of its stacks is just the sampled function, with those inlined there. */
  hasStacks: boolean;
}

/** A thread that changes its name, as by exec, is listed once for each. Unknown IDs are -1. */
interface ProfileThread {
  pid: number;
  tid: number;
  name: string;
  /** The last name of its process's main thread, or else its own. */
  process: string;
}

interface ProfileModule {
  name: string;
  /** "cut" stands for the outer frames that a stack lacks. Module 0 is the root's, and "unknown". */
  kind: "user" | "kernel" | "jit" | "cut" | "wait" | "unknown";
}

/** A row stands for one or more samples that are alike. Rows are sorted by stack, not by time. */
interface Samples<C> {
  /** The node of `stacks` that they were taken in. */
  stack: C;
  line: C;
  thread: C;
  event: C;
  /** In ticks, below `time.ticks`; 0 if there are no times. */
  time: C;
  count: C;
  /** The sum of their periods. */
  weight: C;
  /** Only in a difference: this is of the first recording, and the two above of the second. */
  weightBefore?: C;
}

interface ProfileTime {
  /** Times are rounded down to this many nanoseconds, to keep the page small. Weights are exact. */
  tick: number;
  ticks: number;
}

/** Consecutive lines around hot ones, with tabs expanded. Sorted by file and line. */
interface SourceExcerpt {
  file: number;
  firstLine: number;
  text: string[];
}

/**
 * Of `sonde diff`. It has one event, one thread and no lines. The weights are as recorded: divide
 * by the totals to compare shares. Those of the second recording are in `events[0]`.
 */
interface Difference {
  before: DifferenceSide;
  after: DifferenceSide;
  /** As `sonde diff` words them: the change of the whole run, and what is beyond noise. */
  whole: string;
  verdict: string;
  isTooShort: boolean;
  /** The cost of the second run over that of the first, net of drift; 1 with --shares. */
  scale: number;
}

interface DifferenceSide {
  path: string;
  /** The event, and how much of it there is. */
  amount: string;
  trust: [string, string][];
}

/** What `sonde mem report --json` prints, with at most 200 rows a table. Of the whole recording. */
interface Memory {
  events: MemoryEvent[];
  line_size: number;
  contended_lines: ContendedLine[];
}

interface AccessCost {
  samples: number;
  /** In cycles, of the samples that have one. */
  latency: {
    samples: number;
    sum: number;
    p50?: number;
    p90?: number;
    p99?: number;
    max?: number;
  } | null;
}

interface WeightedCost extends AccessCost {
  /** The samples, those with a latency, and its sum, each weighed by period. */
  weighted: { accesses: number; timed: number; latency: number };
}

/** The tables are sorted, the costliest first; any may be empty. */
interface MemoryEvent extends WeightedCost {
  name: string;
  page_faults: boolean;
  other_samples: number;
  levels: (WeightedCost & { name: string; operation: string | null })[];
  tlb: (WeightedCost & { name: string })[];
  functions: (WeightedCost & { name: string; module: string | null })[];
  lines: (WeightedCost & { name: string; function: string | null })[];
  variables: (WeightedCost & { name: string; module: string | null })[];
  mappings: (WeightedCost & { name: string })[];
}

interface Traffic extends AccessCost {
  stores: number;
  hitm: number;
}

interface ContendedLine extends Traffic {
  /** It has one of these two, as "0x...". */
  address?: string;
  mapping_offset?: string;
  mapping: string;
  pid?: number;
  sharing: "false" | "true" | "mixed" | "unclear";
  uses: (Traffic & {
    offset: number;
    variable: string | null;
    variable_offset?: number;
    function: string;
    module: string;
    module_offset: string;
    line: string | null;
    tids: number[];
    cpus: number[];
  })[];
}

/** How many there were, and where they resumed: at the same instruction, at the next, and so on. */
interface ExceptionCounts {
  count: number;
  same: number;
  next: number;
  elsewhere: number;
  unknown: number;
}

/** Of a whole CoreSight trace. */
interface Exceptions extends ExceptionCounts {
  kinds: (ExceptionCounts & { kind: string })[];
  /** The 200 most frequent, in that order. */
  instructions: (ExceptionCounts & {
    kind: string;
    function: string;
    module: string;
    /** In the module, as "0x...". */
    offset: string;
    /** As "PATH:NUMBER". */
    line: string | null;
  })[];
}
