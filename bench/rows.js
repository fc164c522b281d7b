/* Each row has its subjects, its workload, the subject that the others are compared with, and perhaps a target. */
import { BARE, PEER_SUBJECTS, spanchain, WITHOUT_LOGS } from './subjects.js';

const OURS = spanchain('spanchain');
const EVERYONE = [BARE, OURS, ...PEER_SUBJECTS, WITHOUT_LOGS];
const NOT_INFERRING = spanchain('spanchain, SPANCHAIN_INFER_AGENTS=false', { SPANCHAIN_INFER_AGENTS: 'false' });

/** A round is as large as a batch of spans, so every round has its share of export and the median cannot hide that. */
const PLAIN = {
  route: 'plain',
  kilobytes: 8,
  warmUp: [{ route: 'plain', calls: 4096 }],
  rounds: 8,
  callsPerRound: 512,
  turnsPerRound: 4,
};

/**
 * Code that runs once for each call takes thousands of calls to be compiled, so most of the warm-up has short streams.
 * A round lasts over 5 s, after which a batch of spans is sent even if it is not full.
 */
const STREAM = {
  ...PLAIN,
  route: 'stream/200',
  warmUp: [
    { route: 'stream/2', calls: 2816 },
    { route: 'stream/200', calls: 200 },
  ],
  callsPerRound: 160,
};

/** Four calls make a run, for which spanchain infers one agent span and three tool spans. */
const TOOLS = { ...PLAIN, route: 'tools', warmUp: [{ route: 'tools', calls: 4096 }], inferredSpansPerCall: 1 };

const LARGE = { ...PLAIN, kilobytes: 400, warmUp: [{ route: 'plain', calls: 1024 }], rounds: 3, turnsPerRound: 8 };

const WITH_OPTIONS = [
  spanchain('with retry and rate limit', { SPANCHAIN_MAX_RETRIES: '2', SPANCHAIN_MAX_PER_SECOND: '1000000' }),
  spanchain('with findings', { SPANCHAIN_EXPLAIN: 'true' }),
  spanchain('with content capture', { OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'true' }),
];

export const ROWS = {
  call: { subjects: EVERYONE, workload: PLAIN, baseline: 'OpenTelemetry', target: 1.1 },
  stream: { subjects: EVERYONE, workload: STREAM, baseline: 'OpenTelemetry', target: 1.1 },
  tools: { subjects: [...EVERYONE, NOT_INFERRING], workload: TOOLS, baseline: NOT_INFERRING.name, target: 1.1 },
  large: { subjects: [BARE, OURS, PEER_SUBJECTS[0]], workload: LARGE, baseline: 'OpenTelemetry' },
  options: { subjects: [BARE, OURS, ...WITH_OPTIONS], workload: PLAIN, baseline: OURS.name },
  startup: { subjects: EVERYONE },
};
