/* Use this instead of instrumentation.js if the app's traces go through @vercel/otel. */
import { registerOTel } from '@vercel/otel';

export async function register() {
  registerOTel({ serviceName: 'forecast' });
  if (process.env.NEXT_RUNTIME === 'nodejs') await import('spanchain/register');
}
