/* Images, speech and transcription. The answer's text stands for the image's or the audio's bytes. */
import { type CompletedAnswer, CREATED_SECONDS } from '../answer.js';
import { type Dialect, dataFrame, type Failure, namedFrame } from '../dialect.js';
import type { RecordedRequest } from '../script.js';
import { openaiErrorBody } from './openai-error.js';

const base64 = (text: string) => Buffer.from(text).toString('base64');
const isAsked = ({ body }: RecordedRequest) => String(body.stream) === 'true';
const errorFrame = (error: Failure) => dataFrame(openaiErrorBody(error));
const common = { requestIdHeader: 'x-request-id', errorBody: openaiErrorBody };

function tokens({ usage }: CompletedAnswer) {
  if (!usage) return undefined;
  const { inputTokens, outputTokens } = usage;
  return { input_tokens: inputTokens, output_tokens: outputTokens, total_tokens: inputTokens + outputTokens };
}

/** DALL·E reports no usage. */
function imageUsage(answer: CompletedAnswer) {
  const usage = answer.model.startsWith('dall-e') ? undefined : tokens(answer);
  return usage && { ...usage, input_tokens_details: { text_tokens: usage.input_tokens, image_tokens: 0 } };
}

export const openaiImages: Dialect = {
  ...common,
  path: /\/images\/(?:generations|edits|variations)$/,
  body: (answer) => ({
    created: CREATED_SECONDS,
    data: [{ b64_json: base64(answer.text.join('')) }],
    usage: imageUsage(answer),
  }),
  stream: {
    isAsked,
    *frames(answer, { path }) {
      const kind = path.includes('/edits') ? 'image_edit' : 'image_generation';
      for (const [index, piece] of answer.text.slice(0, -1).entries()) {
        yield { chunk: namedFrame(`${kind}.partial_image`, { b64_json: base64(piece), partial_image_index: index }) };
      }
      const image = { b64_json: base64(answer.text.join('')), usage: imageUsage(answer) };
      yield { chunk: namedFrame(`${kind}.completed`, image) };
    },
    errorFrame,
  },
};

const speech = { ...common, path: /\/audio\/speech$/, body: () => ({}) };

export const openaiAudio: Dialect = {
  ...speech,
  stream: {
    contentType: 'audio/mpeg',
    isAsked: () => true,
    frames: ({ text }) => text.map((chunk) => ({ chunk })),
    errorFrame: () => '',
  },
};

export const openaiAudioEvents: Dialect = {
  ...speech,
  accepts: ({ body }) => body.stream_format === 'sse',
  stream: {
    isAsked: () => true,
    frames: (answer) => [
      ...answer.text.map((piece) => ({ chunk: dataFrame({ type: 'speech.audio.delta', audio: base64(piece) }) })),
      dataFrame({ type: 'speech.audio.done', usage: tokens(answer) }),
    ],
    errorFrame,
  },
};

/** Whisper is billed by the audio's length, and the other models by tokens. */
function transcript(answer: CompletedAnswer) {
  const counted = tokens(answer);
  const usage = answer.model.startsWith('whisper')
    ? { type: 'duration', seconds: answer.usage?.audioSeconds }
    : { type: 'tokens', ...counted, input_token_details: { audio_tokens: counted?.input_tokens, text_tokens: 0 } };
  return { text: answer.text.join(''), usage: counted && usage };
}

export const openaiTranscription: Dialect = {
  ...common,
  path: /\/audio\/trans(?:cription|lation)s$/,
  body: transcript,
  stream: {
    isAsked,
    frames: (answer) => [
      ...answer.text.map((delta) => ({ chunk: dataFrame({ type: 'transcript.text.delta', delta }) })),
      dataFrame({ type: 'transcript.text.done', ...transcript(answer) }),
    ],
    errorFrame,
  },
};
