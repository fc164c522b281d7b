import type { IncomingHttpHeaders } from 'node:http';

/** Any port, since SSH and editors forward a port under another number. */
const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

/**
 * Whether a request is from the viewer's own page, or from a program that is not a browser. The viewer holds prompts, and any
 * site that the user has open can send requests to loopback, including by DNS rebinding.
 */
export function isFromOwnSite({ host = '', origin, 'sec-fetch-site': site }: IncomingHttpHeaders): boolean {
  if (!LOOPBACK.test(host)) return false;
  if (origin !== undefined && origin.toLowerCase() !== `http://${host.toLowerCase()}`) return false;
  return site === undefined || site === 'same-origin' || site === 'none';
}
