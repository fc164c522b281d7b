import { useState } from 'preact/hooks';
import type { Content, Tool } from '../../../runs/transcript/types.js';
import { hasMatch } from '../state/search.js';
import { Highlighted } from '../ui/highlight.js';
import { Body } from './body.js';

/** The tools that a call offered to the model. */
export const Tools = ({ tools, toolGaps }: Content) => (
  <div id="tools">
    {toolGaps.map((gap, at) => (
      <p key={at} class="gap">
        {gap}
      </p>
    ))}
    {tools.map((tool, at) => (
      <ToolView key={at} {...tool} />
    ))}
  </div>
);

function ToolView({ name, description = '', schema = '' }: Tool) {
  const [wasOpened, setOpened] = useState(false);
  const isOpen = wasOpened || hasMatch(description) || hasMatch(schema);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpened(currentTarget.open)}>
      <summary class="name">
        <b>
          <Highlighted text={name} />
        </b>{' '}
        {!isOpen && <small>{description.slice(0, 200)}</small>}
      </summary>
      {isOpen && description && <Body text={description} isProse isCut />}
      {isOpen && schema && <Body text={schema} isCut />}
    </details>
  );
}
