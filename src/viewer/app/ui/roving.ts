const STEPS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowUp: -1,
  ArrowRight: 1,
  ArrowDown: 1,
  Home: -Infinity,
  End: Infinity,
};

/**
 * The key handler of a group of buttons that is one stop for Tab. The arrow keys move the focus within it, and with
 * `press` also press the button that they reach.
 */
export const roving = (press: boolean) => (event: KeyboardEvent) => {
  const step = STEPS[event.key];
  if (step === undefined || event.altKey || event.metaKey || event.ctrlKey) return;
  const buttons = [...(event.currentTarget as HTMLElement).querySelectorAll('button')];
  const from = buttons.indexOf(event.target as HTMLButtonElement);
  const next = buttons[Math.min(Math.max(from + step, 0), buttons.length - 1)];
  event.preventDefault();
  next?.focus();
  if (press && next !== event.target) next?.click();
};
