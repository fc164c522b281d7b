const UNDER_TSX = process.execArgv.some((argument) => /tsx.dist.preflight/.test(argument));

/**
 * How long the event loop must keep turning after a signal. The `tsx` command repeats a signal after 30 ms, and kills
 * an app that is blocked then, as ours is while it delivers its telemetry.
 */
export const TSX_SIGNAL_DELAY_MILLISECONDS = UNDER_TSX ? 100 : 0;
