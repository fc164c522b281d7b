// Starts mcp-server.js as a separate process. The two processes share one trace.
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { instrumentMcp, wrapAgent } from 'spanchain';

const server = fileURLToPath(new URL('mcp-server.js', import.meta.url));
const client = instrumentMcp(new Client({ name: 'forecaster', version: '1.0.0' }));
await client.connect(
  new StdioClientTransport({
    command: process.execPath,
    args: ['--import', import.meta.resolve('spanchain/register'), server],
    // By default the SDK passes on only a few variables, and none of the OTEL_ ones.
    env: { ...process.env, OTEL_SERVICE_NAME: 'weather-server' },
  }),
);

const forecast = wrapAgent({ name: 'Forecaster' }, (city) => client.callTool({ name: 'weather', arguments: { city } }));
const { content } = await forecast('Oslo');
console.log(content[0].text);
await client.close();
