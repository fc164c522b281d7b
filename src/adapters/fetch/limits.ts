/** A larger request or response passes through unparsed. Providers' own request limits are between 20 and 100 MB. */
export const MAX_BODY_BYTES = 128 * 2 ** 20;

/** A longer server-sent event passes through unparsed. One with a generated image has a few million characters. */
export const MAX_FRAME_CHARACTERS = 32 * 2 ** 20;
