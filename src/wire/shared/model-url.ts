/** Google's URLs end in `models/<model>:<method>`. */
const MODEL = /(?<=\/(?:models|tunedModels|endpoints)\/)[^/]+(?=(?::|%3A)\w+$)/i;

export function modelInUrl(url: URL): string | undefined {
  return MODEL.exec(url.pathname)?.[0];
}

export function urlWithModel(url: URL, model: string | undefined): URL {
  const current = modelInUrl(url);
  if (!model || !current || model === current) return url;
  const changed = new URL(url);
  // The SDK treats `models/x` as `x`. Vertex puts a version after an `@`.
  const segment = encodeURIComponent(model.replace(/^models\//, '')).replaceAll('%40', '@');
  changed.pathname = url.pathname.replace(MODEL, segment);
  return changed;
}
