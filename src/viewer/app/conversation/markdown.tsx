/* Markdown as elements. Only marked's lexer is used, so no text ever becomes HTML. */
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';
import { CopyButton } from '../ui/copy.js';

/** The lexer takes time that grows with the square of some texts' length. */
const MAX_CHARACTERS = 20_000;
/** Deeper nesting is shown as it was written. */
const DEEPEST = 16;
const SAFE_LINK = /^(?:https?:\/\/|mailto:)/i;

export function Markdown({ text }: { text: string }) {
  const tokens = useMemo(() => lexed(text), [text]);
  return tokens ? (
    <div class="markdown">{drawAll(tokens, 0)}</div>
  ) : (
    <div class="text" dir="auto">
      {text}
    </div>
  );
}

function lexed(text: string): Token[] | undefined {
  try {
    return text.length > MAX_CHARACTERS ? undefined : new Lexer({ gfm: true }).lex(text);
  } catch {
    // Thousands of nested quotes overflow the stack.
    return undefined;
  }
}

const drawAll = (tokens: Token[], depth: number): ComponentChildren =>
  tokens.map((token, at) =>
    depth > DEEPEST || isLiteral(token as MarkedToken, tokens[at - 1]?.raw ?? '')
      ? token.raw
      : draw(token as MarkedToken, depth + 1),
  );

/** Markdown would remove these marks, but they are more likely arithmetic or code: `2*3*4`, `*.ts,*.js`, `__init__.py`. */
function isLiteral(token: MarkedToken, before: string): boolean {
  if (token.type !== 'em' && token.type !== 'strong') return false;
  const isIdentifier = token.raw.startsWith('_') && !/\s/.test(token.text);
  return isIdentifier || /[\w)\]/\\]$/.test(before) || /^[./,]/.test(token.text);
}

function draw(token: MarkedToken, depth: number): ComponentChildren {
  const inner = (tokens: Token[]) => drawAll(tokens, depth);
  switch (token.type) {
    case 'space':
      return null;
    case 'paragraph':
      return <p dir="auto">{inner(token.tokens)}</p>;
    case 'heading':
      return (
        <h4 dir="auto" class={`level-${token.depth}`}>
          {inner(token.tokens)}
        </h4>
      );
    case 'text':
      return token.tokens ? inner(token.tokens) : token.raw;
    case 'escape':
      // The backslash may belong to a path or a regular expression.
      return token.raw;
    case 'strong':
      return <strong>{inner(token.tokens)}</strong>;
    case 'em':
      return <em>{inner(token.tokens)}</em>;
    case 'del':
      // A single tilde more often means "about".
      return token.raw.startsWith('~~') ? <s>{inner(token.tokens)}</s> : token.raw;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'code':
      return (
        <figure>
          <figcaption>
            {token.lang} <CopyButton text={() => token.text} what="code" />
          </figcaption>
          <pre>{token.text}</pre>
        </figure>
      );
    case 'blockquote':
      return <blockquote dir="auto">{inner(token.tokens)}</blockquote>;
    case 'list': {
      const List = token.ordered ? 'ol' : 'ul';
      // Each item keeps the number or sign that it was written with, since `+` and `-` may be the lines of a diff.
      const item = ({ raw, tokens }: Tokens.ListItem) => (
        <li value={token.ordered ? Number.parseInt(raw, 10) : undefined}>{inner(tokens)}</li>
      );
      const sign = /^\s*([+-])/.exec(token.raw)?.[1];
      return (
        <List dir="auto" style={sign && { listStyleType: `'${sign} '` }}>
          {token.items.map(item)}
        </List>
      );
    }
    case 'table':
      return hasExtraCells(token) ? <pre>{token.raw.trimEnd()}</pre> : drawTable(token, inner);
    case 'link':
      if (!SAFE_LINK.test(token.href)) return token.raw;
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noreferrer">
          {inner(token.tokens)}
        </a>
      );
    case 'br':
      return <br />;
    case 'hr':
      return <hr />;
    default:
      // HTML, images and the definitions of links.
      return token.type === 'def' || ('block' in token && token.block) ? (
        <p dir="auto">{token.raw.trimEnd()}</p>
      ) : (
        token.raw
      );
  }
}

/** The lexer drops the cells of a row that go beyond those of the header. */
const hasExtraCells = ({ raw, header }: Tokens.Table) =>
  raw.split('\n').some(
    (line) =>
      line
        .replace(/\\./g, '')
        .trim()
        .replace(/^\||\|$/g, '')
        .split('|').length > header.length,
  );

function drawTable({ header, rows }: Tokens.Table, inner: (tokens: Token[]) => ComponentChildren) {
  const cell = ({ tokens, align, header: isHeader }: Tokens.TableCell) => {
    const Cell = isHeader ? 'th' : 'td';
    return (
      <Cell dir="auto" style={{ textAlign: align }}>
        {inner(tokens)}
      </Cell>
    );
  };
  const row = (cells: Tokens.TableCell[]) => <tr>{cells.map(cell)}</tr>;
  return (
    <table>
      <thead>{row(header)}</thead>
      <tbody>{rows.map(row)}</tbody>
    </table>
  );
}
