const KEY = 'spanchain.theme';
const { dataset } = document.documentElement;

/** A browser may refuse storage to a file, or to a page in a frame. The theme then lasts until the page is closed. */
function withStorage(use: (storage: Storage) => void): void {
  try {
    use(localStorage);
  } catch {}
}

export function restoreTheme(): void {
  withStorage((storage) => {
    dataset.theme = storage.getItem(KEY) ?? '';
  });
}

export function switchTheme(): void {
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  const theme = isDark ? 'light' : 'dark';
  dataset.theme = theme;
  withStorage((storage) => storage.setItem(KEY, theme));
}
