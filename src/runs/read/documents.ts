import { createReadStream, statSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';

/** A problem with a file. The message completes a sentence that starts with the file's name. */
export class FileProblem extends Error {}

const MAX_FILE_BYTES = 2e9;
/** V8's maximum string length is a little above this. */
const MAX_DOCUMENT_CHARACTERS = 5e8;

/**
 * Calls `onDocument` with each JSON document of a file, whether it takes a line or is indented over many.
 * Returns the number of the first line that was cut short, if any was.
 */
export async function readDocuments(
  path: string,
  onDocument: (document: unknown, line: number) => void,
): Promise<number | undefined> {
  if (statSync(path).size > MAX_FILE_BYTES) throw new FileProblem('is above the limit of 2 GB');
  const documents = new DocumentStream(onDocument);
  for await (const bytes of createReadStream(path, { highWaterMark: 1 << 20 })) documents.write(bytes);
  return documents.end();
}

/** Takes a file's bytes in order, and reports each JSON document as soon as it is complete. */
export class DocumentStream {
  readonly #documents: Documents;
  #decoder: { write(bytes: Buffer): string } | undefined;
  #rest = '';

  constructor(onDocument: (document: unknown, line: number) => void) {
    this.#documents = new Documents(onDocument);
  }

  /** The number of the first line that was cut short and has other lines after it. */
  get cutLine(): number | undefined {
    return this.#documents.cutLine;
  }

  /** The number of the line at which a document has begun and not ended. */
  get unfinishedLine(): number | undefined {
    return this.#documents.unfinishedLine(this.#rest);
  }

  write(bytes: Buffer): void {
    this.#decoder ??= decoderFor(bytes);
    // Not readline, which also ends a line at U+2028. JSON leaves that character as it is within a string.
    const lines = this.#decoder.write(bytes).split('\n');
    lines[0] = this.#rest + lines[0];
    this.#rest = lines.pop() ?? '';
    for (const line of lines) this.#documents.addLine(line);
    this.#documents.checkSize(this.#rest.length);
  }

  /** For a file that may grow. Its last line may have no line break, and is read now if it ends a document. */
  pause(): void {
    if (!this.#documents.wouldEnd(this.#rest)) return;
    this.#documents.addLine(this.#rest);
    this.#documents.stayOnLine();
    this.#rest = '';
  }

  end(): number | undefined {
    this.#documents.addLine(this.#rest);
    return this.#documents.end();
  }
}

/** A byte order mark says that the file is UTF-16, as `>` in Windows PowerShell writes it. Any other file is UTF-8. */
function decoderFor(start: Buffer): { write(bytes: Buffer): string } {
  const mark = start.toString('hex', 0, 4);
  // The magic numbers of gzip, zip and zstd.
  if (/^(1f8b|504b0304|28b52ffd)/.test(mark)) throw new FileProblem('is compressed. Unpack it first');
  if (/^(fffe0000|0000feff)/.test(mark)) throw new FileProblem('is UTF-32. Save it as UTF-8');
  if (/^(..00..00|00..00..)/.test(mark)) throw new FileProblem('is UTF-16 with no byte order mark. Save it as UTF-8');
  if (!mark.startsWith('feff')) return new StringDecoder(mark.startsWith('fffe') ? 'utf16le' : 'utf8');
  const bigEndian = new TextDecoder('utf-16be');
  return { write: (bytes) => bigEndian.decode(bytes, { stream: true }) };
}

class Documents {
  readonly #onDocument: (document: unknown, line: number) => void;
  #line = 0;
  #count = 0;
  #cutLine: number | undefined;
  /** The document that has begun and not ended. */
  #open: { line: number; lines: string[]; characters: number; depth: number } | undefined;

  constructor(onDocument: (document: unknown, line: number) => void) {
    this.#onDocument = onDocument;
  }

  get cutLine(): number | undefined {
    return this.#cutLine;
  }

  unfinishedLine(rest: string): number | undefined {
    return this.#open?.line ?? (rest.trim() ? this.#line + 1 : undefined);
  }

  /** Whether this text leaves no bracket open. */
  wouldEnd(text: string): boolean {
    return text.trim() !== '' && (this.#open?.depth ?? 0) + depthChange(text) <= 0;
  }

  /** The line that was added last has not had its line break yet. */
  stayOnLine(): void {
    this.#line--;
  }

  addLine(line: string): void {
    this.#line++;
    // A BOM counts as space, and so does the CR of a CRLF.
    const text = line.trim();
    if (!text || (!this.#open && this.#parse(text, this.#line))) return;
    // One process was killed in the middle of a line, and then another appended to the file.
    const [begun = '', ...more] = this.#open?.lines.slice(0, 2) ?? [];
    if (begun.startsWith('{"') && more.length === 0 && text.startsWith('{"resource') && this.#parse(text, this.#line)) {
      this.#cutLine ??= this.#open?.line;
      this.#open = undefined;
      return;
    }
    if (!this.#open && !/^[[{]/.test(text)) throw notJson(this.#line);

    this.#open ??= { line: this.#line, lines: [], characters: 0, depth: 0 };
    const open = this.#open;
    // After one-line documents, only a lone bracket can begin an indented document. Anything else is a damaged line.
    if (this.#count > 0 && (open.lines[0]?.length ?? 0) > 1) throw notJson(open.line);
    open.lines.push(text);
    open.characters += text.length + 1;
    open.depth += depthChange(text);
    if (open.depth > 0) return;
    if (!this.#parse(open.lines.join('\n'), open.line)) throw notJson(open.line, this.#line);
    this.#open = undefined;
  }

  checkSize(more: number): void {
    if ((this.#open?.characters ?? 0) + more <= MAX_DOCUMENT_CHARACTERS) return;
    throw new FileProblem(`has a document above the limit of 500 MB, at line ${this.#open?.line ?? this.#line + 1}`);
  }

  end(): number | undefined {
    const open = this.#open;
    if (!open || (this.#count > 0 && open.lines.length === 1)) return this.#cutLine ?? open?.line;
    throw new FileProblem(`is cut short or damaged: the JSON that starts at line ${open.line} does not end`);
  }

  #parse(text: string, line: number): boolean {
    let document: unknown;
    try {
      document = JSON.parse(text);
    } catch {
      return false;
    }
    this.#count++;
    this.#onDocument(document, line);
    return true;
  }
}

function notJson(first: number, last = first): FileProblem {
  const lines = first === last ? `line ${first} is` : `lines ${first} to ${last} are`;
  return new FileProblem(`is not a saved run: ${lines} not JSON in UTF-8`);
}

/** How many more brackets the line opens than it closes. A JSON string never goes past its line. */
function depthChange(line: string): number {
  let change = 0;
  let quoted = false;
  for (let index = 0; index < line.length; index++) {
    const character = line[index];
    if (character === '\\') index++;
    else if (character === '"') quoted = !quoted;
    else if (quoted) continue;
    else if (character === '{' || character === '[') change++;
    else if (character === '}' || character === ']') change--;
  }
  return change;
}
