/** The first of these variables that is set is used. */
const NAMES = ['OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT', 'OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT'];
const ON = ['true', 'span_only', 'span_and_event'];
const OFF = ['false', 'no_content'];

/**
 * Whether the environment turns content capture on. `on` is undefined if the variable is unset or has an unsupported
 * value.
 */
export function readCaptureVariable(env = process.env): { on?: boolean; warning?: string } {
  const name = NAMES.find((each) => env[each]?.trim());
  const text = name && env[name]?.trim();
  if (!text) return {};
  const value = text.toLowerCase();
  if (ON.includes(value) || OFF.includes(value)) return { on: ON.includes(value) };
  const reason = value === 'event_only' ? ', since spanchain puts content on spans and emits no log events' : '';
  const values = 'Use true, SPAN_ONLY or SPAN_AND_EVENT to capture content, and false or NO_CONTENT to turn it off.';
  return { warning: `${name}: '${text}' is ignored${reason}. ${values}` };
}
