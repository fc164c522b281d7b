import { invalid } from '../core/util/check.js';

export interface ViewerOptions {
  port: number | undefined;
  open: boolean;
}

export function readViewerOptions({ port, 'no-open': noOpen }: { port?: unknown; 'no-open'?: unknown }): ViewerOptions {
  const text = port === undefined ? undefined : String(port).trim();
  if (text !== undefined && !(/^\d+$/.test(text) && Number(text) <= 65_535)) {
    throw invalid('--port', 'a number from 0 to 65535', text);
  }
  return { port: text === undefined ? undefined : Number(text), open: !noOpen };
}
