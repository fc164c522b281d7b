import { useState } from 'preact/hooks';

const LABEL = 'Copy';
const SHOWN_MILLISECONDS = 1500;

export function CopyButton({ text, what }: { text: () => string; what: string }) {
  const [label, setLabel] = useState(LABEL);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text());
      setLabel('Copied');
    } catch {
      setLabel('The browser refused to copy');
    }
    setTimeout(() => setLabel(LABEL), SHOWN_MILLISECONDS);
  };
  return (
    <button type="button" class="copy" title={`Copy the whole ${what}`} aria-live="polite" onClick={copy}>
      {label}
    </button>
  );
}
